"""From a user's table to Rows, and from a row-wise function to the user's output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from skdppca._rows._array import ArrayRows
from skdppca._rows._base import Rows
from skdppca._rows._threads import Threads
from skdppca._typing import Array, RowMap
from skdppca.exceptions import NonNumericError

# These are converted a chunk at a time. Anything else is converted at once, to the first.
_KEPT_DTYPES = [
    np.dtype(code)
    for code in ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]
]


def read_rows(estimator: BaseEstimator, X: Any, most_columns: float = np.inf) -> tuple[Rows, Any]:
    """Validate a table for `fit`. Return its rows, and the dtype that results should have."""
    rows = _array_rows(estimator, X, fitting=True)
    if rows.d > most_columns:
        raise ValueError(
            f"X has {rows.d:,} columns, and {type(estimator).__name__} takes at most "
            f"{most_columns:,}: it works on a matrix of columns by columns."
        )
    _refuse_non_finite(rows.sum(_count_non_finite), column_names(estimator))
    return rows, _result_dtype(rows.table)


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
    rows = _array_rows(estimator, X, fitting=False, width=width)
    names = column_names(estimator) if width is None else range(width)
    dtype = _result_dtype(rows.table)
    if keep_sparse:
        like = sparse.csr_array if isinstance(X, sparse.sparray) else sparse.csr_matrix
        return sparse.vstack([like(_apply(chunk, function, names, dtype)) for chunk in rows], "csr")
    output = np.empty((rows.n, *function(np.zeros((0, rows.d))).shape[1:]), dtype)
    for start, stop in rows.spans():
        output[start:stop] = _apply(rows.chunk(start, stop), function, names, dtype)
    return output


def column_names(estimator: BaseEstimator) -> Sequence[Any]:
    return list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))


def saturate(values: Array, dtype: Any) -> Array:
    """Cast to `dtype`, with overflow at the largest finite value and NaN at zero."""
    with np.errstate(all="ignore"):
        values = values.astype(dtype, copy=False)
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def _apply(chunk: Array, function: RowMap, names: Sequence[Any], dtype: Any) -> Array:
    with np.errstate(all="ignore"):
        _refuse_non_finite(_count_non_finite(chunk), names)
        return saturate(function(chunk), dtype)


def _result_dtype(table: Any) -> Any:
    return np.float32 if table.dtype == np.float32 else np.float64


def _array_rows(
    estimator: BaseEstimator, X: Any, *, fitting: bool, width: int | None = None
) -> ArrayRows:
    _refuse_dates(X)
    rules = {"accept_sparse": "csr", "dtype": _KEPT_DTYPES, "ensure_all_finite": False}
    try:
        if width is None:
            table = validate_data(
                estimator, X, reset=fitting, ensure_min_samples=1 + fitting, **rules
            )
        else:
            table = check_array(X, ensure_min_features=0, **rules)
    except (TypeError, ValueError) as error:
        if "float" not in str(error) and "string" not in str(error):
            raise
        raise NonNumericError(
            f"X must hold only numbers, with no text or missing values{_text_columns(X)}: {error}"
        ) from error
    if width is not None and table.shape[1] != width:
        raise ValueError(f"X has {table.shape[1]} columns, but {width} are expected.")
    threads = Threads(getattr(estimator, "n_jobs", None), bool(getattr(estimator, "verbose", 0)))
    return ArrayRows(table, table.shape[0], table.shape[1], threads)


def _column_types(X: Any) -> list[tuple[Any, str]]:
    if not hasattr(X, "columns"):
        return []
    return [(name, str(dtype).lower()) for name, dtype in zip(X.columns, X.dtypes, strict=True)]


def _text_columns(X: Any) -> str:
    numeric = ("float", "int", "uint", "bool", "double", "decimal", "sparse")
    names = [name for name, dtype in _column_types(X) if not dtype.startswith(numeric)]
    return f" (see columns {names})" if names else ""


def _refuse_dates(X: Any) -> None:
    # Casting would turn a missing date into an ordinary, huge number.
    dates = [name for name, dtype in _column_types(X) if dtype.startswith(("date", "time", "dur"))]
    if dates:
        raise NonNumericError(f"Columns {dates} hold dates or times. Convert them to numbers.")


def _count_non_finite(chunk: Array) -> Array:
    """The NaNs and the infinities in each column."""
    flat = chunk.reshape(-1)
    if np.isfinite(flat @ flat):
        return np.zeros((2, chunk.shape[1]), dtype=np.int64)
    return np.stack([np.isnan(chunk).sum(axis=0), np.isinf(chunk).sum(axis=0)])


def _refuse_non_finite(counts: Array, names: Sequence[Any]) -> None:
    for cause, per_column in zip(("NaN (missing values)", "infinity"), counts, strict=True):
        if per_column.any():
            columns = [names[index] for index in np.flatnonzero(per_column)[:10]]
            raise ValueError(
                f"Input X contains {cause} in columns {columns}. "
                "Replace those cells with a public constant before fitting or transforming."
            )
