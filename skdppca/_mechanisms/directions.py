"""g-DPPCA (Kim and Jung 2025): Gaussian noise on a matrix of generalized spatial signs."""

import math

import numpy as np

from skdppca._mechanisms.search import (
    Typical,
    pair_distances,
    search_sample,
    typical_lengths,
)
from skdppca._rows import Rows, saturate
from skdppca._spectrum import Scatter, noise_edge, top_eigenpairs
from skdppca._statistics.scatter import kendall, spatial_sign
from skdppca._statistics.signs import Sign
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic

_MOST_ROWS_FOR_ALL_PAIRS = 4096
# Shrinking pays once the first eigenvalue is this many times the last one wanted.
_STEEP = 6.0


def private_radius(rows: Rows, budget: Budget, guess: float | None) -> Typical:
    """A typical length of (x - y) / sqrt(2), which is also one of x less the centre."""
    sample = search_sample(rows, budget)
    part = budget.part(0.15 if guess is None else 0.04)
    return typical_lengths("radius", pair_distances(sample), part, guess)


def kendall_scatter(
    rows: Rows, sign: Sign, block_size: int | str | None, budget: Budget
) -> Scatter:
    if isinstance(block_size, str):
        block_size = None if rows.n <= _MOST_ROWS_FOR_ALL_PAIRS else 32 if rows.n < 10**5 else 16
    statistic = kendall(rows, sign, block_size, budget.randomness.shuffler())
    return release_scatter(statistic, sign.radius**2, budget)


def spatial_sign_scatter(rows: Rows, sign: Sign, centre: Array, budget: Budget) -> Scatter:
    return release_scatter(spatial_sign(rows, sign, centre), sign.radius**2, budget)


def release_scatter(
    statistic: Statistic, bound: float, budget: Budget, name: str = "directions"
) -> Scatter:
    noise = budget.noise_scale(statistic)
    return Scatter(budget.symmetric_gaussian(name, statistic), noise, bound)


def kendall_in_rounds(
    rows: Rows,
    centre: Array,
    block_size: int | str | None,
    rounds: int,
    k: int,
    budget: Budget,
) -> Scatter:
    """Private steps of Tyler's iteration: shrink the large directions found, and look again.

    When variances span orders of magnitude, the first direction takes up nearly all of each unit
    sign and the others sink in the noise. Each round sees the rows less `centre`, times a matrix
    computed from earlier rounds. Rounds with no shrinking between them are averaged, so a flat
    spectrum loses nothing.
    """
    shrink = restore = np.eye(rows.d)
    since_shrinking: list[Scatter] = []
    for part in [*budget.part(0.4).parts(rounds - 1), budget]:

        def shrunk(chunk: Array, shrink: Array = shrink) -> Array:
            return saturate((chunk - centre) @ shrink, np.float64)

        since_shrinking.append(kendall_scatter(rows.map(shrunk, rows.d), Sign(), block_size, part))
        matrix, noise = _pooled(since_shrinking)
        if part is budget:
            break
        values, vectors = top_eigenpairs(matrix, rows.d)
        floor = max(noise_edge(noise, rows.d), float(np.median(values)), 1e-6)
        if values[0] > max(_STEEP * values[max(k, 1) - 1], floor):
            # Signs understate large variances, so go further than Tyler's power of 1/2.
            factors = (floor / np.maximum(values, floor)) ** 0.75
            # Past a millionfold in all, float64 could not hold the matrix mapped back.
            factors = np.clip(factors, min(np.linalg.norm(restore, 2) / 1e6, 1.0), 1.0)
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
