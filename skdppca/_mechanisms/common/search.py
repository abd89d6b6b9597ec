"""The centre and scale of each column's bulk, in whatever units it has and wherever it lies.

The first noisy histogram has logarithmic bins, and shows a column's magnitude. Each later one zooms
in on where the last put the column, until its bins resolve the spread.

A zoom would close in without end on a tie, a value that most of a column has. So a narrow column is
asked for its commonest value, and if that stands out, the search starts again from there. A column
with no other value gets a scale of 0.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from skdppca._analysis import locating
from skdppca._analysis.columns import MEASURED_ERROR, ORDINARY_EXTENT, Columns
from skdppca._analysis.locating import MAGNITUDE_EDGES, ZOOM_EDGES, Belief, Magnitudes
from skdppca._analysis.shrinkage import toward_median
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares, bin_values, value_counts
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_STEP_SHARE = 0.15  # a histogram of all columns, unless its noise would be too low or too high
_MOST_SHARE = 0.55  # that one histogram may take, to be useful
_CONFIRMING_SHARE = 0.3  # or a zoom that only confirms vague scales
_REPEAT_SHARE = 0.45  # a second look at the magnitudes, if all columns need one

# The noise in a bin's share of a column.
_LEAST_STD = 0.028  # less would tell no more
_USEFUL_STD = 0.16  # this is enough to show where a column lies
_HOPELESS_STD = 0.3  # more would only mislead
_SPARSE_Z = 12  # a sparse column's other values should be this many times the noise,
_LEAST_SPARSE_STD = 0.004  # unless they are so rare that only the tails can show them
TIE_STD = 0.065  # a value then stands out if about two thirds of a column have it

_DOUBTFUL = 0.02  # a magnitude that is false with this chance is looked at again
_SLIM = 0.08  # of the centre: a smaller scale may be that of a tie
_EXACT_OFFSET = 0.2  # of the centre: a smaller offset has no bits that `value_counts` drops
_HASHES = 61  # a prime, so that round numbers do not share one
_MOST_ZOOMS = 24  # each makes the bins about 12 times narrower
_SETTLED = 2.0  # stop once the next bins would differ in width by less than this factor,
_SETTLED_SHIFT = 0.25  # and in place by less than this many widths, or what the noise explains
_VAGUE = 0.3  # a log scale with a larger error is confirmed by one more zoom,
_VAGUE_PER_STD = 2.8  # or with this much in noisy bins, as about half of the true scales have
_MOST_CONFIRMATIONS = 2  # a column of an odd shape stays vague
_LEAST_SPREAD = 0.15  # of the columns' log scales, however alike they seem
_LOOSEST_SPAN = 100  # scales between the bounds, at most, of a column that was not found


def searched(
    sample: Rows, bounds: Array, observed: Array, budget: Budget, step_share: float = _STEP_SHARE
) -> Columns:
    origin = np.where((bounds[0] < 0) & (bounds[1] > 0), 0.0, bounds[0])
    offsets, spans = transforms.rescaled(sample, origin), bounds[1] - bounds[0]
    std = share_noise(offsets, observed.min(), budget.part(step_share))
    std = float(np.clip(std, _LEAST_STD, _USEFUL_STD))
    columns, ties = _from_zero(offsets, spans, observed, std, budget)
    if (tied := ~np.isnan(ties)).any():
        offsets = transforms.rescaled(offsets.columns(tied), ties[tied])
        part = budget.part(math.sqrt(tied.mean()))
        again, _ = _from_zero(offsets, spans[tied], observed[tied], std, part)
        columns = columns.updated(tied, replace(again, centre=ties[tied] + again.centre))
    return replace(columns, centre=origin + columns.centre)


def _from_zero(
    sample: Rows, spans: Array, observed: Array, std: float, budget: Budget
) -> tuple[Columns, Array]:
    """Also return each column's tie, or NaN."""
    belief, is_constant, is_sparse, extent, reach, _ = _magnitudes(
        sample, spans, observed, std, budget
    )
    # A zoom would close in on the zeros of a sparse column, and lose its other values.
    belief = belief._replace(centre=belief.centre * ~is_constant)
    magnitude = belief.magnitude
    belief, is_narrow, ties = _zoomed(sample, belief, ~is_sparse, observed, std, budget)
    # The fullest of so many bins can be noise. The zoom then leaves it, and its reach is false too.
    reach = reach * (belief.magnitude > magnitude / locating.BIN_RATIO)

    centre, centre_std, log_scale, error = belief
    is_lost = is_narrow | (error > MEASURED_ERROR) | (centre_std > 2 * np.exp(log_scale))
    if (found := ~is_lost & ~is_constant).any():
        log_scale[found], error[found], _ = toward_median(
            log_scale[found], error[found], _LEAST_SPREAD
        )
    bounded = np.where(spans < np.inf, spans, 0.0)
    scale = np.maximum.reduce([np.exp(log_scale), centre_std, is_lost * bounded / _LOOSEST_SPAN])
    scale, centre_std = np.minimum([scale, centre_std], spans / 2) * ~is_constant
    # These wide bins can show a tail that is spread too thinly for the narrow ones of the tails.
    extent = np.maximum(extent, reach - np.abs(centre))
    extent = np.maximum(ORDINARY_EXTENT * scale, np.minimum(extent, spans))
    columns = Columns.of(centre, centre_std, scale, np.where(is_lost, 1.0, error), extent)
    constants = Columns.of(centre, 0, 0, np.inf, bounded).at(is_constant)
    return columns.updated(is_constant, constants), ties


