"""Distances between subspaces."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth

from skdppca._support.checks import finite_array
from skdppca._support.typing import Array

__all__ = ["projection_distance", "sin_theta"]


def sin_theta(A: ArrayLike, B: ArrayLike) -> float:
    """The sine of the largest principal angle between two subspaces.

    Parameters
    ----------
    A, B : array-like of shape (n_components, n_features)
        Rows that span each subspace; they need not be orthonormal. If one subspace is smaller,
        the result says how far it is from lying in the other.

    Returns
    -------
    float
        From 0, for the same subspace, to 1.

    Examples
    --------
    >>> round(sin_theta([[1, 0]], [[1, 1]]), 4)
    0.7071
    """
    smaller, larger = sorted(_bases(A, B), key=len)
    sines = np.linalg.svd(_outside(smaller, larger), compute_uv=False)
    return min(float(sines.max(initial=0.0)), 1.0)


def projection_distance(A: ArrayLike, B: ArrayLike) -> float:
    """The Frobenius distance between the projectors on two subspaces.

    Parameters
    ----------
    A, B : array-like of shape (n_components, n_features)
        Rows that span each subspace; they need not be orthonormal.

    Returns
    -------
    float

    Examples
    --------
    >>> round(projection_distance([[1, 0]], [[0, 1]]), 4)
    1.4142
    """
    first, second = _bases(A, B)
    return float(np.linalg.norm(np.vstack([_outside(first, second), _outside(second, first)])))


def _outside(basis: Array, other: Array) -> Array:
    return basis - basis @ other.T @ other


def _bases(A: ArrayLike, B: ArrayLike) -> tuple[Array, Array]:
    takes = "a finite array of shape (n_components, n_features)"
    first, second = (np.atleast_2d(finite_array(n, takes, v)) for n, v in [("A", A), ("B", B)])
    if first.ndim != 2 or first.shape[1:] != second.shape[1:]:
        raise ValueError(
            f"A and B must each be {takes}, with the same n_features; "
            f"got shapes {first.shape} and {second.shape}."
        )
    return orth(first.T).T if len(first) else first, orth(second.T).T if len(second) else second
