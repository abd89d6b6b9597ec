"""What every scree method starts from: squared scores, and private guesses of their size."""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._mechanisms.search import ABOVE_TYPICAL, NEAR, upper_lengths
from skdppca._rows import Rows
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.signs import squared_norms
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic


@dataclass(frozen=True)
class Means:
    """Released means, and the standard deviation of the privacy noise in each."""

    values: Array
    noise: Array


def squared_scores(rows: Rows, centre: Array, components: Array, *, precise: bool) -> Rows:
    """Each row's squared scores and, unless they span the space, its squared distance from them.

    That distance is a difference of squares unless `precise`. Its rounding cannot harm privacy,
    since it is floored here and clipped later.
    """
    k, d = components.shape
    components = np.ascontiguousarray(components)

    def squares(chunk: Array) -> Array:
        # With few columns, later steps run several times faster if each column is contiguous.
        offsets, columns = chunk - centre, np.empty((min(k + 1, d), len(chunk)))
        scores = np.matmul(components, offsets.T, out=columns[:k])
        if precise and k < d:
            columns[k] = squared_norms(offsets - scores.T @ components)
        np.square(scores, out=scores)
        if not precise and k < d:
            np.maximum(squared_norms(offsets) - scores.sum(axis=0), 0.0, out=columns[k])
        return columns.T

    return rows.map(squares, min(k + 1, d))


def upper_squares(sample: Rows, guesses: Array, budget: Budget, *, measured: bool = False) -> Array:
    """A high quantile of each column of squares: 99.5% where the budget allows.

    `guesses` are released guesses at the square roots of the columns' means. If they were
    `measured` column by column, only a search that can reach well into the tail improves them.
    """
    counts = LengthCounts(sample, np.sqrt)
    prior, most_noise = (ABOVE_TYPICAL, 0.03) if measured else (NEAR, 0.5)
    lengths = upper_lengths(
        "variance scale", counts, budget, 1.5 * guesses, 0.005, prior, most_noise
    )
    return lengths**2


def release_each(statistics: list[Statistic], budgets: list[Budget]) -> Means:
    """One release for each mean. A mean clipped to a single point needs none."""
    values, noise = np.zeros((2, len(statistics)))
    for index, (statistic, budget) in enumerate(zip(statistics, budgets, strict=True)):
        if statistic.sensitivity:
            noise[index] = budget.noise_scale(statistic)
            values[index] = budget.gaussian(f"variance {index + 1}", statistic)
    return Means(values, noise)


def headroom(n: int, budget: Budget) -> float:
    """How many times a high quantile a clip should be.

    It grows with n, which shrinks the bias on heavy tails while the noise keeps pace with the
    sampling error.
    """
    return min(max(0.15 * min(budget.mu, 1.0) * math.sqrt(n), 2.5), 32.0)
