"""Means by group: k-means' sums of clipped offsets, with each row's group given.

Columns are released in blocks that can share their counts: the numbers, the flags, and each column
with gaps on its own. A first, small release finds each group's place, so that a group far from
the others is not pulled toward them.
"""

import math
from typing import NamedTuple

import numpy as np

from skdppca._analysis.columns import ORDINARY_EXTENT, TOO_LONG_TAIL, Columns
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import LIKELY_Z, SURE_Z
from skdppca._mechanisms.common.clips import CLIP_SHARE, Tradeoff, best_clip, private_sizes
from skdppca._mechanisms.common.columns import describe_columns
from skdppca._mechanisms.common.moments import refined
from skdppca._mechanisms.common.samples import tail_sample
from skdppca._mechanisms.predictors.targets import frequent_labels
from skdppca._results import GroupMeans, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.counts import group_sizes
from skdppca._statistics.exact import exact_group_moments
from skdppca._statistics.predicting import group_sums, offsets_from_own
from skdppca._support.typing import Array
from skdppca._tables import Level, Rows, saturate
from skdppca.privacy import Budget, Noisy

EVERYONE = "all"

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_COLUMNS_SHARE = 0.3  # the most for each column's mean and variance
_COLUMNS_ENOUGH = 3000  # mu n, over the root of their number
_PLACES_SHARE = 0.06  # of a block, for each group's rough place
_CLIP_SHARE_TIMES_GROUPS = 1.5  # for its clip, up to CLIP_SHARE; the means get the rest

_DOWN_AND_UP = np.array([[-1.0, 1.0]])
_TRADEOFF = Tradeoff(bias=0.85, free=0.3)
_TAIL_CHANCE = 0.15  # the clip allows for this much of a tail that may be hidden; the bars for all
_USUAL_DISTANCE = 0.5  # standard deviations, of a group's mean from that of all
_FAR_DISTANCE = 5.0  # a group may lie this far off, though it is too small to show as a tail
_LEAST_WITHIN = 0.05  # of a column's variance lies within the groups
_NOISY_MEAN = 0.25  # warn if a mean may be off by this many standard deviations of its column
_MOST_UNNAMED = 0.05  # or if this many rows are in no group that was found


class _Found(NamedTuple):
    """Each has a row for each group, and a column for each of the table's."""

    means: Array
    errors: Array
    sizes: Array  # the weight of the rows that have the cell
    size_noise: Array
    variances: Array  # within the groups


def private_group_means(
    rows: Rows, budget: Budget, *, known: Known, groups: tuple[Level, ...] | None
) -> Outcome:
    """Any column after the `known` ones holds the labels."""
    d, is_listed = len(known.names), groups is not None
    if rows.d == d:
        rows, groups = transforms.with_zeros(rows), (EVERYONE,)
    else:
        groups = frequent_labels(rows, budget) if groups is None else groups
        rows = transforms.with_label_places(rows, groups)
    if not (k := len(groups)):
        none = np.zeros((0, d))
        empty = GroupMeans((), np.zeros(0), none, none, none)
        return Outcome(empty, Code.UNNAMED_GROUPS.when(True, share=1.0))
    (found, (sizes, std), is_noisy), shortfalls = (_exact if budget.exact else _noisy)(
        rows, known, k, budget
    )

    unnamed = 1 - sizes.sum() / rows.weight
    doubt = math.hypot(std * math.sqrt(k) / rows.weight, rows.weighing.error)
    is_much = not is_listed and unnamed > _MOST_UNNAMED + SURE_Z * doubt
    persons = found.sizes * (rows.weighing.effective_persons or rows.n) / rows.weight
    arrays = (
        found.means.clip(*known.bounds),
        found.errors,
        np.sqrt(found.variances / np.maximum(persons - 1, 1)),
    )
    means, errors, sampling_errors = (saturate(each, np.float64) for each in arrays)
    bounds = known.bounds if np.isfinite(known.bounds).any() else None
    sizes = sizes.clip(0) / rows.weighing.mean_positive_weight
    return Outcome(
        GroupMeans(groups, sizes, means, errors, sampling_errors, bounds),
        shortfalls
        + Code.UNNAMED_GROUPS.when(is_much, share=min(unnamed, 1.0))
        + Code.NOISY_GROUPS.of_columns(is_noisy | (sizes == 0), groups),
    )


