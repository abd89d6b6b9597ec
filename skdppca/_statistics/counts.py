"""Histograms, and the counting queries answered from them."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from skdppca._rows import Rows
from skdppca._statistics.means import clip
from skdppca._typing import Array, RowMap
from skdppca.privacy import Statistic

GRID_BINS = 2**62

# Lengths are told apart from 2**-OCTAVES to 2**OCTAVES. Shorter ones count as zero.
OCTAVES = 480
_STEPS_PER_OCTAVE = 32
_LEVELS = 2 * OCTAVES * _STEPS_PER_OCTAVE + 1


def histograms(rows: Rows, to_bins: RowMap) -> Statistic:
    """One sparse histogram for each column of `to_bins`, whose integers are in range(GRID_BINS).

    `to_bins` may read each row for at most one of its output rows. Bin -1 counts nowhere.
    Proof: in each of c histograms, a row leaves one bin and enters another, so the norm is
    sqrt(2 c).
    """
    counts = rows.sum(lambda chunk: _count(to_bins(chunk)))
    return Statistic(counts, math.sqrt(2 * counts.shape[0]))


def column_histograms(rows: Rows, to_bins: RowMap, sizes: Iterable[int]) -> Iterator[Statistic]:
    """As `histograms`, one column at a time and dense. Bins past a column's size are dropped.

    Proof: a row leaves one bin and enters another.
    """
    counts = histograms(rows, to_bins).value
    for (first, last), size in zip(pairwise(counts.indptr), sizes, strict=True):
        bins = np.minimum(counts.indices[first:last], size)
        yield Statistic(np.bincount(bins, counts.data[first:last], size + 1)[:-1], math.sqrt(2))


def running_counts(histogram: Statistic) -> Statistic:
    """How many rows are in each bin or an earlier one.

    Proof: a row that changes bins moves the counts between the two by 1, all the same way.
    """
    return Statistic(histogram.value.cumsum(), 1.0)


def cell_counts(rows: Rows, groups: int, edges: Array) -> Statistic:
    """Rows of (x, y, group) in each cell of a groups x bins x bins table, as in histogram2d.

    Proof: a row, with its label, leaves at most one cell and enters at most one.
    """
    bins = edges.shape[1] - 1

    def cells(chunk: Array) -> Array:
        inside = ((edges[:, 0] <= chunk[:, :2]) & (chunk[:, :2] <= edges[:, -1])).all(axis=1)
        x, y = (np.searchsorted(edges[axis, 1:-1], chunk[:, axis], "right") for axis in (0, 1))
        return np.where(inside, (chunk[:, 2] * bins + x) * bins + y, -1).astype(np.int32)[:, None]

    (counts,) = column_histograms(rows, cells, [groups * bins * bins])
    return Statistic(counts.value.reshape(groups, bins, bins), counts.sensitivity)


def present_rows(rows: Rows) -> Statistic:
    """How many rows are not marked absent by NaN.

    Proof: a row adds 0 or 1.
    """
    return Statistic(rows.sum(lambda chunk: np.count_nonzero(~np.isnan(chunk[:, 0]))), 1.0)


def _count(bins: Array) -> sparse.csr_array:
    ordered = np.array(bins.T, order="C")
    ordered.sort(axis=1)
    new = np.ones(ordered.shape, dtype=bool)
    new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(new)
    sizes, found = np.diff(starts, append=new.size), ordered.reshape(-1)[starts].astype(np.int64)
    pointers = np.append(0, (new & (ordered >= 0)).sum(axis=1).cumsum())
    parts = sizes[found >= 0], found[found >= 0], pointers
    return sparse.csr_array(parts, shape=(len(ordered), GRID_BINS))


def grid_bins(values: Array, widths: Array) -> Array:
    """Number bins of the given widths outward from 0, on alternate sides; the ends take the rest.

    A column of width 0 gets a bin for each value, told apart by all but its last two bits.
    NaN, which marks an absent row, gets no bin.
    """
    steps = np.rint(clip(values / widths, -(2.0**60), 2.0**60)).astype(np.int64)
    if not widths.all():
        bits = np.abs(values).view(np.int64) >> 2
        steps = np.where(widths > 0, steps, np.where(values < 0, -bits, bits))
    return np.where(np.isnan(values), -1, 2 * np.abs(steps) - (steps > 0))


def grid_points(bins: Array, widths: Array) -> Array:
    """The middles of the bins that `grid_bins` numbers."""
    steps = (bins + 1) // 2
    sizes = np.where(widths > 0, steps * widths, (steps << 2).view(np.float64))
    return np.nan_to_num(np.where(bins % 2, sizes, -sizes)) + 0.0


def _levels(log_lengths: Array) -> Array:
    shifted = clip(log_lengths, -OCTAVES, OCTAVES) + OCTAVES
    return (shifted * _STEPS_PER_OCTAVE).astype(np.int32)


class LengthCounts:
    """Counting queries on the non-negative columns that `lengths` makes of the rows, in one pass.

    `lengths` may read each row for at most one of its output rows. NaN counts as the longest.
    """

    def __init__(self, rows: Rows, lengths: RowMap) -> None:
        counts = histograms(rows, lambda chunk: _levels(np.log2(lengths(chunk)))).value
        self.columns = counts.shape[0]
        # Every column counts every output row, so this is public.
        self.size = int(counts.data.sum()) // self.columns
        owners = np.repeat(np.arange(self.columns), np.diff(counts.indptr))
        self._keys = owners * _LEVELS + counts.indices
        self._running = np.append(0, counts.data.cumsum())
        self._nonzero = self._above(np.arange(self.columns), 0)

    def _above(self, columns: Array, levels: Array | int) -> Array:
        passed = np.searchsorted(self._keys, columns * _LEVELS + levels, side="right")
        return (columns + 1) * self.size - self._running[passed]

    def nonzero(self, columns: Array) -> Statistic:
        """How many lengths in each of `columns` are not zero.

        Proof: a row adds 0 or 1 to each count.
        """
        return Statistic(self._nonzero[columns], math.sqrt(len(columns)))

    def above(self, columns: Array, log_lengths: Array) -> Statistic:
        """How many lengths in each of `columns` pass its threshold.

        Proof: a row adds 0 or 1 to each count.
        """
        return Statistic(self._above(columns, _levels(log_lengths)), math.sqrt(len(columns)))

    def above_half(self, columns: Array, log_lengths: Array) -> Statistic:
        """How many lengths pass each threshold, less half of those that are not zero.

        Proof: a row adds -1/2, 0 or 1/2 to each count.
        """
        above = self.above(columns, log_lengths)
        return Statistic(above.value - self._nonzero[columns] / 2, above.sensitivity)
