"""The area under the ROC curve, from a noisy table of two labels by bins of a model's log odds."""

import math

import numpy as np
from scipy.special import expit

from skdppca._support.typing import Array
from skdppca.privacy import Noisy

_BINS_PER_ROOT = 1.3  # times the root of the rarer label's count over a count's noise
_BINS = (3, 40)  # the fewest and the most
_WITHIN_ERROR = 0.5  # of what is inferred for the pairs that share a bin


def roc_edges(logits: Array, size: float, std: float) -> Array:
    """From evenly spaced quantiles of `size` persons. The bins hold like shares of each label."""
    chances = expit(logits).clip(1 / size, 1 - 1 / size)
    shares = (chances / chances.sum() + (1 - chances) / (1 - chances).sum()) / 2
    rarer = size * min(chances.mean(), 1 - chances.mean())
    count = int(np.clip(_BINS_PER_ROOT * math.sqrt(rarer / std), *_BINS))
    ranks = np.arange(1, count) / count
    return np.unique(logits[np.searchsorted(shares.cumsum(), ranks)])


def _area(no: Array, yes: Array) -> float:
    return float(yes @ (no.cumsum() - no / 2) / (no.sum() * yes.sum()))


def roc_auc(counts: Noisy, edges: Array, logits: Array) -> Noisy:
    """Two persons in one bin count as a tie. What that loses is inferred from the quantiles."""
    (no, yes), std = counts
    if min(no.sum(), yes.sum()) <= std * math.sqrt(len(no)):
        return Noisy(0.5, 0.5 / math.sqrt(3))
    area = _area(no, yes)
    below, above = no.cumsum() - no / 2, yes.sum() - yes.cumsum() + yes / 2
    slopes = np.append(below / no.sum() - area, (above / yes.sum() - area) * yes.sum() / no.sum())
    within = _within_bins(logits, edges) * (area - 0.5) if std else 0.0
    error = math.hypot(std * np.linalg.norm(slopes) / yes.sum(), _WITHIN_ERROR * within)
    return Noisy(min(max(area + within, 0.0), 1.0), error)


def _within_bins(logits: Array, edges: Array) -> float:
    """The share by which bins lower the area's excess over one half, if the model is right."""
    chances = expit(logits).clip(1e-9, 1 - 1e-9)
    fine, binned = (
        _area(np.bincount(bins, 1 - chances), np.bincount(bins, chances)) - 0.5
        for bins in (np.unique(logits, return_inverse=True)[1], np.searchsorted(edges, logits))
    )
    return min(fine / binned - 1, 1.0) if binned > 1e-12 else 0.0
