"""Choosing a clip by weighing its bias against its noise, from one noisy histogram of norms."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation
from scipy.special import softmax

from skdppca._statistics.exact import largest_value
from skdppca._statistics.moments import half_octaves
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
# The half octaves of the histogram: below the guess, up to where the bulk may lie, and in all.
_BELOW, _BULK_ENDS, _LEVELS = 16, 20, 40
# In noise deviations, a count is believed in the bulk, on its own, and beside a believed one.
_CLEAR, _ALONE, _ADJOINING = 3.0, 4.8, 1.5
# Past the last clear count, the tail starts with a drop and then falls by a ratio a level.
_STEEPNESS = 2  # the prior's preference for small ratios
_FALLS, _UNSEEN_LEVELS, _DROPS = np.linspace(0.0, 0.7, 29), 12, np.array([1, 0.5, 0.2])
EXACT_ROOM = 1e6  # over the sample's largest, so that the non-private mode clips nothing
_MOST_FOR_FREE = 25  # times the mean size
_HISTOGRAM_ENOUGH = 2000
_CANDIDATES = np.exp2(np.arange(4 * _LEVELS) / 8)


class Clip(NamedTuple):
    """A clip, and the estimated share of the sum of the norms that it keeps."""

    level: float
    kept: float = 1.0


class Tradeoff(NamedTuple):
    """How much a cut-off size harms the result, and what noise is no harm.

    Tails can hide in the histogram's noise, so noise up to `free` times the sampling error is
    accepted in any case.
    """

    bias: float
    free: float


def private_clip(
    name: str,
    norms: Rows,
    budget: Budget,
    guess: float,
    noise: float,
    weight: float,
    tradeoff: Tradeoff,
    power: float = 1.0,
) -> Clip:
    """The clip with the smallest error in a mean of terms whose sizes are norm**power.

    `guess` is a high norm. The mean is over this `weight`, with a noise of `noise` times the clip.
    """
    if budget.exact:
        return Clip(float(budget.gaussian(name, largest_value(norms))) ** power * EXACT_ROOM or 1.0)
    bias, free = tradeoff
    lowest = guess * 2 ** (-_BELOW / 2)
    exact = half_octaves(norms, lowest, _LEVELS)
    budget = budget.part(enough=_HISTOGRAM_ENOUGH / norms.weight)
    deviation = budget.noise_scale(exact)
    scores = budget.gaussian(name, exact)[0] / deviation
    believed = believed_counts(scores, np.where(np.arange(_LEVELS) < _BULK_ENDS, _CLEAR, _ALONE))
    if not believed.any():
        return Clip(guess**power)
    counts = _with_unseen_tail(believed, scores) * deviation
    # Each level's norms are taken to lie at its quarter points.
    sizes = (lowest * np.exp2(np.arange(2 * len(counts)) / 4 + 1 / 8)) ** power
    shares = counts.repeat(2) / (2 * norms.weight)
    total = sizes @ shares
    least = total * min(free / (noise * math.sqrt(weight)), _MOST_FOR_FREE)
    clips = np.maximum((lowest * _CANDIDATES) ** power, least)
    kept = np.minimum(sizes, clips[:, None]) @ shares
    # The result is scaled back up by what was cut off, and its noise with it.
    best = np.hypot(noise * clips * total / kept, bias * (total - kept)).argmin()
    return Clip(float(clips[best]), float(kept[best] / total))


def believed_counts(scores: Array, alone: Array) -> Array:
    """Noisy counts, in deviations, with 0 for those that the noise explains along the last axis."""
    along = np.ones((1,) * (scores.ndim - 1) + (3,), dtype=bool)
    return scores * binary_propagation(scores > alone, along, scores > _ADJOINING)


def _with_unseen_tail(believed: Array, scores: Array) -> Array:
    """Continue past the last clear count with power laws, weighted by how well they fit there."""
    last = np.flatnonzero(believed > _CLEAR)[-1]
    falls, steps = np.tile(_FALLS, len(_DROPS)), np.arange(1, _UNSEEN_LEVELS + 1)
    starts = np.repeat(believed[last] * _DROPS, len(_FALLS))
    tails = starts[:, None] * falls[:, None] ** steps
    seen = scores[last + 1 :][:_UNSEEN_LEVELS]
    misfit = ((tails[:, : len(seen)] - seen) ** 2).sum(axis=1) / 2
    return np.append(believed[: last + 1], softmax(-misfit - _STEEPNESS * falls) @ tails)
