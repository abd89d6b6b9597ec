"""From directions to the variances along them, by a named method."""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._mechanisms.scree.adaptive import adaptive_means
from skdppca._mechanisms.scree.squares import Means, squared_scores
from skdppca._mechanisms.search import distances, enough_for_typical, search_sample, typical_lengths
from skdppca._rows import Rows
from skdppca._statistics.means import column_sums
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic

METHODS = ("adaptive",)


@dataclass(frozen=True)
class Scree:
    method: str = "adaptive"
    monotone: bool = True


def private_variances(
    rows: Rows,
    centre: Array,
    spread: float | None,
    components: Array,
    shares: Array,
    scree: Scree,
    budget: Budget,
) -> tuple[Means, bool]:
    """The variances along `components`, then the variance left outside them, if any can be.

    `spread`, a typical distance from the centre, and `shares`, each component's part of the
    variance, are released guesses. Also return whether a missing `spread` could be found.
    """
    squares = squared_scores(rows, centre, components, precise=budget.exact)
    found = True
    if budget.exact:
        exact = Statistic(squares.sum(column_sums, "variances") / rows.n, math.inf)
        means = Means(budget.gaussian("variances", exact), np.zeros(squares.d))
    else:
        if spread is None:
            sample = search_sample(rows, budget)
            part = budget.part(0.25, enough=enough_for_typical(sample.n))
            typical = typical_lengths("spread", distances(sample, centre), part, octaves=1.0)
            spread, found = typical.length, bool(typical.found[0])
        shares = np.append(shares, max(1 - shares.sum(), 0.01))[: squares.d]
        means = adaptive_means(squares, spread * np.sqrt(shares), budget)
    unbiased = rows.n / (rows.n - 1)
    return Means(means.values * unbiased, means.noise * unbiased), found
