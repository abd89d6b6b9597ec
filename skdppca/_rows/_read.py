"""From a user's table to Rows, and from a row-wise function to the user's output."""

from collections.abc import Sequence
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
from skdppca._rows._numbers import (
    boolean_columns,
    count_non_finite,
    refuse_non_finite,
    saturate,
    to_numbers,
)
from skdppca._rows._units import Units
from skdppca._threads import Threads
from skdppca._typing import Array, RowMap


@dataclass(frozen=True)
class Table:
    """A table whose shape is known, and whose cells have not been read yet."""

    layout: Layout
    rows: Rows  # as they stand, each a unit
    units: Units  # the same rows by person, with their weights

    def check_cells(self) -> None:
        counts = self.rows.sum(lambda chunk: count_non_finite(chunk.values))
        refuse_non_finite(counts, self.layout.columns)


def open_table(X: Any, persons: Any, weights: Any, threads: Threads) -> Table:
    shell = _shell(X)
    table, lazy = to_numbers(shell, 2 * (shell is X), 1), shell is not X
    rows: Rows = ArrayRows.of(table, threads)
    if lazy:
        from skdppca._rows._dask import DaskRows

        rows = DaskRows.of(X, _dense_numbers, rows.d, threads.verbose)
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
        names=_column_names(shell),
        dtype=_result_dtype(table),
        sparse=sparse.issparse(X),
        lazy=lazy,
        unit="row" if persons is None else "person",
        weighted=weights is not None,
        flags=boolean_columns(shell, table),
    )
    return Table(layout, rows, units)


def map_rows(
    estimator: BaseEstimator,
    X: Any,
    function: RowMap,
    width: int | None = None,
    keep_sparse: bool = False,
) -> Any:
    """Apply `function` to X a chunk at a time, saturating at the largest finite value.

    X must have the columns seen in `fit` or, if `width` is given, that many.
    """
    shell = _shell(X)
    table = to_numbers(shell, int(shell is X), int(width is None))
    names: Sequence[Any] = range(table.shape[1])
    if width is None:
        _check_columns(estimator, shell if hasattr(shell, "columns") else table)
        names = getattr(estimator, "feature_names_in_", names)
    elif table.shape[1] != width:
        raise ValueError(f"X has {table.shape[1]} columns, but {width} are expected.")
    dtype, row_shape = _result_dtype(table), function(np.zeros((0, table.shape[1]))).shape[1:]

    def apply(values: Array) -> Array:
        with np.errstate(all="ignore"):
            refuse_non_finite(count_non_finite(values), names)
            return saturate(function(values), dtype)

    def apply_to_all(table: Any) -> Any:
        rows = ArrayRows.of(table)
        if keep_sparse:
            like = sparse.csr_array if isinstance(table, sparse.sparray) else sparse.csr_matrix
            return sparse.vstack([like(apply(chunk.values)) for chunk in rows], "csr")
        output = np.empty((rows.n, *row_shape), dtype)
        for start, stop in rows.spans():
            output[start:stop] = apply(rows.chunk(start, stop).values)
        return output

    if shell is X:
        return apply_to_all(table)
    from skdppca._rows._dask import map_lazily

    return map_lazily(X, lambda part: apply_to_all(to_numbers(part)), row_shape, dtype)


def _shell(X: Any) -> Any:
    """Of a Dask table, one with its columns and no rows. Any other table is its own shell."""
    if not (hasattr(X, "to_delayed") and hasattr(X, "__dask_graph__")):
        return X
    return X._meta if hasattr(X, "columns") else np.empty((0, *X.shape[1:]), X.dtype)


def _listed_names(X: Any) -> list[str] | None:
    # scikit-learn 1.6 cannot read the names of a polars 2 frame, which are a list of strings.
    names = getattr(X, "columns", None)
    return names if isinstance(names, list) and all(type(x) is str for x in names) else None


def _column_names(X: Any) -> tuple[str, ...] | None:
    names = _listed_names(X)
    if names is None and hasattr(X, "columns"):
        validate_data(blank := BaseEstimator(), X, skip_check_array=True)
        names = getattr(blank, "feature_names_in_", None)
    return None if names is None else tuple(names)


def _check_columns(estimator: BaseEstimator, X: Any) -> None:
    names = _listed_names(X)
    if names is None or not hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    elif names != (expected := list(estimator.feature_names_in_)):
        raise ValueError(
            "The feature names should match those that were passed during fit, in the same "
            f"order: expected {expected}, got {names}."
        )


def _dense_numbers(partition: Any) -> Array:
    table = to_numbers(partition)
    return table.toarray() if sparse.issparse(table) else table


def _result_dtype(table: Any) -> Any:
    return np.float32 if table.dtype == np.float32 else np.float64
