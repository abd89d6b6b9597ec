"""Choosing a clip radius by weighing its bias against its noise, from one histogram of norms."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skdppca._analysis.sizes import hidden_tails, last_bins, shown_counts
from skdppca._statistics.exact import largest_value
from skdppca._statistics.moments import half_octaves
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_BINS = np.arange(-16, 32)  # half octaves from the guess
_BULK_BINS = 3  # most rows are expected up to this many above it
_USUAL_SHARES = softmax(-(((_BINS + 1.8) / 1.7) ** 2) / 2)  # lognormal, if no histogram shows them
_MOST_FREE_RADIUS = 25  # times the mean size of a term
CELL_ROOM = 0.55  # of a free radius, which one cell may take: the rest of its row needs some too
EXACT_MARGIN = 1e6  # times the sample's largest norm, so that eps=inf clips nothing


class Clip(NamedTuple):
    radius: float
    kept: float = 1.0  # the estimated share of the sum of the terms' sizes that it leaves
    is_measured: bool = True  # or else it rests on the guess alone


class Tradeoff(NamedTuple):
    """What a clip is for."""

    bias: float  # the harm of cutting off a share of the sum, relative to that of as much noise
    free: float  # noise up to this many times the sampling error counts as no harm
    needs: float = 8  # mu n: with less, the histogram would tell less than the guess


FOR_SIZES = Tradeoff(bias=0.7, free=1.0)  # clipping lowers a size directly, so clip little


def free_radius(usual: float, noise: float, n: float, tradeoff: Tradeoff = FOR_SIZES) -> float:
    """Up to here, a clip's noise is no harm beside the sampling error of terms of `usual` size."""
    return usual * min(tradeoff.free / (noise * math.sqrt(n)), _MOST_FREE_RADIUS)


def private_clip(
    name: str,
    norms: Rows,
    budget: Budget,
    *,
    guess: float,
    noise: float,
    n: float,
    tradeoff: Tradeoff = FOR_SIZES,
    power: float = 1.0,
    least: float = 0.0,
) -> Clip:
    """The radius with the least error in a mean of `n` terms whose sizes are norm**power.

    `guess` is a high norm. That mean will have an error of `noise` times the radius.
    """
    if budget.exact:
        largest = float(budget.gaussian(name, largest_value(norms)))
        return Clip(largest**power * EXACT_MARGIN or 1.0)
    lowest = guess * 2 ** (_BINS[0] / 2)
    affordable = norms.weight * budget.mu >= tradeoff.needs
    in_bins = _shares(name, norms, lowest, budget) if affordable else _USUAL_SHARES
    # Each bin's norms are taken to lie at its two quarter points.
    sizes = (lowest * np.exp2(np.arange(2 * len(in_bins)) / 4 + 1 / 8)) ** power
    shares = in_bins.repeat(2) / 2
    mean = sizes @ shares
    least = max(least, free_radius(mean, noise, n, tradeoff))
    radii = np.maximum((lowest * np.exp2(np.arange(4 * len(_BINS)) / 8)) ** power, least)
    kept = np.minimum(sizes, radii[:, None]) @ shares
    # The result will be scaled back up by what was cut off, and its noise with it.
    best = np.hypot(noise * radii * mean / kept, tradeoff.bias * (mean - kept)).argmin()
    return Clip(float(radii[best]), float(kept[best] / mean), in_bins is not _USUAL_SHARES)


def _shares(name: str, norms: Rows, lowest: float, budget: Budget) -> Array:
    """The share of the norms in each bin, with the tail that the noise hides."""
    counts, std = budget.release(name, half_octaves(norms, lowest, len(_BINS)))
    shown = shown_counts(counts / std, np.maximum(_BINS - _BULK_BINS, 0))
    if not shown.any():
        return _USUAL_SHARES
    last = last_bins(shown)
    hidden = hidden_tails(counts / std, last)
    return np.append(shown[0, : last[0] + 1], hidden) * std / norms.weight
