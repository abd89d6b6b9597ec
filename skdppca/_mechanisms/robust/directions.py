"""g-DPPCA (Kim and Jung 2025): Gaussian noise on a matrix of generalized spatial signs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdppca._analysis.spectrum import fix_signs, noise_edge, top_eigenpairs
from skdppca._mechanisms.common.quantiles import median_length
from skdppca._mechanisms.common.samples import side_sample
from skdppca._mechanisms.robust.centre import Centre, private_centre
from skdppca._mechanisms.robust.projection import Directions, eigen_directions
from skdppca._results import Scatter
from skdppca._statistics import transforms
from skdppca._statistics.exact import moment_root
from skdppca._statistics.scatter import kendall, spatial_sign
from skdppca._statistics.signs import Sign, Tabulated, Winsorized
from skdppca._support.checks import SHORTEST
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Statistic

RADIUS_SHARE = 0.15  # for an automatic radius
_GUESSED_RADIUS_SHARE = 0.04  # or this, if the search for the centre has left a guess
_EARLY_ROUNDS_SHARE = 0.4  # for all rounds but the last, together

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
    rows: Rows, centre: Centre, k: int, budget: Budget, *, settings: SignSettings
) -> Directions:
    sign, scale_found = _sign(rows, centre, settings, budget)
    statistic = settings.statistic if centre.found else "kendall"
    if statistic == "spatial_sign":
        if type(sign) is Sign and centre.tie_radius > SHORTEST:
            # Ties at the true centre, as in a sparse table, would all point along its error.
            sign = Winsorized(1.0, stretch=centre.tie_radius)
        scatter = spatial_sign_scatter(rows, sign, centre.core, budget)
    elif settings.rounds == 1:
        scatter = _kendall_scatter(rows, sign, settings.block_size, budget)
    else:
        scatter = _kendall_in_rounds(rows, centre.core, settings, k, budget)
    origin = {"statistic": statistic, "radius": sign.radius}
    return eigen_directions(scatter, k, scale_found=scale_found, **origin)


def classical_directions(
    rows: Rows, centre: Centre, k: int, budget: Budget, *, about_mean: bool
) -> Directions:
    """Those of the sample covariance, in the non-private mode, whether or not `centre` is its."""
    mean = centre.mean if about_mean else private_centre(rows, budget).mean
    root = budget.gaussian("directions", moment_root(rows, mean)) * math.sqrt(rows.bessel)
    components = fix_signs(np.linalg.svd(root, full_matrices=False)[2][:k])
    scatter = Scatter(root.T @ root, 0.0, math.inf)
    return Directions(components, scatter=scatter, statistic="covariance", radius=math.inf)


def given_directions(
    rows: Rows, centre: Centre, k: int, budget: Budget, *, components: Array
) -> Directions:
    return Directions(components[:k], given=True)


def spatial_sign_scatter(rows: Rows, sign: Sign, centre: Array, budget: Budget) -> Scatter:
    return release_scatter(spatial_sign(rows, sign, centre), sign.radius**2, budget)


def release_scatter(
    statistic: Statistic, bound: float, budget: Budget, name: str = "directions"
) -> Scatter:
    return Scatter(*budget.release_symmetric(name, statistic), bound)


def _sign(rows: Rows, centre: Centre, settings: SignSettings, budget: Budget) -> tuple[Sign, bool]:
    g, radius, found = settings.g, settings.radius, True
    if isinstance(g, str) and g == "sph":
        return Sign(), found
    if radius is None:
        # A typical length of (x - y) / sqrt(2) is also one of x less the centre.
        pairs = transforms.pair_lengths(side_sample(rows, budget))
        part = budget.part(RADIUS_SHARE if centre.spread is None else _GUESSED_RADIUS_SHARE)
        radius, found, _ = median_length("radius", pairs, part, centre.spread, octaves=0.25)
    if isinstance(g, str):
        return Winsorized(radius), found
    if settings.radius is None and g.max() > SHORTEST:
        radius = min(radius, float(g.max()))  # A larger bound would only add noise.
    return Tabulated.from_values(g, radius), found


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
    since_shrinking: list[Scatter] = []
    for part in [*budget.part(_EARLY_ROUNDS_SHARE).parts(settings.rounds - 1), budget]:
        table = transforms.finite(transforms.times(transforms.rescaled(rows, centre), shrink))
        since_shrinking.append(_kendall_scatter(table, Sign(), settings.block_size, part))
        matrix, noise = _pooled(since_shrinking)
        if part is budget:
            break
        values, vectors = top_eigenpairs(matrix, rows.d)
        floor = max(noise_edge(noise, rows.d), float(np.median(values)), 1 / _MOST_SHRINKING)
        if values[0] > max(_STEEP * values[max(k, 1) - 1], floor):
            factors = (floor / np.maximum(values, floor)) ** _SHRINKING_POWER
            factors = np.clip(factors, min(np.linalg.norm(restore, 2) / _MOST_SHRINKING, 1.0), 1.0)
            shrink = shrink @ (vectors.T * factors) @ vectors
            restore = (vectors.T / factors) @ vectors @ restore
            since_shrinking = []
    restored = restore.T @ matrix @ restore
    return Scatter((restored + restored.T) / 2, noise, 1.0, restore)


def _pooled(scatters: list[Scatter]) -> tuple[Array, float]:
    """The precision-weighted mean of releases of one matrix, and its noise."""
    if not scatters[-1].noise:
        return scatters[-1].matrix, 0.0
    precisions = [scatter.noise**-2 for scatter in scatters]
    mean = np.average([scatter.matrix for scatter in scatters], axis=0, weights=precisions)
    return mean, 1 / math.sqrt(sum(precisions))