def _magnitudes(
    offsets: Rows, spans: Array, observed: Array, std: float, budget: Budget
) -> Magnitudes:
    """With a second look at the sparse columns, which no zoom will check, and the doubtful ones."""
    shares = _histograms("column magnitudes", offsets, MAGNITUDE_EDGES, observed, std, budget)
    zeros = locating.middle_shares(shares.estimate)
    if (sparse := zeros > locating.SPARSE).any():
        others = np.min(1 - zeros - shares.std, where=sparse, initial=1.0)
        noise = max(others / _SPARSE_Z, _LEAST_SPARSE_STD)
        shares = _repeated(shares, sparse, offsets, observed, noise, budget)
    found = locating.from_magnitudes(shares, spans)
    # A false magnitude takes many zooms to undo, and any of them can settle on it.
    if not (doubtful := ~sparse & (found.doubt > _DOUBTFUL)).any():
        return found
    shares = _repeated(shares, doubtful, offsets, observed, std, budget)
    return locating.from_magnitudes(shares, spans)


def _repeated(
    first: Noisy, chosen: Array, offsets: Rows, observed: Array, noise: float, budget: Budget
) -> Noisy:
    """The `first` histograms of magnitudes, pooled with new ones of the chosen columns."""
    table, part = offsets.columns(chosen), budget.part(_REPEAT_SHARE * math.sqrt(chosen.mean()))
    again = _histograms("column magnitudes", table, MAGNITUDE_EDGES, observed[chosen], noise, part)
    shares, std = first.estimate.copy(), first.std.copy()
    before = Noisy(shares[chosen].T, std[chosen])
    shares.T[:, chosen], std[chosen] = before.pooled(Noisy(again.estimate.T, again.std))
    return Noisy(shares, std)


