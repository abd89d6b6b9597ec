"""Reading a column's distribution from a noisy histogram, and choosing the next one's edges.

Each edge has a bin to itself, for the values that equal it. Tied values are nearly always round
numbers, such as 0 or 40, so edges are put on the roundest number near where they are wanted.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from skdppca._analysis.thresholds import CLEAR_Z, FIRM_Z, LIKELY_Z
from skdppca._support.typing import Array

_FIRST_REACH = 4.5  # the first edges reach sinh of this many scales from the centre
_RAREST = 0.002  # the later ones leave at least this share at each end
_OPEN_WIDTH = 2  # a bin with no outer edge is taken to be this many times as wide as the next


class Marginal(NamedTuple):
    """A distribution function that is linear between its knots. A tie is two knots at one value."""

    values: Array
    ranks: Array
    widest: float = 0.0  # the largest share in one bin that is no tie: how coarse it may be

    def quantiles(self, ranks: Array) -> Array:
        return np.interp(ranks, self.ranks, self.values)

    @property
    def ties(self) -> Array:
        return self.values[1:][(np.diff(self.values) == 0) & (np.diff(self.ranks) > 0)]


def first_edges(centre: float, scale: float, count: int) -> Array:
    return _rounded(centre + scale * np.sinh(np.linspace(-_FIRST_REACH, _FIRST_REACH, count)))


def next_edges(marginal: Marginal, count: int, std: float) -> Array:
    """Edges with like shares between them, and smaller ones toward the ends."""
    end = min(max(CLEAR_Z * std, _RAREST), 1 / count)
    even, normal = np.linspace(end, 1 - end, count), ndtr(np.linspace(1, -1, count) * ndtri(end))
    return np.union1d(_rounded(marginal.quantiles((even + normal) / 2)), marginal.ties)


def with_tie_bins(edges: list[Array]) -> Array:
    """A row of edges for each column, in which bin 2 i + 1 holds only the value of edge i."""
    edges = [np.nan_to_num(own) for own in edges]
    table = np.full((len(edges), 2 * max(map(len, edges))), np.inf)
    for row, own in zip(table, edges, strict=True):
        row[: 2 * len(own)] = np.column_stack([np.nextafter(own, -np.inf), own]).ravel()
    return np.maximum.accumulate(table, axis=1)


def from_shares(edges: Array, shares: Array, std: float, scale: float) -> Marginal:
    """From one column's noisy shares in the bins of `with_tie_bins`."""
    between, at = shares[: 2 * len(edges) + 1 : 2].copy(), shares[1 : 2 * len(edges) : 2]
    tied = at > CLEAR_Z * std
    if at[~tied].sum() > FIRM_Z * std * math.sqrt(len(at)):  # Many small ties, as of ages.
        between += np.convolve(at * ~tied, [0.5, 0.5])
    beside_tie = np.convolve(tied, [1, 1]) > 0
    between[beside_tie & (between < FIRM_Z * std)] = 0.0
    cleaned = np.column_stack([between, np.append(at * tied, 0.0)]).ravel()[:-1]

    gaps = np.diff(edges)[[0, -1]] if len(edges) > 1 else np.full(2, scale)
    low, high = edges[[0, -1]] + _OPEN_WIDTH * gaps * [-1, 1]
    values = np.r_[low, edges.repeat(2), high]
    # Beyond the clear bins there is mostly noise, so one more bin stands for all of a tail.
    clear = np.flatnonzero(cleaned >= min(LIKELY_Z * std, cleaned.max()))
    first, last = max(clear[0] - 2, 0), min(clear[-1] + 2, len(cleaned) - 1)
    ranks = np.maximum.accumulate(np.append(0.0, cleaned[first : last + 1].cumsum()).clip(0))
    if not ranks[-1] > 0:
        return Marginal(np.array([low, high]), np.array([0.0, 1.0]), 1.0)
    # Only the bins that hold something bound the range.
    rising = np.flatnonzero(np.diff(ranks) > 0)
    knots = np.union1d(rising, rising + 1)
    return Marginal(values[first:][knots], ranks[knots] / ranks[-1], between.max() / ranks[-1])


def _rounded(points: Array) -> Array:
    """Each of these ascending points, moved to the roundest number that is nearest to it."""
    points = np.unique(points)
    if len(points) < 2:
        return points
    halves = np.diff(points) / 2
    lows, highs = points - np.append(halves[0], halves), points + np.append(halves, halves[-1])
    power = np.ceil(np.log10(highs - lows))
    roundest = _nearest_multiple(lows / 2 + highs / 2, power)
    for candidate in _nearest_multiple(points, power - 1), roundest:
        points = np.where((lows <= candidate) & (candidate <= highs), candidate, points)
    return np.unique(points + 0.0)


def _nearest_multiple(points: Array, power: Array) -> Array:
    """Of 10**power, as the float that its decimal digits would give."""
    down, up = 10.0 ** power.clip(0), 10.0 ** (-power).clip(0)
    return np.round(points / down * up) * down / up
