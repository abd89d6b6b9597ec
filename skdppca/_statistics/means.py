"""Means of clipped rows. The proofs are those of their sets, in `bounds`."""

import numpy as np

from skdppca._statistics.bounds import Ball, Box, Orthant, bounded_mean, bounded_sum
from skdppca._statistics.rounding import allowance
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Statistic


def mean_offset(rows: Rows, centre: Array, radius: float, label: str | None = None) -> Statistic:
    """The mean of the offsets from `centre`, each shortened to at most `radius`."""
    return bounded_mean(rows, Ball(centre, radius), label, factor=radius)


def clipped_means(
    rows: Rows, origin: Array | float, low: Array | float, high: Array | float
) -> list[Statistic]:
    """For each column, the mean of its values less `origin`, clipped to [low, high]."""
    box = Box(low, high)
    means = bounded_mean(rows.map(lambda values: values - origin, rows.d), box).value
    return list(map(Statistic, means, box.widths(rows.d) * (1 + allowance(rows)) / rows.weight))


def mean_in_box(rows: Rows, low: float, high: float) -> Statistic:
    """The mean of the rows, with each value clipped to [low, high]."""
    return bounded_mean(rows, Box(low, high))


def mean_in_orthant(rows: Rows, largest_entry: float, radius: float) -> Statistic:
    """The mean of the rows, each clipped to [0, largest_entry] and then shortened to `radius`."""
    return bounded_mean(rows, Orthant(largest_entry, radius), "variances", factor=radius)


def total_weight(rows: Rows) -> Statistic:
    """The sum of the weights."""
    return bounded_sum(rows.map(lambda values: np.ones((len(values), 1)), 1), Box(0.0, 1.0))
