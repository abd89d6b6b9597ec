"""Exact noisy choices among counts: the fullest bin, the first above a target, the frequent levels.

Each choice is made of comparisons between real-valued noisy counts. Float64 settles a comparison
if its error bounds do not overlap, and rational arithmetic if they do.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import compress, pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._support.typing import Array
from skdppca.privacy._samplers.exact import Draws, Exponential, LargestNormal
from skdppca.privacy._samplers.gaussian import add_noise
from skdppca.privacy._samplers.randomness import Randomness

# These bear on the guarantee. Noise passes this many deviations with a chance below 2e-28.
_LEVEL_THRESHOLD = 11
_RELATIVE_ERROR = 2.0**-50  # of a count in the few float64 operations on it
# These bear on accuracy only.
_FALSE_ALARM = 1e-3  # the chance that noise alone makes a bin of one tier look full
_TIER_STARTS = (0, 2**3, 2**14, 2**34)
_COUNTS_PER_BATCH = 4096


@dataclass(frozen=True)
class _Noisy:
    """The real numbers counts + scale (draws + shifts), for public shifts of a few scales."""

    counts: Array
    scale: float
    draws: Draws
    shifts: Array

    def bounds(self) -> tuple[Array, Array]:
        estimate = self.counts + self.scale * (self.draws.estimate + self.shifts)
        error = self.scale * self.draws.error + _RELATIVE_ERROR * np.abs(self.counts)
        return estimate - error, estimate + error

    def exact_bounds(self, index: int) -> tuple[Fraction, Fraction]:
        draw, scale = self.draws.bracket(index), Fraction(self.scale)
        start = Fraction(self.counts[index]) + scale * Fraction(self.shifts[index])
        return start + scale * draw.low, start + scale * draw.high

    def exceeds(self, index: int, other: "_Noisy | None" = None, at: int = 0) -> bool:
        """Whether the number at `index` is above the other's at `at`, or else above 0."""
        while True:
            low, high = self.exact_bounds(index)
            other_low, other_high = other.exact_bounds(at) if other else (0, 0)
            if low > other_high or high < other_low:
                return low > other_high
            self.draws.bracket(index).halve()
            if other:
                other.draws.bracket(at).halve()


def draw_fullest_bins(counts: Any, scale: float, randomness: Randomness) -> tuple[Array, Array]:
    """Each row's fullest bin under Gaussian noise, and whether it stands clear of the noise.

    `counts` is a CSR array. The result has the law of noise on every bin, empty ones too, followed
    by post-processing. Bins come in tiers of growing size; a bin must clear the level that noise
    alone is unlikely to reach anywhere in its tier.
    """
    edges = np.array([*_TIER_STARTS, counts.shape[1]])
    winners = [
        _fullest(counts.indices[first:last], counts.data[first:last], edges, scale, randomness)
        for first, last in pairwise(counts.indptr)
    ]
    positions, cleared = zip(*winners, strict=True)
    return np.array(positions, dtype=np.int64), np.array(cleared)


def _fullest(
    bins: Array, counts: Array, edges: Array, scale: float, randomness: Randomness
) -> tuple[int, bool]:
    """The empty bins of a tier compete as one, by the largest of their noises. `bins` is sorted."""
    if not scale:
        return (int(bins[counts.argmax()]), True) if counts.any() else (0, False)
    starts = np.searchsorted(bins, edges)
    empty = np.diff(edges) - np.diff(starts)
    with_empty = np.flatnonzero(empty)
    tiers = np.append(np.arange(len(empty)).repeat(np.diff(starts)), with_empty)
    law = LargestNormal(np.append(np.ones(len(bins), np.int64), empty[with_empty]))
    noisy = _Noisy(
        np.append(counts, np.zeros(len(with_empty))),
        scale,
        Draws(law, len(tiers), randomness),
        ndtri(_FALSE_ALARM / np.diff(edges))[tiers],
    )
    low, high = noisy.bounds()
    best, *rivals = np.flatnonzero(high >= low.max()).tolist()
    for rival in rivals:
        best = rival if noisy.exceeds(rival, noisy, best) else best
    cleared = bool(low[best] > 0 or (high[best] >= 0 and noisy.exceeds(best)))
    if best < len(bins):
        return int(bins[best]), cleared
    # The largest noise is equally likely to be that of any empty bin of its tier.
    tier = tiers[best]
    occupied = bins[starts[tier] : starts[tier + 1]]
    rank = int(edges[tier]) + randomness.integer(int(empty[tier]))
    return rank + int(np.searchsorted(occupied - np.arange(len(occupied)), rank, "right")), cleared


def draw_first_above(counts: Array, target: float, scale: float, randomness: Randomness) -> int:
    """The position of the first count to pass the target, with exponential noise on both."""
    if not scale:
        return int(np.append(counts > target, True).argmax())

    def with_noise(values: Array) -> _Noisy:
        draws = Draws(Exponential(), len(values), randomness)
        return _Noisy(values.astype(np.float64), scale, draws, np.zeros(len(values)))

    threshold = with_noise(np.array([target]))
    (lowest,), (highest,) = threshold.bounds()
    for start in range(0, len(counts), _COUNTS_PER_BATCH):
        batch = with_noise(counts[start : start + _COUNTS_PER_BATCH])
        low, high = batch.bounds()
        for index in np.flatnonzero(high >= lowest).tolist():
            if low[index] > highest or batch.exceeds(index, threshold):
                return start + index
    return len(counts)


def draw_frequent(
    counts: dict[Any, float], scale: float, randomness: Randomness
) -> dict[Any, float]:
    """The keys that pass, with their noisy counts."""
    noisy = add_noise(np.fromiter(counts.values(), np.float64, len(counts)), scale, randomness)
    threshold = 1 + _LEVEL_THRESHOLD * scale if scale else 0.0
    passed = noisy > threshold
    return dict(zip(compress(counts, passed), noisy[passed].tolist(), strict=True))
