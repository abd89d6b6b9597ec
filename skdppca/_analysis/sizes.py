"""Reading noisy histograms of sizes in half octaves: which bins hold people, and where to clip.

The last bins of a tail hold too few people to show. They are inferred from those before them.
"""

from itertools import product

import numpy as np
from scipy.ndimage import binary_propagation, correlate1d
from scipy.special import ndtri, softmax

from skdppca._support.typing import Array

_FALSE_ALARMS = 1e-3  # the chance that noise alone fills the bin where people are most expected
_BESIDE_Z = 1.5  # next to a bin that holds people, one needs only this many standard deviations
_FITTED_BINS = 8  # the last of those that show, from which a tail is continued
HIDDEN_BINS = 8  # and for how many more
_RATIOS = np.linspace(0.05, 0.65, 13)  # of a tail's count in one bin to that in the one before
_BENDS = np.geomspace(0.01, 0.3, 7)  # of its log counts, which are a parabola if it is lognormal
_MISFIT = 0.1  # no such tail is expected to give a count more closely than this share of it
_ABRUPT_ODDS = 0.02  # that the counts stop at the last bin, as those of a flag or a far group do


def shown_counts(z: Array, distances: Array, rivals: int = 1) -> Array:
    """Histograms in standard deviations of their noise, with 0 in the bins that noise explains.

    A false bin does more harm the farther it is from where people are expected, so its share of
    the false alarms falls with its distance, in bins. `rivals` histograms share them alike.
    """
    needed = -ndtri(_FALSE_ALARMS / rivals / (1 + distances) ** 2)
    pairs = correlate1d(z, [0.0, 1.0, 1.0], mode="constant") / np.sqrt(2)
    is_beside = z > _BESIDE_Z
    seeds = is_beside & (np.maximum(z, pairs) > needed)
    return z * binary_propagation(seeds, np.ones((1, 3), dtype=bool), is_beside)


def last_bins(shown: Array) -> Array:
    return (np.arange(shown.shape[1]) * (shown > 0)).argmax(axis=1)


def hidden_tails(z: Array, last: Array) -> Array:
    """The counts to expect after each `last` bin: the posterior mean over lognormal tails."""
    steps = np.arange(1 - _FITTED_BINS, HIDDEN_BINS + 1)
    places = last[:, None] + steps
    is_inside = (places >= 0) & (places < z.shape[1])
    window = np.take_along_axis(z, places.clip(0, z.shape[1] - 1), axis=1) * is_inside
    shapes = np.array([r**steps * np.exp(-bend * steps**2) for r, bend in product(_RATIOS, _BENDS)])
    shapes = np.vstack([shapes, shapes * (steps <= 0), steps == 0])  # or an abrupt end
    weights = is_inside / (1 + (_MISFIT * window) ** 2)
    energies = weights @ shapes.T**2
    heights = np.maximum(weights * window @ shapes.T, 0) / energies
    log_priors = np.log(_ABRUPT_ODDS) * (shapes[:, -1] == 0)
    chances = softmax(heights**2 * energies / 2 + log_priors, axis=1)
    return (chances * heights) @ shapes[:, _FITTED_BINS:]
