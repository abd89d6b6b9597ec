"""Rotating loadings toward a simple structure."""

import numpy as np
from scipy.linalg import polar

from skdppca._support.typing import Array

ROTATIONS = ("varimax", "promax")
_MOST_STEPS = 2000
_SETTLED = 1e-10  # the largest change in a step, with the largest loading as 1
_PROMAX_POWER = 4  # as in R and SPSS


def rotation_matrix(loadings: Array, method: str, *, normalize: bool) -> Array:
    """T such that ``loadings @ T`` is rotated. `normalize` gives all rows one length meanwhile.

    The columns come in falling order of their sums of squares, with their largest entries positive.
    """
    size = np.abs(loadings).max(initial=0.0)
    if not size:
        return np.eye(loadings.shape[1])
    unit = loadings / size
    lengths = np.linalg.norm(unit, axis=1, keepdims=True)
    # A constant column has loadings of rounding error, which must not get a full say.
    rows = unit / np.where(lengths > _SETTLED, lengths, 1.0) if normalize else unit
    matrix = _varimax(rows)
    if method == "promax":
        matrix = matrix @ _promax(rows @ matrix)
    rotated = unit @ matrix
    largest = rotated[np.abs(rotated).argmax(axis=0), np.arange(len(matrix))]
    order = np.argsort(-(rotated**2).sum(axis=0), kind="stable")
    return (matrix * np.where(largest < 0, -1.0, 1.0))[:, order]


def _varimax(loadings: Array) -> Array:
    """The rotation that maximizes the variance of each column's squares (Kaiser 1958)."""
    rotated = loadings
    for _ in range(_MOST_STEPS):
        squares = rotated**2
        # Adding the current point damps the step, which can otherwise swing between two points.
        gradient = rotated * (squares - squares.mean(axis=0) + squares.mean())
        matrix = polar(loadings.T @ gradient)[0]
        rotated, before = loadings @ matrix, rotated
        if np.abs(rotated - before).max() < _SETTLED:
            break
    return matrix


def _promax(loadings: Array) -> Array:
    """The oblique map nearest to a power of varimax's loadings (Hendrickson and White 1964)."""
    target = loadings * np.abs(loadings) ** (_PROMAX_POWER - 1)
    # The target's scale cancels below. Evening it out keeps a weak factor from passing for none.
    target /= np.linalg.norm(target, axis=0) + 1e-300
    matrix = np.linalg.lstsq(loadings, target)[0]
    return matrix * np.linalg.norm(np.linalg.pinv(matrix), axis=1)  # Factors get variance 1.
