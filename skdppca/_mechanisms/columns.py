"""Each column's mean and variance, in whatever units it has."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skdppca._mechanisms.centre import BIN_WIDTH, column_modes, refine_mean
from skdppca._mechanisms.scree.adaptive import adaptive_means
from skdppca._mechanisms.scree.squares import headroom
from skdppca._mechanisms.search import search_sample, typical_lengths
from skdppca._records import Moments, Outcome
from skdppca._rows import Rows
from skdppca._statistics.bounds import clip
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.exact import exact_mean, plain_mean
from skdppca._statistics.means import mean_in_box
from skdppca._typing import Array
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_BOUNDED_MEAN_SHARE = 0.2
_SAMPLE_SHARE, _SCALE_SHARE, _BINS_SHARE, _BINS_ENOUGH, _MEAN_SHARE = 0.1, 0.5, 0.25, 50, 0.25
_BOX_IN_HEADROOMS = 4
_NEAR_THE_ORIGIN = 2  # units; a column whose bin was not found is trusted only there


def private_moments(
    rows: Rows,
    budget: Budget,
    *,
    columns: Sequence[Any],
    bounds: tuple[Array, Array] | None,
    with_means: bool,
    with_variances: bool,
) -> Outcome:
    if not (with_means or with_variances):
        moments = Moments(None, None, np.ones(rows.d, dtype=bool))
    elif bounds is not None:
        moments = _bounded_moments(rows, *bounds, with_variances, budget)
    elif budget.exact:
        moments = _exact_moments(rows, with_variances, budget)
    else:
        moments = _unbounded_moments(rows, with_variances, budget)
    lost = [name for name, found in zip(columns, moments.found, strict=True) if not found]
    message = (
        f"The scale of columns {lost} could not be found within the budget. They may be "
        "constant or nearly so. Use more rows, fewer columns, a larger eps or tight bounds."
    )
    return Outcome.checked(moments, {message: not lost})


def _exact_moments(rows: Rows, with_variances: bool, budget: Budget) -> Moments:
    means = budget.gaussian("means", exact_mean(rows, "means"))
    variances = None
    if with_variances:
        squares = rows.map(lambda values: (values - means) ** 2, rows.d)
        variances = budget.gaussian("variances", plain_mean(squares))
    return Moments(means, variances, np.ones(rows.d, dtype=bool))


def _bounded_moments(
    rows: Rows, low: Array, high: Array, with_variances: bool, budget: Budget
) -> Moments:
    width, d = high - low, rows.d
    unit = rows.map(lambda values: clip((values - low) / width, 0.0, 1.0) - 0.5, d)
    part = budget.part(_BOUNDED_MEAN_SHARE if with_variances else 1.0)
    offsets = np.clip(part.gaussian("means", mean_in_box(unit, -0.5, 0.5)), -0.5, 0.5)
    means = low + (offsets + 0.5) * width
    if not with_variances:
        return Moments(means, None, np.ones(d, dtype=bool))
    reach = 0.5 + np.abs(offsets)
    squares = mean_in_box(unit.map(lambda values: ((values - offsets) / reach) ** 2, d), 0.0, 1.0)
    noise = budget.noise_scale(squares)
    noisy = budget.gaussian("variances", squares)
    variances = np.minimum(np.maximum(noisy, noise) * reach**2, 0.25) * width**2
    return Moments(means, variances, noisy >= noise)


def _unbounded_moments(rows: Rows, with_variances: bool, budget: Budget) -> Moments:
    """Find each column's unit and rough place, then treat the rescaled rows as vectors.

    Clipping whole rows costs far less than clipping each column, most of all in sparse tables,
    as no row is extreme in every column at once.
    """
    d, sample = rows.d, search_sample(rows, budget.part(_SAMPLE_SHARE))
    gaps = LengthCounts(sample.paired(lambda first, second: np.abs(first - second), d))
    scales = typical_lengths("column scales", gaps, budget.part(_SCALE_SHARE), octaves=1.0)
    units, found = scales.lengths, scales.found
    # A column with no scale may be constant, so width 0 looks for its exact value.
    part = budget.part(_BINS_SHARE, enough=_BINS_ENOUGH * math.sqrt(d) / sample.mass)
    modes, cleared = column_modes(sample, BIN_WIDTH * units * found, part)

    # The box keeps a column that was misjudged from deciding the clip of all the others.
    box = _BOX_IN_HEADROOMS * headroom(rows.mass, budget)

    def rescale(values: Array) -> Array:
        return clip((values - modes) / units, -box, box) * found

    scaled = rows.map(rescale, d)
    part = budget.part(_MEAN_SHARE if with_variances else 1.0)
    offsets, _ = refine_mean(
        "means", scaled, sample.map(rescale, d), np.zeros(d), math.sqrt(d), part
    )
    means = modes + offsets * units * found
    trusted = found & (cleared | (np.abs(offsets) < _NEAR_THE_ORIGIN))
    if not with_variances:
        return Moments(means, None, trusted | (cleared & ~found))

    squares = rows.map(lambda values: ((values - means) / units) ** 2 * trusted, d)
    noisy = adaptive_means(squares, np.ones(d), budget, measured=True)
    variances = np.where(trusted, np.maximum(noisy.values, noisy.noise), 1.0) * units**2
    # The gaps alone show a variance of about half their nonzero share, in these units. A floor
    # below that is close enough; one above it may hide a far smaller variance.
    resolved = np.maximum(noisy.values, scales.nonzero_shares / 2) > noisy.noise
    return Moments(means, variances, trusted & resolved)
