"""Putting back what a clip took from a released second moment.

Long rows point mostly along the large directions, so those lose more than their share. A clip at r
weighs a row by w = min(1, r / S), where S is its squared length. For Gaussian rows, a direction of
variance v keeps E[w] of it, with S + v chi2(2) in place of S.
"""

import numpy as np
from scipy.special import gammaincinv

from skdppca._analysis.covariance import spectrum
from skdppca._results import Scatter
from skdppca._support.typing import Array

_RANKS = (np.arange(32) + 0.5) / 32  # at which a distribution's quantiles stand for it
_NEARLY_ALL = 0.99  # with this much kept, no direction's own loss matters


def unclipped(moments: Array, noise: float, radius: float, kept: float) -> Array:
    """`moments` are already divided by the share of their trace that the clip `kept`.

    Real scores are often less spread than Gaussian ones, so this errs low. The released variances
    stand for the true ones, and no clip counts as lower than their sum.
    """
    if kept > _NEARLY_ALL:
        return moments
    variances, _, vectors = spectrum(Scatter(moments, noise, len(moments)))
    if not variances[0] > 0:
        return moments
    parts = variances / variances.sum()  # so that their powers cannot overflow
    longer = _squared_lengths(parts)[:, None] - 2 * np.log(_RANKS) * parts[:, None, None]
    shares = np.minimum(1, max(radius / variances.sum(), 1) / longer).mean(axis=(1, 2))
    restored = parts / shares
    changes = variances.sum() * restored / restored.sum() - variances
    return moments + vectors.T * changes @ vectors


def _squared_lengths(variances: Array) -> Array:
    """Their quantiles, by a shifted gamma with three equal moments (Buckley and Eagleson 1988)."""
    first, second, third = (np.sum(variances**power) for power in (1, 2, 3))
    shape, scale = second**3 / third**2 / 2, 2 * third / second
    return first + scale * (gammaincinv(shape, _RANKS) - shape)
