"""Empirical Bayes over columns: where many are alike, each one's estimate borrows from the rest.

The items of a questionnaire have nearly one scale, and nearly one share of missing answers.
"""

import math

import numpy as np
from scipy.special import ndtri

from skdppca._support.typing import Array

_FEWEST = 8  # columns


def toward_median(values: Array, errors: Array, least_spread: float = 0.0) -> tuple[Array, Array]:
    """Shrunk as far as noise explains their spread, with their new errors.

    One that lies farther out than noise would take any of so many is left nearly as it is.
    """
    if len(values) < _FEWEST or not errors.all():
        return values, errors
    offsets = values - np.median(values)
    spread = (np.median(np.abs(offsets)) / ndtri(0.75)) ** 2 - np.median(errors) ** 2
    outlying = offsets**2 - 2 * math.log(len(values)) * errors**2
    own = np.maximum(max(spread, least_spread**2), outlying)
    kept, of_median = own / (own + errors**2), math.pi / 2 / len(values)
    return values - (1 - kept) * offsets, errors * np.sqrt(kept + (1 - kept) ** 2 * of_median)
