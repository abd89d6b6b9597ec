"""From directions to the variances along them, by a named method."""

import math

import numpy as np

from skdppca._mechanisms.centre import Centre
from skdppca._mechanisms.scree.adaptive import adaptive_means
from skdppca._mechanisms.scree.clipped import clipped
from skdppca._mechanisms.scree.huber import huber
from skdppca._mechanisms.scree.pmwm import pmwm
from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.squares import Means, squared_scores, upper_squares
from skdppca._mechanisms.search import search_sample, typical_distance
from skdppca._rows import Rows
from skdppca._statistics.means import column_sums
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic

_ONE_MEAN_AT_A_TIME = {"clipped": clipped, "huber": huber, "pmwm": pmwm}


def private_variances(
    rows: Rows, centre: Centre, components: Array, shares: Array, scree: Scree, budget: Budget
) -> tuple[Means, bool]:
    """The variances along `components`, then the variance left outside them, if any can be.

    `shares` are released guesses at each component's part of the variance. Also return whether
    the scale of the rows, if it had to be searched for, was found.
    """
    squares = squared_scores(rows, centre.mean, components, precise=budget.exact)
    spread, found = centre.spread, True
    if not scree.automatic:
        means = _ONE_MEAN_AT_A_TIME[scree.method](squares, None, scree, budget)
    elif budget.exact:
        exact = Statistic(squares.sum(column_sums, "variances") / rows.n, math.inf)
        means = Means(budget.gaussian("variances", exact), np.zeros(squares.d))
    else:
        if spread is None:
            sample = search_sample(rows, budget)
            spread, found = typical_distance("spread", sample, centre.mean, budget.part(0.25))
        guesses = spread * np.sqrt(np.append(shares, max(1 - shares.sum(), 0.01))[: squares.d])
        if scree.method == "adaptive":
            means = adaptive_means(squares, guesses, budget)
        else:
            # Only "clipped" takes its clip straight from this quantile.
            part = budget.part(0.35 if scree.method == "clipped" else 0.15)
            upper = upper_squares(search_sample(squares, budget), guesses, part)
            means = _ONE_MEAN_AT_A_TIME[scree.method](squares, upper, scree, budget)
    unbiased = rows.n / (rows.n - 1)
    return Means(means.values * unbiased, means.noise * unbiased), found
