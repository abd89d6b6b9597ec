"""Filling a row's gaps with their conditional means under a released Gaussian model."""

import math
from collections.abc import Callable

import numpy as np

from skdppca._typing import Array, RowMap

_VALUES_AT_ONCE = 2**21


def filled(
    offsets: Array, gaps: Array, times_precision: RowMap, blocks: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Offsets from the mean with their `gaps` filled, each row on its own.

    `blocks` gives the precision matrix among each row of a stack of column positions. Also return
    what turns -2 times a filled row's log-likelihood into that of its observed cells.
    """
    offsets, counts = np.where(gaps, 0.0, offsets), gaps.sum(axis=1)
    corrections = np.zeros(len(offsets))
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        step = max(_VALUES_AT_ONCE // (count * gaps.shape[1]), 1)
        for rows in np.split(alike, range(step, len(alike), step)):
            columns = np.nonzero(gaps[rows])[1].reshape(-1, count)
            pulls = np.take_along_axis(times_precision(offsets[rows]), columns, axis=1)
            among = blocks(columns)
            # A ridge at the level of rounding keeps any pattern of gaps from raising an error.
            among += (1e-12 * np.abs(among) + 1e-300) * np.eye(count)
            offsets[rows[:, None], columns] = -np.linalg.solve(among, pulls[..., None])[..., 0]
            corrections[rows] = np.linalg.slogdet(among)[1] - count * math.log(2 * math.pi)
    return offsets, corrections
