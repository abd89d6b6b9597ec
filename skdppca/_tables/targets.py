"""What a predictor predicts. It joins the table as its last column, and so stays with its row."""

import re
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from skdppca._results import column_name
from skdppca._support.typing import Array
from skdppca._tables.labels import read_labels, read_numbers
from skdppca._tables.levels import as_level, places_among
from skdppca._tables.rows import Rows

_BOOLEAN_DTYPES = {"bool", "boolean", "Boolean", "bool[pyarrow]"}
# As NumPy, pandas, polars and Arrow name the dtypes whose labels would come back as text.
_NO_CLASSES = re.compile(
    r"(dictionary<values=)?(date|time|duration|period|interval|\w*binary|\|S)", re.IGNORECASE
)


def is_boolean(y: Any) -> bool:
    """By the dtype alone, which is public."""
    return str(_dtype(y)) in _BOOLEAN_DTYPES


def name_of(y: Any) -> str | None:
    """That of a series, or of a frame's one column. A Dask array's name is a hash of its cells."""
    if hasattr(y, "chunks") and hasattr(y, "__dask_graph__"):
        return None
    # The type is asked, as a pandas series answers with a cell if its index has such a label.
    holder = next((x for x in ("column_names", "columns") if hasattr(type(y), x)), None)
    name = next(iter(getattr(y, holder)), None) if holder else getattr(y, "name", None)
    return None if name is None else str(as_level(column_name(name))) or None


def _dtype(y: Any) -> Any:
    return getattr(y, "dtype", getattr(y, "type", None))


def with_numeric_target(rows: Rows, y: Any) -> Rows:
    numbers = read_numbers("y", _checked(y), rows.n)
    if infinite := np.isinf(numbers).sum():
        raise ValueError(f"y contains infinity in {infinite:,} row(s). Use NaN to leave a row out.")
    _check_any(np.isnan(numbers))
    return rows.with_target(numbers)


def with_labels(rows: Rows, y: Any, *, listed: bool) -> Rows:
    """Unless the classes are `listed`, a number that is not whole is refused, as are dates."""
    dtype = (
        next(iter(y.dtypes), None)
        if hasattr(type(y), "columns") and hasattr(y, "dtypes")
        else _dtype(y)
    )
    dtype = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    if not listed and _NO_CLASSES.match(str(dtype)):
        raise ValueError(
            f"Unknown label type: {dtype}. Classes are text, numbers or booleans, so convert y, as "
            'with y.astype("string") in pandas.'
        )
    codes, distinct = read_labels("y", _checked(y), rows.n, spelled=as_level)
    if distinct.dtype.kind == "f" and np.isinf(distinct).any():
        raise ValueError("y contains infinity, which is no class. Use NaN to leave a row out.")
    _check_any(codes < 0)
    levels = [as_level(label) for label in distinct]
    if not listed and any(type(level) is float for level in levels):
        raise ValueError(
            "Unknown label type: continuous. y must hold classes; for a number, use "
            "PrivateLinearRegression, or list the values in classes."
        )
    # Labels that are spelled alike are one level. The last place is for the missing ones.
    places = {level: at for at, level in enumerate(dict.fromkeys([*levels, None]))}
    in_vocabulary = np.array([places[level] for level in [*levels, None]], dtype=np.float64)
    return rows.with_target(in_vocabulary[codes], list(places))


def class_places(y: Any, classes: Array, n_rows: int) -> Array:
    """Each label's place among the classes: -1 if it is missing, and past the last if unknown."""
    y = y.compute() if hasattr(y, "__dask_graph__") else y
    codes, distinct = read_labels("y", y, n_rows, spelled=as_level)
    return np.append(places_among([*map(as_level, classes)], map(as_level, distinct)), -1)[codes]


def _check_any(missing: Array) -> None:
    if missing.all():
        raise ValueError("y is missing (NaN) in every row, so there is nothing to learn.")


def _checked(y: Any) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if getattr(y, "shape", ())[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=6)
    return y
