"""The baseline mechanisms for directions."""

import math

import numpy as np
from scipy.linalg import null_space, polar

from skdppca._mechanisms.directions import release_scatter
from skdppca._rows import Rows, saturate
from skdppca._rows._array import ArrayRows
from skdppca._spectrum import Scatter, top_eigenpairs
from skdppca._statistics import rivals
from skdppca._statistics.signs import Sign
from skdppca._typing import Array
from skdppca.privacy import Budget


def input_perturbation(rows: ArrayRows, centre: Array, radius: float, budget: Budget) -> Scatter:
    """Noise on every row, then the second moments less the noise's variance."""
    n, d, chunks = rows.n, rows.d, len(rows.spans())
    variance = (2 / budget.mu) ** 2  # in units of the radius, like the moments
    moments = np.zeros((d, d))
    for index, chunk in enumerate(rivals.clipped_rows(rows, centre, radius), start=1):
        part = budget if index == chunks else budget.on_other_rows("all chunks")
        noisy = part.gaussian("directions", chunk) / radius
        moments += noisy.T @ noisy
    moments = moments / n - variance * np.eye(d)
    signal = min(max(np.trace(moments), 0.0), 1.0) / d
    noise = math.sqrt(2 * variance * (variance + 2 * signal) / n)
    return Scatter(saturate(moments * radius**2, np.float64), noise * radius**2, radius**2)


def exponential_directions(
    rows: Rows, centre: Array, radius: float, k: int, budget: Budget
) -> Array:
    """Draw each direction by the exponential mechanism, orthogonal to those before it."""
    utility = rivals.quadratic_utility(rows, centre, radius)
    basis, directions = np.eye(rows.d), np.empty((k, rows.d))
    for index, part in enumerate(budget.parts(k)):
        coordinates = part.bingham("directions", rivals.restricted(utility, basis))
        directions[index] = coordinates @ basis
        basis = null_space(coordinates[None]).T @ basis
    return directions


def geodesic_descent(
    rows: Rows, k: int, steps: int, step_size: float, budget: Budget
) -> tuple[Array, Scatter]:
    """Return the directions, and the release that the descent started from."""
    shuffled = rows.shuffled(budget.randomness.shuffler())
    # All of the space, or none of it, leaves nothing to descend on.
    steps = steps if 0 < k < rows.d else 0
    part = budget.part(0.5 if steps else 1.0)
    start = release_scatter(rivals.paired_scatter(shuffled, Sign()), 1.0, part, "directions, start")
    basis = top_eigenpairs(start.matrix, k)[1]
    if not steps:
        return basis, start
    for part in budget.parts(steps):
        gradient = part.gaussian("directions", rivals.geodesic_gradient(shuffled, basis))
        basis = polar(basis + step_size * gradient)[0]
    # The descent finds only a subspace. The start orders the directions within it.
    return top_eigenpairs(basis @ start.matrix @ basis.T, k)[1] @ basis, start


def spiked_covariance(
    rows: Rows, k: int, largest: float, smallest: float, budget: Budget
) -> Scatter:
    shuffled = rows.shuffled(budget.randomness.shuffler())
    projector = rivals.spiked_projector(shuffled, k, largest, smallest)
    noise = budget.noise_scale(projector)
    upper = np.zeros((rows.d, rows.d))
    upper[np.triu_indices(rows.d)] = budget.gaussian("directions", projector)
    # Scatter counts the noise off the diagonal as 1 / sqrt(2) of that on it.
    return Scatter(upper + np.triu(upper, 1).T, math.sqrt(2) * noise, 2.0)
