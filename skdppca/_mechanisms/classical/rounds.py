"""Rounds of clipped second moments, each shaped by those before it.

The first shows the large directions. Later ones shrink them to a common size, as CoinPress does
(Biswas et al. 2020), so that they no longer set the clip and the noise for all the others.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from skdppca._analysis import covariance as _covariance
from skdppca._analysis.covariance import Round
from skdppca._mechanisms.common.clips import Clip, Tradeoff, private_clip
from skdppca._mechanisms.common.column_search import Frame
from skdppca._mechanisms.common.moments import Columns
from skdppca._records import Scatter
from skdppca._statistics.moments import person_norms, second_moment
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_FIRST_ROUND_SHARE = 0.23
_MUCH_SHRUNK = 0.3  # the variance of a column whose tail is long, in its unit
_FIRST_CLIP_SHARE, _SECOND_CLIP_SHARE = 0.08, 0.03
# Clipping shrinks all entries nearly alike, which correlations do not notice and variances do.
_STANDARDIZED, _RAW = Tradeoff(bias=0.2, free=0.4), Tradeoff(bias=0.7, free=2.0)
# In the second round, the minor directions together weigh at most this many times the wanted ones.
_MINOR_WEIGHT = 5
_LEAST_COLUMN_WEIGHT, _STEEPEST = 0.3, 1e12
# A sample's moments have this error over the root of its size; a frame's means, this precision.
_SAMPLING_ERROR, _MEAN_PRECISION = 2.0, 2000
# Levelling triples the work of the last round, and is skipped below this relative noise.
_NO_NEED_TO_LEVEL = 0.002
_CONSTANT = 0.03  # the square of the column that carries the mean, as a share of the clip
# Another round pays if a wanted variance is within a few floors, and this far below the first.
_MOST_EXTRA_ROUNDS, _EXTRA_ROUND_SHARE, _HIDDEN, _STEEP = 2, 0.15, 2, 15


@dataclass(frozen=True)
class Aim:
    """What the covariance is wanted for: its top `rank` directions, in raw or standard units."""

    rank: int
    standardized: bool

    def last_wanted(self, values: Array) -> float:
        return max(np.sort(values)[-np.clip(self.rank, 1, len(values))], 1e-300)


class Tables(NamedTuple):
    """All the rows, those for the early rounds, and a sample of whole units for the clips."""

    rows: Rows
    early: Rows
    sample: Rows


class Found(NamedTuple):
    """The second moments of the offsets from the frame's place, in `units`."""

    moments: Scatter
    units: Array
    frame: Frame
    kept: float
    sampling_error: float  # of what the early rounds saw


def private_moments_in_rounds(tables: Tables, known: Columns, aim: Aim, budget: Budget) -> Found:
    (rows, early, sample), frame, d = tables, known.frame, tables.rows.d
    # A column with a long tail is shrunk until its tail is as long as an ordinary row.
    units = frame.units(d + 3 * math.sqrt(d) + 4)
    variances = (frame.deviation / units) ** 2
    tails = np.where(variances < _MUCH_SHRUNK, 1 - variances, 0.0)
    # The unit of a column that may be constant is arbitrary, and must not make it a wanted one.
    sure = np.where(frame.usable, units, units.min())
    to_aim = units / frame.deviation if aim.standardized else sure / sure.max()
    tradeoff, sizes = _STANDARDIZED if aim.standardized else _RAW, variances * to_aim**2
    weights = np.clip((sizes / aim.last_wanted(sizes)) ** 0.25, _LEAST_COLUMN_WEIGHT, 1.0)

    def released(
        table: Rows, frame: Frame, shape: _Shape, part: Budget, with_mean: bool
    ) -> tuple[Round, Frame, float]:
        share = _SECOND_CLIP_SHARE if part is budget else _FIRST_CLIP_SHARE
        clip = _clip(frame.scaled(sample, units), shape, table.weight, tradeoff, part, share)
        if not with_mean:
            return _round(shape.of(frame.scaled(table, units)), shape, clip, part), frame, clip.kept
        found, shift = _round_with_mean(table, frame, units, shape, clip, part)
        return found, replace(frame, place=frame.place + shift / known.seen), clip.kept

    plain = _Shape(weights, weights**2)
    first, _, _ = released(early, frame, plain, budget.part(_FIRST_ROUND_SHARE), with_mean=False)
    shape, gain = _levelling(_covariance.pooled(first), tails, to_aim, aim)
    # Beside a far larger direction, the error of the mean would pass for one of its own.
    for _ in range(_MOST_EXTRA_ROUNDS):
        if shape.steep and shape.hidden:
            extra, frame, _ = released(
                early, frame, shape, budget.part(_EXTRA_ROUND_SHARE), with_mean=True
            )
            shape, gain = _levelling(_covariance.pooled(first, extra), tails, to_aim, aim)

    sampled = early is not rows
    if sampled and gain / (rows.weight * budget.mu) < _NO_NEED_TO_LEVEL:
        shape = plain
    last, frame, kept = released(rows, frame, shape, budget, with_mean=sampled or shape.steep)
    sampling_error = _SAMPLING_ERROR / math.sqrt(early.weight) * sampled
    first = first._replace(noise=math.hypot(first.noise, sampling_error))
    return Found(_covariance.pooled(first, last), units, frame, kept, sampling_error)


