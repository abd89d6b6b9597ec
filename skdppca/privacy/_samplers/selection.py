"""Noisy choices among counts: the fullest bin, the first above a target, the frequent levels."""

import math
from itertools import compress, pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._typing import Array
from skdppca.privacy._samplers.gaussian import add_noise
from skdppca.privacy._samplers.randomness import Randomness

# Bears on the guarantee: noise passes this many deviations with a chance below 2e-28.
_LEVEL_THRESHOLD = 11
# These bear on accuracy only.
_FALSE_ALARM = 1e-3  # the chance that noise alone makes a bin of one tier look full
_TIER_STARTS = (0, 2**3, 2**14, 2**34)
_COUNTS_PER_BATCH = 4096


def draw_fullest_bins(counts: Any, scale: float, randomness: Randomness) -> tuple[Array, Array]:
    """Each row's fullest bin under Gaussian noise, and whether it stands clear of the noise.

    `counts` is a CSR array. The result has the law of noise on every bin, empty ones too, followed
    by post-processing. Bins come in tiers of growing size; a bin must clear the level that noise
    alone is unlikely to reach anywhere in its tier.
    """
    winners = []
    for first, last in pairwise(counts.indptr):
        bins = counts.indices[first:last]
        noisy = counts.data[first:last] + scale * randomness.normal(len(bins))
        tiers = []
        for low, high in pairwise([*_TIER_STARTS, counts.shape[1]]):
            inside = (low <= bins) & (bins < high)
            count, position = _largest(bins[inside], noisy[inside], low, high, scale, randomness)
            tiers.append((count + scale * ndtri(_FALSE_ALARM / (high - low)), position))
        winners.append(max(tiers))
    clearances, positions = zip(*winners, strict=True)
    return np.array(positions, dtype=np.int64), np.array(clearances) > 0


def _largest(
    occupied: Array, noisy: Array, low: int, high: int, scale: float, randomness: Randomness
) -> tuple[float, int]:
    """The largest noisy count in range(low, high), and its bin. `occupied` is sorted."""
    entries = [(float(noisy.max()), int(occupied[noisy.argmax()]))] if len(noisy) else []
    empty = high - low - len(occupied)
    if empty:
        # The largest of N normals has the CDF Phi**N, and is equally likely to be any of them.
        tail = -math.expm1(math.log1p(-randomness.uniform(1)[0] * (1 - 2**-53)) / empty)
        rank = low + randomness.integer(empty)
        skipped = np.searchsorted(occupied - np.arange(len(occupied)), rank, side="right")
        entries.append((-scale * float(ndtri(max(tail, 1e-300))), rank + int(skipped)))
    return max(entries)


def draw_first_above(counts: Array, target: float, scale: float, randomness: Randomness) -> int:
    """The position of the first count to pass the target, with exponential noise on both."""
    target += scale * randomness.exponential(1)[0]
    for start in range(0, len(counts), _COUNTS_PER_BATCH):
        batch = counts[start : start + _COUNTS_PER_BATCH]
        passed = batch + scale * randomness.exponential(len(batch)) > target
        if passed.any():
            return start + int(passed.argmax())
    return len(counts)


def draw_frequent(
    counts: dict[Any, float], scale: float, randomness: Randomness
) -> dict[Any, float]:
    """The keys that pass, with their noisy counts."""
    noisy = add_noise(np.fromiter(counts.values(), np.float64, len(counts)), scale, randomness)
    threshold = 1 + _LEVEL_THRESHOLD * scale if scale else 0.0
    passed = noisy > threshold
    return dict(zip(compress(counts, passed), noisy[passed].tolist(), strict=True))
