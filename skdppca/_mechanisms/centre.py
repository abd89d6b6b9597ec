"""A private centre with no bounds given: clipped means with a shrinking radius, as in CoinPress."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdppca._mechanisms.search import (
    ABOVE_TYPICAL,
    distances,
    pair_distances,
    search_sample,
    typical_distance,
    typical_lengths,
    upper_lengths,
)
from skdppca._rows import Rows
from skdppca._statistics.counts import grid_bins, grid_points, histograms
from skdppca._statistics.means import exact_mean, mean_offset
from skdppca._typing import Array
from skdppca.privacy import Budget

# Typical distances from a centre, in units of the rows' own spread.
_SETTLED, _FAR = 1.6, 12.0
_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Centre:
    """Released locations of a table.

    `mean` clips only the farthest rows. `core` clips about half of them, so a group of outliers
    hardly moves it. `spread` is a typical distance from either, if one was released.
    """

    mean: Array
    core: Array
    spread: float | None = None
    found: bool = True


def private_centre(rows: Rows, budget: Budget, presence: float = 1.0) -> Centre:
    """`presence` is the released share of rows that are not marked absent by NaN."""
    if budget.exact:
        mean = budget.gaussian("centre", exact_mean(rows, "centre"))
        return Centre(mean, mean)
    sample = search_sample(rows, budget)
    start, spread, error, found = _approach(sample, presence, budget)
    mean, mean_error = refine_mean("centre", rows, sample, start, spread, budget, presence)
    # Weigh the two by their noise, but follow the mean no further than noise could explain.
    gap = spread * float(np.linalg.norm((mean - start) / spread))
    weight = min(1 / (1 + (mean_error / error) ** 2), 1.5 * error / gap if gap else 1.0)
    return Centre(mean, start + weight * (mean - start), max(spread, gap), found)


def refine_mean(
    name: str,
    rows: Rows,
    sample: Rows,
    start: Array,
    spread: float,
    budget: Budget,
    presence: float = 1.0,
) -> tuple[Array, float]:
    """The mean of all rows, clipped about a `start` among them, and the length of its noise."""
    # Bias from clipping and noise balance when about sqrt(d) / mu rows are clipped.
    tail = 4 * math.sqrt(rows.d) / (budget.mu * rows.n)
    counts = distances(sample, start)
    radius = upper_lengths(
        name + " clip", counts, budget.part(0.2), np.array([spread]), tail, ABOVE_TYPICAL
    )[0]
    if radius > _FAR * spread:
        # The search used its steps to get this far, as to a second cluster, and is still coarse.
        start = move_centre(name + " step", sample, start, radius, presence, budget.part(0.08))
        counts, guess = distances(sample, start), np.array([radius])
        radius = 1.1 * upper_lengths(name + " clip", counts, budget.part(0.2), guess, tail)[0]
    error = 2 * radius * math.sqrt(rows.d) / (rows.n * presence * budget.mu)
    return move_centre(name, rows, start, radius, presence, budget), error


def move_centre(
    name: str, rows: Rows, centre: Array, radius: float, presence: float, budget: Budget
) -> Array:
    """One step by the noisy mean offset, shortened to the extent that it is only noise."""
    offset = mean_offset(rows, centre, radius, name)
    noise = budget.noise_scale(offset) / (radius * presence)
    step = budget.gaussian(name, offset) / (radius * presence)
    signal = min(float(step @ step), 1.0)
    return centre + radius * step * (signal / (signal + 0.5 * rows.d * noise**2) if signal else 0)


def column_modes(sample: Rows, widths: Array, budget: Budget) -> tuple[Array, Array]:
    """The middle of each column's fullest bin, or 0, and whether that bin cleared the noise."""
    counts = histograms(sample, lambda chunk: grid_bins(chunk, widths))
    bins, found = budget.fullest_bins("fullest bins", counts)
    return np.where(found, grid_points(bins, widths), 0.0), found


class _Approach(NamedTuple):
    """A robust centre, the typical distance from it, its likely error, and whether it settled."""

    point: Array
    spread: float
    error: float
    found: bool


def _approach(sample: Rows, presence: float, budget: Budget) -> _Approach:
    m, d = sample.n * presence, sample.d

    def distance_from(point: Array, guess: float | None, share: float) -> tuple[float, bool]:
        return typical_distance("centre distance", sample, point, budget.part(share), guess)

    centre = np.zeros(d)
    distance, found = distance_from(centre, None, 0.3)
    if not found:
        return _Approach(centre, distance, math.inf, False)
    part = budget.part(0.45)
    pairs = typical_lengths("pair scale", pair_distances(sample), part, distance, 0.6)
    spread, found = pairs.length, bool(pairs.found[0])

    if distance > _FAR * spread or not found:
        # Without a pair scale, the rows may all be equal, so look for their exact value.
        part = budget.part(0.6 if found else 0.2, enough=40 * math.sqrt(d) / m)
        modes, cleared = column_modes(sample, np.full(d, 3 * spread * found), part)
        if cleared.all():
            centre, distance = modes, spread * math.sqrt(1 + 0.75 * d * found)
            if not found:
                return _Approach(centre, spread, math.inf, False)
        elif cleared.any():
            centre = modes
            distance, _ = distance_from(centre, distance, 0.15)

    for _ in range(_MOST_ROUNDS):
        near = distance < _SETTLED * spread
        part = budget.part(0.4 if near else 0.3, enough=40 * math.sqrt(d) / m)
        noise = 2 * math.sqrt(d) / (m * part.mu)  # in units of the distance, like the step
        if noise > 0.8:
            return _Approach(centre, distance, math.inf, near and found)
        start, centre = centre, move_centre("centre step", sample, centre, distance, presence, part)
        # A short step shows balanced rows, even if separate clusters keep the distance large.
        step = np.linalg.norm((centre - start) / distance)
        if step < (max(2.5 * noise, 0.1) if near else 0.3):
            return _Approach(centre, max(distance, spread), noise * distance, found)
        if near:
            distance = min(distance, 1.1 * spread)
        else:
            distance, _ = distance_from(centre, max(spread, distance / 4), 0.1)
    return _Approach(centre, distance, math.inf, near and found)
