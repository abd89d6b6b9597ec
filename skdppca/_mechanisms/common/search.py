"""The centre and scale of each column's bulk, in whatever units it has and wherever it lies.

The first noisy histogram has logarithmic bins, and shows a column's magnitude. Each later one zooms
in on where the last put the column, until its bins resolve the spread. A column whose bulk is one
value gets a scale of 0.
"""

import math
from typing import Any

import numpy as np

from skdppca._analysis import locating
from skdppca._analysis.columns import MEASURED_ERROR, ORDINARY_EXTENT, ZOOMED_IN, Columns
from skdppca._analysis.locating import MAGNITUDE_EDGES, ZOOM_EDGES, Belief
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_STEP_SHARE = 0.15  # a histogram of all columns, unless its noise would be too low or too high
_MOST_SHARE = 0.55  # that one histogram may take, to be useful
_SPARSE_SHARE = 0.45  # a second look at the sparse columns, if all are such

# The noise in a bin's share of a column.
_LEAST_STD = 0.028  # less would tell no more
_USEFUL_STD = 0.16  # this is enough to show where a column lies
_HOPELESS_STD = 0.3  # more would only mislead
_SPARSE_Z = 12  # that second look wants a column's other values to be this many times its noise,
_LEAST_SPARSE_STD = 0.004  # unless they are so rare that only the tails can show them

_MOST_ZOOMS = 24  # each makes the bins about 12 times narrower
_SETTLED = 2.0  # stop once the next bins would differ in width by less than this factor,
_SETTLED_SHIFT = 0.25  # and in place by less than this many widths, or what the noise explains
_LOOSEST_SPAN = 100  # scales between the bounds, at most, of a column that was not found


def searched(
    sample: Rows, bounds: Array, observed: Array, budget: Budget, step_share: float = _STEP_SHARE
) -> Columns:
    origin = np.where((bounds[0] < 0) & (bounds[1] > 0), 0.0, bounds[0])
    offsets, spans = transforms.rescaled(sample, origin), bounds[1] - bounds[0]
    std = share_noise(offsets, observed.min(), budget.part(step_share))
    std = float(np.clip(std, _LEAST_STD, _USEFUL_STD))
    belief, is_zero, is_sparse, extent, reach = locating.from_magnitudes(
        _magnitudes(offsets, observed, std, budget), spans
    )
    # A zoom would close in on the zeros of a sparse column, and lose its other values.
    belief = belief._replace(centre=origin + belief.centre * ~is_zero)
    belief, is_narrow, is_tied = _zoomed(sample, belief, ~is_sparse, observed, std, budget)

    (centre, centre_std, log_scale, error), is_constant = belief, is_zero | is_tied
    # It takes many zooms to come this close, and noise in any of them can pass for a spread.
    most_error = MEASURED_ERROR / np.where(np.exp(log_scale) < ZOOMED_IN * np.abs(centre), 2, 1)
    is_lost = is_narrow | (error > most_error) | (centre_std > 2 * np.exp(log_scale))
    if (found := ~is_lost & ~is_constant).any():
        log_scale[found], error[found] = locating.pooled_scales(log_scale[found], error[found])
    bounded = np.where(spans < np.inf, spans, 0.0)
    scale = np.maximum.reduce([np.exp(log_scale), centre_std, is_lost * bounded / _LOOSEST_SPAN])
    scale, centre_std = np.minimum([scale, centre_std], spans / 2) * ~is_constant
    # These wide bins can show a tail that is spread too thinly for the narrow ones of the tails.
    extent = np.maximum(extent, reach - np.abs(centre - origin))
    extent = np.maximum(ORDINARY_EXTENT * scale, np.minimum(extent, spans))
    columns = Columns.of(centre, centre_std, scale, np.where(is_lost, 1.0, error), extent)
    return columns.updated(is_constant, Columns.of(centre, 0, 0, np.inf, bounded).at(is_constant))


