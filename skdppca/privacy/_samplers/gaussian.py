"""Gaussian noise on arrays and on symmetric matrices."""

import math

import numpy as np

from skdppca._typing import Array
from skdppca.privacy._samplers.randomness import Randomness

# Bears on the guarantee: a noisy value keeps this many bits below its noise scale.
_GRID_BITS = 21


def add_noise(value: Array, scale: float, randomness: Randomness) -> Array:
    noise = randomness.normal(value.size).reshape(value.shape)
    return _snap(value + scale * noise, scale)


def add_symmetric_noise(matrix: Array, scale: float, randomness: Randomness) -> Array:
    """The Frobenius norm counts each entry above the diagonal twice: they get half the variance."""
    noisy = matrix.copy()
    for row in range(len(noisy)):
        noise = scale * randomness.normal(len(noisy) - row)
        noise[1:] /= math.sqrt(2)
        noisy[row:, row] = noisy[row, row:] = _snap(noisy[row, row:] + noise, scale)
    return noisy


def round_direction(vector: Array) -> Array:
    """Hide the low bits of a drawn unit vector, which would tell of the basis it was drawn in."""
    rounded = _snap(vector, 2.0**-10)
    return rounded / np.linalg.norm(rounded)


def _snap(noisy: Array, scale: float) -> Array:
    """Round to a power-of-two grid near scale / 2**20, hiding the low bits (Mironov 2012)."""
    if scale == 0:
        return noisy
    grid = math.ldexp(1.0, max(math.frexp(scale)[1] - _GRID_BITS, -1074))
    # Adding zero turns -0.0, whose sign would tell which side it came from, into 0.0.
    return np.where(np.abs(noisy) < grid * 2.0**53, np.round(noisy / grid) * grid + 0.0, noisy)