def _bounded(rows: Rows, known: Known) -> Rows:
    return transforms.capped(rows, np.hstack([known.bounds, [[-np.inf], [np.inf]]]))


def _exact(rows: Rows, known: Known, k: int, budget: Budget) -> Outcome:
    moments = exact_group_moments(_bounded(rows, known), k)
    means, variances, counts = budget.gaussian("group means", moments)
    sizes = budget.release("group sizes", group_sizes(rows.columns([-1]), k))
    return Outcome((_Found(means, 0 * means, counts, 0 * means, variances), sizes, False))


def _noisy(rows: Rows, known: Known, k: int, budget: Budget) -> Outcome:
    """What was found, the groups' sizes, and whether each one's means are mostly noise."""
    part = budget.part(_COLUMNS_SHARE, enough=_COLUMNS_ENOUGH * math.sqrt(rows.d - 1) / rows.weight)
    columns, shortfalls = _described(rows.columns(slice(-1)), known, part)
    found = _in_blocks(_bounded(rows, known), columns, known.flags, k, budget)
    fullest = np.lexsort([-found.size_noise[0], columns.observed])[-1]
    sizes = Noisy(
        *(
            x / columns.filled[fullest]
            for x in (found.sizes[:, fullest], found.size_noise[0, fullest])
        )
    )
    is_noisy = (found.errors > _NOISY_MEAN * columns.scale) & columns.varies
    return Outcome((found, sizes, is_noisy.any(axis=1)), shortfalls)


def _described(rows: Rows, known: Known, budget: Budget) -> tuple[Columns, Shortfalls]:
    columns, samples, _, _, shortfalls = describe_columns(rows, known, budget)
    if known.flags.all():
        return columns, shortfalls
    columns = refined(samples, columns, budget)
    lost = columns.unmeasured(constant_too=False) & ~known.flags
    shortfalls += Code.LONG_TAILS.of_columns(columns.cut > TOO_LONG_TAIL, known.names)
    return columns, shortfalls + Code.COLUMN_SCALE_NOT_FOUND.of_columns(lost, known.names)


def _in_blocks(rows: Rows, columns: Columns, flags: Array, k: int, budget: Budget) -> _Found:
    rows, has_gaps = transforms.below(rows, -1, k), columns.observed < 1
    blocks = [np.flatnonzero(~has_gaps & (flags == each)) for each in (False, True)]
    blocks = [*filter(len, blocks), *np.flatnonzero(has_gaps)[:, None]]
    parts = [budget.part(len(block) / len(flags)) for block in blocks]
    found = np.empty((len(_Found._fields), k, len(flags)))
    for block, part in zip(blocks, parts, strict=True):
        table = rows.columns([*block, -1])
        table = transforms.where_observed(table, 0) if has_gaps[block[0]] else table
        of_block = _of_flags if flags[block[0]] else _of_numbers
        found[:, :, block] = np.broadcast_arrays(*of_block(table, columns.at(block), k, part))
    return _Found(*found)


def _of_flags(rows: Rows, columns: Columns, k: int, budget: Budget) -> _Found:
    """About one half, every row is as long as the radius, so nothing is clipped."""
    d = len(columns.centre)
    moves, errors, sizes, std = _moves(rows, np.full((k, d), 0.5), math.sqrt(d) / 2, budget)
    shares = np.clip(0.5 + moves, 0, 1)
    doubtful = np.clip(shares, np.minimum(errors, 0.5), 1 - np.minimum(errors, 0.5))
    return _Found(shares, errors, sizes, std, doubtful * (1 - doubtful))


