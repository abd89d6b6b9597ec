"""One noisy histogram of sizes gives a typical size, or the clip with the least bias and noise."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skdppca._analysis.sizes import (
    Sizes,
    doubted,
    hidden_tails,
    last_bins,
    shown_counts,
    thin_group,
)
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares, half_octave_edges
from skdppca._statistics.exact import largest_value
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

CLIP_SHARE = 0.25  # of the budget for the mean of a single number

# The bins of a histogram, in half octaves from a guess at a high size.
NEAR = range(-16, 32)
WIDE = range(-48, 48)
ANYWHERE = range(-960, 960)
_BULK_BINS = 3  # most rows are expected up to this many above the guess
# Lognormal shares, for when no histogram shows them.
_USUAL_SHARES = softmax(-(((np.array(NEAR) + 1.8) / 1.7) ** 2) / 2)
_TYPICAL_ENOUGH = 80  # mu n: a bin's share is then known to 2%
_LEAST_STD = 1e-12  # of a share, so that eps=inf shows every bin
_MOST_FREE_RADIUS = 25  # times the mean size of a term
_RADII_PER_OCTAVE = 8
_HIDDEN_TAIL = 1.5  # times the people who could lie unseen in a bin, as several bins hide them
_SHORT_MEAN = (1.25, 1.55)  # the usual mean over that shown: from no sign of a tail to a sure one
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
    spare: float = 0.0  # noise up to this share of the mean is worth a tail that may be hidden


FOR_SIZES = Tradeoff(bias=0.7, free=1.0)  # clipping lowers a size directly, so clip little


def private_sizes(
    name: str,
    table: Rows,
    budget: Budget,
    guesses: Array | float,
    *,
    bins: range = NEAR,
    power: float = 1.0,
    needs: float = 0.0,
    gaussian_odds: float = 0.0,
) -> list[Sizes]:
    """How each column's entries**power are spread, with the tail that the noise hides.

    If mu n is under what one column `needs`, this spends nothing and goes by the guesses.
    """
    guesses = np.broadcast_to(guesses, table.d)
    found = [_in_bins(_USUAL_SHARES, guess, NEAR, power, math.inf) for guess in guesses]
    if table.weight * budget.mu < needs * math.sqrt(table.d):
        return found
    exact = bin_shares(transforms.rescaled(table, scale=guesses), half_octave_edges(bins))
    shares, std = budget.release(name, exact)
    std = max(std, _LEAST_STD)
    z, totals = shares[:, 1:] / std, 1 - shares[:, 0]  # The first bin holds the zeros.
    distances = np.abs(bins - np.clip(bins, NEAR.start, _BULK_BINS))
    shown = shown_counts(z, doubted(distances) if bins == NEAR else distances, table.d)
    shown += [thin_group(*each, distances) for each in zip(z, shown, totals / std, strict=True)]
    last = last_bins(shown)
    for at, hidden in enumerate(hidden_tails(z, last, gaussian_odds)):
        if shown[at].any():
            own = np.append(shown[at, : last[at] + 1], hidden) * std
            found[at] = _in_bins(own, guesses[at], bins, power, std)._replace(total=totals[at])
    return found


def _in_bins(shares: Array, guess: float, bins: range, power: float, std: float) -> Sizes:
    """Each bin's entries are taken to lie at its two quarter points."""
    points = guess * np.exp2(bins.start / 2 + (np.arange(2 * len(shares)) + 0.5) / 4)
    first = 2 * (shares > 0).argmax()
    return Sizes(points[first:] ** power, shares.repeat(2)[first:] / 2, std)


def typical_length(
    name: str, lengths: Rows, budget: Budget, guess: float | None = None
) -> tuple[float, bool]:
    """The median of those above 0, or else the guess, and whether it was found."""
    sizes = length_sizes(name, lengths, budget, guess)
    return sizes.typical if sizes.is_measured else guess or 1.0, sizes.is_measured


def length_sizes(name: str, lengths: Rows, budget: Budget, guess: float | None) -> Sizes:
    """The bulk of one column, in any units. This spends only what it needs."""
    part = budget.part(enough=_TYPICAL_ENOUGH / lengths.weight)
    (sizes,) = private_sizes(name, lengths, part, guess or 1.0, bins=WIDE if guess else ANYWHERE)
    return sizes.sure


def free_radius(usual: float, noise: float, n: float, tradeoff: Tradeoff = FOR_SIZES) -> float:
    """Up to here, a clip's noise is no harm beside the sampling error of terms of `usual` size."""
    return usual * min(tradeoff.free / (noise * math.sqrt(n)), _MOST_FREE_RADIUS)


def best_clip(sizes: Sizes, noise: float, n: float, tradeoff: Tradeoff, least: float = 0.0) -> Clip:
    """That with the least error in a mean of `n` such terms, whose noise is `noise` times it."""
    mean, (low, high) = sizes.mean, np.log2(sizes.values[[0, -1]])
    least = max(least, free_radius(mean, noise, n, tradeoff))
    radii = np.maximum(np.exp2(np.arange(low, high + 1, 1 / _RADII_PER_OCTAVE)), least)
    kept = sizes.clipped_mean(radii)
    # The result may be scaled back up by what was cut off, and its noise with it.
    best = np.hypot(noise * radii * (mean / kept), tradeoff.bias * (mean - kept)).argmin()
    return Clip(float(radii[best]), float(kept[best] / mean), sizes.is_measured)


def private_clip(
    name: str,
    norms: Rows,
    budget: Budget,
    *,
    guess: float,
    noise_factor: float,
    n: float,
    tradeoff: Tradeoff = FOR_SIZES,
    power: float = 1.0,
    least: float = 0.0,
    usual: float = 0.0,
) -> Clip:
    """The `best_clip` for terms whose sizes are norm**power, from a part of their mean's `budget`.

    That mean's noise is `noise_factor` times that of a single number under the same clip.
    `guess` is a high norm, and `usual` the mean size if an earlier release has shown it.
    """
    if budget.exact:
        largest = float(budget.gaussian(name, largest_value(norms)))
        return Clip(largest**power * EXACT_MARGIN or 1.0)
    noise = noise_factor / (n * budget.mu)
    # A noisier mean calls for a clip within the bulk, which a noisier histogram can show.
    part = budget.part(CLIP_SHARE / math.sqrt(noise_factor))
    (sizes,) = private_sizes(name, norms, part, guess, power=power, needs=tradeoff.needs)
    if tradeoff.spare and sizes.is_measured:
        # A skewed column can hold a third of its variance in bins that are too thin to show.
        # The sign of that is a mean which falls short of the usual one.
        tail = _HIDDEN_TAIL * float(np.interp(usual / sizes.mean, _SHORT_MEAN, (0, 1)))
        safe = best_clip(sizes.with_long_tail(tail), noise, n, tradeoff).radius
        least = max(least, min(safe, tradeoff.spare * usual / noise))
    return best_clip(sizes, noise, n, tradeoff, least)