def _magnitudes(offsets: Rows, observed: Array, noise: float, budget: Budget) -> Noisy:
    """With a closer look at the sparse columns, which no zoom will check."""
    shares, std = _histograms(
        "column magnitudes", offsets, MAGNITUDE_EDGES, observed, noise, budget
    )
    if (sparse := locating.middle_shares(shares) > locating.SPARSE).any():
        table, seen = offsets.columns(sparse), observed[sparse]
        part = budget.part(_SPARSE_SHARE * math.sqrt(sparse.mean()))
        others = np.min(1 - locating.middle_shares(shares) - std, where=sparse, initial=1.0)
        noise = max(others / _SPARSE_Z, _LEAST_SPARSE_STD)
        again = _histograms("column magnitudes", table, MAGNITUDE_EDGES, seen, noise, part)
        first = Noisy(shares[sparse].T, std[sparse])
        shares.T[:, sparse], std[sparse] = first.pooled(Noisy(again.estimate.T, again.std))
    return Noisy(shares, std)


def _zoomed(
    sample: Rows, belief: Belief, unsettled: Array, observed: Array, std: float, budget: Budget
) -> tuple[Belief, Array, Array]:
    """Zoom into these columns until their bins fit, or show a single value.

    Also return those that are still too narrow for their bins, and those that are one value.
    """
    unsettled, is_narrow, is_tied = unsettled.copy(), unsettled.copy(), np.zeros_like(unsettled)
    repeats = np.zeros(sample.d)  # of a zoom that found the bins about right
    for zoom in range(_MOST_ZOOMS):
        chosen = unsettled.copy()
        prior, seen = belief.at(chosen), observed[chosen]
        origin = np.where(is_narrow[chosen] & (zoom > 0), prior.round_centre, prior.centre)
        table = transforms.rescaled(sample.columns(chosen), origin, prior.bin_width)
        if not table.d or share_noise(table, seen.max(), budget.part(_MOST_SHARE)) > _HOPELESS_STD:
            break
        # Following a column that is still narrow takes less precision.
        noise = min(2 * std, _USEFUL_STD) if zoom > 1 and is_narrow.any() else std
        shares = _histograms("column scales", table, ZOOM_EDGES, seen, noise, budget)
        found, tied = locating.from_zoom(shares, prior, origin), locating.is_one_value(shares)
        if noise > std and tied.any():  # In such noise, most of a column can pass for all of it.
            doubted = table.columns(tied)
            again = _histograms("column scales", doubted, ZOOM_EDGES, seen[tied], std, budget)
            tied[tied.copy()] = locating.is_one_value(again)
        change = found.bin_width / prior.bin_width
        # A narrow column on a bin's edge can pass for a wider one, until the bins are centred.
        shift = np.abs(found.centre - origin) / prior.bin_width
        is_tied[chosen], is_narrow[chosen] = tied, ~tied & (change < 1 / _SETTLED)
        unsettled[chosen] = ~tied & (
            (np.abs(np.log(change)) > math.log(_SETTLED))
            | (shift > _SETTLED_SHIFT + 4 * std * (1 + repeats[chosen]))
            | (noise > std)
        )
        repeats += chosen & ~is_narrow
        belief = belief.updated(chosen, found._replace(centre=np.where(tied, origin, found.centre)))
    return belief, is_narrow, is_tied


def share_noise(table: Rows, observed: Any, budget: Budget) -> Any:
    """That which this budget would leave in a bin's share of each column's observed cells."""
    return math.sqrt(2 * table.d) / (table.weight * observed * budget.mu)


def _histograms(
    name: str, table: Rows, edges: Array, observed: Array, std: float, budget: Budget
) -> Noisy:
    """Shares of the observed cells, with a noise of `std` if the budget allows."""
    part = budget.part(
        _MOST_SHARE, enough=budget.mu * share_noise(table, observed.min(), budget) / std
    )
    shares, std = part.release(name, bin_shares(table, edges))
    return Noisy(shares / observed[:, None], std / observed)
