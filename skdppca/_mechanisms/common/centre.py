"""A private centre with no bounds given: clipped means with a shrinking radius, as in CoinPress."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skdppca._mechanisms.common.quantiles import (
    ABOVE_TYPICAL,
    distances,
    pair_distances,
    search_sample,
    typical_distance,
    typical_lengths,
    upper_lengths,
)
from skdppca._statistics.counts import grid_bins, grid_points, histograms
from skdppca._statistics.exact import exact_mean
from skdppca._statistics.means import mean_offset
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
# Finding the rows: their distance from the origin, their own spread and, if far, their bins.
_ORIGIN_SHARE, _PAIR_SHARE, _PAIR_OCTAVES = 0.3, 0.45, 0.6
_BINS_SHARE, _CONSTANT_BINS_SHARE, _AFTER_BINS_SHARE = 0.6, 0.2, 0.15
BIN_WIDTH = 3  # in spreads
# Typical distances from a centre, in spreads: among the rows, after a step there, and far away.
_SETTLED, _AFTER_A_STEP, _FAR = 1.6, 1.1, 12.0
# Walking toward the rows. Steps and their noise are in units of the current distance.
_MOST_ROUNDS, _STEP_ENOUGH = 8, 40
_NEAR_STEP_SHARE, _FAR_STEP_SHARE, _AFTER_STEP_SHARE = 0.4, 0.3, 0.1
_SHORT_NEAR_STEP, _SHORT_FAR_STEP, _SHORT_IN_NOISES, _HOPELESS_NOISE = 0.1, 0.3, 2.5, 0.8
_GAIN_OF_A_STEP = 4
# The last mean. Bias and noise balance when about _CLIPPED sqrt(d) / mu rows are clipped.
_CLIPPED, _CLIP_SHARE = 4, 0.2
_CLUSTER_STEP_SHARE, _CLUSTER_ROOM = 0.08, 1.1
_NOISE_SHRINKAGE = 0.5
_CORE_FOLLOWS = 1.5  # how many of its own errors the core may move toward the mean
_BLUR_IN_ERRORS, _MOST_BLUR, _FEW_TIES = 10, 0.5, 0.85


@dataclass(frozen=True)
class Centre:
    """Released locations of a table.

    `mean` clips only the farthest rows. `core` clips about half of them, so a group of outliers
    hardly moves it. `spread` is a typical distance from the mean, if one was released. Within
    `blur` of the core lie many equal rows, whose offsets would all point along its error.
    """

    mean: Array
    core: Array
    spread: float | None = None
    found: bool = True
    blur: float = 0.0
    error: float = 0.0  # the length of the noise in the mean


def private_centre(rows: Rows, budget: Budget, sample: Rows | None = None) -> Centre:
    if budget.exact:
        mean = budget.gaussian("centre", exact_mean(rows, "centre"))
        return Centre(mean, mean)
    sample = sample or search_sample(rows, budget)
    start, spread, error, found, tied = _approach(sample, budget)
    mean, mean_error = _refined_mean(rows, sample, start, spread, budget)
    # Weigh the two by their noise, but follow the mean no further than noise could explain.
    gap = spread * float(np.linalg.norm((mean - start) / spread))
    weight = min(1 / (1 + (mean_error / error) ** 2), _CORE_FOLLOWS * error / gap if gap else 1.0)
    doubt = math.hypot(min(error, mean_error), 2 * spread / math.sqrt(rows.weight))
    blur = min(_BLUR_IN_ERRORS * doubt, _MOST_BLUR * spread) * tied
    return Centre(mean, start + weight * (mean - start), max(spread, gap), found, blur, mean_error)


def _refined_mean(
    rows: Rows, sample: Rows, start: Array, spread: float, budget: Budget
) -> tuple[Array, float]:
    """The mean of all rows, clipped about a `start` among them, and the length of its noise."""
    tail = _CLIPPED * math.sqrt(rows.d) / (budget.mu * rows.weight)
    clip, counts, part = "centre clip", distances(sample, start), budget.part(_CLIP_SHARE)
    radius = upper_lengths(clip, counts, part, np.array([spread]), tail, ABOVE_TYPICAL)[0]
    if radius > _FAR * spread:
        # The search used its steps to get this far, as to a second cluster, and is still coarse.
        start = move_centre("centre step", sample, start, radius, budget.part(_CLUSTER_STEP_SHARE))
        counts, part = distances(sample, start), budget.part(_CLIP_SHARE)
        radius = _CLUSTER_ROOM * upper_lengths(clip, counts, part, np.array([radius]), tail)[0]
    error = radius * _step_noise(rows, budget)
    return move_centre("centre", rows, start, radius, budget), error


def column_modes(sample: Rows, widths: Array, budget: Budget) -> tuple[Array, Array]:
    """The middle of each column's fullest bin, or 0, and whether that bin cleared the noise."""
    counts = histograms(sample, lambda values: grid_bins(values, widths))
    bins, found = budget.fullest_bins("fullest bins", counts)
    return np.where(found, grid_points(bins, widths), 0.0), found


