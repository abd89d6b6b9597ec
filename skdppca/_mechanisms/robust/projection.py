"""The fit that g-DPPCA and its rivals share: a centre, then directions, then their variances."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skdppca._analysis import spectrum
from skdppca._analysis.shortfalls import Code, Shortfalls, in_runs
from skdppca._analysis.thresholds import LIKELY_Z
from skdppca._mechanisms.common.samples import Samples, samples_of
from skdppca._mechanisms.robust.centre import Centre, private_centre
from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.variances import private_variances, squares_along
from skdppca._results import Outcome, Scatter, Subspace
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_SIDE_STEP_ENOUGH = 40  # mu sqrt(n), for the centre and the variances beside noisy directions
_LEAST_SIDE_MU = 0.15  # but at least this share of mu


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


DirectionMethod = Callable[[Samples, Centre, int, Budget], Directions]


class Shares(NamedTuple):
    """Shares of mu squared. A step that does not run passes its share on."""

    center: float = 0.15
    directions: float = 0.7
    scree: float = 0.15
    # Whether the directions stay noisy long after the centre and the variances are accurate.
    noisy_directions: bool = False

    def at(self, n: float, mu: float) -> "Shares":
        if not self.noisy_directions:
            return self
        each = max(_SIDE_STEP_ENOUGH / (mu * math.sqrt(n)), _LEAST_SIDE_MU) ** 2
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
    is_lazy: bool  # whether each pass over all rows would compute the table again


def eigen_directions(
    scatter: Scatter, k: int, *, of_signs: bool = False, **origin: Any
) -> Directions:
    values, vectors = spectrum.top_eigenpairs(scatter.matrix, max(k, 1))
    shares = spectrum.variance_shares(values[:k], scatter.matrix, scatter.noise, of_signs=of_signs)
    mostly_noise = spectrum.is_mostly_noise(scatter, values[0])
    components = spectrum.fix_signs(vectors[:k])
    return Directions(components, shares, mostly_noise, scatter=scatter, **origin)


def private_projection(rows: Rows, budget: Budget, *, settings: Projector) -> Outcome:
    return tuned_projection(rows, budget, settings, [settings.scree] if settings.scree else [])[1]


def tuned_projection(
    rows: Rows, budget: Budget, settings: Projector, screes: Sequence[Scree]
) -> tuple[int, Outcome]:
    """With the variances by the best of `screes`, whose place comes first."""
    place, shares = 0, settings.shares.at(rows.weight, budget.mu)
    later = shares.directions + (shares.scree if screes else 0.0)
    samples = samples_of(rows, budget)
    if rows.places_vary and samples.is_long and not (settings.is_lazy or budget.exact):
        # No side step here looks at a person's rows together, so one row can stand for them.
        samples = samples._replace(large=samples.large.one_row_each(budget.randomness.shuffler()))
    # A lazy table is read once more, for whichever of the directions and the variances needs it.
    is_sampled = settings.is_lazy and not budget.exact
    at_hand = samples._replace(rows=samples.large) if is_sampled else samples
    if settings.centre is None:
        centre = private_centre(at_hand, budget, shares.center / (shares.center + later))
    else:
        centre = Centre(settings.centre)
    found = settings.method(samples, centre, settings.rank, budget.part(shares.directions / later))
    subspace = Subspace(
        centre.mean,
        found.components,
        None,
        found.scatter,
        found.statistic,
        found.radius,
        bias=centre.error**2 / rows.d,
    )
    shortfalls = Code.CENTRE_NOT_FOUND.when(not centre.found)
    scale_found, mostly_noise = found.scale_found, found.mostly_noise
    if screes:
        table = samples if shares.scree > shares.directions else at_hand
        squares = squares_along(table, centre, found.components, found.shares, budget)
        means, cut, is_cut, place, is_undecided = private_variances(
            squares, screes, settings.rank, budget, rows.n
        )
        settings = replace(settings, scree=screes[place])
        subspace = _with_variances(subspace, means, cut, rows, settings, found.given)
        subspace = replace(subspace, cut=cut[subspace.places])
        shortfalls += _of_cut_variances(is_cut[subspace.places], screes[place])
        shortfalls += Code.SEARCH_UNDECIDED.when(is_undecided)
        scale_found &= squares.scale_found
        is_hidden = means.estimate < LIKELY_Z * (means.std - cut)
        mostly_noise |= bool(is_hidden.all()) and not budget.exact
    shortfalls += Code.ROW_SCALE_NOT_FOUND.when(not scale_found)
    return place, Outcome(subspace, shortfalls + Code.MOSTLY_NOISE.when(mostly_noise))


def _of_cut_variances(is_cut: Array, scree: Scree) -> Shortfalls:
    components = in_runs(np.flatnonzero(is_cut) + 1)
    if scree.automatic:
        return Code.LOW_VARIANCES.when(components, components=components)
    return Code.CLIP_TOO_LOW.when(components, components=components, constant=scree.constant)


def _with_variances(
    subspace: Subspace, means: Noisy, cut: Array, rows: Rows, settings: Projector, given: bool
) -> Subspace:
    k, places = len(subspace.components), np.arange(len(means.estimate))
    monotone = bool(settings.scree and settings.scree.monotone)
    if monotone and not given:  # Robust directions need not be in order of variance.
        # What was cut off can only add to a variance, so it is left out here.
        noise = np.sqrt(np.abs(means.std - cut)) * np.sqrt(means.std + cut)
        places[:k] = spectrum.order_by_variance(means.estimate[:k], noise[:k])
    variances = spectrum.kept_variances(
        Noisy(means.estimate[places], means.std[places]),
        settings.rank,
        settings.keep,
        rows.n,
        rows.d,
        monotone=monotone,
    )
    places = places[: len(variances.values)]
    return replace(
        subspace, components=subspace.components[places], variances=variances, places=places
    )
