"""Private quantiles of lengths, with no bounds given.

The search is a noisy bisection that keeps a belief about where the quantile lies, in log2, and
asks for a noisy count at the belief's median. A wrong answer is later outvoted, so each count can
be far noisier than plain bisection or a histogram could bear. Privacy does not depend on the
belief being right: each threshold is computed from earlier releases, and each count is paid for.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skdppca._statistics.counts import OCTAVES, LengthCounts
from skdppca._statistics.signs import differences
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Statistic

# All of these bear on accuracy only.
# A prior maps octaves from a guess to the probability that the quantile lies below.
Prior = dict[float, float]

ANYWHERE: Prior = {-OCTAVES: 0, -44: 0.01, -12: 0.15, 0: 0.5, 12: 0.85, 44: 0.99, OCTAVES: 1}
NEAR: Prior = {-OCTAVES: 0, -60: 0.002, -12: 0.04, -2: 0.18, 0: 0.5, 2: 0.87, 10: 0.985, 60: 1}
# A high quantile of lengths, in octaves from their median.
ABOVE_TYPICAL: Prior = {-1: 0, 0: 0.1, 1: 0.65, 2.5: 0.88, 8: 0.985, 60: 1}

_FEWEST_STEPS, _MOST_STEPS = 10, 24
_STRONGEST_EVIDENCE, _LEAST_NOISE = 14.0, 1e-3
# A count is informative when the rows that it has to notice are this many noise deviations.
_SIGNAL_TO_NOISE = 2.5
# A search stops when all but this tail of its belief is narrow, and has found what it sought when
# all but that tail spans so few octaves.
_STOP_TAIL, _FOUND_TAIL, _FOUND_OCTAVES = 0.002, 0.1, 3
# Nonzero counts: the deviations that leave doubt and that are clear of 0, and a recount's gain.
_DOUBTFUL, _CLEAR, _RECOUNT_GAIN = 4, 3, 4
# A handful of outliers must never decide a clip, however large the budget.
_FEWEST_ABOVE = 10.5
_SAMPLE_SIZE, _SAMPLE_ENOUGH = 20_000, 200


class _Effort(NamedTuple):
    """A search for medians is sized for `steps` counts, each with margins of `clarity` noises."""

    steps: int
    clarity: float
    zeros_enough: float
    zeros_shares: tuple[float, ...]


_FINE = _Effort(_MOST_STEPS, 15.3, 50, (0.07, 0.15))
_ROUGH, _ROUGH_OCTAVES = _Effort(14, 2.8, 15, (0.07, 0.1, 0.1)), 1.5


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
        self._cdf = np.sort(np.concatenate([cdf, below], axis=1))
        self._knots = np.sort(np.concatenate([self._knots, medians[:, None]], axis=1))


def _bisect(
    name: str,
    count: Callable[[Array, Array, Array], Statistic],
    target: float,
    margins: Array,
    noises: Array,
    belief: _Belief,
    budget: Budget,
    octaves: float,
) -> None:
    """Narrow `belief` to `octaves` around where `count` crosses `target`, or run out of budget.

    Away from the crossing, a column's count is off target by at least its margin. Each count gets
    its column's noise; a column that is done leaves its part of the budget to the others.
    """
    units = noises / noises.min() if noises.any() else np.ones(len(noises))
    is_noisy, searched = bool(noises.any()), margins > 0
    evidence = 2 * margins / np.maximum(noises, _LEAST_NOISE) ** 2
    for _ in range(2 * _MOST_STEPS):
        low, medians, high = belief.quantiles(_STOP_TAIL, 0.5, 1 - _STOP_TAIL)
        open_ = np.flatnonzero((high - low > octaves) & searched)
        cost = math.hypot(*1 / noises[open_]) if is_noisy else 0.0
        if not len(open_) or cost > budget.mu * (1 + 1e-9):
            return
        counts = count(open_, medians[open_], units[open_])
        excess = budget.part(enough=cost).gaussian(name, counts) * units[open_] - target
        log_odds = np.zeros(len(margins))
        log_odds[open_] = evidence[open_] * excess
        belief.update(medians, log_odds.clip(-_STRONGEST_EVIDENCE, _STRONGEST_EVIDENCE))


@dataclass(frozen=True)
class Typical:
    """Each column's typical length, and whether it was found. If not, the length is the guess.

    A share of nonzero lengths is 0 if noise could explain it; `most_nonzero` is a cautious one.
    """

    lengths: Array
    found: Array
    nonzero_shares: Array
    most_nonzero: Array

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
    prior = ANYWHERE if guess is None else NEAR
    return _medians(name, counts, budget, guess or 1.0, prior, _FINE, octaves)


def rough_lengths(
    name: str, counts: LengthCounts, budget: Budget, guess: float, prior: Prior
) -> Typical:
    """As `typical_lengths`, to a factor of about two, and at a far lower cost."""
    return _medians(name, counts, budget, guess, prior, _ROUGH, _ROUGH_OCTAVES)


def _medians(
    name: str,
    counts: LengthCounts,
    budget: Budget,
    guess: float,
    prior: Prior,
    effort: _Effort,
    octaves: float,
) -> Typical:
    guesses = np.full(counts.columns, guess)
    belief = _Belief(prior, guesses)
    nonzero, most = _count_nonzero(name + ", zeros", counts, effort, budget)
    margins = nonzero / 2
    noises = _affordable_noises(margins / effort.clarity, budget.mu / math.sqrt(effort.steps))
    _bisect(name, counts.above_half, 0.0, margins, noises, belief, budget, octaves)
    low, medians, high = belief.quantiles(_FOUND_TAIL, 0.5, 1 - _FOUND_TAIL)
    found = (high - low < _FOUND_OCTAVES) & (medians > 1 - OCTAVES) & (medians < OCTAVES - 1)
    lengths = np.where(found, np.exp2(medians), guesses)
    return Typical(lengths, found, nonzero / counts.size, np.minimum(most / counts.size, 1.0))


def _affordable_noises(wanted: Array, mu: float) -> Array:
    """Raise the smallest of the `wanted` noises to one level, at which a step costs `mu`."""
    if math.isinf(mu):
        return np.zeros(len(wanted))
    if not wanted.any():
        return np.ones(len(wanted))
    wanted = np.where(wanted > 0, wanted, wanted.max())
    ordered = np.sort(wanted)
    left = mu**2 - np.append(np.cumsum(ordered[::-1] ** -2)[-2::-1], 0.0)
    raised = np.arange(1, len(wanted) + 1)
    return np.maximum(wanted, np.sqrt(raised[left > 0] / left[left > 0]).min())


def _count_nonzero(
    name: str, counts: LengthCounts, effort: _Effort, budget: Budget
) -> tuple[Array, Array]:
    """Count each column's nonzero lengths, and count again where the first count leaves doubt.

    A count that noise could explain becomes 0: a search there would only wander from its guess.
    Also return the counts plus their noise's deviation.
    """
    totals, precisions = np.zeros((2, counts.columns))
    doubtful = np.arange(counts.columns)
    enough = effort.zeros_enough * math.sqrt(counts.columns) / counts.size
    for share in effort.zeros_shares:
        part = budget.part(share, enough=enough)
        precision = min(part.mu**2 / len(doubtful), _LEAST_NOISE**-2)
        totals[doubtful] += precision * part.gaussian(name, counts.nonzero(doubtful))
        precisions[doubtful] += precision
        doubtful = np.flatnonzero(totals < _DOUBTFUL * np.sqrt(precisions))
        enough = _RECOUNT_GAIN * math.sqrt(precision * len(doubtful))
        if not len(doubtful):
            break
    clear, noisy = (
        totals > _CLEAR * np.sqrt(precisions),
        np.clip(totals / precisions, 0, counts.size),
    )
    return np.where(clear, noisy, 0.0), noisy + precisions**-0.5


def upper_lengths(
    name: str,
    counts: LengthCounts,
    budget: Budget,
    guesses: Array,
    tail: float,
    prior: Prior = NEAR,
    most_tail: float = 0.5,
    octaves: float = 0.2,
) -> Array:
    """For each column, the length that a share `tail` of the rows pass.

    The share is raised, at most to `most_tail`, to what the noise lets a count notice. If that
    noise would pass that share of the rows too, the guesses are returned for free.
    """
    most_above = most_tail * counts.size
    rows_above = min(max(tail * counts.size, _FEWEST_ABOVE), most_above)
    one_step = _SIGNAL_TO_NOISE * math.sqrt(counts.columns) / rows_above
    budget = budget.part(enough=one_step * math.sqrt(_MOST_STEPS))
    steps = round(min(max((budget.mu / one_step) ** 2, _FEWEST_STEPS), _MOST_STEPS))
    noise = math.sqrt(counts.columns * steps) / budget.mu
    if noise > most_above:
        return guesses
    rows_above = min(max(rows_above, _SIGNAL_TO_NOISE * noise), most_above)
    belief = _Belief(prior, guesses)
    margins = np.full(counts.columns, float(rows_above))
    _bisect(
        name,
        counts.above,
        rows_above,
        margins,
        np.full_like(margins, noise),
        belief,
        budget,
        octaves,
    )
    return np.exp2(belief.quantiles(0.5)[0])


def search_sample(rows: Rows, budget: Budget) -> Rows:
    """A random sample that is large enough for searches to cost a small part of `budget`."""
    weight = max(_SAMPLE_SIZE, _SAMPLE_ENOUGH * math.sqrt(rows.d) / budget.mu)
    return sample_weighing(weight, rows, budget)


def sample_weighing(weight: float, rows: Rows, budget: Budget, *, whole: bool = False) -> Rows:
    """A random sample with about this much weight in it, or all of the table."""
    size = int(min(weight / rows.weighing.mean_weight, rows.n))
    return rows.sample(size, budget.randomness.shuffler(), whole=whole)


def distances(sample: Rows, centre: Array) -> LengthCounts:
    return LengthCounts(sample.map(lambda values: differences(values, centre)[2][:, None], 1))


def pair_distances(sample: Rows) -> LengthCounts:
    """The lengths |x - y| / sqrt(2) over disjoint pairs of a sample."""
    return LengthCounts(sample.paired(lambda x, y: differences(x, y)[2][:, None] / math.sqrt(2), 1))


def typical_distance(
    name: str, sample: Rows, centre: Array, budget: Budget, guess: float | None = None
) -> tuple[float, bool]:
    """The median distance from `centre`, to half an octave, and whether it was found."""
    typical = typical_lengths(name, distances(sample, centre), budget, guess, octaves=0.5)
    return typical.length, bool(typical.found[0])
