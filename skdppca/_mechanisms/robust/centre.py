"""A private centre of whole rows, with no bounds given.

Clipped means walk toward the rows, each within the median distance from the last, as in CoinPress
(Biswas et al. 2020). This costs far less than a search in each column, but its noise is alike in
all columns.
"""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._mechanisms.common.quantiles import (
    ABOVE_MEDIAN,
    Median,
    median_length,
    upper_quantiles,
)
from skdppca._mechanisms.common.samples import side_sample
from skdppca._statistics import transforms
from skdppca._statistics.counts import grid_counts, grid_points
from skdppca._statistics.exact import exact_mean
from skdppca._statistics.means import mean_offset
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_ORIGIN_SHARE = 0.3  # the rows' distance from the origin
_SPREAD_SHARE = 0.45  # their distance from each other
_BINS_SHARE = 0.6  # only if they are far away: each column's fullest bin
_CONSTANT_BINS_SHARE = 0.2  # the same if they seem all equal, which is easier
_AFTER_BINS_SHARE = 0.15  # the distance again, if some columns had no fullest bin
_FAR_STEP_SHARE = 0.3  # each step from afar
_AFTER_STEP_SHARE = 0.1  # and the distance after it
_NEAR_STEP_SHARE = 0.4  # each step from among the rows
_CLIP_SHARE = 0.2  # the radius of the last mean, which gets the rest
_CLUSTER_STEP_SHARE = 0.08  # one more step, if that radius shows a far cluster
_STEP_ENOUGH = 40  # times sqrt(d): a step's noise is then a twentieth of its radius

_MOST_STEPS = 8  # each gains about a digit
_BIN_WIDTH = 3  # spreads
_NEAR = 1.6  # spreads: at this median distance, a point is among the rows
_AFTER_NEAR_STEP = 1.1  # spreads: the median distance after a step from there
_FAR = 12.0  # spreads: from here, the fullest bins are cheaper than steps
_FAR_STEP_GAIN = 4  # a step from afar is expected to divide the distance by this
_SHORT_NEAR_STEP = 0.1  # radii: stop after a step this short, from among the rows
_SHORT_FAR_STEP = 0.3  # or this short, from afar
_SHORT_STEP_Z = 2.5  # or within this many times its noise
_HOPELESS_NOISE = 0.8  # radii: take no step that is noisier
_NOISE_SHRINKAGE = 0.5  # a step is shrunk by |step|**2 / (|step|**2 + this * noise**2)
_CLIPPED = 4  # times sqrt(d) / mu rows are clipped in the last mean, which balances bias and noise
_CLUSTER_MARGIN = 1.1  # on a radius that must hold a tight cluster
_MOST_CORE_MOVE = 1.5  # of its own errors, toward the mean
_TIED = 0.85  # rows count as tied if under this share of their pairs differ
_TIE_RADIUS = 10  # errors of the core
_MOST_TIE_RADIUS = 0.5  # spreads


@dataclass(frozen=True)
class Centre:
    mean: Array  # clips only the farthest rows
    core: Array  # clips about half of them, so that a group of outliers hardly moves it
    spread: float | None = None  # a typical distance from the mean, if one was released
    found: bool = True
    error: float = 0.0  # the length of the noise in the mean
    tie_radius: float = 0.0  # within it of the core lie many equal rows, if it is above 0


def private_centre(rows: Rows, budget: Budget, sample: Rows | None = None) -> Centre:
    if budget.exact:
        mean = budget.gaussian("centre", exact_mean(rows, "centre"))
        return Centre(mean, mean)
    sample = sample or side_sample(rows, budget)
    start, tied = _approach(sample, budget)
    spread = start.spread or 1.0
    mean, error = _refined_mean(rows, sample, start.core, spread, budget)
    # Weigh the two by their noise, but follow the mean no further than noise could explain.
    apart = spread * float(np.linalg.norm((mean - start.core) / spread))
    most = _MOST_CORE_MOVE * start.error / apart if apart else 1.0
    core = start.core + min(1 / (1 + (error / start.error) ** 2), most) * (mean - start.core)
    core_error = math.hypot(min(start.error, error), 2 * spread / math.sqrt(rows.weight))
    tie_radius = min(_TIE_RADIUS * core_error, _MOST_TIE_RADIUS * spread) * tied
    return Centre(mean, core, max(spread, apart), start.found, error, tie_radius)


