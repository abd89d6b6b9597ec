"""The centre and the scales on the low-rank route.

The widest tables cannot afford to describe each column, and `walk` to their centre. For the
scales, each round divides the columns by their released standard deviations, so that smaller ones
show in the next.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdppca._analysis.columns import Columns
from skdppca._analysis.components import Analysis, within_reach
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import FIRM_Z
from skdppca._mechanisms.classical.wide_columns import (
    SCALES_SHARE,
    described_raw,
    described_standardized,
)
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._mechanisms.common.columns import affordance
from skdppca._mechanisms.common.missing import observed_shares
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
from skdppca.privacy import Budget

# Of the fit's budget.
_CENTRE_SHARE = 0.06
_DESCRIPTION_SHARE = 0.1  # instead, if each column is described on its own

_ROUNDS, _GROWTH = 4, 1.7  # for the scales, and each one's share over the one before
_ROUND_MEAN_SHARE = 0.3  # of such a round, for one more step
_MOST_DESCRIBED = 500  # columns, for a centre; four times as many for their scales
_DESCRIPTION_NEEDS = 45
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
        columns, limits, shortfalls = described_standardized(rows, known, budget)
    elif affordable and centre is None and d <= _MOST_DESCRIBED:
        columns, shortfalls = described_raw(rows, known, budget.part(_DESCRIPTION_SHARE))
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
        columns = _standardized(rows, sample, known, columns, budget.part(SCALES_SHARE))
    return columns, is_centred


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
