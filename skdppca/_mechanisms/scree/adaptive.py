"""All the means in one release, with each row's vector of squares clipped as a whole."""

import math

import numpy as np

from skdppca._mechanisms.common.quantiles import Prior, upper_quantiles
from skdppca._mechanisms.common.samples import side_sample
from skdppca._mechanisms.scree.squares import HIGH_TAIL, headroom, upper_squares
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_orthant
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_SCALES_SHARE = 0.25  # a high quantile of each column
_CLIP_SHARE = 0.12  # and one of the rows' norms; the means get the rest
_LARGEST_ENTRY = 4  # headrooms
_NORM_PRIOR: Prior = {-4: 0, -1.5: 0.15, 0: 0.5, 1.5: 0.9, 6: 1}


def adaptive_means(squares: Rows, deviations: Array, budget: Budget) -> Noisy:
    """Divide each column by a high quantile, so that no column's tail decides the clip alone."""
    columns, sample = squares.d, side_sample(squares, budget)
    scales = upper_squares(sample, deviations, budget.part(_SCALES_SHARE))
    radius = room = headroom(squares.weight, budget)
    largest = _LARGEST_ENTRY * room
    if columns > 1:
        boxed = transforms.clipped(transforms.rescaled(sample, scale=scales), 0.0, largest)
        norms, guess = transforms.lengths(boxed), np.array([math.sqrt(columns)])
        part = budget.part(_CLIP_SHARE)
        (upper,) = upper_quantiles("variance clip", norms, part, guess, HIGH_TAIL, _NORM_PRIOR)
        # Norms of many columns vary less, so they need less room.
        radius = min(max(upper, 1.0), largest * guess[0]) * (1 + (room - 1) / columns**0.5)
    mean = mean_in_orthant(transforms.rescaled(squares, scale=scales), largest, radius)
    means, std = budget.release("variances", mean)
    return Noisy(means * scales, std * scales)
