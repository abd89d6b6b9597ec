"""From a user's table to Rows, and from a row-wise function to the user's output."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skdppca._rows._array import ArrayRows
from skdppca._rows._base import Rows
from skdppca._rows._numbers import count_non_finite, refuse_non_finite, saturate, to_numbers
from skdppca._threads import Threads
from skdppca._typing import Array, RowMap


def is_dask(X: Any) -> bool:
    return hasattr(X, "to_delayed") and hasattr(X, "__dask_graph__")


def read_rows(estimator: BaseEstimator, X: Any, most_columns: float = math.inf) -> tuple[Rows, Any]:
    """Validate a table for `fit`. Return its rows, and the dtype that results should have."""
    table = _checked(estimator, X, fitting=True)
    d = table.shape[1]
    if d > most_columns:
        raise ValueError(
            f"X has {d:,} columns, and {type(estimator).__name__} takes at most "
            f"{most_columns:,}: it works on a matrix of columns by columns."
        )
    threads = Threads(getattr(estimator, "n_jobs", None), bool(getattr(estimator, "verbose", 0)))
    rows: Rows = ArrayRows(table, table.shape[0], d, threads)
    if is_dask(X):
        from skdppca._rows._dask import DaskRows

        rows = DaskRows.of(X, _dense_numbers, d, threads.verbose)
        if rows.n < 2:
            raise ValueError(f"Found {rows.n} sample(s), while a minimum of 2 is required.")
    refuse_non_finite(rows.sum(count_non_finite), column_names(estimator))
    return rows, _result_dtype(table)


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
    table = _checked(estimator, X, fitting=False, width=width)
    names = column_names(estimator) if width is None else range(width)
    dtype, row_shape = _result_dtype(table), function(np.zeros((0, table.shape[1]))).shape[1:]

    def apply(chunk: Array) -> Array:
        with np.errstate(all="ignore"):
            refuse_non_finite(count_non_finite(chunk), names)
            return saturate(function(chunk), dtype)

    def apply_to_all(table: Any) -> Any:
        rows = ArrayRows(table, table.shape[0], table.shape[1])
        if keep_sparse:
            like = sparse.csr_array if isinstance(table, sparse.sparray) else sparse.csr_matrix
            return sparse.vstack([like(apply(chunk)) for chunk in rows], "csr")
        output = np.empty((rows.n, *row_shape), dtype)
        for start, stop in rows.spans():
            output[start:stop] = apply(rows.chunk(start, stop))
        return output

    if not is_dask(X):
        return apply_to_all(table)
    from skdppca._rows._dask import map_lazily

    return map_lazily(X, lambda part: apply_to_all(to_numbers(part)), row_shape, dtype)


def column_names(estimator: BaseEstimator) -> Sequence[Any]:
    return list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))


def _checked(estimator: BaseEstimator, X: Any, *, fitting: bool, width: int | None = None) -> Any:
    """X as numbers, with its columns recorded or checked. Of a Dask table, only its empty shell."""
    fewest_rows = 2 if fitting else 1
    if is_dask(X):
        X, fewest_rows = (
            X._meta if hasattr(X, "columns") else np.empty((0, *X.shape[1:]), X.dtype),
            0,
        )
    table = to_numbers(X, fewest_rows, 1 if width is None else 0)
    if width is None:
        _check_columns(estimator, X if hasattr(X, "columns") else table, fitting)
    elif table.shape[1] != width:
        raise ValueError(f"X has {table.shape[1]} columns, but {width} are expected.")
    return table


def _check_columns(estimator: BaseEstimator, X: Any, fitting: bool) -> None:
    # scikit-learn 1.6 cannot read the names of a polars 2 frame, which are a list of strings.
    names = getattr(X, "columns", None)
    listed = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if listed and not fitting and hasattr(estimator, "feature_names_in_"):
        if names != (expected := column_names(estimator)):
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order: expected {expected}, got {names}."
            )
        return
    validate_data(estimator, X, reset=fitting, skip_check_array=True)
    if listed and fitting:
        estimator.feature_names_in_ = np.array(names, dtype=object)


def _dense_numbers(partition: Any) -> Array:
    table = to_numbers(partition)
    return table.toarray() if sparse.issparse(table) else table


def _result_dtype(table: Any) -> Any:
    return np.float32 if table.dtype == np.float32 else np.float64
