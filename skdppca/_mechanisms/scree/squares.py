"""What every scree method starts from: squared scores, and private guesses of their size."""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._mechanisms.search import NEAR, Prior, upper_lengths
from skdppca._rows import Rows
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.signs import squared_norms
from skdppca._typing import Array
from skdppca.privacy import Budget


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
    basis = np.ascontiguousarray(components.T)

    def squares(chunk: Array) -> Array:
        offsets = chunk - centre
        scores = offsets @ basis
        if k == d:
            return np.square(scores, out=scores)
        if precise:
            rest = squared_norms(offsets - scores @ components)
        else:
            rest = np.maximum(squared_norms(offsets) - squared_norms(scores), 0.0)
        return np.column_stack([scores * scores, rest])

    return rows.map(squares, min(k + 1, d))


def upper_squares(sample: Rows, guesses: Array, budget: Budget, prior: Prior = NEAR) -> Array:
    """A high quantile of each column of squares: 99.5% where the budget allows.

    `guesses` are released guesses at the square roots of the columns' means.
    """
    counts = LengthCounts(sample, np.sqrt)
    return upper_lengths("variance scale", counts, budget, 1.5 * guesses, 0.005, prior) ** 2


def headroom(n: int, budget: Budget) -> float:
    """How many times a high quantile a clip should be.

    It grows with n, which removes the bias on heavy tails while the noise stays below the
    sampling error.
    """
    return min(max(0.15 * min(budget.mu, 1.0) * math.sqrt(n), 2.0), 32.0)
