"""Describing each column of a wide table, on the low-rank route.

With so many columns, the search's histograms are noisy enough to give a few a false scale.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdppca._analysis.columns import Columns, with_mean_squares
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import FIRM_Z, SURE_Z
from skdppca._mechanisms.common import moments
from skdppca._mechanisms.common.columns import Description, describe_columns
from skdppca._mechanisms.common.limits import fit_limits
from skdppca._mechanisms.common.samples import side_sample
from skdppca._mechanisms.common.tails import TO_CAP
from skdppca._mechanisms.common.walk import (
    AGAIN_SHARE,
    walked,
)
from skdppca._statistics import transforms
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

SCALES_SHARE = 0.3  # of the fit's budget, only to standardize

_ONLY_A_BOUND = 1.4  # times the variances' scale: a larger one from the zoom may be no more
_LOST_ERROR = 0.3  # in a log scale whose variance is under twice its noise
_PILED = 0.58  # of the cap: with a true scale, the cells seldom lie this far out on average
_HUGE_SCALE = 30  # times that of the median column


def described_standardized(
    dense: Rows, known: Known, budget: Budget
) -> tuple[Columns, Array, Shortfalls]:
    """As on the dense route. Columns in doubt are described again, the far ones from nearer by."""
    (columns, *_, limits, shortfalls), doubts = _capped_scales(
        dense, known, budget.part(SCALES_SHARE)
    )
    is_far, is_missed, is_lost = doubts
    if is_missed.any():
        table, origin = transforms.capped(dense, known.bounds), np.zeros(dense.d)
        if is_far.any():
            part = budget.part(AGAIN_SHARE * math.sqrt(is_far.mean()))
            origin[is_far] = _nearby(table.columns(is_far), columns.at(is_far), part)
        table, origin = transforms.rescaled(table, origin).columns(is_missed), origin[is_missed]
        part = budget.part(SCALES_SHARE * math.sqrt(is_missed.mean()))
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


def described_raw(dense: Rows, known: Known, budget: Budget) -> tuple[Columns, Shortfalls]:
    """The centre as on the dense route, with a scale of 1 for all columns."""
    columns, samples, *_, shortfalls = describe_columns(dense, known, budget)
    columns = moments.with_means_released(samples, columns, budget)
    # Noise can give one of so many columns a huge scale. Its centre would then swamp every row.
    usual = np.median(columns.scale[columns.varies]) if columns.varies.any() else 0.0
    is_huge = columns.scale > _HUGE_SCALE * usual
    is_noise = is_huge & (np.abs(columns.centre) < SURE_Z * columns.centre_std)
    centre, centre_std = np.where(is_noise, 0.0, [columns.centre, columns.centre_std])
    return replace(Columns.of(centre, centre_std, 1, 0), observed=columns.filled), shortfalls
