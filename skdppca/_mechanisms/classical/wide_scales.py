"""The centre and the scales on the low-rank route.

The widest tables cannot afford to describe each column, and `walk` to their centre. For the
scales, each round divides the columns by their released standard deviations, so that smaller ones
show in the next.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdppca._analysis.columns import Columns, with_mean_squares
from skdppca._analysis.components import Analysis, within_reach
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import FIRM_Z, SURE_Z
from skdppca._mechanisms.common import moments
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._mechanisms.common.columns import Description, affordance, describe_columns
from skdppca._mechanisms.common.limits import fit_limits
from skdppca._mechanisms.common.missing import observed_shares
from skdppca._mechanisms.common.samples import side_sample
from skdppca._mechanisms.common.tails import TO_CAP
from skdppca._mechanisms.common.walk import (
    AGAIN_SHARE,
    LENGTH_SHARE,
    affine_of,
    per_typical_length,
    stepped,
    walked,
)
from skdppca._statistics import transforms
from skdppca._statistics.offsets import mean_of_squares, squared_lengths
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

# Of the fit's budget.
_CENTRE_SHARE = 0.06
_DESCRIPTION_SHARE = 0.1  # instead, if each column is described on its own
_SCALES_SHARE = 0.3  # only to standardize

_ROUNDS, _GROWTH = 4, 1.7  # for the scales, and each one's share over the one before
_ROUND_MEAN_SHARE = 0.3  # of such a round, for one more step
_MOST_DESCRIBED = 500  # columns, for a centre; four times as many for their scales
_DESCRIPTION_NEEDS = 45
_ONLY_A_BOUND = 1.4  # times the variances' scale: a larger one from the zoom may be no more
_LOST_ERROR = 0.3  # in a log scale whose variance is under twice its noise
_PILED = 0.58  # of the cap: with a true scale, the cells seldom lie this far out on average
_HUGE_SCALE = 30  # times that of the median column
_FARTHEST_CENTRE = 1e60  # scales, so that the rounds' fourth powers cannot overflow
_TRADEOFF = Tradeoff(bias=0.4, free=1.0)


class Start(NamedTuple):
    columns: Columns  # without `standardize`, all have one scale: the length of a typical row
    limits: Array
    total: float  # a typical row's squared length, in those scales
    is_centred: bool  # whether the centre was found
    shortfalls: Shortfalls


def starting_point(
    rows: Rows, sample: Rows, known: Known, settings: Analysis, budget: Budget
) -> Start:
    """`sample` is of the table as it is stored."""
    d, centre, standardize = rows.d, settings.centre, settings.standardized
    limits, is_centred, is_too_far = known.bounds, True, False
    affordable = _DESCRIPTION_NEEDS < affordance(rows, budget) < math.inf
    if affordable and standardize and d <= 4 * _MOST_DESCRIBED:
        columns, limits, shortfalls = _described_standardized(rows, known, budget)
    elif affordable and centre is None and d <= _MOST_DESCRIBED:
        columns, shortfalls = _described_raw(rows, known, budget.part(_DESCRIPTION_SHARE))
        part, error = budget.part(AGAIN_SHARE), math.hypot(*columns.centre_std)
        columns, is_centred = walked(rows.as_stored(), sample, known, columns, part, error)
    else:
        columns, is_centred = _of_whole_rows(rows.as_stored(), sample, known, settings, budget)
        shortfalls = Code.COLUMN_SCALE_NOT_FOUND.of_columns(~columns.is_measured, known.names)
    total = max(float(columns.observed @ columns.is_measured), 1.0) if standardize else 1.0
    if standardize and centre is not None:
        offset = (centre - columns.centre) / columns.scale
        offset, is_too_far = within_reach(offset, _FARTHEST_CENTRE)
        columns = replace(columns, centre=columns.centre + offset * columns.scale)
        total += offset @ offset
    shortfalls += Code.CENTRE_NOT_FOUND.when(not is_centred) + Code.CENTRE_TOO_FAR.when(is_too_far)
    return Start(columns, limits, total, is_centred, shortfalls)


def _of_whole_rows(
    rows: Rows, sample: Rows, known: Known, settings: Analysis, budget: Budget
) -> tuple[Columns, bool]:
    """For a table too wide to describe. Also return whether the centre was found."""
    observed = observed_shares(rows, sample, known, budget)
    columns = Columns.of(np.zeros(rows.d), 0.0, 1.0, 0.0)
    columns, part = (
        replace(columns, observed=observed + (observed == 0)),
        budget.part(_CENTRE_SHARE),
    )
    if settings.centre is not None and not settings.standardized:
        return per_typical_length(sample, known, replace(columns, centre=settings.centre), part)
    if public := known.public:
        scale = np.where(public.scale > 0, public.scale, public.scale.max() or 1.0)
        columns = replace(columns, centre=public.centre, scale=scale**settings.standardized)
    columns, is_centred = walked(rows, sample, known, columns, part)
    if not is_centred:
        columns, is_centred = walked(rows, sample, known, columns, budget.part(AGAIN_SHARE))
    if settings.standardized:
        columns = _standardized(rows, sample, known, columns, budget.part(_SCALES_SHARE))
    return columns, is_centred


def _described_standardized(
    dense: Rows, known: Known, budget: Budget
) -> tuple[Columns, Array, Shortfalls]:
    """As on the dense route. Columns in doubt are described again, the far ones from nearer by."""
    (columns, *_, limits, shortfalls), doubts = _capped_scales(
        dense, known, budget.part(_SCALES_SHARE)
    )
    is_far, is_missed, is_lost = doubts
    if is_missed.any():
        table, origin = transforms.capped(dense, known.bounds), np.zeros(dense.d)
        if is_far.any():
            part = budget.part(AGAIN_SHARE * math.sqrt(is_far.mean()))
            origin[is_far] = _nearby(table.columns(is_far), columns.at(is_far), part)
        table, origin = transforms.rescaled(table, origin).columns(is_missed), origin[is_missed]
        part = budget.part(_SCALES_SHARE * math.sqrt(is_missed.mean()))
        (again, *_, offsets, _), doubts = _capped_scales(table, Known.nothing(table.d), part)
        columns = columns.updated(is_missed, replace(again, centre=origin + again.centre))
        limits[:, is_missed] = (origin + offsets).clip(*known.bounds[:, is_missed])
        is_lost[is_missed] = doubts.is_lost | again.is_empty
    shortfalls += Code.COLUMN_SCALE_NOT_FOUND.of_columns(is_lost, known.names)
    return replace(columns, observed=columns.filled), limits, shortfalls


def _nearby(table: Rows, columns: Columns, budget: Budget) -> Array:
    """A point beside each far column's values."""
    stored, unknown = table.as_stored(), Known.nothing(table.d)
    # The centre of a far column tells more of its unit than its scale does.
    start = replace(columns, scale=np.maximum(np.abs(columns.centre), columns.scale))
    near, _ = walked(stored, side_sample(stored, budget), unknown, start, budget)
    # From the very centre, a common value there would seem to be the column's whole spread.
    return near.centre - near.scale / math.sqrt(table.d)


