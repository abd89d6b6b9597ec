"""A private two-dimensional histogram, in a private frame.

Rows are (x, y, group). A row outside the public groups is all NaN, and counts nowhere.
"""

import numpy as np
from scipy.special import ndtri

from skdppca._mechanisms.centre import private_centre
from skdppca._mechanisms.search import (
    ABOVE_TYPICAL,
    ANYWHERE,
    distances,
    search_sample,
    upper_lengths,
)
from skdppca._rows import Rows
from skdppca._statistics.counts import cell_counts, present_rows
from skdppca._statistics.means import exact_mean
from skdppca._typing import Array
from skdppca.privacy import Budget


def private_frame(rows: Rows, grouped: bool, budget: Budget) -> tuple[Array, bool]:
    """A square, as ((left, right), (bottom, top)), and whether the search for it settled."""
    points, presence = rows.map(lambda chunk: chunk[:, :2], 2), 1.0
    if grouped:
        count = budget.part(0.04).gaussian("frame, rows", present_rows(points))
        presence = min(max(float(count) / rows.n, 0.01), 1.0)
    if budget.exact:
        total = exact_mean(points.map(np.nan_to_num, 2), "frame")
        middle, spread, found = budget.gaussian("centre", total) / presence, 1.0, True
    else:
        centre = private_centre(points, budget.part(0.5), presence)
        middle, spread, found = centre.mean, centre.spread or 1.0, centre.found
    lengths = distances(search_sample(points, budget), middle)
    reach = upper_lengths(
        "frame",
        lengths,
        budget,
        np.array([spread]),
        0.01 * presence,
        ANYWHERE if budget.exact else ABOVE_TYPICAL,
    )[0]
    # The floor keeps the edges apart in floating point when all the rows are equal.
    half_width = max(1.2 * reach, 1e-11 * np.abs(middle).max())
    return middle[:, None] + [-half_width, half_width], found


def private_counts(
    rows: Rows, groups: int, edges: Array, sparse: bool, budget: Budget
) -> tuple[Array, float]:
    """The counts of the groups x bins x bins table, and the deviation of their noise."""
    exact = cell_counts(rows, groups, edges)
    noise = budget.noise_scale(exact)
    counts = budget.gaussian("counts", exact)
    # Noise lifts about one empty cell past this in every second table.
    cutoff = noise * max(-ndtri(0.5 / counts.size), 2.0) if sparse else 0.0
    return np.where(counts > cutoff, counts, 0.0), noise
