"""g-DPPCA (Kim and Jung 2025): Gaussian noise on a matrix of generalized spatial signs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdppca._analysis.columns import Columns
from skdppca._analysis.known import Known
from skdppca._analysis.spectrum import fix_signs, noise_edge, top_eigenpairs
from skdppca._mechanisms.common.clips import length_sizes, typical_length
from skdppca._mechanisms.common.samples import Samples, side_sample
from skdppca._mechanisms.common.walk import stepped
from skdppca._mechanisms.robust.centre import Centre, private_centre
from skdppca._mechanisms.robust.projection import Directions, eigen_directions
from skdppca._results import Scatter
from skdppca._statistics import transforms
from skdppca._statistics.exact import moment_root
from skdppca._statistics.scatter import kendall, spatial_sign
from skdppca._statistics.signs import Sign, Tabulated, Winsorized, public_grid
from skdppca._support.checks import LONGEST, SHORTEST
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy, Statistic

_RADIUS_SHARE = 0.15  # the most for a typical length
_GUESSED_RADIUS_SHARE = 0.04  # or this, if the search for the centre has left a guess
_CORE_SHARE = 0.1  # for spatial signs, a step from the mean toward the bulk of the rows
_EARLY_ROUNDS_SHARE = 0.4  # for all rounds but the last, together

_UNCLIPPED_BY_G = 0.25  # of the pairs: all others then give a function's signs their full length
_TIE_RADIUS = 10  # errors of the centre
_MOST_TIE_RADIUS = 0.3  # typical lengths
_MOST_ROWS_FOR_ALL_PAIRS = 4096  # past this, quadratic time starts to show
_BLOCK = 32  # adds about 2% to the sampling error
_BLOCK_FOR_MANY_ROWS = 16  # adds about 3%, and is quicker
_MANY_ROWS = 10**5
_LARGEST_QUICK_BLOCK = 128  # larger ones are not computed in batches
_LEAST_BLOCK_WEIGHT = 8  # so that a block of light persons still holds pairs
_STEEP = 6.0  # shrinking pays once the first eigenvalue is this many times the last one wanted
_SHRINKING_POWER = 0.75  # signs understate large variances, so go further than Tyler's 1/2
_MOST_SHRINKING = 1e6  # past this, float64 could not hold the matrix mapped back


@dataclass(frozen=True)
class SignSettings:
    """`g` is "sph", "wins" or a user's function, tabulated. A `radius` of None is private."""

    g: Any = "sph"
    radius: float | None = None
    statistic: str = "kendall"
    block_size: int | str | None = "auto"
    rounds: int = 1


def sign_directions(
    samples: Samples, centre: Centre, k: int, budget: Budget, *, settings: SignSettings
) -> Directions:
    rows, (sign, scale_found) = samples.rows, _sign(samples, centre, settings, budget)
    statistic = settings.statistic if centre.found else "kendall"
    of_signs = type(sign) is Sign and settings.rounds == 1
    if statistic == "spatial_sign":
        core, tie_radius = _core(samples, centre, budget) if centre.error else (centre.mean, 0.0)
        if type(sign) is Sign and tie_radius > SHORTEST:
            # Ties at the true centre, as in a sparse table, would all point along its error.
            sign = Winsorized(1.0, stretch=tie_radius)
        scatter = spatial_sign_scatter(rows, sign, core, budget)
    elif settings.rounds == 1:
        scatter = _kendall_scatter(rows, sign, settings.block_size, budget)
    else:
        scatter = _kendall_in_rounds(rows, centre.mean, settings, k, budget)
    origin = {"statistic": statistic, "radius": sign.radius}
    return eigen_directions(scatter, k, of_signs=of_signs, scale_found=scale_found, **origin)


def classical_directions(
    samples: Samples, centre: Centre, k: int, budget: Budget, *, about_mean: bool
) -> Directions:
    """Those of the sample covariance, in the non-private mode, whether or not `centre` is its."""
    rows, mean = samples.rows, (centre if about_mean else private_centre(samples, budget)).mean
    root = budget.gaussian("directions", moment_root(rows, mean)) * math.sqrt(rows.bessel)
    components = fix_signs(np.linalg.svd(root, full_matrices=False)[2][:k])
    scatter = Scatter(root.T @ root, 0.0, math.inf)
    return Directions(components, scatter=scatter, statistic="covariance", radius=math.inf)


def given_directions(
    samples: Samples, centre: Centre, k: int, budget: Budget, *, components: Array
) -> Directions:
    return Directions(components[:k], given=True)


def spatial_sign_scatter(rows: Rows, sign: Sign, centre: Array, budget: Budget) -> Scatter:
    return release_scatter(spatial_sign(rows, sign, centre), sign.radius**2, budget)


def release_scatter(
    statistic: Statistic, bound: float, budget: Budget, name: str = "directions"
) -> Scatter:
    return Scatter(*budget.release_symmetric(name, statistic), bound)


