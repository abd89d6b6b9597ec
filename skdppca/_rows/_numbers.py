"""Refusing what is not a finite number, in words that name the column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from skdppca._typing import Array
from skdppca.exceptions import NonNumericError

# These are converted a chunk at a time. Anything else is converted at once, to the first.
_KEPT_DTYPES = [np.dtype(code) for code in "dfeqihbQIHB?"]


def to_numbers(X: Any, fewest_rows: int = 0, fewest_columns: int = 0) -> Any:
    """X as a numeric array or CSR matrix, without a copy if it is one already."""
    # Casting would turn a missing date into an ordinary, huge number.
    if dates := [
        name for name, kind in _column_types(X) if kind.startswith(("date", "time", "dur"))
    ]:
        raise NonNumericError(f"Columns {dates} hold dates or times. Convert them to numbers.")
    try:
        return check_array(
            X,
            accept_sparse="csr",
            dtype=_KEPT_DTYPES,
            ensure_all_finite=False,
            ensure_min_samples=fewest_rows,
            ensure_min_features=fewest_columns,
        )
    except (TypeError, ValueError) as error:
        if "float" not in str(error) and "string" not in str(error):
            raise
        numeric = ("float", "int", "uint", "bool", "double", "decimal", "sparse")
        others = [name for name, kind in _column_types(X) if not kind.startswith(numeric)]
        where = f" (see columns {others})" if others else ""
        raise NonNumericError(
            f"X must hold only numbers, with no text or missing values{where}: {error}"
        ) from error


def _column_types(X: Any) -> list[tuple[Any, str]]:
    if not (hasattr(X, "columns") and hasattr(X, "dtypes")):
        return []
    return [(name, str(dtype).lower()) for name, dtype in zip(X.columns, X.dtypes, strict=True)]


def boolean_columns(X: Any, table: Any) -> tuple[int, ...]:
    if kinds := _column_types(X):
        return tuple(place for place, (_, kind) in enumerate(kinds) if kind.startswith("bool"))
    return tuple(range(table.shape[1])) if getattr(X, "dtype", None) == np.bool_ else ()


def count_non_finite(chunk: Array) -> Array:
    """The NaNs and the infinities in each column."""
    flat = chunk.reshape(-1)
    if np.isfinite(flat @ flat):
        return np.zeros((2, chunk.shape[1]), dtype=np.int64)
    return np.stack([np.isnan(chunk).sum(axis=0), np.isinf(chunk).sum(axis=0)])


def refuse_non_finite(counts: Array, names: Sequence[Any]) -> None:
    for cause, per_column in zip(("NaN (missing values)", "infinity"), counts, strict=True):
        if per_column.any():
            columns = [names[index] for index in np.flatnonzero(per_column)[:10]]
            raise ValueError(
                f"Input X contains {cause} in columns {columns}. "
                "Replace those cells with a public constant before fitting or transforming."
            )


def saturate(values: Array, dtype: Any) -> Array:
    """Cast to `dtype`, with overflow at the largest finite value and NaN at zero."""
    with np.errstate(all="ignore"):
        values = values.astype(dtype, copy=False)
    return values if np.isfinite(values).all() else np.nan_to_num(values)
