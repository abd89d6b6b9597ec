"""The limits at which a standardized PCA caps each cell, in `fit` and in `transform` alike.

A few people can hold most of a column's variance, and no private fit can follow them. If only the
fit clipped them, the model would describe one table and be applied to another. The limits come
from released values alone, so they cost nothing.
"""

from dataclasses import replace

import numpy as np

from skdppca._analysis.scales import ColumnScales
from skdppca._support.typing import Array

_MARGIN = 1.1  # times the distance to the farthest values that showed in a histogram
_DEVIATIONS = 4  # the limits lie at least this far from the centre
_WIDENS_FROM = 1000  # mu n: with less noise than that, the rows' clip can follow farther cells


def with_limits(scales: ColumnScales, bounds: Array, mu_n: float) -> tuple[ColumnScales, Array]:
    """The scales of the capped table, whose cells need no other clip, and its lows and highs."""
    deviations = _DEVIATIONS * max(mu_n / _WIDENS_FROM, 1.0) ** 0.25
    half_width = np.maximum(_MARGIN * scales.reach, deviations * scales.scale)
    limits = np.clip([scales.centre - half_width, scales.centre + half_width], *bounds)
    return replace(scales, limit=np.where(scales.empty, 0.0, np.inf)), limits
