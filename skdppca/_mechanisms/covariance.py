"""The classical covariance, with no bounds given: column scales, then two rounds of moments.

The first round shows the large directions. The second shrinks them to a common size, as CoinPress
does (Biswas et al. 2020), so that they no longer set the clip and the noise for all the others.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skdppca import _covariance
from skdppca._covariance import Round
from skdppca._mechanisms.clipping import Tradeoff, private_clip
from skdppca._mechanisms.columns import (
    column_sample,
    indicator_columns,
    joined,
    private_means,
    private_scales,
    within_bounds,
    without_rounding,
)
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
    known = functools.reduce(joined, parts)
    frame = known.frame

    # A column with a long tail is shrunk until its tail is as long as an ordinary row.
    units = frame.units(d + 3 * math.sqrt(d) + 4)
    variances = (frame.deviation / units) ** 2
    # The unit of a column that may be constant is arbitrary, and must not make it a wanted one.
    sure = np.where(frame.usable, units, units.min())
    to_aim = units / frame.deviation if aim.standardized else sure / sure.max()
    table = frame.scaled(rows, units)
    sample, tradeoff = (
        column_sample(table, budget, whole=True),
        _STANDARDIZED if aim.standardized else _RAW,
    )

    together = private_seen_together(table, sample, known.seen, budget)
    sizes = variances * to_aim**2
    weights = np.clip((sizes / aim.last_wanted(sizes)) ** 0.25, _LEAST_COLUMN_WEIGHT, 1.0)
    part = budget.part(_FIRST_ROUND_SHARE)
    first = _round(table, sample, np.diag(weights), weights**2, tradeoff, part, _FIRST_CLIP_SHARE)
    transform, spreads = _levelling(_covariance.pooled(first), 1 - variances, to_aim, aim)
    second = _round(table, sample, transform, spreads, tradeoff, budget, _SECOND_CLIP_SHARE)

    clipping = (1 - second.kept) * math.sqrt(min(2 * aim.rank, d)) / 2
    moments = _covariance.pooled(first, second)
    noise = np.sqrt(np.diag(pair_variances(moments, np.eye(d))))
    known = known.resolved(np.diag(moments.matrix) > _SURE * noise)
    doubt, variances = math.hypot(clipping, rows.weighing.error), variances * known.frame.usable
    assert known.errors is not None
    correlation, variances = _covariance.reconciled(moments, variances, known.errors, doubt)
    deviations = np.sqrt(variances) * units
    covariance = Covariance(known.means, deviations, correlation, rows.bessel, second.kept)
    return Outcome.checked(
        _covariance.of_observed_cells(covariance, together), known.checks(columns)
    )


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


def _round(
    table: Rows,
    sample: Rows,
    transform: Array,
    spreads: Array,
    tradeoff: Tradeoff,
    budget: Budget,
    clip_share: float,
) -> Round:
    """Release the second moment of z @ transform, whose variances are expected to be `spreads`."""
    d, trace = table.d, max(spreads.sum(), 1.0)
    dimension = max(np.sqrt(spreads).sum() ** 2 / trace, 1.0)

    def transformed(values: Array) -> Array:
        return values @ transform

    norms, noise = unit_norms(sample.map(transformed, d)), dimension / (table.mass * budget.mu)
    part = budget.part(clip_share)
    level, kept = private_clip("covariance clip", norms, part, trace + 2, noise, tradeoff)
    moment = second_moment(table.map(transformed, d), level, "covariance")
    noise, noisy = budget.noise_scale(moment), budget.symmetric_gaussian("covariance", moment)
    return Round(transform, noisy / kept, noise / kept, kept)


def _levelling(first: Scatter, tails: Array, to_aim: Array, aim: Aim) -> tuple[Array, Array]:
    """A transform under which the wanted directions have variance 1 and the others less.

    `tails` are added to the variances, so that the columns that were shrunk stay so.
    Also return the variances that it gives.
    """
    padded = _covariance.with_matrix(first, first.matrix + np.diag(np.maximum(tails, 0)))
    values, _, noise, vectors = _covariance.spectrum(_covariance.rescaled(padded, to_aim))
    values = np.hypot(values, noise * math.sqrt(len(values)))
    values = np.maximum(values, max(values.max() / _STEEPEST, 1e-300))
    last = aim.last_wanted(values)
    # Fourth roots of the minor variances give the least error (Aumüller et al. 2023).
    spreads, minor = np.sqrt(np.minimum(values / last, 1.0)), values < last
    spreads[minor] /= max(spreads[minor].sum() / (_MINOR_WEIGHT * max(aim.rank, 1)), 1.0)
    return to_aim[:, None] * vectors.T * np.sqrt(spreads / values), spreads
