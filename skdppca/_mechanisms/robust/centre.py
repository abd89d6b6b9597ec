"""The centre from which the robust methods measure, with no bounds given.

A mean of whole rows needs little budget, but its noise is alike in all columns, and its walk from
the origin takes a step for each digit. Describing the columns mends both, where it is affordable.
Where it is not, one coarse histogram can still spare the walk its steps. If most rows are the same,
the walk would close in on them, so it is not taken.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdppca._analysis.columns import Columns
from skdppca._analysis.known import Known
from skdppca._analysis.thresholds import CLEAR_Z
from skdppca._mechanisms.common.clips import ANYWHERE, private_sizes, typical_length
from skdppca._mechanisms.common.columns import affordance, describe_columns
from skdppca._mechanisms.common.limits import fit_limits
from skdppca._mechanisms.common.moments import with_means_released
from skdppca._mechanisms.common.samples import Samples, side_sample
from skdppca._mechanisms.common.search import TIE_STD, commonest_values
from skdppca._mechanisms.common.walk import AGAIN_SHARE, LENGTH_SHARE, walked
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares
from skdppca._statistics.exact import exact_mean
from skdppca._support.checks import SHORTEST
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_TIES_SHARE = 0.04  # the most for a count of the pairs of rows that tie
_FAR_SHARE = 0.06  # the most for each of two lengths, which show whether the rows are far away
_BINS_SHARE = 0.55  # if they are, each column's fullest bin
_COLUMNS_SHARE = 0.5  # each column's own mean, which is all that a long table needs
_WALK_SHARE = 0.5  # the most for a point among the rows; their mean gets the rest

# The `affordance` to describe the columns, to find their fullest bins, and to try a second time.
_AMPLE, _ENOUGH_FOR_BINS, _ENOUGH_AGAIN = 55, 22, 16
_TIES_ENOUGH = 50  # mu n: the share of the pairs that tie is then known to 3%
_BIN_WIDTH = 2  # typical lengths, so that one bin holds most of each column
_BINS_STD = 0.04  # of a bin's share: no less noise is needed
_FAR = 8  # typical lengths


class Centre(NamedTuple):
    mean: Array
    spread: float | None = None  # a typical distance from it, if one was released
    error: float = 0.0  # the length of its noise
    found: bool = True


def private_centre(samples: Samples, budget: Budget, share: float = 1.0) -> Centre:
    """With this share of the budget, and more if that falls short: no variance can do without."""
    first = _centre(samples, budget.part(share))
    again = budget.part(AGAIN_SHARE)
    if first.found or affordance(samples.rows, again) < _ENOUGH_AGAIN:
        return first
    second = _centre(Samples(*(transforms.rescaled(each, first.mean) for each in samples)), again)
    return second._replace(mean=first.mean + second.mean)


def _centre(samples: Samples, budget: Budget) -> Centre:
    rows, afforded = samples.rows, affordance(samples.rows, budget)
    if budget.exact:
        return Centre(budget.gaussian("centre", exact_mean(rows, "centre")))
    if afforded > _ENOUGH_FOR_BINS and not samples.is_long:
        sample = side_sample(samples.large, budget)
        if (tie := _tie(sample, afforded, budget)) is not None:
            return _about_tie(samples, sample, tie, budget)
    if afforded <= _AMPLE:
        return _of_whole_rows(samples, None, budget)
    part = budget.part(1 - LENGTH_SHARE if samples.is_long else _COLUMNS_SHARE)
    described = describe_columns(samples.large, Known.nothing(rows.d, complete=True), part).columns
    # The far cells of one column whose scale came out too small would raise the clip of all.
    caps = fit_limits(described, rows.weight * budget.mu, tight=False)
    own = with_means_released(samples.capped(caps), described, part)
    if not samples.is_long:
        return _of_whole_rows(samples, own, budget)
    # A second mean would only cost another pass.
    spread, _ = typical_length("length", transforms.lengths(samples.small, own.centre), budget)
    return Centre(own.centre, spread, math.hypot(*own.centre_std))


def _of_whole_rows(samples: Samples, own: Columns | None, budget: Budget) -> Centre:
    """Their mean, pooled with each column's `own` where the two agree."""
    sample, d = samples.large, samples.rows.d
    point, error = (own.centre, math.hypot(*own.centre_std)) if own else (np.zeros(d), math.inf)
    if not (own and own.is_measured.any()):
        point = point + _first_point(transforms.rescaled(sample, point), budget)
    start, part = Columns.of(point, 0.0, 1.0, 0.0), budget.part(_WALK_SHARE)
    start, found = walked(sample, sample, Known.nothing(d, complete=True), start, part, error)
    alike = Columns.of(start.centre, start.centre_std, start.scale / math.sqrt(d), 0.0)
    whole = with_means_released(samples, alike, budget)
    if own:
        agrees = np.abs(own.centre - whole.centre) <= CLEAR_Z * whole.centre_std
        trust = agrees / (1 + np.nan_to_num(own.centre_std / whole.centre_std) ** 2)
        mean = np.where(trust < 1, whole.centre + trust * (own.centre - whole.centre), own.centre)
        whole = replace(whole, centre=mean, centre_std=whole.centre_std * np.sqrt(1 - trust))
    return Centre(whole.centre, float(start.scale[0]), math.hypot(*whole.centre_std), found)


def _tie(sample: Rows, afforded: float, budget: Budget) -> Array | None:
    """The row that most people share, if the others are too few to describe each column."""
    pairs = transforms.pair_lengths(sample)
    part = budget.part(_TIES_SHARE, enough=_TIES_ENOUGH / pairs.weight)
    ((tied, untied),), _ = part.release("tied pairs", bin_shares(pairs, np.array([SHORTEST])))
    if untied > tied or untied * afforded > _AMPLE:
        return None
    values, cleared = commonest_values(sample, TIE_STD, budget, _BINS_SHARE)
    return values if cleared.all() else None


def _about_tie(samples: Samples, sample: Rows, tie: Array, budget: Budget) -> Centre:
    """Only the other rows have a length, so that takes as much of the budget as a walk may."""
    pairs, root = transforms.pair_lengths(sample), math.sqrt(sample.d)
    (sizes,) = private_sizes("length", pairs, budget.part(_WALK_SHARE), 1.0, bins=ANYWHERE)
    if not sizes.is_measured:
        return Centre(tie, found=False)
    spread = sizes.sure.typical
    whole = with_means_released(samples, Columns.of(tie, spread / root, spread / root, 0.0), budget)
    return Centre(whole.centre, spread, math.hypot(*whole.centre_std))


def _first_point(table: Rows, budget: Budget) -> Array:
    """The origin or, if the rows are far from it, each column's commonest rounded value."""
    rows, origin = side_sample(table, budget), np.zeros(table.d)
    if affordance(rows, budget) < _ENOUGH_FOR_BINS:
        return origin
    (distance, _), (spread, found) = (
        typical_length("length", lengths, budget.part(_FAR_SHARE))
        for lengths in (transforms.lengths(rows), transforms.pair_lengths(rows))
    )
    if not found or distance < _FAR * spread:
        return origin
    rounded = transforms.rounded(transforms.rescaled(rows, scale=_BIN_WIDTH * spread))
    values, _ = commonest_values(rounded, _BINS_STD, budget, _BINS_SHARE)
    # A bin that only noise has filled lies anywhere among all floats: out of reach, or next to 0.
    return np.where(np.abs(values) < distance / spread, values, origin) * _BIN_WIDTH * spread