def _zoomed(
    sample: Rows, belief: Belief, unsettled: Array, observed: Array, std: float, budget: Budget
) -> tuple[Belief, Array, Array]:
    """Zoom into these columns until their bins fit, or they show a tie.

    Also return those that are still too narrow for their bins, and the ties.
    """
    unsettled, is_narrow = unsettled.copy(), unsettled.copy()
    ties, slim_below = np.full(sample.d, np.nan), np.full(sample.d, _SLIM)
    confirmations = np.zeros(sample.d)
    for zoom in range(_MOST_ZOOMS):
        # A nearly empty column would take the most that each zoom may, and gain nothing.
        least_noise = share_noise(sample.columns(unsettled), observed, budget.part(_MOST_SHARE))
        if not (chosen := unsettled & (least_noise <= _HOPELESS_STD)).any():
            break
        prior, seen = belief.at(chosen), observed[chosen]
        table = transforms.rescaled(sample.columns(chosen), prior.centre, prior.bin_width)
        # Following a column that is still narrow takes less precision.
        noise = min(2 * std, _USEFUL_STD) if zoom > 1 and is_narrow[chosen].any() else std
        shares = _histograms("column scales", table, ZOOM_EDGES, seen, noise, budget)
        found = locating.from_zoom(shares, prior)
        unsettled[chosen] = _is_unsettled(prior, found, std) | (is_narrow[chosen] & (noise > std))
        is_narrow[chosen] = found.bin_width / prior.bin_width < 1 / _SETTLED
        belief = belief.updated(chosen, found)
        is_vague = chosen & ~unsettled & _is_vague(belief, std)
        is_vague &= confirmations < _MOST_CONFIRMATIONS
        following, spare = sample.columns(unsettled | is_vague), budget.part(_CONFIRMING_SHARE)
        is_vague &= share_noise(following, observed, spare) < std
        unsettled, confirmations = unsettled | is_vague, confirmations + is_vague
        if (slim := chosen & (np.exp(belief.log_scale) < slim_below * np.abs(belief.centre))).any():
            ties[slim] = _ties(sample.columns(slim), belief.centre[slim], observed[slim], budget)
            unsettled &= np.isnan(ties)
            slim_below[slim] *= _SLIM**2  # Noise can hide a tie, so ask again two zooms later.
    return belief, is_narrow, ties


def _is_unsettled(prior: Belief, found: Belief, std: float) -> Array:
    change = np.abs(np.log(found.bin_width / prior.bin_width))
    # A narrow column on a bin's edge can pass for a wider one, until the bins are centred.
    shift = np.abs(found.centre - prior.centre) / prior.bin_width
    return (
        (change > math.log(_SETTLED))
        | (shift > _SETTLED_SHIFT + 4 * std)
        | (found.log_scale_error > MEASURED_ERROR)
    )


def _is_vague(belief: Belief, std: float) -> Array:
    """A false scale can pass one noisy zoom, but it seldom fits as closely as a true one."""
    return belief.log_scale_error > max(_VAGUE, _VAGUE_PER_STD * std)


def _ties(sample: Rows, centre: Array, observed: Array, budget: Budget) -> Array:
    """Each column's commonest value, if that stands out and lies near its centre, or else NaN."""
    # Counting every value takes time and memory, so a few hashed bins first show where to look.
    hashes, edges = transforms.hashed(sample, _HASHES), np.arange(_HASHES - 1) + 0.5
    shares, _ = _histograms("hashed values", hashes, edges, observed, 2 * TIE_STD, budget)
    ties, likely = np.full(sample.d, np.nan), shares.max(axis=1) > locating.SPARSE
    if likely.any():
        centre, near = centre[likely], _EXACT_OFFSET * np.abs(centre[likely])
        table = transforms.rescaled(sample.columns(likely), centre)
        table = transforms.capped(table, np.outer([-2, 2], near))
        offsets, cleared = commonest_values(table, TIE_STD, budget, _MOST_SHARE, observed[likely])
        ties[likely] = centre + np.where(cleared & (np.abs(offsets) < near), offsets, np.nan)
    return ties


def commonest_values(
    table: Rows, std: float, budget: Budget, share: float, observed: Any = 1.0
) -> tuple[Array, Array]:
    """Each column's, but for its last bits, and whether it stands clear of the noise."""
    part = _part_for(std, table, observed, budget, share)
    bins, cleared = part.fullest_bins("fullest bins", value_counts(table))
    return bin_values(bins), cleared


def share_noise(table: Rows, observed: Any, budget: Budget) -> Any:
    """That which this budget would leave in a bin's share of each column's observed cells."""
    return math.sqrt(2 * table.d) / (table.weight * observed * budget.mu)


def _part_for(
    std: float, table: Rows, observed: Any, budget: Budget, share: float = _MOST_SHARE
) -> Budget:
    """That which leaves this noise in a bin's share of the observed cells, if `share` allows."""
    return budget.part(share, enough=budget.mu * share_noise(table, np.min(observed), budget) / std)


def _histograms(
    name: str, table: Rows, edges: Array, observed: Array, std: float, budget: Budget
) -> Noisy:
    """Shares of the observed cells."""
    shares, std = _part_for(std, table, observed, budget).release(name, bin_shares(table, edges))
    return Noisy(shares / observed[:, None], std / observed)
