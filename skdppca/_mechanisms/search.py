"""Private quantiles of lengths, with no bounds given.

The search is a noisy bisection that keeps a belief about where the quantile lies, in log2, and
asks for a noisy count at the belief's median. A wrong answer is later outvoted, so each count can
be far noisier than plain bisection or a histogram could bear. Privacy does not depend on the
belief being right: each threshold is computed from earlier releases, and each count is paid for.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from skdppca._rows import Rows
from skdppca._statistics.counts import OCTAVES, LengthCounts
from skdppca._statistics.signs import differences
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic

# A prior maps octaves from a guess to the probability that the quantile lies below.
Prior = dict[float, float]

ANYWHERE: Prior = {-OCTAVES: 0, -44: 0.01, -12: 0.15, 0: 0.5, 12: 0.85, 44: 0.99, OCTAVES: 1}
NEAR: Prior = {-OCTAVES: 0, -60: 0.002, -12: 0.04, -2: 0.18, 0: 0.5, 2: 0.87, 10: 0.985, 60: 1}
# A high quantile of lengths, in octaves from their median.
ABOVE_TYPICAL: Prior = {-1: 0, 0: 0.1, 1: 0.65, 2.5: 0.88, 8: 0.985, 60: 1}

_FEWEST_STEPS, _MOST_STEPS = 10, 24
_STRONGEST_EVIDENCE = 14.0
# A count is informative when the rows that it has to notice are this many noise deviations.
_SIGNAL_TO_NOISE = 2.5


class _Belief:
    """One piecewise-linear CDF for each column."""

    def __init__(self, prior: Prior, guesses: Array) -> None:
        with np.errstate(divide="ignore"):
            knots = np.log2(guesses)[:, None] + np.array(list(prior))
        self._knots = np.clip(knots, -OCTAVES, OCTAVES)
        self._cdf = np.tile(list(prior.values()), (len(guesses), 1))
        self._columns = np.arange(len(guesses))[:, None]

    def quantiles(self, *levels: float) -> Array:
        """One row for each level."""
        after = (self._cdf[:, None, :] < np.array(levels)[:, None]).sum(axis=2)
        left, right = (self._columns, after - 1), (self._columns, after)
        along = (levels - self._cdf[left]) / (self._cdf[right] - self._cdf[left])
        return (self._knots[left] + along * (self._knots[right] - self._knots[left])).T

    def update(self, medians: Array, log_odds_above: Array) -> None:
        below = expit(-log_odds_above)[:, None]
        cdf = np.where(
            self._cdf < 0.5, 2 * below * self._cdf, 1 - 2 * (1 - below) * (1 - self._cdf)
        )
        self._cdf = np.sort(np.hstack([cdf, below]))
        self._knots = np.sort(np.hstack([self._knots, medians[:, None]]))


def _bisect(
    name: str,
    count: Callable[[Array, Array], Statistic],
    target: float,
    margins: Array,
    belief: _Belief,
    budget: Budget,
    steps: int,
    octaves: float,
) -> None:
    """Narrow `belief` to `octaves` around where `count` crosses `target`, or run out of budget.

    Away from the crossing, a column's count is off target by at least its margin. The budget is
    sized for `steps` counts of every column; a column that is done leaves its part to the others.
    """
    noise = math.sqrt(len(margins) * steps) / budget.mu
    for _ in range(2 * _MOST_STEPS):
        low, medians, high = belief.quantiles(0.002, 0.5, 0.998)
        open_ = np.flatnonzero((high - low > octaves) & (margins > 0))
        cost = math.sqrt(len(open_)) / noise if noise else 0.0
        if not len(open_) or cost > budget.mu * (1 + 1e-9):
            return
        excess = budget.part(enough=cost).gaussian(name, count(open_, medians[open_])) - target
        log_odds = np.zeros(len(margins))
        log_odds[open_] = 2 * margins[open_] * excess / max(noise, 1e-3) ** 2
        belief.update(medians, np.clip(log_odds, -_STRONGEST_EVIDENCE, _STRONGEST_EVIDENCE))


@dataclass(frozen=True)
class Typical:
    """Each column's typical length, and whether it was found. If not, the length is the guess."""

    lengths: Array
    found: Array
    nonzero_shares: Array

    @property
    def length(self) -> float:
        return float(self.lengths[0])


