"""The classical covariance, with no bounds given: column scales, then rounds of moments."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from skdppca._analysis import covariance as _covariance
from skdppca._analysis.spectrum import pair_variances, top_eigenpairs
from skdppca._mechanisms.classical import closing
from skdppca._mechanisms.classical.rounds import Aim, Tables, private_moments_in_rounds
from skdppca._mechanisms.common.missing import private_seen, private_seen_together
from skdppca._mechanisms.common.moments import (
    Columns,
    column_sample,
    indicator_columns,
    joined,
    private_means,
    private_scales,
    within_bounds,
    without_rounding,
)
from skdppca._mechanisms.robust.projection import REMEDY
from skdppca._records import Covariance, Outcome, Scatter
from skdppca._statistics.exact import exact_mean, moment_root
from skdppca._statistics.signs import squared_norms
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_MEAN_SHARE, _SCALES_SHARE, _LEVELS_SHARE = 0.08, 0.1, 0.06
_LONG = 4  # times the rows of its sample, for a table to count as long
_TAIL_SAMPLING = 2  # how much worse than for Gaussian rows a sample's variances may be
_SURE = 4  # deviations by which a variance stands clear of 0
_MOST_NOISE = 0.25  # in a correlation, before it draws a warning

MOSTLY_NOISE = f"The correlations are mostly noise. {REMEDY}."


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
    check, budget = budget.part(closing.SHARE), budget.part(1 - closing.SHARE)
    # In a long table, all but the last round see a sample, so that the rows are read only once.
    sample = column_sample(rows, budget, whole=True)
    early = sample if sample.n * _LONG <= rows.n else rows
    known = _known_columns(early, numeric, bounds, categories, budget)
    together = private_seen_together(early, sample, known.seen, budget)
    found = private_moments_in_rounds(Tables(rows, early, sample), known, aim, budget)

    noise = np.sqrt(np.diag(pair_variances(found.moments, np.eye(d))))
    known = replace(known, frame=found.frame).resolved(
        np.diag(found.moments.matrix) > _SURE * noise
    )
    variances = (known.frame.deviation / found.units) ** 2 * known.frame.usable
    clipping = (1 - found.kept) * math.sqrt(min(2 * aim.rank, d)) / 2
    assert known.errors is not None
    errors = np.hypot(known.errors, _TAIL_SAMPLING * found.sampling_error)
    doubt = math.hypot(clipping, rows.weighing.error)
    correlation, variances = _covariance.reconciled(found.moments, variances, errors, doubt)
    deviations = np.sqrt(variances) * found.units
    covariance = Covariance(
        known.means, deviations, correlation, rows.bessel, found.kept, mean_noise=known.mean_noise
    )
    whole = _holds_its_variance(rows, covariance, aim, check)
    covariance = _covariance.of_observed_cells(covariance, together)
    if known.absent.any():  # In a merge, other sites should then speak for those columns.
        covariance = replace(covariance, together=together * np.outer(*[~known.absent] * 2))
    return Outcome.checked(covariance, known.checks(columns) | {closing.LEFT_OUT: whole})


def _holds_its_variance(rows: Rows, released: Covariance, aim: Aim, budget: Budget) -> bool:
    deviations, correlation = released.deviations, released.correlation
    if not deviations.any():
        return True
    units = deviations if aim.standardized else deviations.max()
    factors = np.where(deviations > 0, 1 / units, 0.0)
    sizes = deviations * factors
    assert correlation.scale_errors is not None
    return closing.add_little(
        rows.standardized(released.mean, factors, 0.0).map(lambda z: squared_norms(z)[:, None], 1),
        budget,
        first=top_eigenpairs(_covariance.rescaled(correlation, sizes).matrix, 1)[0][0],
        total=sizes @ sizes,
        total_noise=math.hypot(*2 * correlation.scale_errors * sizes**2),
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
    shortfalls += (MOSTLY_NOISE,) * is_mostly_noise(covariance)
    return Outcome(replace(covariance, centred=centred), shortfalls)


def is_mostly_noise(released: Covariance) -> bool:
    variances = pair_variances(released.correlation, np.eye(len(released.mean)))
    return bool(variances.mean() > _MOST_NOISE**2)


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
