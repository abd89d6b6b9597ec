"""Between a column's values and their ranks among released quantiles. Each cell is on its own."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri

from skdppca._support.typing import Array

_FARTHEST_RANK = 0.001  # from either end, for normal output: 3.09 standard deviations


def by_column(of_column: Callable[..., Array], quantiles: Array, values: Array) -> Array:
    return np.column_stack(list(map(of_column, values.T, quantiles.T)))


def ranked(references: Array, normal: bool, column: Array, quantiles: Array) -> Array:
    """From 0 to 1, or as `normal` scores. A tied value gets the middle of its ranks."""
    highest = np.interp(column, quantiles, references)
    lowest = -np.interp(-column, -quantiles[::-1], -references[::-1])
    ranks = np.where(np.isnan(column), np.nan, (lowest + highest) / 2)
    return ndtri(ranks.clip(_FARTHEST_RANK, 1 - _FARTHEST_RANK)) if normal else ranks


def unranked(references: Array, normal: bool, column: Array, quantiles: Array) -> Array:
    return np.interp(ndtr(column) if normal else column, references, quantiles)
