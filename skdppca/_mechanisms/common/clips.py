"""Choosing a clip radius by weighing its bias against its noise, from one histogram of norms."""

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

_BINS = 40  # of half an octave each
_BINS_BELOW_GUESS = 16  # so the histogram runs from guess / 2**8 to guess * 2**12
_BINS_IN_BULK = 20  # the first bins, where most rows are expected
_MIN_Z_IN_BULK = 3.0  # there, a bin is kept if its count is this many standard deviations above 0
_MIN_Z_IN_TAIL = 4.8  # and elsewhere, this many
_MIN_Z_BESIDE_KEPT = 1.5  # or this many, next to a bin that is kept
# Past the last bin that is kept, a tail may hide in the noise. It is taken to be geometric.
_HIDDEN_BINS = 12  # how long it may be
_TAIL_STARTS = np.array([1, 0.5, 0.2])  # as shares of that last bin
_TAIL_RATIOS = np.linspace(0.0, 0.7, 29)  # from one bin to the next
_TAIL_PENALTY = 2  # times the ratio is minus its log prior, as most tails are short
# Norms are then taken to be lognormal, a little below the guess.
_USUAL_SHARES = softmax(-(((np.arange(_BINS) - _BINS_BELOW_GUESS + 1.8) / 1.7) ** 2) / 2)
_MOST_FREE_RADIUS = 25  # times the mean size of a term
_RADII = np.exp2(np.arange(4 * _BINS) / 8)  # those that are tried, over the lowest edge
EXACT_MARGIN = 1e6  # times the sample's largest norm, so that eps=inf clips nothing


class Clip(NamedTuple):
    radius: float
    kept: float = 1.0  # the estimated share of the sum of the terms' sizes that it leaves
    measured: bool = True  # or else it rests on the guess alone


class Tradeoff(NamedTuple):
    """What a clip is for."""

    bias: float  # the harm of cutting off a share of the sum, relative to that of as much noise
    free: float  # noise up to this many times the sampling error counts as no harm
    needs: float = 8  # mu n: with less, the histogram is skipped, and the budget saved


def private_clip(
    name: str,
    norms: Rows,
    budget: Budget,
    *,
    guess: float,
    noise: float,
    n: float,
    tradeoff: Tradeoff,
    power: float = 1.0,
) -> Clip:
    """The radius with the least error in a mean of `n` terms whose sizes are norm**power.

    `guess` is a high norm. That mean will have an error of `noise` times the radius.
    """
    if budget.exact:
        largest = float(budget.gaussian(name, largest_value(norms)))
        return Clip(largest**power * EXACT_MARGIN or 1.0)
    lowest = guess * 2 ** (-_BINS_BELOW_GUESS / 2)
    affordable = norms.weight * budget.mu >= tradeoff.needs
    in_bins = _released_shares(name, norms, lowest, budget) if affordable else _USUAL_SHARES
    # Each bin's norms are taken to lie at its two quarter points.
    sizes = (lowest * np.exp2(np.arange(2 * len(in_bins)) / 4 + 1 / 8)) ** power
    shares = in_bins.repeat(2) / 2
    mean = sizes @ shares
    free_radius = mean * min(tradeoff.free / (noise * math.sqrt(n)), _MOST_FREE_RADIUS)
    radii = np.maximum((lowest * _RADII) ** power, free_radius)
    kept = np.minimum(sizes, radii[:, None]) @ shares
    # The result will be scaled back up by what was cut off, and its noise with it.
    best = np.hypot(noise * radii * mean / kept, tradeoff.bias * (mean - kept)).argmin()
    return Clip(float(radii[best]), float(kept[best] / mean), in_bins is not _USUAL_SHARES)


def _released_shares(name: str, norms: Rows, lowest: float, budget: Budget) -> Array:
    """The share of the norms in each bin; or the usual shares, where noise would hide them."""
    (counts,), std = budget.release(name, half_octaves(norms, lowest, _BINS))
    min_z = np.where(np.arange(_BINS) < _BINS_IN_BULK, _MIN_Z_IN_BULK, _MIN_Z_IN_TAIL)
    if not (clear := above_noise(counts / std, min_z)).any():
        return _USUAL_SHARES
    return _with_hidden_tail(clear, counts / std) * std / norms.weight


def above_noise(z: Array, min_z: Array) -> Array:
    """Histograms in standard deviations, with 0 in the bins that noise explains."""
    neighbours = np.ones((1,) * (z.ndim - 1) + (3,), dtype=bool)
    return z * binary_propagation(z > min_z, neighbours, z > _MIN_Z_BESIDE_KEPT)


def _with_hidden_tail(clear: Array, z: Array) -> Array:
    """Continue past the last clear count with the posterior mean of the geometric tails."""
    last = np.flatnonzero(clear > _MIN_Z_IN_BULK)[-1]
    ratios = np.tile(_TAIL_RATIOS, len(_TAIL_STARTS))
    starts = np.repeat(clear[last] * _TAIL_STARTS, len(_TAIL_RATIOS))
    tails = starts[:, None] * ratios[:, None] ** np.arange(1, _HIDDEN_BINS + 1)
    seen = z[last + 1 :][:_HIDDEN_BINS]
    misfit = ((tails[:, : len(seen)] - seen) ** 2).sum(axis=1) / 2
    return np.append(clear[: last + 1], softmax(-misfit - _TAIL_PENALTY * ratios) @ tails)