def _approach(sample: Rows, budget: Budget) -> tuple[Centre, bool]:
    """A point among the rows, and whether many of them are equal."""
    d = sample.d
    point, enough = np.zeros(d), _STEP_ENOUGH * math.sqrt(d) / sample.weight

    def distance_from(point: Array, guess: float | None, share: float) -> Median:
        lengths = transforms.lengths(sample, point)
        return median_length("centre distance", lengths, budget.part(share), guess)

    distance, found, _ = distance_from(point, None, _ORIGIN_SHARE)
    if not found:
        return Centre(point, point, distance, False, math.inf), False
    pairs, part = transforms.pair_lengths(sample), budget.part(_SPREAD_SHARE)
    spread, found, unequal = median_length("pair scale", pairs, part, distance, octaves=0.6)
    tied = unequal < _TIED

    if distance > _FAR * spread or not found:
        # Without a spread the rows may all be equal, and bins of width 0 look for their value.
        part = budget.part(_BINS_SHARE if found else _CONSTANT_BINS_SHARE, enough=enough)
        widths = np.full(d, _BIN_WIDTH * spread * found)
        bins, cleared = part.fullest_bins("fullest bins", grid_counts(sample, widths))
        point = np.where(cleared, grid_points(bins, widths), 0.0)
        if cleared.all() and not found:
            return Centre(point, point, spread, False, math.inf), False
        if cleared.all():  # A bin's middle is off by a uniform error in each column.
            distance = spread * math.sqrt(1 + _BIN_WIDTH**2 / 12 * d)
        elif cleared.any():
            distance = distance_from(point, distance, _AFTER_BINS_SHARE).length

    for _ in range(_MOST_STEPS):
        near = distance < _NEAR * spread
        part = budget.part(_NEAR_STEP_SHARE if near else _FAR_STEP_SHARE, enough=enough)
        if (noise := _step_noise(sample, part)) > _HOPELESS_NOISE:
            break
        before, point = point, _stepped("centre step", sample, point, distance, part)
        # A short step shows balanced rows, even if separate clusters keep the distance large.
        short = max(_SHORT_STEP_Z * noise, _SHORT_NEAR_STEP) if near else _SHORT_FAR_STEP
        if np.linalg.norm((point - before) / distance) < short:
            return Centre(point, point, max(distance, spread), found, noise * distance), tied
        if near:
            distance = min(distance, _AFTER_NEAR_STEP * spread)
        else:
            guess = max(spread, distance / _FAR_STEP_GAIN)
            distance = distance_from(point, guess, _AFTER_STEP_SHARE).length
    return Centre(point, point, distance, near and found, math.inf), tied


def _refined_mean(
    rows: Rows, sample: Rows, start: Array, spread: float, budget: Budget
) -> tuple[Array, float]:
    """The mean of all rows, clipped about a `start` among them, and the length of its noise."""
    tail = _CLIPPED * math.sqrt(rows.d) / (budget.mu * rows.weight)
    lengths, part = transforms.lengths(sample, start), budget.part(_CLIP_SHARE)
    (radius,) = upper_quantiles(
        "centre clip", lengths, part, np.array([spread]), tail, ABOVE_MEDIAN
    )
    if radius > _FAR * spread:
        # The search used its steps to get this far, as to a second cluster, and is still coarse.
        start = _stepped("centre step", sample, start, radius, budget.part(_CLUSTER_STEP_SHARE))
        lengths, part = transforms.lengths(sample, start), budget.part(_CLIP_SHARE)
        (radius,) = upper_quantiles("centre clip", lengths, part, np.array([radius]), tail)
        radius *= _CLUSTER_MARGIN
    error = radius * _step_noise(rows, budget)
    return _stepped("centre", rows, start, radius, budget), error


def _step_noise(rows: Rows, budget: Budget) -> float:
    """The length of the noise in a step, over its radius."""
    return 2 * math.sqrt(rows.d) / (rows.weight * budget.mu)


def _stepped(name: str, rows: Rows, point: Array, radius: float, budget: Budget) -> Array:
    """The point after one step by the noisy mean offset, shrunk as far as that is only noise."""
    noise = _NOISE_SHRINKAGE * _step_noise(rows, budget) ** 2
    step = budget.gaussian(name, mean_offset(rows, point, radius, name)) / radius
    signal = min(float(step @ step), 1.0)
    return point + radius * step * (signal / (signal + noise) if signal else 0)
