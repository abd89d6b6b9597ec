"""Private quantiles of lengths, with no bounds given.

The search is a noisy bisection. It keeps a posterior for the log2 of the quantile, and releases the
count above that posterior's median. A wrong answer is later outvoted, so each count can be far
noisier than plain bisection could bear.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skdppca._statistics.counts import OCTAVES, LengthCounts
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Statistic

# A prior maps octaves from a guess to the probability that the quantile lies below.
Prior = dict[float, float]
ANYWHERE: Prior = {-OCTAVES: 0, -44: 0.01, -12: 0.15, 0: 0.5, 12: 0.85, 44: 0.99, OCTAVES: 1}
NEAR: Prior = {-OCTAVES: 0, -60: 0.002, -12: 0.04, -2: 0.18, 0: 0.5, 2: 0.87, 10: 0.985, 60: 1}
ABOVE_MEDIAN: Prior = {-1: 0, 0: 0.1, 1: 0.65, 2.5: 0.88, 8: 0.985, 60: 1}

_MOST_STEPS = 24  # the budget is sized for this many counts
_FEWEST_STEPS = 10  # or, for an upper quantile on a tight budget, for this many
_STOP_TAIL = 0.002  # stop once all but this much of the posterior, on each side, is narrow
_FOUND_TAIL = 0.1  # a median is found if all but this much, on each side,
_FOUND_OCTAVES = 3  # lies within this many octaves
_MOST_LOG_ODDS = 14.0  # that one count may add, so that a later one can still undo it
_LEAST_STD = 1e-3  # of a count; it keeps the evidence finite at eps=inf
_MEDIAN_Z = 15.3  # half of the rows need be no more standard deviations of a count than this
_TAIL_Z = 2.5  # the rows above an upper quantile must be this many
_FEWEST_ABOVE = 10.5  # so that a handful of outliers never decide a quantile
_NONZERO_SHARES = (0.07, 0.15)  # for the count of lengths above 0, and for a recount if in doubt
_NONZERO_ENOUGH = 50  # gives that count to 2% of the rows
_DOUBTFUL_Z = 4  # count again if the first is under this many standard deviations
_NONZERO_Z = 3  # and search only if the result is above this many


class Median(NamedTuple):
    """Of the lengths above 0. If it was not `found`, the length is the guess."""

    length: float
    found: bool
    nonzero_share: float  # of the rows, at most: it includes a standard deviation of its noise


def median_length(
    name: str, lengths: Rows, budget: Budget, guess: float | None = None, octaves: float = 0.5
) -> Median:
    """The median of one column, to about this many `octaves`. It spends only what it needs."""
    counts, prior, guess = LengthCounts(lengths), ANYWHERE if guess is None else NEAR, guess or 1.0
    nonzero, std = _count_nonzero(name + ", zeros", counts, budget)
    share = min((nonzero + std) / lengths.weight, 1.0)
    if nonzero <= _NONZERO_Z * std:
        return Median(guess, False, share)
    margin, posterior = nonzero / 2, _Posterior(prior, np.array([guess]))
    std = 0.0 if budget.exact else max(margin / _MEDIAN_Z, math.sqrt(_MOST_STEPS) / budget.mu)
    _bisect(name, counts.above_half, 0.0, margin, std, posterior, budget, octaves)
    low, median, high = posterior.quantiles(_FOUND_TAIL, 0.5, 1 - _FOUND_TAIL)[:, 0]
    found = bool(high - low < _FOUND_OCTAVES and abs(median) < OCTAVES - 1)
    return Median(2.0**median if found else guess, found, share)


def upper_quantiles(
    name: str,
    lengths: Rows,
    budget: Budget,
    guesses: Array,
    tail: float,
    prior: Prior = NEAR,
    most_tail: float = 0.5,
    octaves: float = 0.2,
) -> Array:
    """For each column, the length that a share `tail` of the rows pass.

    The share is raised, at most to `most_tail`, to what a count can notice through its noise. If
    that noise would pass that share of the rows too, the guesses are returned for free.
    """
    most_above = most_tail * lengths.weight
    rows_above = min(max(tail * lengths.weight, _FEWEST_ABOVE), most_above)
    one_step = _TAIL_Z * math.sqrt(lengths.d) / rows_above
    budget = budget.part(enough=one_step * math.sqrt(_MOST_STEPS))
    steps = round(min(max((budget.mu / one_step) ** 2, _FEWEST_STEPS), _MOST_STEPS))
    std = math.sqrt(lengths.d * steps) / budget.mu
    if std > most_above:
        return guesses
    rows_above = min(max(rows_above, _TAIL_Z * std), most_above)
    posterior, count = _Posterior(prior, guesses), LengthCounts(lengths).above
    _bisect(name, count, rows_above, rows_above, std, posterior, budget, octaves)
    return np.exp2(posterior.quantiles(0.5)[0])


def _count_nonzero(name: str, counts: LengthCounts, budget: Budget) -> tuple[float, float]:
    """How many lengths are above 0, and the standard deviation of that count."""
    total = precision = 0.0
    enough = _NONZERO_ENOUGH / counts.size
    for share in _NONZERO_SHARES:
        count, std = budget.part(share, enough=enough).release(name, counts.nonzero())
        weight = max(std, _LEAST_STD) ** -2
        total, precision = total + weight * count[0], precision + weight
        if total >= _DOUBTFUL_Z * math.sqrt(precision):
            break
        enough = _DOUBTFUL_Z * math.sqrt(weight)
    return min(max(total / precision, 0.0), counts.size), precision**-0.5


class _Posterior:
    """One piecewise-linear distribution function for each column."""

    def __init__(self, prior: Prior, guesses: Array) -> None:
        knots = np.log2(guesses)[:, None] + np.array(list(prior))
        self._knots = np.clip(knots, -OCTAVES, OCTAVES)
        self._cdf = np.tile(list(prior.values()), (len(guesses), 1))
        self._columns = np.arange(len(guesses))[:, None]

    def quantiles(self, *probabilities: float) -> Array:
        """One row for each probability."""
        after = (self._cdf[:, None, :] < np.array(probabilities)[:, None]).sum(axis=2)
        left, right = (self._columns, after - 1), (self._columns, after)
        along = (probabilities - self._cdf[left]) / (self._cdf[right] - self._cdf[left])
        return (self._knots[left] + along * (self._knots[right] - self._knots[left])).T

    def update(self, medians: Array, log_odds_above: Array) -> None:
        below = expit(-log_odds_above)[:, None]
        cdf = np.where(
            self._cdf < 0.5, 2 * below * self._cdf, 1 - 2 * (1 - below) * (1 - self._cdf)
        )
        self._cdf = np.sort(np.concatenate([cdf, below], axis=1))
        self._knots = np.sort(np.concatenate([self._knots, medians[:, None]], axis=1))


def _bisect(
    name: str,
    count: Callable[[Array, Array], Statistic],
    target: float,
    margin: float,
    std: float,
    posterior: _Posterior,
    budget: Budget,
    octaves: float,
) -> None:
    """Narrow the posterior to `octaves` about where `count` crosses `target`, or run out of budget.

    Away from the crossing, a count is off target by about `margin` or more, and its noise is `std`.
    A column that is done leaves its part of the budget to the others.
    """
    evidence = 2 * margin / max(std, _LEAST_STD) ** 2
    for _ in range(2 * _MOST_STEPS):
        low, medians, high = posterior.quantiles(_STOP_TAIL, 0.5, 1 - _STOP_TAIL)
        unsettled = np.flatnonzero(high - low > octaves)
        cost = math.sqrt(len(unsettled)) / std if std else 0.0
        if not len(unsettled) or cost > budget.mu * (1 + 1e-9):
            return
        noisy = budget.part(enough=cost).gaussian(name, count(unsettled, medians[unsettled]))
        log_odds = np.zeros(len(medians))
        log_odds[unsettled] = evidence * (noisy - target)
        posterior.update(medians, log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
