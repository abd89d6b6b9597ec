"""From a user's table to Rows."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skdppca._results import Layout
from skdppca._support.checks import listed
from skdppca._tables.array import ArrayRows
from skdppca._tables.labels import read_weights
from skdppca._tables.numbers import count_non_finite, refuse_non_finite
from skdppca._tables.persons import Persons, read_persons
from skdppca._tables.rows import Rows
from skdppca._tables.source import Reading, Source, open_source
from skdppca._tables.targets import is_boolean, name_of
from skdppca._tables.threads import Threads
from skdppca.exceptions import PrivacyWarning, UtilityWarning


@dataclass(frozen=True)
class Table:
    """A table whose shape is known, and whose cells have not been checked yet."""

    layout: Layout
    rows: Rows  # as they stand, each a person
    persons: Persons  # the same rows by person, with their weights
    y: Any  # in memory, if the estimator reads it
    ordered: tuple[int, ...]  # as in `Source`

    def checked_rows(self, *, missing_allowed: bool) -> Rows:
        counts = self.rows.as_stored().sum(lambda chunk: count_non_finite(chunk.values))
        refuse_non_finite(counts, self.layout.columns, missing_allowed=missing_allowed)
        # With no missing cell, marking them would change nothing but the running time.
        return self.rows.with_missing() if counts[0].any() else self.rows


def open_table(
    X: Any, columns: Mapping[str, Any], reading: Reading, threads: Threads | None = None
) -> Table:
    """`columns` may hold "persons", "weights" and "y", each with an entry for each row of X."""
    columns = {name: column for name, column in columns.items() if column is not None}
    boolean_target, target = is_boolean(columns.get("y")), name_of(columns.get("y"))
    shell, threads = shell_of(X), threads or Threads()
    source, lazy = open_source(shell, reading, 2 * (shell is X), 1), shell is not X
    names = _column_names(shell, source)
    table, vocabularies = source.cells()
    rows: Rows = ArrayRows.of(table, threads, vocabularies)
    index = X.index if hasattr(X, "iloc") else None
    if lazy:
        from skdppca._tables.dask_io import read_dask

        for_parts = as_declared(source, reading)
        rows, columns, index = read_dask(X, columns, for_parts, rows.d, threads.verbose)
        if rows.n < 2:
            raise ValueError(f"Found {rows.n} sample(s), while a minimum of 2 is required.")
    elif any(hasattr(column, "__dask_graph__") for column in columns.values()):
        from skdppca._tables.dask_io import read_dask_columns

        columns = read_dask_columns(X, columns)
    for name, column in columns.items():
        _warn_of_another_order(name, column, index)
    ids, weights = columns.get("persons"), columns.get("weights")
    persons = Persons.of(
        None,
        rows.n,
        None if ids is None else read_persons(ids, rows.n),
        None if weights is None else read_weights(weights, rows.n),
    )
    if persons.n < 2:
        raise ValueError("persons holds only 1 person, while a minimum of 2 is required.")
    layout = Layout(
        n=persons.n,
        d=rows.d,
        names=names,
        keys=None if names or list(source.names) == [*range(rows.d)] else tuple(source.names),
        dtype=source.dtype,
        sparse=sparse.issparse(table),
        lazy=lazy,
        unit="row" if ids is None else "person",
        weighted=weights is not None,
        flags=tuple(place for place, kind in enumerate(source.kinds) if kind == "flag"),
        labelled=source.labelled,
        frame=hasattr(shell, "columns"),
        boolean_target=boolean_target,
        target=target,
        complete=source.complete and not lazy,  # A partition may not have the declared dtype.
    )
    return Table(layout, rows, persons, columns.get("y"), source.ordered)


def _warn_of_another_order(name: str, column: Any, index: Any) -> None:
    if index is None or not hasattr(column, "iloc") or len(column) != len(index):
        return
    if (
        not column.index.equals(index)
        and column.index.isin(index).all()
        and index.isin(column.index).all()
    ):
        warnings.warn(
            f"The index of {name} holds the labels of X's index in another order, and the two are "
            f"matched by position, not by label. To match by label, pass {name}.loc[X.index].",
            PrivacyWarning if name == "persons" else UtilityWarning,
            stacklevel=5,
        )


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
    if not hasattr(X, "columns"):
        return None
    if repeated := [name for name, count in Counter(source.names).items() if count > 1]:
        raise ValueError(f"X has more than one column named {listed(repeated)}. Rename them.")
    if all(type(name) is str for name in source.names):
        return tuple(source.names)
    validate_data(BaseEstimator(), X, skip_check_array=True)  # It refuses text among other names.
    return None
