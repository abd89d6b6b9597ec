"""The dense route: the covariance matrix of a table of which nothing need be known."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis.scales import ColumnScales, Known
from skdppca._analysis.shortfalls import Code, far_rows, never_together
from skdppca._analysis.spectrum import pair_variances
from skdppca._mechanisms.classical.rounds import Aim, Measured, Tables, moments_in_rounds
from skdppca._mechanisms.common import closing, moments
from skdppca._mechanisms.common.levels import MOST_ENCODED_COLUMNS, frequent_levels, level_scales
from skdppca._mechanisms.common.limits import cell_limits
from skdppca._mechanisms.common.missing import observed_shares, observed_together
from skdppca._mechanisms.common.samples import column_sample, enlarged
from skdppca._mechanisms.common.search import rough_scales
from skdppca._results import Covariance, Outcome, Scatter
from skdppca._statistics import transforms
from skdppca._statistics.exact import exact_mean, moment_root
from skdppca._support.typing import Array
from skdppca._tables import Rows, encoded_names
from skdppca.privacy import Budget

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_LEVELS_SHARE = 0.18  # finding the levels of text columns, which also gives their shares
# The closing check takes 3% of a small table's budget, and less of a large one's; see `closing`.
_LEVEL_SHARES_SHARE = 0.06  # the shares of the levels that the user has listed
# The missing cells take 1%, or 8% if there are any; see `missing`.
# The rough scales take about 40% of a small table's budget and 4% of a large one's; see `search`.
_MEANS_SHARE = 0.04  # each column's mean
_VARIANCES_SHARE = 0.07  # each column's variance
# The rounds of second moments take all the rest; see `rounds`.

_VARIANCES_NEED = 0.25  # skip the means and variances if a variance would be this far off
_VARIANCES_ENOUGH = 0.1  # and take less than their shares once it would be this close
_ORDINARY_REACH = 10  # standard deviations; noise alone can show a tail of 8
_TAIL_SAMPLING = 2  # a sample's variances may be this much worse than for Gaussian rows


def private_covariance(rows: Rows, budget: Budget, *, known: Known, aim: Aim) -> Outcome:
    # 1. Name the category levels that many persons have, and encode them as columns of 0 and 1.
    (levels, shares), shortfalls = frequent_levels(rows, known, budget.part(_LEVELS_SHARE))
    names = encoded_names(known.names, levels).tolist() if levels else known.names
    raw, known = transforms.capped(rows, known.bounds), known.numeric()
    rows = raw.encoded(levels) if levels else raw
    if budget.exact:
        covariance = replace(_exact_covariance(rows, budget), levels=levels or None)
        return Outcome(covariance, shortfalls + never_together(covariance.together, names))
    for_closing, budget = closing.set_aside(rows, budget)
    of_levels = (
        [level_scales(raw, levels, shares, budget.part(_LEVEL_SHARES_SHARE))] if levels else []
    )

    # 2. Count the missing cells, and draw a sample for the side steps.
    checked = closing.checked_sample(rows, budget)
    tables, observed = _tables_and_observed(rows, checked, known, budget)
    together = observed_together(tables.early, tables.sample, observed, budget)

    # 3. Find each column's centre, scale and limits. If the sample missed far rows, use all rows.
    scales, limits = _scales(tables, known, observed, of_levels, aim, budget)
    seen_far = tables.sample.n < rows.n and closing.misses_rows(
        checked, scales, budget.part(closing.SAMPLE_SHARE)
    )
    if seen_far:
        tables = Tables(rows, rows, rows)
        scales, limits = _scales(tables, known, observed, of_levels, aim, budget, again=True)

    # 4. Release the second moments of the standardized, clipped rows: the main release.
    measured = moments_in_rounds(tables.capped(limits), scales, aim, budget)
    filled, scales = _as_covariance(measured, rows, aim, len(known.names))
    covariance = analysis.of_observed_cells(filled, together)

    # 5. Check the result against the rows, for variance that the clips left out.
    # The check too sees missing cells at the mean, and capped ones if `transform` will.
    checked = transforms.capped(checked, limits if aim.winsorized else None)
    understated = closing.understates_covariance(
        checked, filled, aim.standardized, for_closing, seen_far=seen_far, capped=aim.winsorized
    )
    shortfalls += scales.shortfalls(names) + never_together(covariance.together, names)
    shortfalls += Code.LONG_TAILS.of_columns(
        scales.endless & (aim.every_column and not understated), names
    )
    shortfalls += far_rows(understated, scales.long_tail, names)
    return Outcome(replace(covariance, levels=levels or None, limits=limits), shortfalls)


def _tables_and_observed(
    rows: Rows, checked: Rows, known: Known, budget: Budget
) -> tuple[Tables, Array]:
    """`known` is of the numeric columns, which come first."""
    # On Dask the checked persons are kept at hand, so drawing from them saves reading the table.
    rows = checked if checked.n == rows.n else rows
    sample, numbers = column_sample(checked, budget, whole=True), slice(len(known.names))
    if sample.n == checked.n < rows.n:  # They are too few.
        sample = column_sample(rows, budget, whole=True)
    observed = np.ones(rows.d)
    if known.names:
        observed[numbers] = observed_shares(
            rows.columns(numbers), sample.columns(numbers), known, budget
        )
    return Tables.of(rows, enlarged(sample, rows, observed, budget, whole=True)), observed


def _scales(
    tables: Tables,
    known: Known,
    observed: Array,
    of_levels: list[ColumnScales],
    aim: Aim,
    budget: Budget,
    again: bool = False,
) -> tuple[ColumnScales, Array | None]:
    """With the limits, if the aim has any. Those of a level's indicator are 0 and 1."""
    limits = np.tile([[0.0], [1.0]], tables.rows.d) if aim.capped else None
    if not known.names:
        return of_levels[0], limits
    numbers = slice(len(known.names))
    rows, sample = tables.early.columns(numbers), tables.sample.columns(numbers)
    searched = closing.larger_sample(rows, budget) if again else sample
    if not searched.plain:  # The search takes one row a person.
        searched = sample = searched.sample(searched.n, budget.randomness.shuffler())
    scales = rough_scales(searched, known, observed[numbers], budget, rows if again else None)
    if limits is not None:
        own = cell_limits(scales, known.bounds, tables.rows.weight * budget.mu)
        rows, sample = transforms.capped(rows, own), transforms.capped(sample, own)
        limits[:, numbers] = own
    error = moments.variance_error(rows, budget.part(_VARIANCES_SHARE))
    if error < _VARIANCES_NEED:  # Otherwise the search knows as much, and the rounds need it all.
        needed = min(error / _VARIANCES_ENOUGH, 1.0)
        # With many rows the rounds tell as much of ordinary columns, and each step takes a pass.
        short_tails = scales.reach < _ORDINARY_REACH * scales.scale
        ordinary = tables.is_sampled and (scales.found & short_tails).all()
        if not (ordinary and tables.early is tables.rows):
            part = budget.part(_MEANS_SHARE * needed)
            scales = moments.with_means_released(rows, sample, scales, part)
        if not ordinary:
            part = budget.part(_VARIANCES_SHARE * needed)
            scales = moments.with_variances_released(rows, sample, scales, part)
    return reduce(ColumnScales.joined, of_levels, scales), limits