def _step_noise(rows: Rows, budget: Budget) -> float:
    """The length of the noise in a step, in units of its radius."""
    return 2 * math.sqrt(rows.d) / (rows.weight * budget.mu)


def move_centre(name: str, rows: Rows, centre: Array, radius: float, budget: Budget) -> Array:
    """One step by the noisy mean offset, shortened to the extent that it is only noise."""
    noise = _NOISE_SHRINKAGE * _step_noise(rows, budget) ** 2
    step = budget.gaussian(name, mean_offset(rows, centre, radius, name)) / radius
    signal = min(float(step @ step), 1.0)
    return centre + radius * step * (signal / (signal + noise) if signal else 0)


class _Approach(NamedTuple):
    """A robust centre, the typical distance from it, its likely error, and whether it settled."""

    point: Array
    spread: float
    error: float
    found: bool
    tied: bool = False  # whether many rows are equal


def _approach(sample: Rows, budget: Budget) -> _Approach:
    d = sample.d
    centre, enough = np.zeros(d), _STEP_ENOUGH * math.sqrt(d) / sample.weight

    def distance_from(point: Array, guess: float | None, share: float) -> tuple[float, bool]:
        return typical_distance("centre distance", sample, point, budget.part(share), guess)

    distance, found = distance_from(centre, None, _ORIGIN_SHARE)
    if not found:
        return _Approach(centre, distance, math.inf, False)
    part = budget.part(_PAIR_SHARE)
    pairs = typical_lengths("pair scale", pair_distances(sample), part, distance, _PAIR_OCTAVES)
    spread, found = pairs.length, bool(pairs.found[0])
    tied = bool(pairs.most_nonzero[0] < _FEW_TIES)

    if distance > _FAR * spread or not found:
        # Without a pair scale, the rows may all be equal, so look for their exact value.
        part = budget.part(_BINS_SHARE if found else _CONSTANT_BINS_SHARE, enough=enough)
        modes, cleared = column_modes(sample, np.full(d, BIN_WIDTH * spread * found), part)
        if cleared.all():
            # A bin's middle is off by a uniform error in each column.
            centre, distance = modes, spread * math.sqrt(1 + BIN_WIDTH**2 / 12 * d * found)
            if not found:
                return _Approach(centre, spread, math.inf, False)
        elif cleared.any():
            centre = modes
            distance, _ = distance_from(centre, distance, _AFTER_BINS_SHARE)

    for _ in range(_MOST_ROUNDS):
        near = distance < _SETTLED * spread
        part = budget.part(_NEAR_STEP_SHARE if near else _FAR_STEP_SHARE, enough=enough)
        noise = _step_noise(sample, part)
        if noise > _HOPELESS_NOISE:
            break
        start, centre = centre, move_centre("centre step", sample, centre, distance, part)
        # A short step shows balanced rows, even if separate clusters keep the distance large.
        short = max(_SHORT_IN_NOISES * noise, _SHORT_NEAR_STEP) if near else _SHORT_FAR_STEP
        if np.linalg.norm((centre - start) / distance) < short:
            return _Approach(centre, max(distance, spread), noise * distance, found, tied)
        if near:
            distance = min(distance, _AFTER_A_STEP * spread)
        else:
            guess = max(spread, distance / _GAIN_OF_A_STEP)
            distance, _ = distance_from(centre, guess, _AFTER_STEP_SHARE)
    return _Approach(centre, distance, math.inf, near and found, tied)