def typical_lengths(
    name: str,
    counts: LengthCounts,
    budget: Budget,
    guess: float | None = None,
    octaves: float = 0.25,
) -> Typical:
    """The median of each column's lengths that are not zero. It spends only what it needs."""
    guesses = np.full(counts.columns, guess or 1.0)
    belief = _Belief(ANYWHERE if guess is None else NEAR, guesses)
    margins = _count_nonzero(name + ", zeros", counts, budget) / 2
    fewest = 2 * margins.min(where=margins > 0, initial=counts.size)
    budget = budget.part(enough=_enough(counts.columns, fewest))
    _bisect(name, counts.above_half, 0.0, margins, belief, budget, _MOST_STEPS, octaves)
    low, medians, high = belief.quantiles(0.1, 0.5, 0.9)
    found = (high - low < 3) & (medians > 1 - OCTAVES) & (medians < OCTAVES - 1)
    return Typical(np.where(found, np.exp2(medians), guesses), found, 2 * margins / counts.size)


def _count_nonzero(name: str, counts: LengthCounts, budget: Budget) -> Array:
    """Count each column's nonzero lengths, and count again where the first count leaves doubt.

    A count that noise could explain becomes 0: a search there would only wander from its guess.
    """
    totals, precisions = np.zeros((2, counts.columns))
    doubtful, enough = np.arange(counts.columns), _enough(counts.columns, counts.size) / 3
    for share in 0.07, 0.15:
        part = budget.part(share, enough=enough)
        precision = min(part.mu**2 / len(doubtful), 1e6)
        totals[doubtful] += precision * part.gaussian(name, counts.nonzero(doubtful))
        precisions[doubtful] += precision
        doubtful = np.flatnonzero(totals < 4 * np.sqrt(precisions))
        enough = 4 * math.sqrt(precision * len(doubtful))
        if not len(doubtful):
            break
    clear = totals > 3 * np.sqrt(precisions)
    return np.where(clear, np.minimum(totals / precisions, counts.size), 0.0)


def _enough(columns: int, size: float) -> float:
    """The mu past which a search for the median of `size` lengths gains little."""
    return 150 * math.sqrt(columns) / size


def upper_lengths(
    name: str,
    counts: LengthCounts,
    budget: Budget,
    guesses: Array,
    tail: float,
    prior: Prior = NEAR,
    most_noise: float = 0.5,
) -> Array:
    """For each column, the length that a share `tail` of the rows pass.

    The share is raised, at most to a half, to what the noise lets a count notice. If that noise
    would pass the share `most_noise` of the rows, the guesses are returned and nothing is spent.
    """
    # A handful of outliers must never decide a clip, however large the budget.
    rows_above = min(max(tail * counts.size, 10.5), counts.size / 2)
    one_step = _SIGNAL_TO_NOISE * math.sqrt(counts.columns) / rows_above
    budget = budget.part(enough=one_step * math.sqrt(_MOST_STEPS))
    steps = round(min(max((budget.mu / one_step) ** 2, _FEWEST_STEPS), _MOST_STEPS))
    noise = math.sqrt(counts.columns * steps) / budget.mu
    if noise > most_noise * counts.size:
        return guesses
    rows_above = min(max(rows_above, _SIGNAL_TO_NOISE * noise), counts.size / 2)
    belief = _Belief(prior, guesses)
    margins = np.full(counts.columns, rows_above)
    _bisect(name, counts.above, rows_above, margins, belief, budget, steps, octaves=0.2)
    return np.exp2(belief.quantiles(0.5)[0])


def search_sample(rows: Rows, budget: Budget) -> Rows:
    """A random sample that is large enough for searches to cost a small part of `budget`."""
    size = min(max(20_000, 200 * math.sqrt(rows.d) / budget.mu), rows.n)
    return rows.sample(int(size), budget.randomness.shuffler())


def distances(sample: Rows, centre: Array) -> LengthCounts:
    return LengthCounts(sample, lambda chunk: differences(chunk, centre)[2][:, None])


def pair_distances(sample: Rows) -> LengthCounts:
    """The lengths |x - y| / sqrt(2) over disjoint pairs of a shuffled table."""
    return LengthCounts(
        sample, lambda chunk: differences(chunk[1::2], chunk[:-1:2])[2][:, None] / math.sqrt(2)
    )


def typical_distance(
    name: str, sample: Rows, centre: Array, budget: Budget, guess: float | None = None
) -> tuple[float, bool]:
    """The median distance from `centre`, to half an octave, and whether it was found."""
    typical = typical_lengths(name, distances(sample, centre), budget, guess, octaves=0.5)
    return typical.length, bool(typical.found[0])