class _Shape(NamedTuple):
    """A matrix for the rows, or its diagonal, and the variances that it is expected to give."""

    transform: Array
    spreads: Array
    steep: bool = False  # whether the wanted variances span orders of magnitude
    hidden: bool = False  # whether one of them was lost in the noise

    @property
    def matrix(self) -> Array:
        return np.diag(self.transform) if self.transform.ndim == 1 else self.transform

    def of(self, rows: Rows) -> Rows:
        product = np.multiply if self.transform.ndim == 1 else rows.product
        return rows.map(lambda values: product(values, self.transform), rows.d)


def _clip(
    sample: Rows, shape: _Shape, weight: float, tradeoff: Tradeoff, budget: Budget, share: float
) -> Clip:
    trace = max(shape.spreads.sum(), 1.0)
    noise = max(np.sqrt(shape.spreads).sum() ** 2 / trace, 1.0) / (weight * budget.mu)
    norms = person_norms(shape.of(sample))
    return private_clip(
        "covariance clip", norms, budget.part(share), trace + 2, noise, weight, tradeoff
    )


def _round(transformed: Rows, shape: _Shape, clip: Clip, budget: Budget) -> Round:
    moment = second_moment(transformed, clip.level, "covariance")
    noise, noisy = budget.noise_scale(moment), budget.symmetric_gaussian("covariance", moment)
    return Round(shape.matrix, noisy / clip.kept, noise / clip.kept)


def _round_with_mean(
    rows: Rows, frame: Frame, units: Array, shape: _Shape, clip: Clip, budget: Budget
) -> tuple[Round, Array]:
    """With a constant column, one release also gives the rows' mean offset from the place."""
    d, constant, place, factors = rows.d, math.sqrt(_CONSTANT * clip.level), frame.place, 1 / units
    if not (frame.found & frame.placed).all():  # Only then do the frame's limits matter.
        rows, place, factors = frame.scaled(rows, units), np.zeros(d), np.ones(d)
    if shape.transform.ndim == 1:
        table = rows.standardized(place, factors * shape.transform, constant)
    else:
        matrix, product = block_diag(shape.transform, 1.0), rows.product
        table = rows.standardized(place, factors, constant).map(lambda z: product(z, matrix), d + 1)
    whole = _round(table, shape, clip._replace(level=clip.level + constant**2), budget)
    mean = whole.matrix[d, :d] * clip.kept / constant
    # Directions that the transform all but removed keep the mean that they had.
    left, gains, right = np.linalg.svd(shape.matrix)
    shift = left @ (
        gains / (gains**2 + _MEAN_PRECISION * (whole.noise / constant) ** 2) * (right @ mean)
    )
    return whole._replace(matrix=whole.matrix[:d, :d] - np.outer(mean, mean)), shift * units


def _levelling(first: Scatter, tails: Array, to_aim: Array, aim: Aim) -> tuple[_Shape, float]:
    """A transform under which the wanted directions have variance 1 and the others less.

    `tails` are added to the variances, so that the columns that were shrunk stay so.
    Also return how many times the last wanted variance goes into the trace without it.
    """
    padded = _covariance.with_matrix(first, first.matrix + np.diag(tails))
    values, noise, vectors = _covariance.spectrum(_covariance.rescaled(padded, to_aim))
    floors = noise * math.sqrt(len(values))
    values = np.hypot(values, floors)
    values = np.maximum(values, max(values.max() / _STEEPEST, 1e-300))
    last = aim.last_wanted(values)
    # Fourth roots of the minor variances give the least error (Aumüller et al. 2023).
    spreads, minor = np.sqrt(np.minimum(values / last, 1.0)), values < last
    spreads[minor] /= max(spreads[minor].sum() / (_MINOR_WEIGHT * max(aim.rank, 1)), 1.0)
    transform = to_aim[:, None] * vectors.T * np.sqrt(spreads / values)
    wanted = np.linalg.norm(transform[:, ~minor], axis=0).max()
    hidden = bool(((values < _HIDDEN * floors) & ~minor).any())
    shape = _Shape(transform, spreads, bool(values.max() > _STEEP * last), hidden)
    return shape, float(np.trace(padded.matrix) * wanted**2)
