"""A centre that is also right in columns whose units are far smaller than the others'."""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._mechanisms.common.columns import describe_columns
from skdppca._mechanisms.common.moments import with_means_released
from skdppca._mechanisms.common.samples import side_sample
from skdppca._mechanisms.robust.centre import Centre, private_centre
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_orthant
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_PROBE_SHARE = 0.05  # each column's share of the squared distances between rows
_PROBE_ENOUGH = 100  # times d: an equal share is then this many standard deviations of the noise
_COLUMNS_SHARE = 0.55  # the means of the small columns, if there are any

_HOPELESS_NOISE = 0.15  # over d**0.25: skip a probe that would be noisier
_SMALL = 0.05  # a column is small below this part of an equal share
_MIN_Z = 3  # standard deviations of the probe's noise
_FEW_COLUMNS = 0.35  # all but the large ones are small if, in effect, this share make the distances
_TOLERABLE_ERROR = 0.05  # of the common centre, in a column's standard deviations


def private_mean(rows: Rows, budget: Budget) -> tuple[Centre, Shortfalls]:
    if budget.exact or rows.d == 1:
        return private_centre(rows, budget), ()
    sample = side_sample(rows, budget)
    if not (small := _small_columns(sample, budget)).any():
        return private_centre(rows, budget, sample), ()
    # The noise of `private_centre` is alike in every column, so these get their own means.
    table, part = sample.columns(small), budget.part(_COLUMNS_SHARE)
    known = replace(Known.nothing(table.d), complete=True)
    described = describe_columns(table, known, part)
    own = with_means_released(described.samples, described.columns, part)
    centre = private_centre(rows, budget, sample)
    swamped = centre.error / math.sqrt(rows.d) > _TOLERABLE_ERROR * own.scale
    better = ~own.varies | (swamped & (own.centre_std < centre.error / math.sqrt(rows.d)))
    mean, core, places = centre.mean.copy(), centre.core.copy(), np.flatnonzero(small)[better]
    mean[places] = core[places] = own.centre[better]
    lost = own.varies & ~own.is_measured
    return replace(centre, mean=mean, core=core), Code.MIXED_SCALES.when(lost.any())


def _small_columns(sample: Rows, budget: Budget) -> Array:
    d, exact = sample.d, mean_in_orthant(transforms.pair_shares(sample), 1.0, 1.0)
    part = budget.part(_PROBE_SHARE, enough=exact.sensitivity * _PROBE_ENOUGH * d)
    if part.noise_scale(exact) * d**0.25 > _HOPELESS_NOISE:
        return np.zeros(d, dtype=bool)
    shares, std = part.release("centre, units", exact)
    large = shares > _MIN_Z * std
    total = shares[large].sum()
    few_are_large = total > 0.5 and total**2 < _FEW_COLUMNS * d * (shares[large] ** 2).sum()
    if few_are_large and shares[~large].sum() < max(_SMALL, std * d**0.5):
        return shares < max(_SMALL * total, _MIN_Z * std)
    return shares + _MIN_Z * std < _SMALL * shares.sum() / d
