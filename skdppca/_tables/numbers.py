"""Refusing what is not a finite number, in words that name the column."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from skdppca._support.checks import listed
from skdppca._support.typing import Array
from skdppca._tables.labels import is_null
from skdppca.exceptions import NonNumericError

# These are converted a chunk at a time. Anything else is converted at once, to the first.
_KEPT_DTYPES = [np.dtype(code) for code in "dfeqihbQIHB?"]


def to_numbers(
    X: Any, fewest_rows: int = 0, fewest_columns: int = 0, suspects: Sequence[Any] = ()
) -> Any:
    """X as a numeric array or CSR matrix with NaN for missing cells, and no copy if it is one."""
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64) if X.dtype.kind in "biu" else X, np.nan)
    limits = {"ensure_min_samples": fewest_rows, "ensure_min_features": fewest_columns}
    settings = {"accept_sparse": "csr", "dtype": _KEPT_DTYPES, "ensure_all_finite": False, **limits}
    try:
        try:
            return check_array(X, **settings)
        except TypeError:  # Python's float takes None, but not pandas' NA.
            cells = np.asarray(X, dtype=object)
            return check_array(np.where(np.vectorize(is_null)(cells), np.nan, cells), **settings)
    except (TypeError, ValueError) as error:
        if "float" not in str(error) and "string" not in str(error):
            raise
        where = f" (see columns {listed(suspects)})" if suspects else ""
        raise NonNumericError(f"X must hold only numbers, with no text{where}: {error}") from error


def count_non_finite(values: Any) -> Array:
    """The NaNs and the infinities in each column."""
    flat = values.data if sparse.issparse(values) else values.reshape(-1)
    if np.isfinite(flat @ flat):
        return np.zeros((2, values.shape[1]), dtype=np.int64)
    if sparse.issparse(values):
        faults = np.isnan(flat), np.isinf(flat)
        return np.stack([np.bincount(values.indices[x], minlength=values.shape[1]) for x in faults])
    return np.stack([np.isnan(values).sum(axis=0), np.isinf(values).sum(axis=0)])


def refuse_non_finite(counts: Array, names: Sequence[Any], *, missing_allowed: bool) -> None:
    with_nan, with_infinity = (list(compress(names, each)) for each in counts)
    if with_nan and not missing_allowed:
        raise ValueError(
            f"Input X contains NaN (missing values) in columns {listed(with_nan)}. Put "
            "PrivateImputer before this step, or use PrivatePCA, which takes missing cells."
        )
    if with_infinity:
        raise ValueError(
            f"Input X contains infinity in columns {listed(with_infinity)}. "
            "Replace those cells with a public constant before fitting or transforming."
        )


def saturate(values: Array, dtype: Any) -> Array:
    """Cast to `dtype`, with overflow at the largest finite value and NaN at zero."""
    with np.errstate(all="ignore"):
        values = values.astype(dtype, copy=False)
    return values if np.isfinite(values).all() else np.nan_to_num(values)