class _Doubts(NamedTuple):
    is_far: Array  # too far from 0 for the zoom to have reached its spread
    is_missed: Array  # those, and the others that are worth a second description
    is_lost: Array  # to be named, unless that finds them


def _capped_scales(dense: Rows, known: Known, budget: Budget) -> tuple[Description, _Doubts]:
    """The scales of the capped table. None of them is 0."""
    mu_n = dense.weight * budget.mu
    described = describe_columns(dense, known, budget, TO_CAP)
    zoomed = described.columns
    centred, divisors, squares = moments.squares_released(described.samples, zoomed, budget)
    columns = with_mean_squares(centred, divisors, squares)
    # A column too narrow for its bins seems constant, or to vary by the error of its centre.
    is_reached = zoomed.is_measured & (_ONLY_A_BOUND * columns.scale > zoomed.scale)
    distance = np.abs(columns.centre) * (zoomed.varies & ~is_reached)
    is_far = distance > SURE_Z * columns.scale
    # A zoom can also settle on far too large a scale. The variance is then lost in its noise.
    is_false = zoomed.is_measured & ~is_reached & (columns.scale_error > _LOST_ERROR)
    # Or on far too small a one, at a value that half of the cells have. The rest are then capped.
    caps = np.ptp(fit_limits(zoomed, mu_n, tight=True), axis=0) / 2
    is_piled = np.hypot(columns.centre - zoomed.centre, columns.scale) > _PILED * caps
    is_false |= is_piled & zoomed.varies & ~known.flags
    is_lost = (distance > SURE_Z * zoomed.span) | columns.unmeasured(constant_too=zoomed.varies)
    scale = np.where(columns.varies, columns.scale, _faint_scales(columns, divisors, squares))
    doubts = _Doubts(is_far, is_far | is_false | is_lost, is_lost)
    return described._replace(columns=replace(columns, scale=scale)), doubts


