"""Rotating loadings toward a simple structure."""

import numpy as np
from scipy.linalg import polar

from skdppca._support.typing import Array

_MOST_STEPS, _SETTLED = 2000, 1e-10


def varimax(loadings: Array) -> Array:
    """Rotate the columns to maximize the variance of their squares (Kaiser 1958), unnormalized.

    They come in falling order of their sums of squares, each with its largest entry positive.
    """
    size = np.abs(loadings).max(initial=0.0)
    if not size:
        return loadings
    rotated = unit = loadings / size
    for _ in range(_MOST_STEPS):
        gradient = rotated**3 - rotated * np.mean(rotated**2, axis=0)
        # Adding the current point damps the step, which can otherwise swing between two points.
        damped = unit.T @ (gradient + rotated * np.mean(rotated**2))
        rotated, before = unit @ polar(damped)[0], rotated
        if np.abs(rotated - before).max() < _SETTLED:
            break
    rotated = rotated[:, np.argsort(-(rotated**2).sum(axis=0), kind="stable")]
    largest = rotated[np.abs(rotated).argmax(axis=0), np.arange(rotated.shape[1])]
    return rotated * np.where(largest < 0, -size, size)
