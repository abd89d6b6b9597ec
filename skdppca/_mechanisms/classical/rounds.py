"""The main release of the dense route: rounds of second moments of standardized, clipped rows.

A round's noise is in proportion to its clip radius, which the largest directions set. So the first
round finds those, and the last shrinks them to a common size beforehand, as CoinPress does (Biswas
et al. 2020). A small table cannot spare the budget, and gets the last round alone.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from skdppca._analysis import covariance as analysis
from skdppca._analysis.columns import LONG_TAIL, Columns
from skdppca._analysis.covariance import Round
from skdppca._analysis.unclipping import unclipped
from skdppca._analysis.whitening import Whitening, last_wanted, whitening_of
from skdppca._mechanisms.common.clips import CELL_ROOM, Tradeoff, free_radius, private_clip
from skdppca._mechanisms.common.samples import Samples
from skdppca._mechanisms.common.tails import TO_CAP, TO_KEEP, TO_MEASURE, Use
from skdppca._results import Scatter
from skdppca._statistics import transforms
from skdppca._statistics.moments import person_norms, second_moment
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_FIRST_ROUND_SHARE = 0.3  # the first round; the last gets all that is left
_EXTRA_ROUND_SHARE = 0.15  # each further one, if a wanted direction is still lost in the noise

_MOST_EXTRA_ROUNDS = 4
_FEW_DIRECTIONS = 8
_SAMPLING_ERROR = 2.0  # scales over sqrt(n): how far a sample's mean may lie from the table's
_CONSTANT = 0.07  # the square of the column that carries the mean, as a share of the clip radius
_LEAST_COLUMN_WEIGHT = 0.3  # in the first round, of a column too small to matter in raw units
_SPARE_ROOM = 3  # a far cell's square may be that of a usual row, and this much more
# A flag gets this share of that room. A rare one has all its variance at its far value, so the rows
# that have it must fit within a clip that is set for the usual ones.
_FLAG_ROOM = 0.3
# A clip takes from a group, such as a rare flag's, its own direction alone. That shows as a column
# that was shrunk this much for its far values, and has no long tail beyond them.
_GROUP_BIAS, _FAR_GROUP = 0.5, 1.3
# Whitening doubles a long table's work, so it is skipped there unless it would be of use.
_LEAST_GAIN = 1.5
_NEGLIGIBLE_NOISE = 0.002  # over the last wanted variance


class Tuning(NamedTuple):
    use: Use
    tradeoff: Tradeoff
    first_round_needs: float = 0.06  # the most for d / (mu n), about the noise in a correlation


# Clipping shrinks all entries nearly alike, which variances notice and correlations do not.
_LIGHT_BIAS = Tradeoff(bias=0.18, free=0.2, needs=45)
# With capped cells, no far one is left for a noisy whitening to magnify.
_FOR_CORRELATIONS = Tuning(TO_CAP, _LIGHT_BIAS, first_round_needs=0.11)
_FOR_BOTH = Tuning(TO_KEEP, _LIGHT_BIAS._replace(free=1.1))
_FOR_VARIANCES = Tuning(TO_MEASURE, _LIGHT_BIAS._replace(bias=1.0, free=2.0, spare=0.1))


@dataclass(frozen=True)
class Target:
    """What the covariance is wanted for: its top `rank` directions, standardized or raw."""

    rank: int
    standardized: bool
    is_capped: bool = False  # whether it is to describe the table with its cells capped
    is_winsorized: bool = False  # whether `transform` will cap them too
    is_checked: bool = True  # whether far rows would spoil what is done with it
    every_column: bool = False  # whether each column's own variance will be read
    indicators: int = 0  # how many of the last columns stand for levels

    @property
    def tuning(self) -> Tuning:
        if self.is_capped:
            return _FOR_CORRELATIONS
        return _FOR_BOTH if self.standardized else _FOR_VARIANCES


class Measured(NamedTuple):
    scatter: Scatter  # the covariance of x / divisors, with missing cells at the centre
    divisors: Array
    mean: Noisy
    kept: float  # about how much of the variance the clips left
    clip: Array  # the last round clipped a usual row plus x if x @ this was longer than 1


def moments_in_rounds(
    samples: Samples, columns: Columns, target: Target, budget: Budget, flags: Array | bool = False
) -> Measured:
    rows, early, mu_n = samples.rows, samples.early, samples.rows.weight * budget.mu
    _, tradeoff, needs = target.tuning
    # With several directions, more noise would also turn them into one another.
    tradeoff = tradeoff._replace(spare=tradeoff.spare / max(target.rank, 1))
    free = free_radius(rows.d, rows.d / mu_n, rows.weight, tradeoff)
    # A PCA divides a level by the root of its share, so common ones shrink.
    is_level = (np.arange(rows.d)[::-1] < target.indicators) & target.is_capped
    in_pca = 1 - columns.centre * is_level
    flag_room = _FLAG_ROOM * (columns.varies @ in_pca + _SPARE_ROOM)
    cell_room = np.where(flags & target.is_capped, flag_room, rows.d + _SPARE_ROOM)
    cell_room = np.maximum(cell_room, CELL_ROOM * free)
    divisors = columns.divisors(cell_room)
    variances = np.where(columns.varies, columns.mean_squares(divisors), 1.0)
    least = (columns.span / divisors) ** 2 / cell_room
    # From these columns to those of the target. A constant column must not pass for a large one.
    sizes = np.where(columns.varies, divisors, divisors.min())
    to_target = np.sqrt(in_pca / variances) if target.standardized else sizes / sizes.max()
    # The first round has only these weights: a column that is small in the target gets less budget.
    in_target = variances * to_target**2
    weights = (in_target / last_wanted(in_target, target.rank)) ** 0.25
    weights = weights.clip(_LEAST_COLUMN_WEIGHT, 1.0)
    whitening = by_column = Whitening(weights, weights**2, weights**2 @ (1 - variances))
    run = partial(_round, divisors=divisors, has_tails=not target.is_capped)

    rounds: list[Round] = []
    # Among standardized columns, a direction that stays hidden has no variance to find.
    extra = 1 if target.standardized else _MOST_EXTRA_ROUNDS
    shares = _FIRST_ROUND_SHARE, *[_EXTRA_ROUND_SHARE] * extra
    for share in shares if rows.d / mu_n < needs else ():
        found, mean, _ = run(early, early, columns, whitening, tradeoff, budget.part(share))
        columns, rounds = _recentred(columns, mean, samples), [*rounds[:1], found]
        whitening = whitening_of(analysis.pooled(rounds)[0], least, to_target, target.rank)
        if not whitening.is_unfinished:
            break
    is_of_use = whitening.gain > _LEAST_GAIN and whitening.trace / mu_n > _NEGLIGIBLE_NOISE
    if samples.is_long and not is_of_use:
        whitening, rounds = by_column, []  # A sample's round would add next to nothing.
    has_group = (divisors > _FAR_GROUP * columns.scale) & (columns.cut < LONG_TAIL)
    if target.is_capped and rounds and has_group[columns.varies].any():
        tradeoff = tradeoff._replace(bias=_GROUP_BIAS)
    last, mean, room = run(rows, samples.large, columns, whitening, tradeoff, budget)
    scatter, kept = analysis.pooled([*rounds[:1], last])
    return Measured(scatter, divisors, mean, kept, last.transform / divisors[:, None] / room**0.5)


def _recentred(columns: Columns, mean: Noisy, samples: Samples) -> Columns:
    """At an early round's mean, which may be a sample's. An exact centre stays where it is."""
    sampling_error = _SAMPLING_ERROR / math.sqrt(samples.early.weight) * samples.is_long
    centre_std = np.hypot(mean.std, sampling_error * columns.scale)
    moved = replace(columns, centre=mean.estimate, centre_std=centre_std)
    may_move = columns.varies & (columns.centre_std > 0)
    return columns.updated(may_move, moved.at(may_move))


def _round(
    rows: Rows,
    sample: Rows,
    columns: Columns,
    whitening: Whitening,
    tradeoff: Tradeoff,
    budget: Budget,
    *,
    divisors: Array,
    has_tails: bool,
) -> tuple[Round, Noisy, float]:
    """The moments about the mean, that mean, and the square that a usual row has left to its clip.

    With a constant column beside the rows, one release holds their mean and their moments.
    """
    d, trace = rows.d, max(whitening.variances.sum(), 1.0)
    directions = max(np.sqrt(whitening.variances).sum() ** 2 / trace, 1.0)  # that matter, in effect
    whitened = partial(_whitened, columns.centre, divisors, whitening.factor)
    noise = directions / (rows.weight * budget.mu)
    # A column that was shrunk for its far values needs the room that it was promised.
    has_far_values = (columns.varies & (divisors > columns.scale)).any()
    # Only among a few directions, which have all been seen, does the trace tell of one's tail.
    is_telling = directions < _FEW_DIRECTIONS and not whitening.is_unfinished
    radius, kept, _ = private_clip(
        "covariance clip",
        person_norms(whitened(sample, None)),
        budget,
        guess=trace + 2,
        noise_factor=directions,
        n=rows.weight,
        tradeoff=tradeoff,
        least=free_radius(trace, noise, rows.weight, tradeoff)
        * has_far_values
        * columns.fullest(divisors),
        usual=max(trace - whitening.padding, 0.0) * is_telling,
    )
    constant = math.sqrt(_CONSTANT * radius)
    # Shortening the constant too would all but drop a long tail from the mean.
    table = whitened(rows, constant)
    moment = second_moment(table, radius + constant**2, "covariance", spares_last=has_tails)
    matrix, std = budget.release_symmetric("covariance", moment)

    # The clip weighs the rows, so their sums are divided by the mean weight.
    weight = 1.0 if has_tails else float(np.clip(matrix[d, d] / constant**2, kept, 1.0))
    offset = Noisy(matrix[d, :d] / constant / weight, std / math.sqrt(2) / constant / weight)
    to_cells = divisors / columns.filled
    prior_std = np.where(columns.varies, columns.centre_std / to_cells, 1.0)
    shift, shift_std = analysis.posterior_mean(offset, whitening.matrix, prior_std)
    moved = shift @ whitening.matrix
    moments = (matrix[:d, :d] - weight * np.outer(moved, moved)) / kept
    per_row = radius / rows.weighing.mean_positive_weight
    moments = unclipped(moments, std / kept, per_row, kept)
    mean = Noisy(columns.centre + shift * to_cells, shift_std * to_cells)
    room = max(per_row - trace, 1.0)
    return Round(whitening.matrix, moments, std / kept, kept), mean, room


def _whitened(
    centre: Array, divisors: Array, transform: Array, rows: Rows, constant: float | None
) -> Rows:
    if transform.ndim == 1:
        return transforms.rescaled(rows, centre, divisors / transform, constant)
    table = transforms.rescaled(rows, centre, divisors, constant)
    ones = np.eye(table.d - rows.d, dtype=transform.dtype)
    return transforms.times(table, block_diag(transform, ones))
