"""The last step of both routes: a check that the clips left out little.

A group far from the rest can be PCA's first component, and yet too small to show in the histograms
that choose the clips. So the total variance is measured again, under a far higher clip.
"""

import math

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.spectrum import top_eigenpairs
from skdppca._records import Covariance, Scatter
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_box
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

SHARE = 0.005  # of the fit's budget, set aside at the start
_SAMPLE_SIZE = 100_000
_OF_FIRST = 0.3  # a loss matters if it passes this share of the first variance
_OF_TOTAL = 0.05  # and this share of the total
_TOTAL_Z = 2  # the margin for the released total's noise
_CHECK_Z = 4  # and for that of the check


def check_covariance(
    rows: Rows, released: Covariance, standardized: bool, budget: Budget
) -> Shortfalls:
    deviations, correlation = released.deviations, released.correlation
    if released.together is not None:
        deviations = deviations * np.sqrt(np.diag(released.together))
    if not deviations.any():
        return ()
    factors = np.where(deviations > 0, 1 / (deviations if standardized else deviations.max()), 0.0)
    sizes = deviations * factors
    squares = transforms.squared_lengths(
        transforms.with_constant(rows, 0.0, released.mean, factors)
    )
    first = top_eigenpairs(analysis.rescaled(correlation, sizes).matrix, 1)[0][0]
    assert correlation.scale_errors is not None
    total = Noisy(sizes @ sizes, math.hypot(*2 * correlation.scale_errors * sizes**2))
    return check(squares, first, total, budget)


def check_scores(
    parts: Rows, shift: Array, variances: Array, scatter: Scatter, outside: Noisy, budget: Budget
) -> Shortfalls:
    """`parts` has each row's whitened scores, and then its residual's squared length."""
    exponents = np.append(np.full(len(shift), 2.0), 1.0)
    squares = transforms.powers(transforms.rescaled(parts, np.append(shift, 0.0)), exponents)
    values, noise, _ = analysis.spectrum(scatter)
    total = Noisy(values.sum() + outside.estimate, math.hypot(*noise, outside.std))
    return check(
        transforms.times(squares, np.append(variances, 1.0)[:, None]), values[0], total, budget
    )


def check(squares: Rows, first: float, total: Noisy, budget: Budget) -> Shortfalls:
    """`squares` holds each row's squared distance from the mean, whose mean should be `total`."""
    matters = max(_OF_FIRST * first, _OF_TOTAL * total.estimate) + _TOTAL_Z * total.std
    if budget.exact or not 0 < matters < math.inf:
        return ()
    size = int(_SAMPLE_SIZE / squares.weighing.mean_weight)
    squares = squares.sample_if_cheaper(size, budget.randomness.shuffler())
    # The highest clip at which a loss that matters stands clear of the noise.
    highest = squares.weight * budget.mu / _CHECK_Z
    mean = mean_in_box(transforms.rescaled(squares, scale=matters), 0, highest)
    return Code.FAR_ROWS.when(budget.gaussian("far rows", mean)[0] >= total.estimate / matters + 1)
