"""The dense route: the covariance matrix of a table of which nothing need be known."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis.columns import LONG_TAIL, TOO_LONG_TAIL, Columns, with_mean_squares
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls, far_rows, never_together
from skdppca._analysis.spectrum import is_major, pair_variances, top_eigenpairs
from skdppca._mechanisms.classical.rounds import Measured, Target, moments_in_rounds
from skdppca._mechanisms.common import closing
from skdppca._mechanisms.common.columns import describe_columns
from skdppca._mechanisms.common.levels import MOST_ENCODED_COLUMNS, frequent_levels, level_columns
from skdppca._mechanisms.common.missing import observed_together
from skdppca._mechanisms.exact import exact_covariance
from skdppca._results import Covariance, Outcome
from skdppca._statistics import transforms
from skdppca._support.typing import Array
from skdppca._tables import Rows, encoded_names
from skdppca.privacy import Budget, Noisy

# Each is a share of what is left when its step starts. The rounds take all that the others leave.
_LEVELS_SHARE = 0.18  # finding the levels of text columns, which also gives their shares
_LEVEL_SHARES_SHARE = 0.06  # the shares of the levels that the user has listed

ALL_DIRECTIONS = Target(MOST_ENCODED_COLUMNS, standardized=True)


def private_covariance(rows: Rows, budget: Budget, *, known: Known, target: Target) -> Outcome:
    # 1. Name the category levels that many persons have, and encode them as columns of 0 and 1.
    (levels, shares), shortfalls = frequent_levels(rows, known, budget.part(_LEVELS_SHARE))
    names = encoded_names(known.names, levels).tolist() if levels else known.names
    if budget.exact:
        rows = transforms.capped(rows, known.bounds)
        exact = exact_covariance(rows.encoded(levels) if levels else rows, budget)
        shortfalls += never_together(exact.together, names)
        return Outcome(replace(exact, levels=levels or None), shortfalls)
    budget, for_closing = closing.set_aside(budget, target.is_checked)
    indicators = level_columns(rows, levels, shares, budget.part(_LEVEL_SHARES_SHARE))
    rows = rows.encoded(levels) if levels else rows

    # 2. Find each column's centre, scale and limits, and cap the cells there.
    numbers = known.numeric()
    described, samples, uncapped, limits, doubts = describe_columns(
        rows, numbers, budget, target.tuning.use, levels=indicators
    )

    # 3. Count how often each two cells are observed together, if any are missing.
    together = observed_together(samples.early, samples.small, described.observed, budget)

    # 4. Release the second moments of the standardized, clipped rows: the main release.
    target = replace(target, indicators=rows.d - len(numbers.names))
    flags = np.pad(numbers.flags, (0, target.indicators), constant_values=True)
    measured = moments_in_rounds(samples, described, target, budget, flags)
    filled, columns = _as_covariance(measured, described, rows)
    if target.is_capped:
        filled = analysis.with_flags_from_means(filled, columns, flags)
    covariance = analysis.of_observed_cells(filled, together)

    # 5. Count the people who lie far from the result, as `transform` will see them.
    as_used = transforms.capped(uncapped, limits if target.is_winsorized else None)
    is_far = target.is_checked and _has_far_rows(
        as_used, filled, columns, measured.clip, target, for_closing
    )
    shortfalls += doubts + never_together(covariance.together, names)
    shortfalls += _of_columns(
        described, columns, names[: len(numbers.names)], flags, target, is_far
    )
    capped_at = limits if target.is_capped else None
    return Outcome(replace(covariance, levels=levels or None, limits=capped_at), shortfalls)


def private_full_covariance(rows: Rows, budget: Budget, *, known: Known, centred: bool) -> Outcome:
    """The fit of PrivateCovariance."""
    target = replace(ALL_DIRECTIONS, every_column=True)
    covariance, shortfalls = private_covariance(rows, budget, known=known, target=target)
    return Outcome(replace(covariance, centred=centred), shortfalls)


def _of_columns(
    before: Columns,
    columns: Columns,
    names: Sequence[Any],
    flags: Array,
    target: Target,
    is_far: bool,
) -> Shortfalls:
    """`names` are those of the numeric columns. In raw units, only the large ones matter."""
    is_refuted = before.varies & ~columns.varies & ~flags  # A flag has no scale to get wrong.
    scales = np.where(is_refuted, before.scale, columns.scale)
    matters = target.standardized | is_major((scales / scales.max()) ** 2)
    lost = matters & (is_refuted | columns.unmeasured(constant_too=target.every_column))
    too_long = (columns.cut > TOO_LONG_TAIL) & (target.every_column and not is_far)
    return (
        Code.COLUMN_SCALE_NOT_FOUND.of_columns(lost, names)
        + Code.LONG_TAILS.of_columns(too_long, names)
        + far_rows(is_far, matters & (columns.cut > LONG_TAIL), names)
    )


def _has_far_rows(
    rows: Rows, released: Covariance, columns: Columns, clip: Array, target: Target, budget: Budget
) -> bool:
    deviations = released.deviations
    # In raw units, far cells count in a column that seemed constant too.
    units = deviations if target.standardized else np.full(rows.d, deviations.max())
    units = np.where(units > 0, units, np.inf)
    scatter = analysis.rescaled(released.correlation, deviations / units)
    values, axes = top_eigenpairs(scatter.matrix, k := min(closing.MOST_SCORES, rows.d))
    table = transforms.rescaled(rows, released.mean, units)
    squares = transforms.squared_scores(table, np.zeros(rows.d), axes, precise=False)
    ends = (columns.end / units) ** 2
    followed = np.append(axes**2 @ ends, np.max((1 - np.sum(axes**2, axis=0)) * ends))[: squares.d]
    variances = np.append(values, np.trace(scatter.matrix) - values.sum()).clip(0)[: squares.d]
    clipped = 1 / np.sum((axes * np.where(units < np.inf, units, 0.0) @ clip) ** 2, axis=1)
    count = closing.far_count(
        squares,
        variances,
        budget,
        rank=min(k, target.rank),
        capped=target.is_winsorized,
        followed=followed,
        clipped=np.append(clipped, np.inf)[: squares.d],
    )
    return count > 1


def _as_covariance(measured: Measured, before: Columns, rows: Rows) -> tuple[Covariance, Columns]:
    """Combine the rounds with the description. Missing cells still count as the mean."""
    scatter, divisors, mean, kept, _ = measured
    diagonal = Noisy(np.diag(scatter.matrix), np.sqrt(np.diag(pair_variances(scatter))))
    # Dividing by a noisy diagonal would spread its noise over whole rows, so it is shrunk first.
    columns = with_mean_squares(before, divisors, diagonal)
    squares = columns.mean_squares(divisors)
    # Noise that a diagonal entry shares with its row must stay, or a small direction would get it.
    own = analysis.independent_shares(scatter)
    shrunk = diagonal.estimate + own * (squares - diagonal.estimate)
    factors = np.where(columns.varies, np.maximum(shrunk, own * squares) ** -0.5, 0.0)
    correlation = analysis.rescaled(scatter, factors)
    correlation.matrix[np.diag_indices(rows.d)] = columns.varies
    correlation = replace(
        correlation,
        scale_errors=np.minimum(columns.scale_error, diagonal.std * factors**2 / 2),
        diagonal_noise=own * diagonal.std * factors**2,
    )
    has_moved = before.varies | columns.varies  # A constant column keeps its exact value.
    located = (columns.is_measured | ~has_moved) & ~columns.is_empty
    filled = Covariance(
        np.where(has_moved, mean.estimate, columns.centre),
        np.sqrt(squares) * divisors,
        correlation,
        rows.bessel,
        kept,
        mean_noise=np.where(has_moved, mean.std, columns.centre_std),
        located=None if located.all() else located,
        weight_error=rows.weighing.error,
        trimming_error=rows.weighing.trimming_error,
    )
    return filled, columns
