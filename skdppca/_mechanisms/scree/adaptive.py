"""All the means in one release, with each row's vector of squares clipped as a whole."""

import math

import numpy as np

from skdppca._mechanisms.scree.squares import Means, headroom, upper_squares
from skdppca._mechanisms.search import Prior, distances, search_sample, upper_lengths
from skdppca._rows import Rows
from skdppca._statistics.means import clip, mean_in_orthant
from skdppca._typing import Array
from skdppca.privacy import Budget

_NORM_PRIOR: Prior = {-4: 0, -1.5: 0.15, 0: 0.5, 1.5: 0.9, 6: 1}


def adaptive_means(
    squares: Rows, guesses: Array, budget: Budget, *, measured: bool = False
) -> Means:
    """Divide each column by a high quantile, so that no column's tail decides the clip alone."""
    columns = squares.d
    sample = search_sample(squares, budget)
    units = upper_squares(sample, guesses, budget.part(0.25), measured=measured)
    room = headroom(squares.n, budget)
    largest = 4 * room

    radius = room
    if columns > 1:
        boxed = sample.map(lambda chunk: clip(chunk / units, 0.0, largest), columns)
        norms = distances(boxed, np.zeros(columns))
        guess = np.array([math.sqrt(columns)])
        upper = upper_lengths("variance clip", norms, budget.part(0.12), guess, 0.005, _NORM_PRIOR)
        # Norms of many columns vary less, so they need less room.
        radius = min(max(upper[0], 1.0), largest * guess[0]) * (1 + (room - 1) / columns**0.5)

    mean = mean_in_orthant(squares.map(lambda chunk: chunk / units, columns), largest, radius)
    noise = budget.noise_scale(mean)
    return Means(budget.gaussian("variances", mean) * units, noise * units)
