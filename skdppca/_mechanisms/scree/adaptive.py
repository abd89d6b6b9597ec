"""All the means in one release, with each row's vector of squares clipped as a whole."""

import math

import numpy as np

from skdppca._mechanisms.common.quantiles import Prior, distances, search_sample, upper_lengths
from skdppca._mechanisms.scree.squares import HIGH_TAIL, Means, headroom, upper_squares
from skdppca._statistics.bounds import clip
from skdppca._statistics.means import mean_in_orthant
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# These bear on accuracy only.
_UNITS_SHARE, _CLIP_SHARE, _BOX_IN_HEADROOMS = 0.25, 0.12, 4
_NORM_PRIOR: Prior = {-4: 0, -1.5: 0.15, 0: 0.5, 1.5: 0.9, 6: 1}


def adaptive_means(squares: Rows, guesses: Array, budget: Budget) -> Means:
    """Divide each column by a high quantile, so that no column's tail decides the clip alone."""
    columns = squares.d
    sample = search_sample(squares, budget)
    units = upper_squares(sample, guesses, budget.part(_UNITS_SHARE))
    room = headroom(squares.weight, budget)
    largest = _BOX_IN_HEADROOMS * room

    radius = room
    if columns > 1:
        boxed = sample.map(lambda values: clip(values / units, 0.0, largest), columns)
        norms = distances(boxed, np.zeros(columns))
        guess, part = np.array([math.sqrt(columns)]), budget.part(_CLIP_SHARE)
        upper = upper_lengths("variance clip", norms, part, guess, HIGH_TAIL, _NORM_PRIOR)
        # Norms of many columns vary less, so they need less room.
        radius = min(max(upper[0], 1.0), largest * guess[0]) * (1 + (room - 1) / columns**0.5)

    mean = mean_in_orthant(squares.map(lambda values: values / units, columns), largest, radius)
    noise = budget.noise_scale(mean)
    return Means(budget.gaussian("variances", mean) * units, noise * units)
