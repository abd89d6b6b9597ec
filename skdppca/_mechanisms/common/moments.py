"""Each column's mean and variance: a rough search, and then one clipped mean for each.

Clipping whole rows costs far less than clipping each column, most of all in sparse tables, as no
row is extreme in every column at once.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.scales import ColumnScales, Known
from skdppca._analysis.shortfalls import Code
from skdppca._mechanisms.common import closing
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._mechanisms.common.missing import observed_shares
from skdppca._mechanisms.common.samples import column_sample, enlarged
from skdppca._mechanisms.common.search import rough_scales
from skdppca._results import Moments, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.exact import exact_mean, plain_mean
from skdppca._statistics.means import mean_in_orthant, mean_offset
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_CLOSING_SHARES = 4  # times the usual share of the closing check, as each column is checked
_MEANS_SHARE = 0.25  # of what the search leaves, if the variances are to get the rest
_MEANS_CLIP_SHARE = 0.12  # of the means' budget
_VARIANCES_CLIP_SHARE = 0.07  # of the variances' budget

_TRADEOFF = Tradeoff(bias=0.7, free=1.0)  # clipping lowers a variance directly, so clip little
_LEAST_LIMIT = 3  # reaches: a table that can afford these steps need not clip its cells closer
_SHAPE_ERROR = 0.5  # relative, in a variance from the search, whose shapes are only a few
_VARIES_Z = 4  # a column varies if its mean moves, or its variance stands, this far above noise
_REFUTED_Z = 2.5  # a variance refutes a scale if it is within this of 0, and this far below
_REFUTED_RATIO = 0.2  # this share of the one expected
_ROUNDING = 4 * np.finfo(np.float64).eps  # of a mean: a smaller exact deviation is 0


def private_moments(
    rows: Rows, budget: Budget, *, known: Known, with_means: bool, with_variances: bool
) -> Outcome:
    """The fit of the scaler and of the imputer."""
    rows, variances = transforms.capped(rows, known.bounds), None
    if not (with_means or with_variances):
        return Outcome(Moments(None, None))
    if budget.exact:
        means = budget.gaussian("means", exact_mean(rows, "means"))
        if with_variances:
            squares = transforms.powers(transforms.rescaled(rows, means), 2)
            variances = without_rounding(budget.gaussian("variances", plain_mean(squares)), means)
        return Outcome(Moments(means, variances))

    for_closing, budget = (
        closing.set_aside(rows, budget, _CLOSING_SHARES) if with_variances else (None, budget)
    )
    checked, sample = closing.checked_sample(rows, budget), column_sample(rows, budget)
    observed = observed_shares(rows, sample, known, budget)
    sample = enlarged(sample, rows, observed, budget)
    scales = rough_scales(sample, known, observed, budget)
    if sample.n < rows.n and closing.misses_rows(
        checked, scales, budget.part(closing.SAMPLE_SHARE)
    ):
        scales = rough_scales(closing.larger_sample(rows, budget), known, observed, budget, rows)
        sample = rows
    part = budget.part(_MEANS_SHARE if for_closing else 1)
    scales = with_means_released(rows, sample, scales, part)
    if for_closing:
        scales = with_variances_released(rows, sample, scales, budget)
        variances = np.where(scales.constant, 1.0, scales.scale**2)
        understated = closing.understated_columns(checked, scales, for_closing)
        shortfalls = scales.shortfalls(known.names) + Code.LONG_TAILS.of_columns(
            understated, known.names
        )
    else:  # A mean needs no scale, so a constant column is no fault.
        shortfalls = replace(scales, found=scales.found | scales.constant).shortfalls(known.names)
    return Outcome(Moments(np.clip(scales.centre, *known.bounds), variances), shortfalls)


def with_means_released(
    rows: Rows, sample: Rows, scales: ColumnScales, budget: Budget
) -> ColumnScales:
    wider = np.maximum(scales.limit, _LEAST_LIMIT * scales.reach)
    scales = replace(scales, limit=np.where(scales.found, wider, scales.limit))
    d, divisors = rows.d, _divisors(scales)
    clip = private_clip(
        "means clip",
        transforms.squared_lengths(standardized(sample, scales, divisors)),
        budget.part(_MEANS_CLIP_SHARE),
        guess=d + 2,
        noise=2 * math.sqrt(d) / (rows.weight * budget.mu),
        n=rows.weight,
        tradeoff=_TRADEOFF,
        power=0.5,
    )
    mean = mean_offset(standardized(rows, scales, divisors), np.zeros(d), clip.radius, "means")
    offsets, std = budget.release("means", mean)
    # Only a column that varies can move its mean.
    varies = scales.constant & ~scales.empty & (np.abs(offsets) > _VARIES_Z * std)
    offsets, std = offsets * divisors / scales.observed, std * divisors / scales.observed
    doubt = np.maximum(scales.centre_std, np.abs(offsets) - std)
    trust = np.where(scales.constant, varies, 1 / (1 + (std / doubt) ** 2))
    held = scales.constant & ~varies
    return replace(
        scales,
        centre=scales.centre + trust * offsets,
        centre_std=std * np.sqrt(trust),
        found=scales.found | varies & ~scales.guessed,
        constant=held,
        scale_error=np.where(varies, 1.0, scales.scale_error),
        held_shift=offsets * held,
        held_std=std * held,
    )


def with_variances_released(
    rows: Rows, sample: Rows, scales: ColumnScales, budget: Budget
) -> ColumnScales:
    d, divisors = rows.d, _divisors(scales)
    clip = private_clip(
        "variances clip",
        transforms.lengths(transforms.powers(standardized(sample, scales, divisors), 2)),
        budget.part(_VARIANCES_CLIP_SHARE),
        guess=_room(d),
        noise=math.sqrt(2 * d) / (rows.weight * budget.mu),
        n=rows.weight,
        tradeoff=_TRADEOFF,
    )
    squares = transforms.powers(standardized(rows, scales, divisors), 2)
    noisy, std = budget.release("variances", mean_in_orthant(squares, math.inf, clip.radius))

    # Lean on the search's guess as far as the noise hides the truth.
    guess = scales.mean_squares(divisors)
    doubt = np.hypot(2 * scales.scale_error, _SHAPE_ERROR) * np.maximum(guess, noisy - std)
    trust = doubt**2 / (doubt**2 + std**2)
    variances = np.maximum(guess + trust * (noisy - guess), np.minimum(std, guess / 2))
    scales = replace(
        scales,
        scale=np.sqrt(variances / scales.observed) * divisors,
        scale_error=np.hypot(std * np.sqrt(trust) / variances, rows.weighing.error) / 2,
    )
    return with_clear_variances(scales, noisy, std, guess)


def with_clear_variances(
    scales: ColumnScales, variances: Array, std: Array, expected: Array
) -> ColumnScales:
    """With the columns whose released variances stand clear of their noise known to vary.

    A variance that is lost in the noise, where far more was expected, shows that the scale was
    itself noise. Nothing then says how much smaller the true one is.
    """
    margin = _REFUTED_Z * std
    refuted = ~scales.constant & (
        variances < np.minimum(margin, _REFUTED_RATIO * expected - margin)
    )
    clear = (variances > _VARIES_Z * std) & ~scales.empty
    rare = clear & scales.constant  # as a flag that few have
    return replace(
        scales,
        centre=scales.centre + scales.held_shift * rare,
        centre_std=np.hypot(scales.centre_std, scales.held_std * rare),
        found=scales.found & ~refuted | clear & ~scales.guessed,
        constant=scales.constant & ~clear,
    )


def variance_error(rows: Rows, budget: Budget) -> float:
    """About the relative error that `with_variances_released` would leave."""
    return math.sqrt(2) * _room(rows.d) / (rows.weight * budget.mu)


def standardized(rows: Rows, scales: ColumnScales, divisors: Array) -> Rows:
    limits = scales.limit / divisors
    return transforms.clipped(transforms.rescaled(rows, scales.centre, divisors), -limits, limits)


def without_rounding(variances: Array, means: Array) -> Array:
    """Exact variances, with 0 for a constant column."""
    return np.where(np.sqrt(variances) > _ROUNDING * np.abs(means), variances, 0.0)


def _divisors(scales: ColumnScales) -> Array:
    """A column that seems constant may be a rare flag, which shows best if it is magnified."""
    room = _room(len(scales.scale))
    return np.where(scales.constant, scales.reach / math.sqrt(room), scales.divisors(room))


def _room(d: int) -> float:
    """The length that an ordinary row's vector of squares seldom passes."""
    return 6 + 2 * math.sqrt(d)
