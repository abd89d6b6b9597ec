"""Filling a row's missing cells with their conditional means under a released Gaussian model."""

import math
from collections.abc import Callable

import numpy as np

from skdppca._support.typing import Array, RowMap

_VALUES_AT_ONCE, _FEW_MISSING = 2**21, 64


# For a stack of rows' missing columns and a vector on each: the inverse of the precision matrix
# among those columns times that vector, and the matrix's log determinant.
Solver = Callable[[Array, Array], tuple[Array, Array]]


def filled(
    offsets: Array, missing: Array, times_precision: RowMap, solve: Solver
) -> tuple[Array, Array]:
    """Offsets from the mean with their `missing` cells filled, each row on its own.

    Also return what turns -2 times a filled row's log-likelihood into that of its observed cells.
    """
    offsets, counts = np.where(missing, 0.0, offsets), missing.sum(axis=1)
    corrections = np.zeros(len(offsets))
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        step = max(_VALUES_AT_ONCE // (count * missing.shape[1]), 1)
        for rows in np.split(alike, range(step, len(alike), step)):
            columns = np.nonzero(missing[rows])[1].reshape(-1, count)
            pulls = np.take_along_axis(times_precision(offsets[rows]), columns, axis=1)
            pushes, log_determinants = solve(columns, pulls)
            offsets[rows[:, None], columns] = -pushes
            corrections[rows] = log_determinants - count * math.log(2 * math.pi)
    return offsets, corrections


def solved(matrices: Array, vectors: Array) -> tuple[Array, Array]:
    """The solutions of a stack of systems, and their log determinants."""
    # A ridge at the level of rounding keeps any missing pattern from raising an error.
    matrices = matrices + (1e-12 * np.abs(matrices) + 1e-300) * np.eye(vectors.shape[1])
    return np.linalg.solve(matrices, vectors[..., None])[..., 0], np.linalg.slogdet(matrices)[1]


def solved_low_rank(
    plain: float, parts: Array, extra: Array, vectors: Array
) -> tuple[Array, Array]:
    """As `solved`, for the matrices plain I + P diag(extra) P' of a stack of `parts` P.

    Woodbury's identity keeps a row with very many missing cells from needing a square matrix.
    """
    (_, count, k), across = parts.shape, parts.transpose(0, 2, 1)
    if count <= max(k, _FEW_MISSING):
        return solved((parts * extra) @ across + plain * np.eye(count), vectors)
    small = plain * np.eye(k) + extra[:, None] * (across @ parts)
    inner, log_determinants = solved(small, extra * (across @ vectors[..., None])[..., 0])
    solutions = (vectors - (parts @ inner[..., None])[..., 0]) / plain
    return solutions, log_determinants + (count - k) * math.log(plain)