def typical_distance(
    name: str, samples: Samples, centre: Centre, budget: Budget
) -> tuple[float, bool]:
    """That of the rows from the centre, and whether it was found."""
    lengths = transforms.lengths(side_sample(samples.large, budget), centre.mean)
    return typical_length(name, lengths, _for_length(centre, budget), centre.spread)


def _for_length(centre: Centre, budget: Budget) -> Budget:
    return budget.part(_GUESSED_RADIUS_SHARE if centre.spread else _RADIUS_SHARE)


def _core(samples: Samples, centre: Centre, budget: Budget) -> tuple[Array, float]:
    """A centre that outliers hardly move, and the distance within which rows may tie with it."""
    rows, part = samples.large, budget.part(_CORE_SHARE)
    length, _ = typical_distance("length", samples, centre, part)
    start = Columns.of(centre.mean, 0.0, length, 0.0)
    core, _, noise = stepped(rows, Known.nothing(rows.d), start, part, radius=1.0)
    error = math.hypot(noise, 2 / math.sqrt(rows.weight))
    return core.centre, length * min(_TIE_RADIUS * error, _MOST_TIE_RADIUS)


def _sign(
    samples: Samples, centre: Centre, settings: SignSettings, budget: Budget
) -> tuple[Sign, bool]:
    g, radius, found = settings.g, settings.radius, True
    if isinstance(g, str) and g == "sph":
        return Sign(), found
    if radius is None:
        # A typical length of (x - y) / sqrt(2) is also one of x less the centre.
        pairs = transforms.pair_lengths(side_sample(samples.large, budget))
        part = _for_length(centre, budget)
        if isinstance(g, str):
            radius, found = typical_length("radius", pairs, part, centre.spread)
        else:
            sizes = length_sizes("radius", pairs, part, centre.spread)
            radius, found = sizes.quantile(_UNCLIPPED_BY_G), sizes.is_measured
        radius = radius if isinstance(g, str) else _value_from(g, radius)
    return Winsorized(radius) if isinstance(g, str) else Tabulated.from_values(g, radius), found


def _value_from(g: Array, length: float) -> float:
    """The bound on a tabulated function: its first value above 0 from this length on."""
    values = g[min(public_grid().searchsorted(length), len(g) - 1) :]
    positive = values[values > SHORTEST]
    return min(float(positive[0]), LONGEST) if len(positive) else length


def _kendall_scatter(
    rows: Rows, sign: Sign, block_size: int | str | None, budget: Budget
) -> Scatter:
    size = _automatic_block(rows) if isinstance(block_size, str) else block_size
    statistic = kendall(rows, sign, size, budget.randomness.shuffler())
    return release_scatter(statistic, sign.radius**2, budget)


def _automatic_block(rows: Rows) -> int | None:
    """Blocks grow as persons get lighter, so that each still holds pairs."""
    if rows.n <= _MOST_ROWS_FOR_ALL_PAIRS:
        return None
    weight = _BLOCK if rows.n < _MANY_ROWS else _BLOCK_FOR_MANY_ROWS
    mean_weight = rows.weighing.mean_weight
    return round(
        max(min(weight / mean_weight, _LARGEST_QUICK_BLOCK), _LEAST_BLOCK_WEIGHT / mean_weight)
    )


def _kendall_in_rounds(
    rows: Rows, centre: Array, settings: SignSettings, k: int, budget: Budget
) -> Scatter:
    """Private steps of Tyler's iteration: shrink the large directions found, and look again.

    When variances span orders of magnitude, the first direction takes up nearly all of each unit
    sign and the others sink in the noise. Each round sees the rows less `centre`, times a matrix
    computed from earlier rounds. Rounds with no shrinking between them are averaged, so a flat
    spectrum loses nothing.
    """
    shrink = restore = np.eye(rows.d)
    earlier: Noisy | None = None  # the rounds since the last shrinking, pooled
    for part in [*budget.part(_EARLY_ROUNDS_SHARE).parts(settings.rounds - 1), budget]:
        table = transforms.finite(transforms.times(transforms.rescaled(rows, centre), shrink))
        scatter = _kendall_scatter(table, Sign(), settings.block_size, part)
        own = Noisy(scatter.matrix, scatter.noise)
        matrix, noise = earlier = own.pooled(earlier) if earlier and own.std else own
        if part is budget:
            break
        values, vectors = top_eigenpairs(matrix, rows.d)
        floor = max(noise_edge(noise, rows.d), float(np.median(values)), 1 / _MOST_SHRINKING)
        if values[0] > max(_STEEP * values[max(k, 1) - 1], floor):
            factors = (floor / np.maximum(values, floor)) ** _SHRINKING_POWER
            factors = np.clip(factors, min(np.linalg.norm(restore, 2) / _MOST_SHRINKING, 1.0), 1.0)
            shrink = shrink @ (vectors.T * factors) @ vectors
            restore = (vectors.T / factors) @ vectors @ restore
            earlier = None
    restored = restore.T @ matrix @ restore
    return Scatter((restored + restored.T) / 2, noise, 1.0, restore)
