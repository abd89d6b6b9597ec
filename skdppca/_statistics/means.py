"""Means of clipped rows."""

import math

import numpy as np

from skdppca._rows import Rows
from skdppca._statistics.signs import Winsorized
from skdppca._typing import Array
from skdppca.privacy import Statistic


def column_sums(chunk: Array) -> Array:
    return np.ones(len(chunk)) @ chunk


def exact_mean(rows: Rows, label: str) -> Statistic:
    """The plain mean, for the non-private mode."""
    rough = rows.sum(column_sums, label) / rows.n
    # A second pass recovers the digits lost when the mean dwarfs the spread.
    correction = rows.sum(lambda chunk: column_sums(chunk - rough)) / rows.n
    return Statistic(rough + np.nan_to_num(correction), math.inf)


def mean_offset(rows: Rows, centre: Array, radius: float, label: str | None = None) -> Statistic:
    """The mean of the offsets from `centre`, each shortened to at most `radius`.

    Proof: two vectors in a ball of that radius are at most twice the radius apart.
    """
    sign = Winsorized(radius)

    def clipped_sum(chunk: Array) -> Array:
        vectors, factors = sign.factored(chunk, centre)
        return factors @ vectors

    return Statistic(rows.sum(clipped_sum, label) * (radius / rows.n), 2 * radius / rows.n)


def clipped_means(
    rows: Rows, origin: Array | float, low: Array | float, high: Array | float
) -> list[Statistic]:
    """For each column, the mean of its values less `origin`, clipped to [low, high].

    Proof: a row moves its term by at most the width of the interval.
    """
    means = rows.sum(lambda chunk: column_sums(clip(chunk - origin, low, high))) / rows.n
    widths = np.broadcast_to(np.subtract(high, low), rows.d)
    return [Statistic(mean, width / rows.n) for mean, width in zip(means, widths, strict=True)]


def mean_in_cube(rows: Rows) -> Statistic:
    """The mean of the rows, each clipped to the unit cube.

    Proof: the cube's diagonal is sqrt(d) long.
    """
    total = rows.sum(lambda chunk: column_sums(clip(chunk, 0.0, 1.0)))
    return Statistic(total / rows.n, math.sqrt(rows.d) / rows.n)


def mean_in_orthant(rows: Rows, largest_entry: float, radius: float) -> Statistic:
    """The mean of the rows, each clipped to [0, largest_entry] and then shortened to `radius`.

    Proof: non-negative a and b have a.b >= 0, so |a - b|**2 <= |a|**2 + |b|**2 <= 2 radius**2.
    """
    boxed = rows.map(lambda chunk: clip(chunk, 0.0, largest_entry), rows.d)
    mean = mean_offset(boxed, np.zeros(rows.d), radius, "variances").value
    return Statistic(mean, math.sqrt(2) * radius / rows.n)


def clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """Like np.clip, but NaN, which overflow leaves behind, goes to `high`."""
    clipped = np.fmin(values, high)
    return np.maximum(clipped, low, out=clipped)
