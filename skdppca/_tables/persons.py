"""Which rows belong to which person, and how much each counts."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdppca._support.typing import Array
from skdppca._tables.chunks import Chunk
from skdppca._tables.labels import Labels, as_entries, plain_label, read_labels
from skdppca._tables.source import as_frame

# Shares are drawn as whole multiples of this, so that their running sum has no rounding through
# which one person could sway another's draw.
_SHARE_STEP = 2.0**-32
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")  # as Python spells one


def read_persons(persons: Any, n_rows: int) -> Array:
    """Number each row's person from 0, in the order of the ids, first column first.

    Two ids compare in the same way whatever the others are. A neighbour with another id still
    takes another place, and shifts the persons in between; see `_statistics.rounding`.
    """
    columns = [read_labels("persons", each, n_rows) for each in _id_columns(persons) or [persons]]
    if nulls := np.count_nonzero(np.any([each.codes < 0 for each in columns], axis=0)):
        raise ValueError(
            f"persons has a null (missing) id in {nulls:,} row(s). Every row needs its person's "
            "id; give rows whose person is unknown one id between them."
        )
    numbers, *others = map(_ranks, columns)
    for ranks in others:
        numbers = np.unique(numbers * n_rows + ranks, return_inverse=True)[1]
    return numbers


def _id_columns(persons: Any) -> list[Any]:
    """Those of a table or a MultiIndex, each with its own dtype. A plain column has none."""
    if hasattr(persons, "levels"):
        persons = persons.to_frame(index=False, name=list(range(persons.nlevels)))
    if isinstance(persons, list | tuple):
        persons = as_entries(persons)
    if len(getattr(persons, "shape", ())) != 2:
        return []
    if (frame := as_frame(persons)) is None:
        return [] if sparse.issparse(persons) else list(as_entries(persons).T)
    return [column.to_native() for column in frame.iter_columns()]


def _ranks(labels: Labels) -> Array:
    codes, distinct = labels
    if distinct.dtype != object:
        return codes
    ids = distinct.tolist()
    if set(map(type, ids)) == {int}:
        return np.argsort(np.argsort(distinct))[codes]
    # By their text: a file read in pieces can spell one id as 7, as 7.0 and as "7".
    texts = [each if type(each) is str else str(plain_label(each)) for each in ids]
    integers = set(filter(_INTEGER.fullmatch, texts))
    ordered = [*sorted(integers, key=Decimal), *sorted(set(texts) - integers)]
    ranks = dict(zip(ordered, count()))
    return np.fromiter(map(ranks.__getitem__, texts), np.int64, len(texts))[codes]


class Persons(NamedTuple):
    """`n` persons of a table in memory. A field is None where the plain case holds.

    A person's weight is 2**log_weight, but at most 1, and its rows share it. So the weights of a
    person add up to at most 1 whatever the cap. Logarithms hold the sum of any finite weights.
    """

    table: Any
    n: int
    order: Array | None = None  # the table's rows, person after person; or as they stand
    starts: Array | None = None  # n + 1 places in that order; or one row a person
    shares: Array | None = None  # in that order; or equal within a person
    log_weights: Array | None = None  # or 0

    @classmethod
    def of(cls, table: Any, n_rows: int, persons: Array | None, weights: Array | None) -> "Persons":
        """`persons` numbers each row's person from 0, with no number unused."""
        with np.errstate(all="ignore"):
            if persons is None:
                return cls(table, n_rows, log_weights=None if weights is None else np.log2(weights))
            sizes = np.bincount(persons)
            starts = np.append(0, sizes.cumsum())
            order = None
            assert len(sizes) * n_rows < 2**63
            if (np.diff(persons) < 0).any():  # This is a stable argsort, many times faster.
                order = np.sort(persons * n_rows + np.arange(n_rows)) % n_rows
            if weights is None:
                return cls(table, len(sizes), order, starts, None, np.log2(sizes))
            weights = weights if order is None else weights[order]
            largest = np.maximum.reduceat(weights, starts[:-1])
            relative = np.nan_to_num(weights / largest.repeat(sizes), nan=1.0)
            totals = np.add.reduceat(relative, starts[:-1])
            shares, log_weights = relative / totals.repeat(sizes), np.log2([largest, totals]).sum(0)
            return cls(table, len(sizes), order, starts, shares, log_weights)

    @classmethod
    def joined(cls, *parts: "Persons") -> "Persons":
        """Parts that hold their own rows, one after another."""

        def stacked(arrays: Sequence[Any]) -> Any:
            if any(map(sparse.issparse, arrays)):
                return sparse.vstack(list(map(sparse.csr_array, arrays)), "csr")
            return None if arrays[0] is None else np.concatenate(arrays)

        tables, counts, _, starts, shares, log_weights = zip(*parts, strict=True)
        bounds = None
        if starts[0] is not None:
            bounds = np.append(0, stacked([np.diff(each) for each in starts]).cumsum())
        return cls(stacked(tables), sum(counts), None, bounds, *map(stacked, (shares, log_weights)))

    def with_own_rows(self) -> "Persons":
        """The same persons, on a copy of their rows alone."""
        if self.order is None:
            return self
        return self._replace(table=rows_at(self.table, self.order), order=None)

    def take(self, positions: Array) -> "Persons":
        rows, starts = positions, None
        if self.starts is not None:
            sizes = self.starts[positions + 1] - self.starts[positions]
            starts = np.append(0, sizes.cumsum())
            rows = (self.starts[positions] - starts[:-1]).repeat(sizes) + np.arange(starts[-1])
        order = rows if self.order is None else self.order[rows]
        shares, log_weights = _at(self.shares, rows), _at(self.log_weights, positions)
        return Persons(self.table, len(positions), order, starts, shares, log_weights)

    def capped(self, log_cap: float) -> "Persons":
        """Persons with a weight of 2**log_cap or more then have weight 1."""
        assert self.log_weights is not None
        return self._replace(log_weights=self.log_weights - log_cap)

    def log_weight_table(self) -> "Persons":
        """A plain table with each person's log weight as its one column."""
        assert self.log_weights is not None
        return Persons(self.log_weights[:, None], self.n)

    def one_row_each(self, seed: int, *, thinned: bool) -> "Persons":
        """Draw each person's row in proportion to its share, independently of other persons.

        The row gets the person's weight or, if `thinned`, weight 1 with that chance and otherwise
        0.
        """
        if self.log_weights is None:
            return self
        for_row, for_presence = np.random.default_rng(seed).random((2, self.n))
        order, log_weights = self.order, self.log_weights
        if self.starts is not None:
            bounds = self.starts
            if self.shares is not None:
                running = np.append(0, (self.shares / _SHARE_STEP).astype(np.int64).cumsum())
                bounds = running[self.starts]
            rows = bounds[:-1] + (for_row * np.diff(bounds)).astype(np.int64)
            if self.shares is not None:
                rows = np.searchsorted(running, rows, side="right") - 1
            order = rows if order is None else order[rows]
        if thinned:
            log_weights = np.where(for_presence < _weights(log_weights), 0.0, -np.inf)
        return Persons(self.table, self.n, order, log_weights=log_weights)

    def runs(self, first: int, last: int, rows: int) -> list[tuple[int, int]]:
        """Cut these persons into runs of about `rows` rows. One with more gets a run alone."""
        if self.starts is None or first == last:
            return [(first, last)]
        starts = self.starts[first : last + 1]
        long = np.flatnonzero(np.diff(starts) > rows)
        cuts = np.searchsorted(starts, np.arange(starts[0], starts[-1], rows))
        return list(pairwise(first + np.unique(np.r_[cuts, long, long + 1, last - first])))

    def chunk(
        self, first: int, last: int, dense: bool = True, *, keep_float32: bool = False
    ) -> Chunk:
        weights = np.ones(last - first)
        if self.log_weights is not None:
            weights = _weights(self.log_weights[first:last])
        if self.starts is None:
            return Chunk(self._values(first, last, dense, keep_float32), weights)
        starts = self.starts[first : last + 1]
        sizes, top, bottom = np.diff(starts), starts[0], starts[-1]
        if self.shares is None:
            weights = (weights / sizes).repeat(sizes)
        else:
            weights = weights.repeat(sizes) * self.shares[top:bottom]
        return Chunk(self._values(top, bottom, dense, keep_float32), weights, starts[:-1] - top)

    def _values(self, top: int, bottom: int, dense: bool, keep_float32: bool) -> Any:
        if self.order is None and sparse.issparse(self.table):  # Slicing would copy the cells.
            pointers = self.table.indptr[top : bottom + 1]
            cells = slice(pointers[0], pointers[-1])
            parts = self.table.data[cells], self.table.indices[cells], pointers - pointers[0]
            rows = sparse.csr_array(parts, (bottom - top, self.table.shape[1]))
        elif self.order is None:
            rows = self.table[top:bottom]
        else:
            rows = rows_at(self.table, self.order[top:bottom])
        if sparse.issparse(rows) and not dense:
            if not rows.has_canonical_format:  # Two entries for a cell would hide part of a norm.
                rows = rows.astype(np.float64, copy=True)
                rows.sum_duplicates()
            rows = sparse.csr_array(rows, dtype=np.float64)
            return rows
        dtype = np.float32 if keep_float32 and rows.dtype == np.float32 else np.float64
        return np.ascontiguousarray(rows.toarray() if sparse.issparse(rows) else rows, dtype)


def rows_at(table: Any, places: Array) -> Any:
    if isinstance(table, np.ndarray) and table.flags.c_contiguous:
        return table.take(places, 0)  # faster, but it would copy any other layout whole
    return table[places]


def _weights(log_weights: Array) -> Array:
    return np.exp2(np.minimum(log_weights, 0.0))


def _at(array: Array | None, positions: Array) -> Array | None:
    return None if array is None else array[positions]
