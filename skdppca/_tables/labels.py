"""Ids, labels and weights: the columns that come beside a table, with one entry a row."""

import math
from decimal import Decimal
from fractions import Fraction
from numbers import Number
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from skdppca._support.typing import Array

_EXACT_IN_NUMPY = (
    *(nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64),
    *(nw.Float32, nw.Float64, nw.Date, nw.Datetime, nw.Duration),
)


class Labels(NamedTuple):
    """Each row's place in `distinct`, or -1 if its label is null."""

    codes: Array
    distinct: Array


def read_labels(name: str, column: Any, n_rows: int, spelled: Any = None) -> Labels:
    """Read labels of any type. None passes through float64, where large integers collide.

    Objects other than text are first replaced by `spelled` of each, if it is given.
    """
    try:
        # Arrow's is many times faster. That of pandas 2 for Python strings stops at a NUL.
        if _is_arrow_text(column) and np.shape(column) == (n_rows,):
            codes, uniques = column.factorize()
            places, distinct = _factorized(*_read_column(name, uniques, len(uniques)))
            return Labels(np.append(places, -1)[codes], distinct)
        values, null = _read_column(name, column, n_rows)
        if spelled and values.dtype == object:
            values = _objects([each if type(each) is str else spelled(each) for each in values])
        return _factorized(values, null)
    except TypeError as error:
        raise ValueError(f"{name} must hold numbers, text or other labels: {error}") from error


def _factorized(values: Array, null: Array) -> Labels:
    codes = np.full(len(null), -1)
    if values.dtype != object:
        distinct, codes[~null] = np.unique(values, return_inverse=True)
        return Labels(codes, distinct)
    listed = values.tolist()
    places = dict.fromkeys(listed, -1)
    labels = [label for label in places if type(label) is str or not is_null(label)]
    places.update(zip(labels, range(len(labels)), strict=True))
    codes[~null] = np.fromiter(map(places.__getitem__, listed), np.int64, len(listed))
    return Labels(codes, np.fromiter(labels, object, len(labels)))


def plain_label(label: Any) -> Any:
    """One Python object for all the labels that equal this one."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    if isinstance(label, Number) and abs(label) < math.inf and label == int(label.real):  # type: ignore
        return int(label.real)  # type: ignore[attr-defined]
    return float(label) if isinstance(label, Decimal | Fraction) else label


def read_numbers(name: str, column: Any, n_rows: int) -> Array:
    """With NaN where one is missing."""
    values, null = _read_column(name, column, n_rows)
    if values.dtype == object:
        values = np.array([np.nan if is_null(each) else each for each in values], object)
    try:
        if values.dtype.kind not in "biufO":
            raise TypeError(f"their dtype is {values.dtype}")
        numbers = np.full(n_rows, np.nan)
        numbers[~null] = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be real numbers: {error}") from error
    return numbers


def read_weights(weights: Any, n_rows: int) -> Array:
    numbers = read_numbers("weights", weights, n_rows)
    faults = {
        "NaN (missing)": np.isnan(numbers).sum(),
        "infinite": np.isinf(numbers).sum(),
        "negative": (numbers < 0).sum(),
    }
    for fault, count in faults.items():
        if count:
            raise ValueError(
                f"weights must be finite and at least 0, but {count:,} are {fault}. "
                "A weight of 0 leaves a row out."
            )
    return numbers


def _read_column(name: str, column: Any, n_rows: int) -> tuple[Array, Array]:
    """The entries that their container does not mark as null, and which rows it does."""
    if hasattr(column, "to_flat_index"):  # narwhals cannot read a MultiIndex
        column = column.to_flat_index()
    column = nw.from_native(column, pass_through=True, eager_only=True, allow_series=True)
    if isinstance(column, nw.DataFrame) and column.shape[1] == 1:
        column = column[:, 0]
    native = nw.to_native(column, pass_through=True)
    if hasattr(categorical := getattr(native, "array", native), "categories"):
        # Beside a null, pandas would give integer levels and intervals as floats.
        codes, levels = categorical.codes, categorical.categories.to_series()
        null, values = codes < 0, _read_column(name, levels, len(levels))[0][codes[codes >= 0]]
    elif isinstance(column, nw.Series):
        dtype = column.dtype
        exact = dtype in _EXACT_IN_NUMPY and getattr(dtype, "time_zone", None) is None
        if exact or _has_numpy_dtype(native):
            null, values = column.is_null().to_numpy(), column.drop_nulls().to_numpy()
        else:
            null, values = np.zeros(len(column), dtype=bool), _objects(column.to_list())
    else:
        values = as_entries(column)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        null = np.ma.getmaskarray(values)
        values = np.ma.compressed(values.astype(object) if values.dtype.kind == "T" else values)
    if null.shape != (n_rows,):
        raise ValueError(
            f"{name} must have one entry for each of the {n_rows:,} rows of X; "
            f"got {f'length {null.size:,}' if null.ndim == 1 else f'shape {null.shape}'}."
        )
    if values.dtype.kind in "fMm":  # NaN and NaT
        unknown = values != values
        null = null.copy()
        null[~null], values = unknown, values[~unknown]
    return values, null


def _is_arrow_text(column: Any) -> bool:
    dtype = getattr(column, "dtype", None)
    return getattr(dtype, "storage", None) == "pyarrow" and getattr(dtype, "type", None) is str


def as_entries(column: Any) -> Array:
    if isinstance(column, np.ndarray) or _has_numpy_dtype(column):
        return np.asanyarray(column)
    if hasattr(column, "tolist") or isinstance(column, list | tuple | range):
        entries = column.tolist() if hasattr(column, "tolist") else column
        if len(entries) and isinstance(entries[0], list | np.ndarray):
            return np.array(entries, dtype=object)
        return _objects(entries)
    return np.asarray(column, dtype=object)


def _has_numpy_dtype(column: Any) -> bool:
    return isinstance(getattr(column, "dtype", None), np.dtype)


def _objects(entries: Any) -> Array:
    return np.fromiter(entries, object, len(entries))


def is_null(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except ValueError:  # an array
        return False
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return True
