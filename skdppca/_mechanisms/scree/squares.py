"""What the scree methods share: private guesses at the size of the squared scores."""

import math

import numpy as np

from skdppca._mechanisms.common.quantiles import upper_quantiles
from skdppca._statistics import transforms
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy, Statistic

HIGH_TAIL = 0.005  # the share of the rows above a high quantile, where the budget allows
_HIGH_GUESS = 1.5  # standard deviations
_HEADROOM_GROWTH = 0.15  # times mu sqrt(n)
_LEAST_HEADROOM = 2.5  # leaves no bias on Gaussian scores
_MOST_HEADROOM = 32.0  # limits the pull of outliers


def upper_squares(sample: Rows, deviations: Array, budget: Budget) -> Array:
    """A high quantile of each column of squares, from guesses at the roots of their means."""
    roots, guesses = transforms.powers(sample, 0.5), _HIGH_GUESS * deviations
    return upper_quantiles("variance scale", roots, budget, guesses, HIGH_TAIL) ** 2


def release_each(statistics: list[Statistic], budgets: list[Budget]) -> Noisy:
    """One release for each mean. A mean clipped to a single point needs none."""
    released = [
        budget.release(f"variance {number}", statistic) if statistic.sensitivity else (0.0, 0.0)
        for number, (statistic, budget) in enumerate(zip(statistics, budgets, strict=True), 1)
    ]
    return Noisy(*np.array(released).T)


def headroom(n: float, budget: Budget) -> float:
    """How many times a high quantile a clip should be.

    It grows with n, which shrinks the bias on heavy tails while the noise keeps pace with the
    sampling error.
    """
    growth = _HEADROOM_GROWTH * min(budget.mu, 1.0) * math.sqrt(n)
    return min(max(growth, _LEAST_HEADROOM), _MOST_HEADROOM)
