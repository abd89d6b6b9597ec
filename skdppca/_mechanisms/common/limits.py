"""The limits at which a standardized PCA caps each cell, in `fit` and in `transform` alike.

A few people can hold most of a column's variance, and no private fit can follow them. If only the
fit clipped them, the model would describe one table and be applied to another. The limits come
from released values alone, so they cost nothing.
"""

import numpy as np

from skdppca._analysis.scales import ColumnScales
from skdppca._support.typing import Array

_MARGIN = 1.1  # times the distance to the farthest values that showed in a histogram
_DEVIATIONS = 4  # the limits lie at least this far from the centre
_WIDENS_FROM = 1000  # mu n: with less noise than that, the rows' clip can follow farther cells


def cell_limits(scales: ColumnScales, bounds: Array, mu_n: float) -> Array:
    """The lows and the highs, as two rows."""
    deviations = _DEVIATIONS * max(mu_n / _WIDENS_FROM, 1.0) ** 0.25
    half_width = np.maximum(_MARGIN * scales.reach, deviations * scales.scale)
    return np.clip([scales.centre - half_width, scales.centre + half_width], *bounds)
