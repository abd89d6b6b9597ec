"""Empirical Bayes over columns: where many are alike, each one's estimate borrows from the rest.

The items of a questionnaire have nearly one scale, and nearly one share of missing answers.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skdppca._support.typing import Array

_FEWEST = 8  # columns


class Shrunk(NamedTuple):
    values: Array
    errors: Array
    noise: Array  # the part of those that is not doubt of the shrinking


def toward_median(values: Array, errors: Array, least_spread: float = 0.0) -> Shrunk:
    """Shrunk as far as noise explains their spread.

    One that lies farther out than noise would take any of so many is left nearly as it is.
    """
    if len(values) < _FEWEST or not errors.all():
        return Shrunk(values, errors, errors)
    offsets = values - np.median(values)
    spread = (np.median(np.abs(offsets)) / ndtri(0.75)) ** 2 - np.median(errors) ** 2
    outlying = offsets**2 - 2 * math.log(len(values)) * errors**2
    own = np.maximum(max(spread, least_spread**2), outlying)
    kept = own / (own + errors**2)
    of_median = (1 - kept) ** 2 * math.pi / 2 / len(values)
    error_and_noise = errors * np.sqrt([kept + of_median, kept**2 + of_median])
    return Shrunk(values - (1 - kept) * offsets, *error_and_noise)
