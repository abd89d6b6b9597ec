"""From a user's table to Rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skdppca._records import Layout
from skdppca._rows._array import ArrayRows
from skdppca._rows._base import Rows
from skdppca._rows._labels import read_persons, read_weights
from skdppca._rows._numbers import count_non_finite, refuse_non_finite
from skdppca._rows._source import Reading, Source, open_source
from skdppca._rows._units import Units
from skdppca._threads import Threads


@dataclass(frozen=True)
class Table:
    """A table whose shape is known, and whose cells have not been checked yet."""

    layout: Layout
    rows: Rows  # as they stand, each a unit
    units: Units  # the same rows by person, with their weights

    def checked_rows(self, *, gaps_allowed: bool) -> Rows:
        counts = self.rows.as_stored().sum(lambda chunk: count_non_finite(chunk.values))
        refuse_non_finite(counts, self.layout.columns, gaps_allowed=gaps_allowed)
        # Marking no gaps would change nothing but the running time.
        return self.rows.with_gaps() if counts[0].any() else self.rows


def open_table(X: Any, persons: Any, weights: Any, threads: Threads, reading: Reading) -> Table:
    shell = shell_of(X)
    source, lazy = open_source(shell, reading, 2 * (shell is X), 1), shell is not X
    table, vocabularies = source.cells()
    rows: Rows = ArrayRows.of(table, threads, vocabularies)
    if lazy:
        from skdppca._rows._dask import DaskRows

        rows = DaskRows.of(X, as_declared(source, reading), rows.d, threads.verbose)
        if rows.n < 2:
            raise ValueError(f"Found {rows.n} sample(s), while a minimum of 2 is required.")
    units = Units.of(
        None,
        rows.n,
        None if persons is None else read_persons(persons, rows.n),
        None if weights is None else read_weights(weights, rows.n),
    )
    if units.n < 2:
        raise ValueError("persons holds only 1 person, while a minimum of 2 is required.")
    layout = Layout(
        n=units.n,
        d=rows.d,
        names=(names := _column_names(shell, source)),
        keys=None if names or list(source.names) == [*range(rows.d)] else tuple(source.names),
        dtype=source.dtype,
        sparse=sparse.issparse(table),
        lazy=lazy,
        unit="row" if persons is None else "person",
        weighted=weights is not None,
        flags=tuple(place for place, kind in enumerate(source.kinds) if kind == "flag"),
        labelled=source.labelled,
    )
    return Table(layout, rows, units)


def shell_of(X: Any) -> Any:
    """Of a Dask table, one with its columns and no rows. Any other table is its own shell."""
    if not (hasattr(X, "to_delayed") and hasattr(X, "__dask_graph__")):
        return X
    if hasattr(X, "columns"):
        return X._meta
    if np.isnan(X.shape[1:]).any():
        raise ValueError(
            "X has an unknown number of columns. Call its compute_chunk_sizes() first."
        )
    kind = type(X._meta) if sparse.issparse(X._meta) else np.asarray
    return kind(np.empty((0, *X.shape[1:]), X.dtype))


def as_declared(shell: Source, reading: Reading) -> Reading:
    """How to read a partition. Its own dtypes were inferred from its cells, and must not count."""
    return reading._replace(text="parse", declared=shell.labelled, by_position=True)


def _column_names(X: Any, source: Source) -> tuple[str, ...] | None:
    if all(type(name) is str for name in source.names):
        return tuple(source.names)
    if hasattr(X, "columns"):  # scikit-learn refuses a mixture of text and other names.
        validate_data(BaseEstimator(), X, skip_check_array=True)
    return None