def _faint_scales(columns: Columns, divisors: Array, squares: Noisy) -> Array:
    """For the columns that seem constant: their span, unless together they show a variance.

    Many are then rare flags, and none has much more variance than the noise that hides it.
    """
    z = (squares.estimate / squares.std)[~columns.varies & ~columns.is_empty]
    if z.sum() <= FIRM_Z * math.sqrt(len(z)):
        return columns.span
    return np.sqrt(np.maximum(squares.estimate, squares.std) / columns.filled) * divisors


def _described_raw(dense: Rows, known: Known, budget: Budget) -> tuple[Columns, Shortfalls]:
    """The centre as on the dense route, with a scale of 1 for all columns."""
    columns, samples, *_, shortfalls = describe_columns(dense, known, budget)
    columns = moments.with_means_released(samples, columns, budget)
    # Noise can give one of so many columns a huge scale. Its centre would then swamp every row.
    usual = np.median(columns.scale[columns.varies]) if columns.varies.any() else 0.0
    is_huge = columns.scale > _HUGE_SCALE * usual
    is_noise = is_huge & (np.abs(columns.centre) < SURE_Z * columns.centre_std)
    centre, centre_std = np.where(is_noise, 0.0, [columns.centre, columns.centre_std])
    return replace(Columns.of(centre, centre_std, 1, 0), observed=columns.filled), shortfalls


def _standardized(
    rows: Rows, sample: Rows, known: Known, scales: Columns, budget: Budget
) -> Columns:
    """With each column's standard deviation as its scale, or the noise that hides it."""
    for left in range(_ROUNDS, 0, -1):
        part = budget.parts(left, _GROWTH)[0]
        scales = stepped(rows, known, scales, part.part(_ROUND_MEAN_SHARE))[0]
        affine = affine_of(scales, known)
        radius, kept, _ = private_clip(
            "variances clip",
            transforms.powers(squared_lengths(sample, affine, 4), 0.5),
            part,
            guess=4 / rows.d**0.25,
            noise_factor=math.sqrt(2 * rows.d),
            n=rows.weight,
            tradeoff=_TRADEOFF,
        )
        squares, std = part.release("variances", mean_of_squares(rows, affine, radius))
        clear = squares > FIRM_Z * std
        variances = np.where(clear, squares / kept, FIRM_Z * std or 1.0)
        scales = replace(
            scales,
            scale=scales.scale * np.sqrt(variances / scales.observed),
            scale_error=np.where(clear, std / kept / variances / 2, np.inf),
        )
        if left > 1:
            guess = math.sqrt(max(clear.sum(), 1))
            scales, _ = per_typical_length(sample, known, scales, budget.part(LENGTH_SHARE), guess)
    return scales