def _of_numbers(rows: Rows, columns: Columns, k: int, budget: Budget) -> _Found:
    d, scales = len(columns.centre), np.where(columns.varies, columns.scale, columns.span)
    table = transforms.rescaled(rows, np.append(columns.centre, 0), np.append(scales, 1))
    places, doubts = np.zeros((k, d)), np.zeros((k, 1))
    sizes = np.full((k, 1), rows.weight * columns.filled.min())
    if k > 1:
        places, doubts, sizes = _places(table, columns.span / scales, k, budget.part(_PLACES_SHARE))

    offsets = offsets_from_own(tail_sample(table, budget), places).columns(slice(-1))
    down, up, cut, lost = _reach(offsets, sizes[:, 0], budget)
    down, up = np.hypot([down, up], LIKELY_Z * doubts)
    lean, radii = (up - down) / 2, (up + down) / 2
    table = offsets_from_own(table, places + lean, radii)
    moves, errors, sizes, std = _moves(table, 0 * places, 1.0, budget)
    moves, errors = radii * moves + lean, radii * errors

    # The clip shifts a mean by up to what it cut off, and by more if the rows lay to one side.
    reach = np.where(moves > 0, up, down)
    pull = np.linalg.norm(moves / reach, axis=1, keepdims=True)
    errors = np.hypot(np.hypot(errors, cut), moves * pull**3)
    means, weights = places + moves + lost, sizes.clip(0) / max(sizes.clip(0).sum(), 1)
    between = np.sum(weights * (means**2 - errors**2), axis=0).clip(0, 1 - _LEAST_WITHIN)
    variances = (1 - between) * columns.scale**2
    return _Found(columns.centre + means * scales, errors * scales, sizes, std, variances)


def _places(rows: Rows, spans: Array, k: int, budget: Budget) -> tuple[Array, Array, Array]:
    """Each group's rough mean, the length of its error if it lies far out, and its size."""
    d = len(spans)
    farthest = math.hypot(*np.where(spans > ORDINARY_EXTENT, spans, 1.0))
    farthest = max(farthest, math.hypot(math.sqrt(d), _FAR_DISTANCE))
    moves, errors, sizes, std = _moves(rows, np.zeros((k, d)), farthest, budget)
    # A group's squared distance, less what noise may explain: in each column, or in all together.
    together = np.mean(moves**2 - (1 + (LIKELY_Z**2 - 1) / d) * errors**2, axis=1, keepdims=True)
    distant = np.maximum(moves**2 - (LIKELY_Z * errors) ** 2, together)
    trust = 1 / (1 + errors**2 / np.maximum(distant, _USUAL_DISTANCE**2))
    variances = trust * errors**2 * (distant > _USUAL_DISTANCE**2)
    return trust * moves, np.sqrt(variances.sum(axis=1, keepdims=True)), np.maximum(sizes, std)


def _reach(offsets: Rows, sizes: Array, budget: Budget) -> Array:
    """For each group: how far down and up its offsets count, the most that this may move its mean,
    and how much lower it is expected to make it.

    A small group is clipped closer, as its noise is larger. Several columns share a ball. One
    alone gets an interval, which is shorter if it is skewed.
    """
    d, k = offsets.d, len(sizes)
    part = budget.part(min(_CLIP_SHARE_TIMES_GROUPS / k, CLIP_SHARE))
    sides = transforms.lengths(offsets) if d > 1 else transforms.times(offsets, _DOWN_AND_UP)
    found = private_sizes(
        "group clip", sides, part, math.sqrt(d + 2), power=2, needs=_TRADEOFF.needs
    )
    # Groups whose sizes are within half an octave share a clip, which spares time with many.
    rounded, own = np.unique(np.exp2(np.round(2 * np.log2(sizes)) / 2), return_inverse=True)
    noise, clips, lost, cut = 2 * math.sqrt(d / sides.d) / budget.mu, [], [], 0.0
    for squares in found:
        # A large group's mean is moved by fewer far people than any histogram can show.
        sure = squares.sure  # A false bin would be added back to every group.
        likely = sure.with_long_tail(max(_TAIL_CHANCE, 1 / k)).roots()  # One group may own it all.
        worst = squares.with_long_tail().roots()
        least = math.sqrt(sure.abrupt_end)
        clips.append([best_clip(likely, noise / n, n, _TRADEOFF, least).radius for n in rounded])
        cut += worst.mean - worst.clipped_mean(clips[-1])
        lost.append(likely.mean - likely.clipped_mean(clips[-1]))
    return np.array([clips[0], clips[-1], cut / math.sqrt(d), lost[-1] - lost[0]])[:, own, None]


def _moves(
    rows: Rows, centres: Array, radius: float, budget: Budget
) -> tuple[Array, Array, Array, Array]:
    """From each centre to its group's mean, with the noise; and the sizes, with theirs."""
    totals, std = budget.release("group means", group_sums(rows, centres, radius))
    sizes = np.maximum(totals[:, -1:], std)
    moves = np.clip(totals[:, :-1] / sizes, -1.0, 1.0)
    errors = std / sizes * np.hypot(1.0, moves)  # The size is noisy too.
    return radius * moves, radius * errors, totals[:, -1:], np.array(std)
