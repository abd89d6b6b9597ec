"""What every scree method starts from: squared scores, and private guesses of their size."""

import math
from typing import NamedTuple

import numpy as np

from skdppca._mechanisms.common.quantiles import upper_lengths
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.signs import squared_norms
from skdppca._support.typing import Array
from skdppca._tables import Rows, row_products
from skdppca.privacy import Budget, Statistic

# All of these bear on accuracy only.
HIGH_TAIL = 0.005
_HIGH_OVER_DEVIATION = 1.5
_HEADROOM_GROWTH, _LEAST_HEADROOM, _MOST_HEADROOM = 0.15, 2.5, 32.0


class Means(NamedTuple):
    """Released means, and the standard deviation of the privacy noise in each."""

    values: Array
    noise: Array


def squared_scores(rows: Rows, centre: Array, components: Array, *, precise: bool) -> Rows:
    """Each row's squared scores and, unless they span the space, its squared distance from them.

    That distance is a difference of squares unless `precise`. Its rounding cannot harm privacy,
    since it is floored here and clipped later.
    """
    k, d = components.shape
    components, places_vary = np.ascontiguousarray(components), rows.places_vary

    def squares(values: Array) -> Array:
        # With few columns, later steps run several times faster if each column is contiguous.
        offsets, columns = values - centre, np.empty((min(k + 1, d), len(values)))
        scores = columns[:k]
        if places_vary:
            scores[:] = row_products(offsets, components.T).T
        else:
            np.matmul(components, offsets.T, out=scores)
        if precise and k < d:
            columns[k] = squared_norms(offsets - scores.T @ components)
        np.square(scores, out=scores)
        if not precise and k < d:
            # NumPy's sum would take another order for a chunk of one row.
            np.maximum(squared_norms(offsets) - sum(scores), 0.0, out=columns[k])
        return columns.T

    return rows.map(squares, min(k + 1, d))


def upper_squares(sample: Rows, guesses: Array, budget: Budget) -> Array:
    """A high quantile of each column of squares: 99.5% where the budget allows.

    `guesses` are released guesses at the square roots of the columns' means.
    """
    counts, guesses = LengthCounts(sample.map(np.sqrt, sample.d)), _HIGH_OVER_DEVIATION * guesses
    return upper_lengths("variance scale", counts, budget, guesses, HIGH_TAIL) ** 2


def release_each(statistics: list[Statistic], budgets: list[Budget]) -> Means:
    """One release for each mean. A mean clipped to a single point needs none."""
    values, noise = np.zeros((2, len(statistics)))
    for index, (statistic, budget) in enumerate(zip(statistics, budgets, strict=True)):
        if statistic.sensitivity:
            noise[index] = budget.noise_scale(statistic)
            values[index] = budget.gaussian(f"variance {index + 1}", statistic)
    return Means(values, noise)


def headroom(n: float, budget: Budget) -> float:
    """How many times a high quantile a clip should be.

    It grows with n, which shrinks the bias on heavy tails while the noise keeps pace with the
    sampling error.
    """
    growth = _HEADROOM_GROWTH * min(budget.mu, 1.0) * math.sqrt(n)
    return min(max(growth, _LEAST_HEADROOM), _MOST_HEADROOM)
