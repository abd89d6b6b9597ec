"""Each column's mean and variance, in whatever units it has."""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._mechanisms.centre import column_modes, refine_mean
from skdppca._mechanisms.scree.adaptive import adaptive_means
from skdppca._mechanisms.scree.squares import headroom
from skdppca._mechanisms.search import search_sample, typical_lengths
from skdppca._rows import Rows
from skdppca._statistics.counts import LengthCounts
from skdppca._statistics.means import clip, column_sums, exact_mean, mean_in_cube
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic


@dataclass(frozen=True)
class Moments:
    """Released means and variances, and for each column whether they can be trusted."""

    means: Array
    variances: Array | None
    found: Array


def exact_moments(rows: Rows, with_variances: bool, budget: Budget) -> Moments:
    means = budget.gaussian("means", exact_mean(rows, "means"))
    variances = None
    if with_variances:
        squares = rows.sum(lambda chunk: column_sums((chunk - means) ** 2))
        variances = budget.gaussian("variances", Statistic(squares / rows.n, math.inf))
    return Moments(means, variances, np.ones(rows.d, dtype=bool))


def bounded_moments(
    rows: Rows, low: Array, high: Array, with_variances: bool, budget: Budget
) -> Moments:
    width = high - low
    unit = rows.map(lambda chunk: clip((chunk - low) / width, 0.0, 1.0), rows.d)
    part = budget.part(0.2 if with_variances else 1.0)
    means = np.clip(part.gaussian("means", mean_in_cube(unit)), 0.0, 1.0)
    if not with_variances:
        return Moments(low + means * width, None, np.ones(rows.d, dtype=bool))
    reach = np.maximum(means, 1 - means)
    squares = mean_in_cube(unit.map(lambda chunk: ((chunk - means) / reach) ** 2, rows.d))
    noise = budget.noise_scale(squares)
    noisy = budget.gaussian("variances", squares)
    variances = np.minimum(np.maximum(noisy, noise) * reach**2, 0.25) * width**2
    return Moments(low + means * width, variances, noisy >= noise)


def unbounded_moments(rows: Rows, with_variances: bool, budget: Budget) -> Moments:
    """Find each column's unit and rough place, then treat the rescaled rows as vectors.

    Clipping whole rows costs far less than clipping each column, most of all in sparse tables,
    as no row is extreme in every column at once.
    """
    d, sample = rows.d, search_sample(rows, budget.part(0.1))
    gaps = LengthCounts(sample, lambda chunk: np.abs(chunk[1::2] - chunk[:-1:2]))
    part = budget.part(0.5)
    scales = typical_lengths("column scales", gaps, part, octaves=1.0)
    units, found = scales.lengths, scales.found
    # A column with no scale may be constant, so width 0 looks for its exact value.
    part = budget.part(0.25, enough=50 * math.sqrt(d) / sample.n)
    modes, cleared = column_modes(sample, 3 * units * found, part)

    # The box keeps a column that was misjudged from deciding the clip of all the others.
    box = 4 * headroom(rows.n, budget)

    def rescale(chunk: Array) -> Array:
        return clip((chunk - modes) / units, -box, box) * found

    scaled = rows.map(rescale, d)
    part = budget.part(0.25 if with_variances else 1.0)
    offsets, _ = refine_mean(
        "means", scaled, sample.map(rescale, d), np.zeros(d), math.sqrt(d), part
    )
    means = modes + offsets * units * found
    trusted = found & (cleared | (np.abs(offsets) < 2))
    if not with_variances:
        return Moments(means, None, trusted | (cleared & ~found))

    squares = rows.map(lambda chunk: ((chunk - means) / units) ** 2 * trusted, d)
    noisy = adaptive_means(squares, np.ones(d), budget, measured=True)
    variances = np.where(trusted, np.maximum(noisy.values, noisy.noise), 1.0) * units**2
    # The gaps alone show a variance of about half their nonzero share, in these units. A floor
    # below that is close enough; one above it may hide a far smaller variance.
    resolved = np.maximum(noisy.values, scales.nonzero_shares / 2) > noisy.noise
    return Moments(means, variances, trusted & resolved)
