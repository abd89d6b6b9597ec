"""The transform under which the last round of second moments has the least noise that matters."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._results import Scatter
from skdppca._support.typing import Array

_STEEPEST = 1e12  # the largest ratio of variances that whitening undoes
_STEEP = 5  # one more round helps if the first variance is this many times the last one wanted,
_HIDDEN = 2  # and a wanted variance is under this many times its noise
_FLOAT32_FROM = 64  # columns: whitening is then the slowest step, and float32 halves its time
_FLOAT32_STEEPEST = 1e3  # the largest ratio of its stretches that leaves float32 four digits


class Whitening(NamedTuple):
    """A matrix for the standardized rows, or its diagonal, and the variances to expect."""

    transform: Array
    variances: Array
    padding: float = 0.0  # the part of their sum that only keeps room for far values
    is_unfinished: bool = False  # whether a wanted direction was too small to be seen
    trace: float = 0.0  # without it, over the last wanted variance
    gain: float = 1.0  # by which it divides the noise between that direction and the minor ones
    precision: type = np.float64  # that its product with the rows needs

    @property
    def factor(self) -> Array:
        return self.transform.astype(self.precision)

    @property
    def matrix(self) -> Array:
        return np.diag(self.transform) if self.transform.ndim == 1 else self.transform


def last_wanted(variances: Array, rank: int) -> float:
    return max(np.sort(variances)[-np.clip(rank, 1, len(variances))], 1e-300)


def whitening_of(moments: Scatter, least: Array, to_target: Array, rank: int) -> Whitening:
    """It gives the top `rank` directions of the columns times `to_target` a variance of 1.

    The others get less. Each column counts as having its `least` variance or more, so that one
    which was shrunk for its far values stays so.
    """
    padding = np.diag(np.maximum(least - np.diag(moments.matrix).clip(0), 0.0))
    padded = replace(moments, matrix=moments.matrix + padding)
    seen, noise, vectors = analysis.spectrum(analysis.rescaled(padded, to_target))
    floors = noise * math.sqrt(len(seen))
    values = np.hypot(seen, floors)
    values = np.maximum(values, max(values.max() / _STEEPEST, 1e-300))
    last = last_wanted(values, rank)

    # Fourth roots of the minor variances give the least error (Aumüller et al. 2023).
    targets, is_wanted = np.sqrt(np.minimum(values / last, 1.0)), ~(values < last)
    stretches = np.sqrt(targets / values)
    transform = to_target[:, None] * vectors.T * stretches

    # A round's noise is in proportion to the trace, and then grows as each direction is restored.
    trace, stretch = np.trace(padded.matrix), np.linalg.norm(transform[:, is_wanted], axis=0).max()
    plain_noise = trace * stretch * np.linalg.norm(to_target)
    own_noise = seen @ stretches**2 * np.linalg.norm(~is_wanted / stretches)
    is_hidden = ((values < _HIDDEN * floors) & is_wanted).any()
    is_mild = stretches.max() < _FLOAT32_STEEPEST * stretches.min()
    return Whitening(
        transform,
        targets,
        float(np.diag(padding) @ np.sum(transform**2, axis=1)),
        bool(values.max() > _STEEP * last and is_hidden),
        trace * stretch**2,
        plain_noise / own_noise,
        np.float32 if len(values) >= _FLOAT32_FROM and is_mild else np.float64,
    )
