"""Post-processing of a released histogram: dropping what is only noise, and moments."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import convolve
from scipy.special import ndtri

from skdppca._analysis.thresholds import CLEAR_Z
from skdppca._support.typing import Array

_WINDOWS = (1, 3, 7)  # the sides of the squares of cells in which a group is looked for
_FALSE_CELLS = 0.003  # the chance that noise alone keeps a cell
_MOST_OF_IT = 0.8  # stop widening the window once this share of the group is found
_USUALLY_OUTSIDE = 0.002  # the share of a group that may lie outside the frame unnoticed


def cleaned(noisy: Array, noise: float, size: float) -> Array:
    """One group's cells, non-negative, with about its `size` in all and none of mere noise."""
    if not noise:
        return noisy
    # Part of the group may lie outside the frame.
    size = min(size, noisy.sum() + CLEAR_Z * noise * noisy.size**0.5)
    if size <= 0:
        return np.zeros_like(noisy)
    cutoff, kept = -ndtri(_FALSE_CELLS / noisy.size), np.zeros(noisy.shape, dtype=bool)
    for width in _WINDOWS:
        window = np.ones((width, width))
        cells = convolve(np.ones(noisy.shape), window, mode="constant")
        local = convolve(noisy, window, mode="constant") / cells
        # A thin, wide group shows only in sums of cells, and those are all that is known of it.
        values = noisy if width < _WINDOWS[-1] else np.where(kept, noisy, local)
        kept |= local * np.sqrt(cells) > cutoff * noise
        if width > 1 and values[kept].sum() > _MOST_OF_IT * size:
            break
    else:  # The last window is all the other cells.
        if (rest := noisy[~kept]).sum() > CLEAR_Z * noise * rest.size**0.5:
            values, kept = np.where(kept, values, rest.mean()), np.ones_like(kept)
    kept |= not kept.any()
    result = np.zeros_like(noisy)
    result[kept] = with_total(values[kept], size)
    return result


def with_total(values: Array, total: float) -> Array:
    """The nearest non-negative values with this sum; or, if they fall short, scaled up to it."""
    ordered = np.sort(values)[::-1]
    shift = ((ordered.cumsum() - total) / np.arange(1, len(values) + 1)).max()
    floored = np.maximum(values - (max(shift, 0.0) if ordered[0] > 0 else shift), 0.0)
    return floored * (total / floored.sum())


def moments(cells: Array, edges: Sequence[Array]) -> tuple[Array, Array]:
    """The mean and the covariance of one group's points, with Sheppard's correction."""
    middles = [each[:-1] / 2 + each[1:] / 2 for each in edges]
    widths = np.array([each[1] - each[0] for each in edges])
    points = np.reshape(np.meshgrid(*middles, indexing="ij"), (2, -1))
    weights = cells.ravel() if cells.any() else None
    mean = np.average(points, axis=1, weights=weights)
    in_bins = np.cov((points - mean[:, None]) / widths[:, None], aweights=weights, ddof=0)
    values, vectors = np.linalg.eigh(in_bins - np.eye(2) / 12)
    return mean, (vectors * np.maximum(values, 1 / 48)) @ vectors.T * np.outer(widths, widths)


def outside_errors(cells: Array, sizes: Array, frame: Array) -> Array:
    """How far each group's mean may have moved, as its points outside the frame were pulled in."""
    outside = 1 - cells.sum(axis=(1, 2)) / np.where(sizes > 0, sizes, 1.0)
    return np.outer(np.maximum(outside, _USUALLY_OUTSIDE), np.diff(frame) / 2)
