"""Histograms."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from skdppca._statistics.bounds import bounded_mean, bounded_sum, clip
from skdppca._statistics.rounding import allowance
from skdppca._support.typing import Array, RowMap
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic

# These bear on accuracy only.
GRID_BINS = 2**62  # as many as an int64 can number
LOST_BITS = 2  # of a float, so that each of the rest has such a bin
_KEY_BITS = 16  # of a float: its sign, its exponent, and four more
_ROOT_TWO = 1 + 7 / 16  # as nearly as those bits allow


@dataclass(frozen=True)
class Bins:
    """For each column, a 1 in the bin of range(GRID_BINS) that `to_bins` names. Bin -1 is nowhere,
    and so is a missing cell.

    Proof: a person's part of each of the d histograms is non-negative with a sum of at most 1, so
    two are at most sqrt(2) apart (see `Orthant`).
    """

    to_bins: RowMap

    def diameter(self, d: int) -> float:
        return math.sqrt(2 * d)

    def total(self, chunk: Chunk) -> sparse.csr_array:
        bins, weights = self.to_bins(chunk.values), chunk.weights
        assert bins.shape == chunk.values.shape
        if chunk.observed is not None:
            bins = np.where(chunk.observed, bins, -1)
        if not weights.all():
            bins, weights = bins[weights > 0], weights[weights > 0]
        return _count(bins, weights)

    def confined(self, total: sparse.csr_array) -> sparse.csr_array:
        largest = max(total.data[first:last].sum() for first, last in pairwise(total.indptr))
        return total / max(largest, 1.0)


def histograms(rows: Rows, to_bins: RowMap) -> Statistic:
    """One sparse histogram for each column."""
    return bounded_sum(rows, Bins(to_bins))


def _dense_histograms(rows: Rows, to_bins: RowMap, size: int) -> Iterator[Statistic]:
    """As `histograms`, one column at a time. Bins past `size` are dropped."""
    counts = histograms(rows, to_bins).value
    for first, last in pairwise(counts.indptr):
        bins = np.minimum(counts.indices[first:last], size)
        dense = np.bincount(bins, counts.data[first:last], size + 1)[:-1]
        yield Statistic(dense, Bins(to_bins).diameter(1) * (1 + allowance(rows)))


def walk_counts(
    rows: Rows, low: float, growth: float, steps: int, rng: np.random.Generator
) -> Iterator[Statistic]:
    """For each column and i from 1 to `steps`, minus the drawn rows above low + growth**i - 1.

    Proof: a person brings one row, of weight 0 or 1. If that moves, comes or goes, a run of the
    counts moves by 1, all the same way. Several rows, or other weights, would break this. These
    are whole numbers, so they have no rounding error.
    """

    def first_step_at_or_above(values: Array) -> Array:
        places = np.ceil(np.log1p(clip(values, low, np.inf) - low) / math.log(growth))
        return (clip(places, 1, steps + 1) - 1).astype(np.int32)

    drawn = rows.one_row_each(rng, thinned=True)
    for histogram in _dense_histograms(drawn, first_step_at_or_above, steps + 1):
        yield Statistic(histogram.value.cumsum()[:-1] - histogram.value.sum(), 1.0)


def octave_counts(rows: Rows, lowest: int, highest: int) -> Iterator[Statistic]:
    """For each column, a histogram of floor(log2 x). The end bins take all that lies beyond."""

    def octaves(values: Array) -> Array:
        return (clip(np.floor(np.log2(values)), lowest, highest) - lowest).astype(np.int32)

    return _dense_histograms(rows, octaves, highest - lowest + 1)


def group_sizes(labels: Rows, groups: int) -> Statistic:
    """How many rows of one column have each label from 0 on."""
    return next(_dense_histograms(labels, lambda values: values.astype(np.int32), groups))


def cell_counts(rows: Rows, groups: int, edges: Sequence[Array]) -> Statistic:
    """Rows of (x, y, group) in each cell of a table of groups by bins, as in histogram2d."""
    across, up = (len(each) - 1 for each in edges)
    lows, highs = np.transpose([each[[0, -1]] for each in edges])

    def cells(values: Array) -> Array:
        inside = ((lows <= values[:, :2]) & (values[:, :2] <= highs)).all(axis=1)
        x, y = (np.searchsorted(edges[axis][1:-1], values[:, axis], "right") for axis in (0, 1))
        return np.where(inside, (values[:, 2] * across + x) * up + y, -1).astype(np.int32)[:, None]

    (counts,) = _dense_histograms(rows.map(cells, 1), np.asarray, groups * across * up)
    return Statistic(counts.value.reshape(groups, across, up), counts.sensitivity)


def counts_by_label(rows: Rows, labels: int, edges: Array) -> Statistic:
    """Rows of (x, a label's place) in a table of labels by bins. Any other place is in no cell.

    The bins are those between these rising `edges`, each with its upper one, and beyond them.
    """
    assert (edges[:-1] <= edges[1:]).all()
    bins = len(edges) + 1

    def cells(values: Array) -> Array:
        is_label = np.isin(values[:, 1], np.arange(labels))
        cell = np.where(is_label, values[:, 1] * bins + np.searchsorted(edges, values[:, 0]), -1)
        return cell.astype(np.int32)[:, None]

    (counts,) = _dense_histograms(rows.map(cells, 1), np.asarray, labels * bins)
    return Statistic(counts.value.reshape(labels, bins), counts.sensitivity)


def _count(bins: Array, weights: Array) -> sparse.csr_array:
    ordered = np.array(bins.T, order="C")
    order = None if (weights == 1).all() else ordered.argsort(axis=1, kind="stable")
    ordered.sort(axis=1)
    new = np.ones(ordered.shape, dtype=bool)
    new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(new)
    if order is None:
        sizes = np.diff(starts, append=new.size).astype(np.float64)
    else:
        sizes = np.add.reduceat(weights[order].reshape(-1), starts)
    found = ordered.reshape(-1)[starts].astype(np.int64)
    pointers = np.append(0, (new & (ordered >= 0)).sum(axis=1).cumsum())
    parts = sizes[found >= 0], found[found >= 0], pointers
    return sparse.csr_array(parts, shape=(len(ordered), GRID_BINS))


@dataclass(frozen=True)
class _BetweenEdges:
    """For each column, a 1 in the bin between two of these edges, or beyond them. So too for NaN.

    Proof: that of `Bins`. The edges must ascend, or a row's bin could depend on the row before.
    """

    edges: Array  # for all columns, or a row for each

    def diameter(self, d: int) -> float:
        return math.sqrt(2 * d)

    def total(self, chunk: Chunk) -> Array:
        d, size = chunk.values.shape[1], self.edges.shape[-1] + 1
        if self.edges.ndim == 1:
            cells = _bins_of(chunk.values, self.edges)
        else:
            pairs = zip(self.edges, chunk.values.T, strict=True)
            cells = np.column_stack([np.searchsorted(*pair) for pair in pairs])
        cells += np.arange(d) * size
        weights = None  # Whole counts are quicker, and have the same value.
        if chunk.observed is not None or (chunk.weights != 1).any():
            weights = chunk.weights[:, None] * (1 if chunk.observed is None else chunk.observed)
            weights = np.broadcast_to(weights, cells.shape).ravel()
        return np.bincount(cells.ravel(), weights, d * size).reshape(d, size)

    def confined(self, total: Array) -> Array:
        return total / np.maximum(total.sum(axis=1, keepdims=True), 1.0)


def _bins_of(values: Array, edges: Array) -> Array:
    """If the edges are short in binary, a value's leading bits name its bin, with no search."""
    if not edges.all() or (edges.view(np.uint64) << _KEY_BITS).any():
        return np.searchsorted(edges, values)
    # Less one, a value on an edge has the key of those nearer to 0.
    keys = np.ascontiguousarray(values).view(np.uint64) - 1
    keys >>= 64 - _KEY_BITS
    return _bins_by_key(edges.tobytes()).take(keys.view(np.int64), mode="clip")


@functools.lru_cache(maxsize=8)
def _bins_by_key(edges: bytes) -> Array:
    values = ((np.arange(2**_KEY_BITS, dtype=np.uint64) << 64 - _KEY_BITS) + 1).view(np.float64)
    values[[2 ** (_KEY_BITS - 1) - 1, -1]] = 0.0  # the keys of the two zeros
    return np.searchsorted(np.frombuffer(edges), values)


def bin_shares(rows: Rows, edges: Array) -> Statistic:
    """For each column, the share of the rows in each bin. A missing cell is in none."""
    assert (edges[..., :-1] <= edges[..., 1:]).all()
    return bounded_mean(rows, _BetweenEdges(edges))


def half_octave_edges(bins: range) -> Array:
    """The lower edges of these bins, of which bin 0 starts at 1."""
    octaves, is_odd = np.divmod(np.arange(bins.start, bins.stop), 2)
    return np.ldexp(np.where(is_odd, _ROOT_TWO, 1.0), octaves)


def value_counts(rows: Rows) -> Statistic:
    """For each column, a sparse histogram of its values, told apart by all but their last bits."""
    return histograms(rows, _value_bins)


def _value_bins(values: Array) -> Array:
    """They are numbered outward from 0, on alternate sides."""
    steps = np.abs(np.nan_to_num(values)).view(np.int64) >> LOST_BITS
    return 2 * steps - ((values > 0) & (steps > 0))


def bin_values(bins: Array) -> Array:
    """The values nearest to 0 in the bins that `value_counts` numbers."""
    sizes = ((bins + 1) // 2 << LOST_BITS).view(np.float64)
    return np.nan_to_num(np.where(bins % 2, sizes, -sizes)) + 0.0
