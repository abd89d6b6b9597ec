"""Each column's rough place and unit, in whatever units it has. A factor of two is good enough."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import ndtri

from skdppca._mechanisms.common.centre import BIN_WIDTH, column_modes, move_centre
from skdppca._mechanisms.common.clips import believed_counts
from skdppca._mechanisms.common.quantiles import ANYWHERE, Prior, rough_lengths
from skdppca._statistics.bounds import clip
from skdppca._statistics.counts import OCTAVES, LengthCounts
from skdppca._statistics.means import mean_in_box
from skdppca._statistics.moments import half_octaves
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
# With bounds. A column that has to be searched costs 1 beside _BOUNDED_COST.
_BOUNDED_ENOUGH, _BOUNDED_MEAN_SHARE, _BOUNDED_COST, _MOST_BOUNDED_SHARE = 120, 0.4, 0.5, 0.6
_CLEAR, _SPREAD_TO_THE_ENDS = 3, 6
# Without them.
_SHARED_SHARE, _SCALE_SHARE, _BINS_SHARE, _STEP_SHARE = 0.15, 0.75, 0.45, 0.4
_BINS_ENOUGH, _STEP_ENOUGH, _STEP_RADIUS, _FEWEST_TO_SHARE = 35, 25, 1.3, 3
# Octaves from the unit that the columns share to one column's.
_AROUND_SHARED: Prior = {
    **{-OCTAVES: 0, -44: 0.004, -14: 0.04, -5: 0.15, -1.2: 0.28},
    **{1.2: 0.72, 5: 0.85, 14: 0.96, 44: 0.996, OCTAVES: 1},
}
_NEAR = 0.7  # gaps
_SPARSE = 0.3  # a share of nonzero gaps
# In gaps: the limit of a column whose place is in doubt, which must not decide the others' clip.
_DOUBTFUL_LIMIT, _NO_LIMIT = 4.0, 1e100
# Peaks are counted from this many deviations, in so many half octaves; the first few are likelier.
_LOWEST_PEAK, _PEAK_LEVELS, _NEAR_LEVELS, _FAR_RIVALS, _FALSE_PEAK = 8**0.5, 100, 12, 1000, 3e-4
# The limit is then a reach for each time that the sample holds this many deviations of the noise.
_LIMIT_ENOUGH, _LEAST_LIMIT = 35, 2
# Counts that fall less than eightfold in three levels hold ever more of the variance.
_LONG_RUN, _SLOW_FALL, _NO_FALL, _FAINT = 7, 0.17, 0.65, 5


@dataclass(frozen=True)
class Frame:
    """Released guesses for each column.

    Values lie about a `deviation` from the `place`, and the farthest that could be seen a `reach`.
    Offsets are cut at `limit`. A scale that was not `found` is still `usable` if the other columns
    suggest it; otherwise the column may be constant, or in any unit.
    """

    place: Array
    deviation: Array
    reach: Array
    limit: Array
    placed: Array
    found: Array
    usable: Array

    def units(self, room: float) -> Array:
        """Persons in which the farthest values have a square of `room` at most."""
        return np.maximum(self.deviation, self.reach / math.sqrt(room))

    def scaled(self, rows: Rows, units: Array) -> Rows:
        place, limit = self.place, self.limit / units
        return rows.map_cells(lambda values: clip((values - place) / units, -limit, limit))


def private_frame(sample: Rows, bounds: Array, seen: Array, budget: Budget) -> Frame:
    """`bounds` has the public lows and highs as its rows, with NaN where there are none.

    `seen` is each column's share of observed cells. A missing cell counts as at its column's place.
    """
    known = ~np.isnan(bounds[0])
    if not known.any():
        return _searched_frame(sample, np.ones(sample.d), seen, budget)
    middle = np.where(known, bounds[0] / 2 + bounds[1] / 2, 0.0)
    width = np.where(known, bounds[1] - bounds[0], 1.0)
    centred = sample.map_cells(lambda values: values - middle)
    cost = _BOUNDED_COST * known.sum()
    part = budget.part(min(cost / (cost + (~known).sum()), _MOST_BOUNDED_SHARE))
    bounded = _bounded_frame(centred.columns(known), width[known], seen[known], part)
    frame = Frame(*(np.zeros(sample.d, each.dtype) for each in vars(bounded).values()))
    frame = _updated(frame, known, bounded)
    if (loose := ~frame.found).any():
        searched = _searched_frame(centred.columns(loose), width[loose], seen[loose], budget)
        # Where the search fails too, the bounds are still better than nothing.
        better = searched.found | ~known[loose]
        chosen = Frame(*(each[better] for each in vars(searched).values()))
        frame = _updated(frame, np.flatnonzero(loose)[better], chosen)
    return replace(frame, place=frame.place + middle)


def with_peaks(frame: Frame, sample: Rows, budget: Budget) -> tuple[Frame, Array]:
    """Raise each column's reach to its largest values that are many enough to show.

    Also return which columns have a tail that still adds to the variance where it fades from view.
    """
    counts = half_octaves(frame.scaled(sample, frame.deviation), _LOWEST_PEAK, _PEAK_LEVELS)
    noise, levels = budget.noise_scale(counts), np.arange(_PEAK_LEVELS)
    rivals = sample.d * np.where(levels < _NEAR_LEVELS, _NEAR_LEVELS, _FAR_RIVALS)
    scores = budget.gaussian("column peaks", counts) / noise
    believed = believed_counts(scores, -ndtri(_FALSE_PEAK / rivals)) * noise
    tops = _LOWEST_PEAK * np.exp2((levels + 1) / 2)
    reach = np.maximum(frame.reach, np.where(believed > 0, tops, 0).max(axis=1) * frame.deviation)
    in_the_peaks = believed @ tops**2 / (math.sqrt(2) * sample.weight)
    deviation = frame.deviation * np.sqrt(np.maximum(in_the_peaks, 1.0))
    reaches = max(sample.weight / (_LIMIT_ENOUGH * noise), _LEAST_LIMIT)
    limit = np.minimum(frame.limit, np.maximum(reach, _LEAST_LIMIT * deviation) * reaches)
    long_tails = np.array([_fades_slowly(each) for each in believed / noise])
    return replace(frame, deviation=deviation, reach=reach, limit=limit), long_tails


def _fades_slowly(scores: Array) -> bool:
    run = scores[: np.flatnonzero(scores).max(initial=0) + 1][-_LONG_RUN:]
    if len(run) < _LONG_RUN or not run.all():
        return False
    return bool(
        run[-1] < _FAINT
        and _NO_FALL * run[0] > run[3]
        and _SLOW_FALL < run[-3:].sum() / run[-6:-3].sum() < _NO_FALL
    )


def _updated(frame: Frame, columns: Array, part: Frame) -> Frame:
    arrays = {field.name: getattr(frame, field.name).copy() for field in fields(Frame)}
    for name, array in arrays.items():
        array[columns] = getattr(part, name)
    return Frame(**arrays)


def _bounded_frame(centred: Rows, width: Array, seen: Array, budget: Budget) -> Frame:
    """A column is not `found` if its bounds are so loose that its variance is lost in the noise."""
    d, unit = centred.d, centred.map_cells(lambda values: values / width)
    budget = budget.part(enough=_BOUNDED_ENOUGH * math.sqrt(d) / unit.weight)
    means, part = mean_in_box(unit, -0.5, 0.5), budget.part(_BOUNDED_MEAN_SHARE)
    mean_noise = part.noise_scale(means)
    offsets = np.clip(part.gaussian("rough means", means) / seen, -0.5, 0.5)
    squares = mean_in_box(unit.map_cells(lambda values: (values - offsets) ** 2), 0.0, 0.25)
    noise, noisy = budget.noise_scale(squares), budget.gaussian("rough variances", squares)
    variance, far_end = np.clip(noisy, min(noise, 0.25), 0.25), np.abs(offsets) + 0.5
    # The largest variance that the mean allows needs all values at the ends, as in a flag.
    at_the_ends = (1 - far_end) * far_end * seen < _SPREAD_TO_THE_ENDS * variance
    reach = np.where(at_the_ends, far_end, np.sqrt(variance))
    found = noisy > _CLEAR * noise + mean_noise**2
    sure = np.ones(d, dtype=bool)
    return Frame(
        offsets * width, variance**0.5 * width, reach * width, 2 * width, sure, found, sure
    )


def _searched_frame(sample: Rows, rare_gaps: Array, seen: Array, budget: Budget) -> Frame:
    d = sample.d
    gaps = sample.paired(lambda first, second: np.abs(first - second), d)
    shared = None
    if d >= _FEWEST_TO_SHARE:
        counts, part = LengthCounts(gaps.map(_geometric_mean, 1)), budget.part(_SHARED_SHARE)
        typical = rough_lengths("shared scale", counts, part, 1.0, ANYWHERE)
        shared = typical.length if typical.found[0] else None
    prior, part = _AROUND_SHARED if shared else ANYWHERE, budget.part(_SCALE_SHARE)
    scales = rough_lengths("column scales", LengthCounts(gaps), part, shared or 1.0, prior)

    # A column with too few gaps to show is constant, or rarely nonzero and then most often a flag.
    # Bins of width 0 look for its exact value.
    rare = ~scales.found & (scales.most_nonzero < _SPARSE * seen**2)
    gap = np.where(rare, rare_gaps, scales.lengths)
    part = budget.part(
        _BINS_SHARE, enough=_BINS_ENOUGH * math.sqrt(d) / (sample.weight * seen.min())
    )
    modes, placed = column_modes(sample, BIN_WIDTH * gap * ~rare, part)
    # With many ties, as in a flag, the variance is half of the share of gaps that are not zero.
    share = np.where(scales.found, scales.nonzero_shares, scales.most_nonzero)
    share = np.minimum(share / seen**2, 1.0)
    deviation = gap * np.sqrt(seen * share * (1 + share**2) / 2)
    limit = gap * np.where(placed & ~rare, _NO_LIMIT, _DOUBTFUL_LIMIT)
    usable = scales.found | (~rare & bool(shared))
    frame = Frame(modes, deviation, gap, limit, placed, scales.found, usable)

    part = budget.part(_STEP_SHARE, enough=_STEP_ENOUGH * math.sqrt(d) / sample.weight)
    scaled, radius = frame.scaled(sample, gap), _STEP_RADIUS * math.sqrt(d)
    # A short step shows a column near the origin, unless noise made it short.
    telling = 2 * radius / (sample.weight * part.mu) < _NEAR / 2
    offsets = (
        move_centre("rough means", scaled, np.zeros(d), radius, part) / seen * ~(rare & placed)
    )
    return replace(
        frame, place=modes + offsets * gap, placed=placed | (telling & (np.abs(offsets) < _NEAR))
    )


def _geometric_mean(gaps: Array) -> Array:
    nonzero = gaps > 0
    logs = np.log2(gaps, where=nonzero, out=np.zeros(gaps.shape))
    return np.nan_to_num(np.exp2(logs.sum(axis=1) / nonzero.sum(axis=1)))[:, None]
