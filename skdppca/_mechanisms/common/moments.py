"""Each column's mean and variance: its description, and then one clipped mean for each.

Clipping whole rows costs far less than clipping each column, most of all in sparse tables, as no
row is extreme in every column at once.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.columns import LONG_TAIL, TOO_LONG_TAIL, Columns, with_mean_squares
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, far_rows
from skdppca._analysis.thresholds import SURE_Z
from skdppca._mechanisms.common import closing
from skdppca._mechanisms.common.clips import CELL_ROOM, free_radius, private_clip
from skdppca._mechanisms.common.columns import describe_columns
from skdppca._mechanisms.common.samples import Samples
from skdppca._mechanisms.common.tails import TO_KEEP, TO_MEASURE
from skdppca._mechanisms.exact import exact_moments
from skdppca._results import Moments, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_orthant, mean_offset
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_MEANS_SHARE = 0.45  # of what the description leaves, if the variances are to get the rest


def private_moments(
    rows: Rows, budget: Budget, *, known: Known, with_means: bool, with_variances: bool
) -> Outcome:
    """The fit of the scaler and of the imputer."""
    if not (with_means or with_variances):
        return Outcome(Moments(None, None))
    if budget.exact:
        return Outcome(exact_moments(transforms.capped(rows, known.bounds), budget, with_variances))
    budget, for_closing = closing.set_aside(budget, with_variances)
    use = TO_MEASURE if with_variances else TO_KEEP
    columns, samples, uncapped, limits, shortfalls = describe_columns(rows, known, budget, use)
    if with_variances:
        columns = refined(samples, columns, budget)
        too_long = columns.cut > TOO_LONG_TAIL
        is_far = _has_far_rows(uncapped, columns, limits, for_closing) and not too_long.any()
        shortfalls += Code.LONG_TAILS.of_columns(too_long, known.names)
        shortfalls += far_rows(is_far, columns.cut > LONG_TAIL, known.names)
    else:
        columns = with_means_released(samples, columns, budget)
    lost = columns.unmeasured(constant_too=with_variances)
    variances = np.where(columns.varies, columns.scale**2, 1.0) if with_variances else None
    return Outcome(
        Moments(np.clip(columns.centre, *known.bounds), variances),
        shortfalls + Code.COLUMN_SCALE_NOT_FOUND.of_columns(lost, known.names),
    )


def _has_far_rows(rows: Rows, columns: Columns, limits: Array, budget: Budget) -> bool:
    units = np.where(columns.is_measured, columns.scale, np.inf)
    squares = transforms.powers(transforms.rescaled(rows, columns.centre, units), 2)
    # No cell within its limits was cut. Just past a tail's extent, `cut` speaks for it.
    reach = np.maximum(np.ptp(limits, axis=0) / 2, columns.extent / math.sqrt(CELL_ROOM))
    count = closing.far_count(
        squares, np.ones(rows.d), budget, rank=rows.d, capped=False, followed=(reach / units) ** 2
    )
    return count > 1


def refined(samples: Samples, columns: Columns, budget: Budget) -> Columns:
    """With their means and variances released."""
    return with_mean_squares(*squares_released(samples, columns, budget))


def squares_released(
    samples: Samples, columns: Columns, budget: Budget
) -> tuple[Columns, Array, Noisy]:
    """The columns with their means, and the divisors and the mean squares of their offsets."""
    columns = with_means_released(samples, columns, budget.part(_MEANS_SHARE))
    (rows, sample, _), d = samples, samples.rows.d
    noise = math.sqrt(2 * d) / (rows.weight * budget.mu)
    free = free_radius(math.sqrt(2 * d), noise, rows.weight)
    divisors = columns.divisors(math.sqrt(_cell_room(free**2, _usual_radius(d) ** 2)))
    rows, sample = (
        transforms.powers(transforms.rescaled(each, columns.centre, divisors), 2)
        for each in (rows, sample)
    )
    radius, kept, _ = private_clip(
        "variances clip",
        transforms.lengths(sample),
        budget,
        guess=_usual_radius(d),
        noise_factor=math.sqrt(2 * d),
        n=rows.weight,
        least=free * columns.fullest(divisors),
    )
    squares, std = budget.release("variances", mean_in_orthant(rows, math.inf, radius))
    return columns, divisors, Noisy(squares / kept, std / kept)


def with_means_released(samples: Samples, columns: Columns, budget: Budget) -> Columns:
    (rows, sample, _), d = samples, samples.rows.d
    noise = 2 * math.sqrt(d) / (rows.weight * budget.mu)
    free = free_radius(math.sqrt(d), noise, rows.weight)
    divisors = columns.divisors(_cell_room(free**2, _usual_radius(d)))
    rows, sample = (transforms.rescaled(each, columns.centre, divisors) for each in (rows, sample))
    radius = private_clip(
        "means clip",
        transforms.powers(transforms.squared_lengths(sample), 0.5),
        budget,
        guess=math.sqrt(d + 2),
        noise_factor=2 * math.sqrt(d),
        n=rows.weight,
        least=free,
    ).radius
    shift, std = budget.release("means", mean_offset(rows, np.zeros(d), radius, "means"))
    shift, std = shift * divisors / columns.filled, std * divisors / columns.filled
    doubt = np.maximum(columns.centre_std, np.abs(shift) - std)
    may_move = columns.varies | (np.abs(shift) > SURE_Z * std)  # A constant keeps its value.
    trust = np.where(may_move, 1 / (1 + (std / doubt) ** 2), 0.0)
    return replace(columns, centre=columns.centre + trust * shift, centre_std=std * np.sqrt(trust))


def _cell_room(square: float, usual: float) -> float:
    """Of a clip's `square`, one far cell may take all that the `usual` rest of its row leaves."""
    return max(square - usual, usual)


def _usual_radius(d: int) -> float:
    """The length that an ordinary row's vector of squares seldom passes."""
    return 6 + 2 * math.sqrt(d)
