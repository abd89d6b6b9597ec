"""The fit that g-DPPCA and its rivals share: a centre, then directions, then their variances."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skdppca._analysis import spectrum as _spectrum
from skdppca._mechanisms.common.centre import Centre
from skdppca._mechanisms.robust.mean import private_mean
from skdppca._mechanisms.scree.dispatch import private_variances
from skdppca._mechanisms.scree.settings import Scree
from skdppca._records import Outcome, Scatter, Subspace
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

MOST_COLUMNS_FOR_A_MATRIX = 10_000
REMEDY = "Use more rows, fewer columns or a larger eps"

# These bear on accuracy only.
_CLEAR_OF_NOISE = 2  # deviations
_SIDE_STEP_ENOUGH, _LEAST_SIDE_MU_SHARE = 40, 0.15


@dataclass(frozen=True)
class Directions:
    """Released components, a guess at each one's share of the variance, and their source."""

    components: Array
    shares: Array | None = None  # equal, if nothing is known
    mostly_noise: bool = False
    scale_found: bool = True
    scatter: Scatter | None = None
    statistic: str | None = None
    radius: float | None = None
    given: bool = False  # by the user, whose order stays


DirectionMethod = Callable[[Rows, Centre, int, Budget], Directions]


class Shares(NamedTuple):
    """Shares of mu squared. A step that does not run passes its share on."""

    center: float = 0.15
    directions: float = 0.7
    scree: float = 0.15
    # For directions that stay noisy long after the centre and the variances are accurate.
    hungry: bool = False

    def at(self, weight: float, mu: float) -> "Shares":
        if not self.hungry:
            return self
        each = max(_SIDE_STEP_ENOUGH / (mu * math.sqrt(weight)), _LEAST_SIDE_MU_SHARE) ** 2
        center, scree = min(each, self.center), min(each, self.scree)
        return Shares(center, 1 - center - scree, scree)


@dataclass(frozen=True)
class Projector:
    """The checked settings of a projection."""

    method: DirectionMethod
    rank: int  # how many directions to find
    keep: Any  # None for all of them, a share of the variance, or "mle"
    centre: Array | None  # None for a private one
    scree: Scree | None
    shares: Shares


def eigen_directions(scatter: Scatter, k: int, **origin: Any) -> Directions:
    values, vectors = _spectrum.top_eigenpairs(scatter.matrix, max(k, 1))
    shares = _spectrum.variance_shares(values[:k], scatter.matrix, scatter.noise)
    mostly_noise = _spectrum.is_mostly_noise(scatter, values[0])
    components = _spectrum.fix_signs(vectors[:k])
    return Directions(components, shares, mostly_noise, scatter=scatter, **origin)


def private_projection(rows: Rows, budget: Budget, *, settings: Projector) -> Outcome:
    scree, shares = settings.scree, settings.shares.at(rows.weight, budget.mu)
    later = shares.directions + (shares.scree if scree else 0.0)
    if settings.centre is None:
        part = budget.part(shares.center / (shares.center + later))
        centre, right_in_each_column = private_mean(rows, part)
    else:
        centre, right_in_each_column = Centre(settings.centre, settings.centre), True

    found = settings.method(rows, centre, settings.rank, budget.part(shares.directions / later))
    components, variances, places = found.components, None, None
    scale_found, mostly_noise = found.scale_found, found.mostly_noise
    if scree:
        means, spread_found = private_variances(
            rows, centre, components, found.shares, scree, budget
        )
        places = np.arange(len(means.values))
        if (
            scree.monotone and not found.given
        ):  # Robust directions need not be in order of variance.
            k = len(components)
            places[:k] = _spectrum.order_by_variance(means.values[:k], means.noise[:k])
        variances = _spectrum.kept_variances(
            means.values[places],
            means.noise[places],
            settings.rank,
            settings.keep,
            rows.n,
            rows.d,
            monotone=scree.monotone,
        )
        places = places[: len(variances.values)]
        components = components[places]
        scale_found &= spread_found
        hidden = (means.values < _CLEAR_OF_NOISE * means.noise).all()
        mostly_noise |= bool(hidden) and not budget.exact

    subspace = Subspace(
        centre.mean,
        components,
        variances,
        found.scatter,
        found.statistic,
        found.radius,
        places=places,
        bias=centre.error**2 / rows.d,
    )
    passed = {
        "The private search for the centre did not settle, so mean_ and the variances may be "
        f"far off. {REMEDY}, or pass a public center.": centre.found,
        "Some columns are in far smaller units than the others, and their entries of mean_ may be "
        "mostly noise. Put PrivateStandardScaler first, or use PrivatePCA.": right_in_each_column,
        f"The private search for the scale of the rows failed. {REMEDY}.": scale_found,
        f"The result is mostly noise. {REMEDY}.": not mostly_noise,
    }
    return Outcome.checked(subspace, passed)
