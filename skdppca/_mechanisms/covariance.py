"""The classical covariance, with no bounds given: column scales, then rounds of moments.

The first round shows the large directions. The second shrinks them to a common size, as CoinPress
does (Biswas et al. 2020), so that they no longer set the clip and the noise for all the others.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from skdppca import _covariance
from skdppca._covariance import Round
from skdppca._mechanisms.clipping import Clip, Tradeoff, private_clip
from skdppca._mechanisms.columns import (
    Columns,
    column_sample,
    indicator_columns,
    joined,
    private_means,
    private_scales,
    within_bounds,
    without_rounding,
)
from skdppca._mechanisms.frame import Frame
from skdppca._mechanisms.gaps import private_seen, private_seen_together
from skdppca._mechanisms.projection import REMEDY
from skdppca._records import Covariance, Outcome, Scatter
from skdppca._rows import Rows
from skdppca._spectrum import pair_variances
from skdppca._statistics.exact import exact_mean, moment_root
from skdppca._statistics.moments import second_moment, unit_norms
from skdppca._typing import Array
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_MEAN_SHARE, _SCALES_SHARE, _FIRST_ROUND_SHARE = 0.08, 0.1, 0.23
_LEVELS_SHARE = 0.06
_FIRST_CLIP_SHARE, _SECOND_CLIP_SHARE = 0.08, 0.03
# Clipping shrinks all entries nearly alike, which correlations do not notice and variances do.
_STANDARDIZED, _RAW = Tradeoff(bias=0.2, free=0.4), Tradeoff(bias=0.7, free=2.0)
# In the second round, the minor directions together weigh at most this many times the wanted ones.
_MINOR_WEIGHT = 5
_LEAST_COLUMN_WEIGHT, _STEEPEST = 0.3, 1e12
# A table is long with this many times the rows of its sample, whose moments then have this error
# times the root of its size, and whose means have about this precision.
_LONG, _SAMPLING_ERROR, _SAMPLE_PRECISION = 4, 2.0, 2000
# Levelling triples the work of the last round, and is skipped below this relative noise.
_NO_NEED_TO_LEVEL = 0.002
_CONSTANT = 0.03  # the square of the column that carries the mean, as a share of the clip
# Another round pays if a wanted variance is within a few floors, and this far below the first.
_MOST_EXTRA_ROUNDS, _EXTRA_ROUND_SHARE, _HIDDEN, _STEEP = 2, 0.15, 2, 15
_SURE = 4  # deviations by which a variance stands clear of 0
_MOST_NOISE = 0.25  # in a correlation, before it draws a warning


@dataclass(frozen=True)
class Aim:
    """What the covariance is wanted for: its top `rank` directions, in raw or standard units."""

    rank: int
    standardized: bool

    def last_wanted(self, values: Array) -> float:
        return max(np.sort(values)[-np.clip(self.rank, 1, len(values))], 1e-300)


def private_covariance(
    rows: Rows,
    budget: Budget,
    *,
    columns: Sequence[Any],
    bounds: Array,
    aim: Aim,
    categories: int = 0,
) -> Outcome:
    """`bounds` are those of the numeric columns. The indicators of `categories` follow them."""
    d, numeric = rows.d, np.arange(rows.d) < bounds.shape[1]
    rows = within_bounds(rows, np.hstack([bounds, np.full((2, d - bounds.shape[1]), np.nan)]))
    if budget.exact:
        return Outcome(_exact_covariance(rows, budget))
    # In a long table, all but the last round see a sample, so that the rows are read only once.
    sample = column_sample(rows, budget, whole=True)
    early = sample if sample.n * _LONG <= rows.n else rows
    sampling_error = _SAMPLING_ERROR / math.sqrt(sample.mass) if early is sample else 0.0
    known = _known_columns(early, numeric, bounds, categories, budget)
    frame = known.frame

    # A column with a long tail is shrunk until its tail is as long as an ordinary row.
    units = frame.units(d + 3 * math.sqrt(d) + 4)
    variances = (frame.deviation / units) ** 2
    # The unit of a column that may be constant is arbitrary, and must not make it a wanted one.
    sure = np.where(frame.usable, units, units.min())
    to_aim = units / frame.deviation if aim.standardized else sure / sure.max()
    tradeoff, to_units = (
        _STANDARDIZED if aim.standardized else _RAW,
        partial(frame.scaled, units=units),
    )

    together = private_seen_together(early, sample, known.seen, budget)
    sizes = variances * to_aim**2
    weights = np.clip((sizes / aim.last_wanted(sizes)) ** 0.25, _LEAST_COLUMN_WEIGHT, 1.0)
    part, plain = budget.part(_FIRST_ROUND_SHARE), _Shape(weights, weights**2)
    clip = _clip(to_units(sample), plain, early.mass, tradeoff, part, _FIRST_CLIP_SHARE)
    first = _round(plain.of(to_units(early)), plain, clip, part)
    shape, gain = _levelling(_covariance.pooled(first), 1 - variances, to_aim, aim)
    for _ in range(_MOST_EXTRA_ROUNDS):
        if not shape.hides_more:
            break
        part = budget.part(_EXTRA_ROUND_SHARE)
        clip = _clip(to_units(sample), shape, early.mass, tradeoff, part, _FIRST_CLIP_SHARE)
        closer = _covariance.pooled(first, _round(shape.of(to_units(early)), shape, clip, part))
        shape, gain = _levelling(closer, 1 - variances, to_aim, aim)
    first = first._replace(noise=math.hypot(first.noise, sampling_error))
    if early is sample and gain / (rows.mass * budget.mu) < _NO_NEED_TO_LEVEL:
        shape = plain
    clip = _clip(to_units(sample), shape, rows.mass, tradeoff, budget, _SECOND_CLIP_SHARE)
    if early is sample:
        second, shift = _round_with_mean(rows, frame, units, shape, clip, budget)
        known = replace(known, frame=replace(frame, place=frame.place + shift * units / known.seen))
    else:
        second = _round(shape.of(to_units(rows)), shape, clip, budget)

    moments = _covariance.pooled(first, second)
    noise = np.sqrt(np.diag(pair_variances(moments, np.eye(d))))
    known = known.resolved(np.diag(moments.matrix) > _SURE * noise)
    clipping = (1 - clip.kept) * math.sqrt(min(2 * aim.rank, d)) / 2
    doubt, variances = math.hypot(clipping, rows.weighing.error), variances * known.frame.usable
    assert known.errors is not None
    errors = np.hypot(known.errors, _SAMPLING_ERROR * sampling_error)
    correlation, variances = _covariance.reconciled(moments, variances, errors, doubt)
    deviations = np.sqrt(variances) * units
    covariance = Covariance(known.means, deviations, correlation, rows.bessel, clip.kept)
    return Outcome.checked(
        _covariance.of_observed_cells(covariance, together), known.checks(columns)
    )


def _known_columns(
    rows: Rows, numeric: Array, bounds: Array, categories: int, budget: Budget
) -> Columns:
    parts = []
    if numeric.any():
        table = rows.columns(numeric)
        sample = column_sample(table, budget)
        known = private_means(table, sample, bounds, budget, _MEAN_SHARE)
        parts.append(private_scales(table, sample, known, budget.part(_SCALES_SHARE)))
    if categories:
        parts.append(
            indicator_columns(rows.columns(~numeric), categories, budget.part(_LEVELS_SHARE))
        )
    return reduce(joined, parts)


def private_full_covariance(
    rows: Rows, budget: Budget, *, columns: Sequence[Any], bounds: Array, centred: bool
) -> Outcome:
    """For its own sake: every direction is wanted alike."""
    aim = Aim(rows.d, standardized=True)
    covariance, shortfalls = private_covariance(
        rows, budget, columns=columns, bounds=bounds, aim=aim
    )
    noise = pair_variances(covariance.correlation, np.eye(rows.d)).mean() ** 0.5
    message = f"The correlations are mostly noise. {REMEDY}."
    return Outcome(
        replace(covariance, centred=centred), shortfalls + (message,) * int(noise > _MOST_NOISE)
    )


def _exact_covariance(rows: Rows, budget: Budget) -> Covariance:
    mean = budget.gaussian("means", exact_mean(rows, "means"))
    root = budget.gaussian("covariance", moment_root(rows, mean))
    deviations = np.sqrt(without_rounding((root**2).sum(axis=0), mean))
    root = np.divide(root, deviations, out=np.zeros_like(root), where=deviations > 0)
    correlation = Scatter(root.T @ root, 0.0, rows.d)
    together = private_seen_together(rows, rows, private_seen(rows, budget), budget)
    return _covariance.of_observed_cells(
        Covariance(mean, deviations, correlation, rows.bessel, root=root), together
    )


class _Shape(NamedTuple):
    """A matrix for the rows, or its diagonal, and the variances that it is expected to give."""

    transform: Array
    spreads: Array
    hides_more: bool = False  # whether far larger directions hid a wanted one in the noise

    @property
    def matrix(self) -> Array:
        return np.diag(self.transform) if self.transform.ndim == 1 else self.transform

    def of(self, rows: Rows) -> Rows:
        product = np.multiply if self.transform.ndim == 1 else np.matmul
        return rows.map(lambda values: product(values, self.transform), rows.d)


def _clip(
    sample: Rows, shape: _Shape, mass: float, tradeoff: Tradeoff, budget: Budget, share: float
) -> Clip:
    trace = max(shape.spreads.sum(), 1.0)
    noise = max(np.sqrt(shape.spreads).sum() ** 2 / trace, 1.0) / (mass * budget.mu)
    norms = unit_norms(shape.of(sample))
    return private_clip(
        "covariance clip", norms, budget.part(share), trace + 2, noise, mass, tradeoff
    )


def _round(transformed: Rows, shape: _Shape, clip: Clip, budget: Budget) -> Round:
    moment = second_moment(transformed, clip.level, "covariance")
    noise, noisy = budget.noise_scale(moment), budget.symmetric_gaussian("covariance", moment)
    return Round(shape.matrix, noisy / clip.kept, noise / clip.kept)


def _round_with_mean(
    rows: Rows, frame: Frame, units: Array, shape: _Shape, clip: Clip, budget: Budget
) -> tuple[Round, Array]:
    """With a constant column, one release also gives the rows' mean, in `units` from the place."""
    d, constant = rows.d, math.sqrt(_CONSTANT * clip.level)
    if not (frame.found & frame.placed).all():
        rows, frame, units = (
            frame.scaled(rows, units),
            replace(frame, place=np.zeros(d)),
            np.ones(d),
        )
    if shape.transform.ndim == 1:
        table = rows.standardized(frame.place, shape.transform / units, constant)
    else:
        matrix = block_diag(shape.transform, 1.0)
        table = rows.standardized(frame.place, 1 / units, constant).map(lambda z: z @ matrix, d + 1)
    whole = _round(table, shape, clip._replace(level=clip.level + constant**2), budget)
    mean = whole.matrix[d, :d] * clip.kept / constant
    # Directions that the transform all but removed keep the sample's mean.
    damping = (whole.noise / constant) ** 2 * _SAMPLE_PRECISION
    shift = np.linalg.solve(
        shape.matrix @ shape.matrix.T + damping * np.eye(d), shape.matrix @ mean
    )
    return whole._replace(matrix=whole.matrix[:d, :d] - np.outer(mean, mean)), shift


