"""The baseline methods for directions."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space, polar

from skdppca._analysis.spectrum import fix_signs, top_eigenpairs
from skdppca._mechanisms.common.samples import Samples
from skdppca._mechanisms.robust.centre import Centre
from skdppca._mechanisms.robust.directions import (
    release_scatter,
    spatial_sign_scatter,
    typical_distance,
)
from skdppca._mechanisms.robust.projection import Directions, eigen_directions
from skdppca._results import Scatter
from skdppca._statistics import baselines
from skdppca._statistics.signs import Sign, Winsorized
from skdppca._support.typing import Array
from skdppca._tables import Rows, rows_per_chunk, saturate, spans
from skdppca.privacy import Budget, pure_from_mu

_START_SHARE = 0.5  # for the start of the geodesic descent
_LEAST_EPS_ROWS_PER_COLUMN = 8  # the exponential mechanism's squared sine is at least d / (eps n)

ClippedMethod = Callable[[Rows, Array, float, int, Budget], Directions]


def clipped_directions(
    samples: Samples,
    centre: Centre,
    k: int,
    budget: Budget,
    *,
    method: ClippedMethod,
    row_norm: float | None,
    times_median: float,
) -> Directions:
    """Run `method` on centred rows that are clipped to `row_norm`, or to a private norm."""
    found = True
    if row_norm is None:
        length, found = typical_distance("row norm", samples, centre, budget)
        row_norm = times_median * length
    directions = method(samples.rows, centre.mean, row_norm, k, budget)
    return replace(directions, scale_found=found, radius=row_norm)


def analyze_gauss(rows: Rows, centre: Array, radius: float, k: int, budget: Budget) -> Directions:
    return eigen_directions(spatial_sign_scatter(rows, Winsorized(radius), centre, budget), k)


def input_perturbation(
    rows: Rows, centre: Array, radius: float, k: int, budget: Budget
) -> Directions:
    """Noise on every row, then the second moments less the noise's variance."""
    n, d = rows.n, rows.d
    variance = (2 / budget.mu) ** 2  # in units of the radius, like the moments
    moments = np.zeros((d, d))
    sizes = [stop - start for start, stop in spans(n, rows_per_chunk(d))]
    for chunk, part in budget.split(rows, sizes[:-1], "all chunks"):
        noisy = part.gaussian("directions", baselines.clipped_rows(chunk, centre, radius)) / radius
        moments += noisy.T @ noisy
    moments = moments / n - variance * np.eye(d)
    signal = min(max(np.trace(moments), 0.0), 1.0) / d
    noise = math.sqrt(2 * variance * (variance + 2 * signal) / n)
    matrix = saturate(moments * radius**2, np.float64)
    return eigen_directions(Scatter(matrix, noise * radius**2, radius**2), k)


def exponential(rows: Rows, centre: Array, radius: float, k: int, budget: Budget) -> Directions:
    """Draw each direction by the exponential mechanism, orthogonal to those before it."""
    eps = pure_from_mu(budget.mu / math.sqrt(k or 1))
    utility = baselines.quadratic_utility(rows, centre, radius)
    basis, directions = np.eye(rows.d), np.empty((k, rows.d))
    for index, part in enumerate(budget.parts(k)):
        coordinates = part.bingham("directions", baselines.restricted(utility, basis))
        directions[index] = coordinates @ basis
        basis = null_space(coordinates[None]).T @ basis
    mostly_noise = eps * rows.n < _LEAST_EPS_ROWS_PER_COLUMN * rows.d
    return Directions(fix_signs(directions), mostly_noise=mostly_noise)


def geodesic_descent(
    samples: Samples, centre: Centre, k: int, budget: Budget, *, steps: int, step_size: float
) -> Directions:
    rows = samples.rows
    shuffled = rows.shuffled(budget.randomness.shuffler())
    # All of the space, or none of it, leaves nothing to descend on.
    steps = steps if 0 < k < rows.d else 0
    part = budget.part(_START_SHARE if steps else 1.0)
    scatter = baselines.paired_scatter(shuffled, Sign())
    matrix = release_scatter(scatter, 1.0, part, "directions, start")
    start = eigen_directions(matrix, k)
    basis = start.components
    for part in budget.parts(steps):
        gradient = part.gaussian("directions", baselines.geodesic_gradient(shuffled, basis))
        basis = polar(basis + step_size * gradient)[0]
    if steps:  # The descent finds only a subspace. The start orders the directions within it.
        basis = top_eigenpairs(basis @ matrix.matrix @ basis.T, k)[1] @ basis
    return Directions(fix_signs(basis), mostly_noise=start.mostly_noise)


def spiked_covariance(
    samples: Samples, centre: Centre, k: int, budget: Budget, *, largest: float, smallest: float
) -> Directions:
    rows = samples.rows
    shuffled = rows.shuffled(budget.randomness.shuffler())
    projector = baselines.spiked_projector(shuffled, k, largest, smallest)
    entries, noise = budget.release("directions", projector)
    upper = np.zeros((rows.d, rows.d))
    upper[np.triu_indices(rows.d)] = entries
    # Scatter counts the noise off the diagonal as 1 / sqrt(2) of that on it.
    found = eigen_directions(Scatter(upper + np.triu(upper, 1).T, math.sqrt(2) * noise, 2.0), k)
    # The projector on the whole space is the identity, which says nothing of directions.
    return replace(found, shares=None, mostly_noise=found.mostly_noise or 1 < k == rows.d)
