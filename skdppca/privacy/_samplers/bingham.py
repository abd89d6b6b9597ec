"""Draws from the Bingham distribution by rejection (Kent, Ganeiber and Mardia 2018).

Unlike the other laws, this one is computed in float64. Only the baseline ExponentialPCA uses it.
"""

import math

import numpy as np
from scipy.optimize import brentq

from skdppca._support.typing import Array
from skdppca.privacy._samplers.randomness import Randomness

_BATCH = 32
# Rounding to this hides the low bits, which would tell of the basis that the vector was drawn in.
_GRID = 2.0**-30


def draw_bingham(matrix: Array, randomness: Randomness) -> Array:
    """A unit vector with density proportional to exp(v' matrix v).

    Proposals come from an angular central Gaussian whose density, times a constant, lies above
    the target for any b in (0, d]. The root only makes acceptance likely.
    """
    values, vectors = np.linalg.eigh(matrix)
    d, penalties = len(values), values[-1] - values
    b = min(brentq(lambda b: np.sum(1 / (b + 2 * penalties)) - 1, 0.5, d + 1), d)
    precisions = 1 + 2 * penalties / b
    log_constant = -(d - b) / 2 + d / 2 * math.log(d / b)
    while True:
        proposals = randomness.normal(_BATCH * d).reshape(_BATCH, d) / np.sqrt(precisions)
        proposals /= np.linalg.norm(proposals, axis=1, keepdims=True)
        squares = proposals**2
        log_ratios = -squares @ penalties + d / 2 * np.log(squares @ precisions) - log_constant
        accepted = -randomness.exponential(_BATCH) < log_ratios
        if accepted.any():
            rounded = np.rint(vectors @ proposals[accepted.argmax()] / _GRID) + 0.0
            return rounded / np.linalg.norm(rounded)
