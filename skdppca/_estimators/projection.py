"""The fit that every PCA shares: a centre, then directions, then the variances along them."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skdppca import _spectrum
from skdppca._checks import (
    check_flag,
    check_integer,
    check_option,
    finite_array,
    is_integer,
    is_number,
    refuse,
)
from skdppca._estimators.model import ProjectionModel, no_variances
from skdppca._mechanisms.centre import Centre, private_centre
from skdppca._mechanisms.scree.dispatch import private_variances
from skdppca._mechanisms.scree.settings import METHODS, Scree
from skdppca._mechanisms.scree.squares import Means
from skdppca._rows import Rows, saturate
from skdppca._typing import Array
from skdppca.privacy import Budget

_REMEDY = "Use more rows, fewer columns or a larger eps"


@dataclass(frozen=True)
class Directions:
    """Released components, and a guess at each one's share of the variance."""

    components: Array
    shares: Array
    mostly_noise: bool = False
    scale_found: bool = True

    @classmethod
    def without_spectrum(cls, components: Array, mostly_noise: bool = False) -> "Directions":
        k, d = components.shape
        return cls(components, np.full(k, 1 / d), mostly_noise)


class Projection(ProjectionModel):
    """Subclasses implement `_directions`."""

    _most_columns = 10_000
    _can_choose_rank: ClassVar[bool] = True

    n_components: Any
    center: Any

    def _directions(self, rows: Rows, centre: Centre, k: int, budget: Budget) -> Directions:
        raise NotImplementedError

    def _scree(self) -> Scree | None:
        check_option("scree", self.scree, [*METHODS, None])
        return Scree(self.scree) if self.scree else None

    def _shares(self, n: int, mu: float) -> dict[str, float]:
        """Shares of mu squared. A step that does not run passes its share on."""
        return {"center": 0.15, "directions": 0.7, "scree": 0.15}

    def _most_components(self, n: int, d: int) -> int:
        return min(n, d)

    def _components_to_find(self, n: int, d: int) -> int:
        return self.n_components if is_integer(self.n_components) else self._most_components(n, d)

    @property
    def _center_is_private(self) -> bool:
        return isinstance(self.center, bool | np.bool_) and bool(self.center)

    @property
    def _rank_is_chosen(self) -> bool:
        return self.n_components is not None and not is_integer(self.n_components)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("whiten", self.whiten)
        k = self.n_components
        if not self._can_choose_rank:
            check_integer("n_components", k, 0, also=[None])
        is_count, is_share = is_integer(k) and k >= 0, is_number(k) and 0 < k < 1
        if not (k is None or is_count or is_share or (isinstance(k, str) and k == "mle")):
            refuse("n_components", "an integer from 0 or a share in (0, 1)", k, [None, "mle"])
        if self._scree() is None and (self.whiten or self._rank_is_chosen):
            raise no_variances("whiten=True" if self.whiten else f"n_components={k!r}")

    def _check_shape(self, n: int, d: int) -> None:
        most = self._most_components(n, d)
        if is_integer(self.n_components) and self.n_components > most:
            takes = f"at most {most} here, with n_samples={n} and n_features={d}"
            refuse("n_components", takes, self.n_components)
        if self.n_components == "mle" and n < d:
            raise ValueError("n_components='mle' needs n_samples >= n_features.")
        self._public_centre(d)

    def _public_centre(self, d: int) -> Array:
        if isinstance(self.center, bool | np.bool_):
            return np.zeros(d)
        takes = f"True, False or an array of {d} finite numbers"
        centre = finite_array("center", takes, self.center)
        if centre.shape != (d,):
            refuse("center", takes, self.center)
        return centre

    def _release(self, rows: Rows, budget: Budget) -> list[str]:
        n, d, scree = rows.n, rows.d, self._scree()
        shares = self._shares(n, budget.mu)
        later = shares["directions"] + (shares["scree"] if scree else 0.0)
        if self._center_is_private:
            centre = private_centre(
                rows, budget.part(shares["center"] / (shares["center"] + later))
            )
        else:
            centre = Centre(self._public_centre(d), self._public_centre(d))

        k = self._components_to_find(n, d)
        directions = self._directions(rows, centre, k, budget.part(shares["directions"] / later))
        components, scale_found = directions.components, directions.scale_found
        mostly_noise = directions.mostly_noise

        self._variances = None
        if scree:
            means, found = private_variances(
                rows, centre, components, directions.shares, scree, budget
            )
            components = components[: self._set_variances(means, k, n, d, scree)]
            scale_found &= found
            mostly_noise |= bool((means.values < 2 * means.noise).all()) and not budget.exact
        self.components_ = saturate(components, self._dtype)
        self.mean_ = saturate(centre.mean, self._dtype)
        self.n_components_, self.n_samples_ = len(components), n

        checks = {
            "The private search for the centre did not settle, so mean_ and the variances may be "
            f"far off. {_REMEDY}, or pass a public center.": centre.found,
            f"The private search for the scale of the rows failed. {_REMEDY}.": scale_found,
            f"The result is mostly noise. {_REMEDY}.": not mostly_noise,
        }
        return [message for message, passed in checks.items() if not passed]

    def _set_variances(self, means: Means, k: int, n: int, d: int, scree: Scree) -> int:
        """Set the attributes that hold variances, and return how many components to keep."""
        noise = means.noise[:k]
        variances = _spectrum.tidy_variances(means.values[:k], noise, monotone=scree.monotone)
        outside = _spectrum.tidy_variances(means.values[k:], means.noise[k:], monotone=False).sum()
        ratios = variances / (variances.sum() + outside or 1.0)
        if self.n_components == "mle":
            exact = math.isinf(self.eps)
            k = (
                _spectrum.minka_rank(variances, n)
                if exact
                else _spectrum.rank_above_noise(variances, noise, n)
            )
        elif self._rank_is_chosen:
            k = _spectrum.rank_for_share(ratios, self.n_components)

        # As in scikit-learn, n rows can vary in no more than n directions.
        others = max(min(n, d) - k if k < n else d - k, 1)
        rest = (variances[k:].sum() + outside) / others
        rest_noise = math.hypot(*means.noise[k:]) / others
        kept = variances[:k]
        self._variances = _spectrum.model_variances(
            np.append(kept, rest), np.append(noise[:k], rest_noise)
        )
        self.explained_variance_ = saturate(kept, self._dtype)
        self.explained_variance_std_ = saturate(noise[:k], self._dtype)
        self.explained_variance_ratio_ = saturate(ratios[:k], self._dtype)
        self.singular_values_ = saturate(np.sqrt(kept) * math.sqrt(n - 1), self._dtype)
        self.noise_variance_ = float(rest)
        return k