def _levelling(first: Scatter, tails: Array, to_aim: Array, aim: Aim) -> tuple[_Shape, float]:
    """A transform under which the wanted directions have variance 1 and the others less.

    `tails` are added to the variances, so that the columns that were shrunk stay so.
    Also return how many times the last wanted variance goes into the trace without it.
    """
    padded = _covariance.with_matrix(first, first.matrix + np.diag(np.maximum(tails, 0)))
    values, _, noise, vectors = _covariance.spectrum(_covariance.rescaled(padded, to_aim))
    floors = noise * math.sqrt(len(values))
    values = np.hypot(values, floors)
    values = np.maximum(values, max(values.max() / _STEEPEST, 1e-300))
    last = aim.last_wanted(values)
    # Fourth roots of the minor variances give the least error (Aumüller et al. 2023).
    spreads, minor = np.sqrt(np.minimum(values / last, 1.0)), values < last
    spreads[minor] /= max(spreads[minor].sum() / (_MINOR_WEIGHT * max(aim.rank, 1)), 1.0)
    transform = to_aim[:, None] * vectors.T * np.sqrt(spreads / values)
    wanted = np.linalg.norm(transform[:, ~minor], axis=0).max()
    hides_more = bool(((values < _HIDDEN * floors) & ~minor).any() and values.max() > _STEEP * last)
    return _Shape(transform, spreads, hides_more), float(np.trace(padded.matrix) * wanted**2)
