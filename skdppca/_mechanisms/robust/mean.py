"""A centre that is also right in columns whose units are far smaller than the others'."""

import math
from dataclasses import replace

import numpy as np

from skdppca._mechanisms.common.centre import Centre, private_centre
from skdppca._mechanisms.common.moments import private_means
from skdppca._mechanisms.common.quantiles import search_sample
from skdppca._statistics.means import mean_in_orthant
from skdppca._statistics.signs import Sign
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_PROBE_SHARE, _PROBE_ENOUGH, _HOPELESS_NOISE, _COLUMNS_SHARE = 0.05, 100, 0.15, 0.55
# A column's part of the squared distances is small below this share of an equal part.
_SMALL, _CLEAR = 0.05, 3
# Or the units are mixed if this share of the columns, in effect, makes up those distances.
_FEW_COLUMNS = 0.35
_TOLERABLE_ERROR = 0.05  # in a column's deviations


def private_mean(rows: Rows, budget: Budget) -> tuple[Centre, bool]:
    """The centre, and whether its error is small in the columns with small units."""
    if budget.exact or rows.d == 1:
        return private_centre(rows, budget), True
    sample = search_sample(rows, budget)
    if not (small := _small_columns(sample, budget)).any():
        return private_centre(rows, budget, sample), True
    # The noise of `private_centre` is alike in every column, so these get their own means.
    table, no_bounds = sample.columns(small), np.full((2, small.sum()), np.nan)
    own = private_means(table, table, no_bounds, budget.part(_COLUMNS_SHARE), 1.0, gaps=False)
    centre = private_centre(rows, budget, sample)
    swamped = centre.error / math.sqrt(rows.d) > _TOLERABLE_ERROR * own.frame.deviation
    better = own.frame.placed & (swamped | ~own.frame.found)
    mean, core, places = centre.mean.copy(), centre.core.copy(), np.flatnonzero(small)[better]
    mean[places] = core[places] = own.means[better]
    return replace(centre, mean=mean, core=core), bool(own.frame.placed.all())


def _small_columns(sample: Rows, budget: Budget) -> Array:
    def squared_signs(first: Array, second: Array) -> Array:
        vectors, factors = Sign().factored(first, second)
        return (vectors * factors[:, None]) ** 2

    d = sample.d
    exact = mean_in_orthant(sample.paired(squared_signs, d), 1.0, 1.0)
    part = budget.part(_PROBE_SHARE, enough=exact.sensitivity * _PROBE_ENOUGH * d)
    if (noise := part.noise_scale(exact)) * d**0.25 > _HOPELESS_NOISE:
        return np.zeros(d, dtype=bool)
    parts = part.gaussian("centre, units", exact)
    large = parts > _CLEAR * noise
    total = parts[large].sum()
    if (
        total > 0.5
        and total**2 < _FEW_COLUMNS * d * (parts[large] ** 2).sum()
        and parts[~large].sum() < max(_SMALL, noise * d**0.5)
    ):
        return parts < max(_SMALL * total, _CLEAR * noise)
    return parts + _CLEAR * noise < _SMALL * parts.sum() / d