def _as_covariance(
    measured: Measured, rows: Rows, aim: Aim, numbers: int
) -> tuple[Covariance, ColumnScales]:
    """Combine the rounds with the earlier scales. Missing cells still count as the mean."""
    matrix, divisors, scales, kept, sampling_error = measured
    diagonal_std = np.sqrt(np.diag(pair_variances(matrix, np.eye(rows.d))))
    earlier = scales.mean_squares(divisors)
    # The levels follow the numbers. They have no scale to get wrong.
    expected = np.where(np.arange(rows.d) < numbers, earlier, -np.inf)
    scales = moments.with_clear_variances(scales, np.diag(matrix.matrix), diagonal_std, expected)
    earlier *= ~scales.constant
    earlier_errors = np.hypot(2 * scales.scale_error, _TAIL_SAMPLING * sampling_error)
    clipping_error = (1 - kept) * math.sqrt(min(2 * aim.rank, rows.d)) / 2
    correlation, variances = analysis.reconciled(
        matrix, earlier, earlier_errors, math.hypot(clipping_error, rows.weighing.error)
    )
    deviations = np.sqrt(variances) * divisors
    filled = Covariance(
        scales.centre,
        deviations,
        correlation,
        rows.bessel,
        kept,
        mean_noise=scales.centre_std,
        weight_error=rows.weighing.error,
        trimming_error=rows.weighing.trimming_error,
    )
    located = (scales.found | scales.constant) & ~scales.empty
    return replace(filled, located=None if located.all() else located), scales


def private_full_covariance(
    rows: Rows, budget: Budget, *, known: Known, centred: bool, every_column: bool = False
) -> Outcome:
    """For PrivateCovariance and the regressions, which want every direction alike."""
    covariance, shortfalls = private_covariance(
        rows, budget, known=known, aim=Aim(MOST_ENCODED_COLUMNS, True, every_column)
    )
    return Outcome(replace(covariance, centred=centred), shortfalls)


def _exact_covariance(rows: Rows, budget: Budget) -> Covariance:
    mean = budget.gaussian("means", exact_mean(rows, "means"))
    root = budget.gaussian("covariance", moment_root(rows, mean))
    deviations = np.sqrt(moments.without_rounding((root**2).sum(axis=0), mean))
    root = np.divide(root, deviations, out=np.zeros_like(root), where=deviations > 0)
    filled = Covariance(
        mean, deviations, Scatter(root.T @ root, 0.0, rows.d), rows.bessel, root=root
    )
    observed = observed_shares(rows, rows, Known.nothing(rows.d), budget)
    filled = replace(filled, located=None if observed.all() else observed > 0)
    return analysis.of_observed_cells(filled, observed_together(rows, rows, observed, budget))
