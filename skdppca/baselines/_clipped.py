"""Baselines on centred rows that are clipped to a norm."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from skdppca._checks import check_length, refuse
from skdppca._estimators.from_scatter import ScatterProjection
from skdppca._estimators.projection import Directions, Projection
from skdppca._mechanisms.centre import Centre
from skdppca._mechanisms.directions import spatial_sign_scatter
from skdppca._mechanisms.rivals import exponential_directions, input_perturbation
from skdppca._mechanisms.search import search_sample, typical_distance
from skdppca._rows import Rows, is_dask
from skdppca._rows._array import ArrayRows
from skdppca._spectrum import fix_signs
from skdppca._statistics.signs import Winsorized
from skdppca._typing import Array, Seed
from skdppca.privacy import Budget, BudgetAccountant, mu_from_pure, pure_from_mu


class _Clipped(Projection):
    # High quantiles cost more in noise than they save in bias.
    _times_median: ClassVar[float] = 1.5

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        n_components: int | float | str | None = None,
        row_norm: float | str = "auto",
        center: Any = True,
        scree: str | None = "adaptive",
        whiten: bool = False,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.n_components = n_components
        self.row_norm = row_norm
        self.center = center
        self.scree = scree
        self.whiten = whiten
        self.accountant = accountant
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_length("row_norm", self.row_norm)

    def _directions(self, rows: Rows, centre: Centre, k: int, budget: Budget) -> Directions:
        if isinstance(self.row_norm, str):
            sample, part = search_sample(rows, budget), budget.part(0.05 if centre.spread else 0.15)
            median, found = typical_distance("row norm", sample, centre.mean, part, centre.spread)
            self.row_norm_ = self._times_median * median
        else:
            self.row_norm_, found = float(self.row_norm), True
        return replace(self._clipped_directions(rows, centre.mean, k, budget), scale_found=found)

    def _clipped_directions(self, rows: Rows, centre: Array, k: int, budget: Budget) -> Directions:
        raise NotImplementedError


class _Hungry(_Clipped):
    """For directions that stay noisy long after the centre and the variances are accurate."""

    def _shares(self, n: int, mu: float) -> dict[str, float]:
        each = min(max(40 / (mu * math.sqrt(n)), 0.15) ** 2, 0.15)
        return {"center": each, "directions": 1 - 2 * each, "scree": each}


class AnalyzeGaussPCA(_Clipped, ScatterProjection):
    """Gaussian noise on the second moments of clipped rows (Dwork et al. 2014).

    Parameters
    ----------
    eps, delta, n_components, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    row_norm : float or "auto", default="auto"
        Centred rows are shortened to this norm. ``"auto"`` is 1.5 times a private median.

    Attributes
    ----------
    row_norm_ : float
        The norm used. The other attributes are those of `GDPPCA`.
    """

    def _clipped_directions(self, rows: Rows, centre: Array, k: int, budget: Budget) -> Directions:
        scatter = spatial_sign_scatter(rows, Winsorized(self.row_norm_), centre, budget)
        return self._decompose(scatter, k)


class InputPerturbationPCA(_Hungry, ScatterProjection):
    """Gaussian noise on every clipped row, then ordinary PCA. It takes no Dask input.

    Parameters
    ----------
    eps, delta, n_components, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    row_norm : float or "auto", default="auto"
        Centred rows are shortened to this norm. ``"auto"`` is 0.6 times a private median.

    Attributes
    ----------
    row_norm_ : float
        The norm used. The other attributes are those of `GDPPCA`.
    """

    _times_median = 0.6

    def _read(self, X: Any, y: Any) -> Rows:
        if is_dask(X):
            raise ValueError(
                "InputPerturbationPCA would have to collect a Dask table to add noise to each row. "
                "Use AnalyzeGaussPCA, or compute the table first."
            )
        return super()._read(X, y)

    def _clipped_directions(self, rows: Rows, centre: Array, k: int, budget: Budget) -> Directions:
        assert isinstance(rows, ArrayRows)
        return self._decompose(input_perturbation(rows, centre, self.row_norm_, budget), k)


class ExponentialPCA(_Hungry):
    """Directions drawn exactly by the exponential mechanism (Chaudhuri, Sarwate and Sinha 2013).

    With ``delta=0`` it gives pure eps-DP, and each direction gets ``eps / n_components``. With
    ``delta > 0`` it is paid for in Gaussian DP, which is noisier when there are few components.

    Parameters
    ----------
    eps, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    delta : float, default=1e-6
        It may be 0 if `center` and `row_norm` are public and ``scree=None``.
    n_components : int or None, default=None
        Each component takes a part of the budget, so ask for few.
    row_norm : float or "auto", default="auto"
        Centred rows are shortened to this norm. ``"auto"`` is 0.8 times a private median.

    Attributes
    ----------
    row_norm_ : float
        The norm used. The other attributes are those of `GDPPCA`, without `scatter_`.

    Examples
    --------
    >>> from skdppca.datasets import make_spiked
    >>> pca = ExponentialPCA(1.0, 0, n_components=2, center=False, row_norm=6, scree=None)
    >>> pca.fit(make_spiked()[0]).privacy_.delta
    0.0
    """

    _times_median = 0.8
    _can_be_pure = True
    _can_choose_rank = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        private = self._center_is_private or isinstance(self.row_norm, str) or self.scree
        if self.delta == 0 and private and math.isfinite(self.eps):
            takes = (
                "above 0 unless center is False or an array, row_norm is a number and scree is "
                "None, since the private ones use Gaussian noise"
            )
            refuse("delta", takes, self.delta)

    def _mu(self, rows: Rows) -> float:
        if self.delta > 0:
            return super()._mu(rows)
        k = max(self._components_to_find(rows.n, rows.d), 1)
        return math.sqrt(k) * mu_from_pure(self.eps / k)

    def _clipped_directions(self, rows: Rows, centre: Array, k: int, budget: Budget) -> Directions:
        # The squared sine of the first direction's error is at least d / (eps n).
        mostly_noise = pure_from_mu(budget.mu / math.sqrt(k or 1)) * rows.n < 8 * rows.d
        directions = exponential_directions(rows, centre, self.row_norm_, k, budget)
        return Directions.without_spectrum(fix_signs(directions), mostly_noise)
