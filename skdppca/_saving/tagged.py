"""Between JSON and plain data: arrays, tuples, dicts with any keys, and infinite numbers."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

_DTYPES = {"float64": np.float64, "float32": np.float32, "int64": np.int64, "bool": np.bool_}
_INSTEAD_OF_CODE = "a function, which is not saved"


class Section(dict[str, Any]):
    """An object whose keys belong to the format. Any other dict is a user's."""


def sections(data: Any) -> Any:
    """With every dict in it marked as a `Section`."""
    if isinstance(data, dict):
        return Section({name: sections(value) for name, value in data.items()})
    return list(map(sections, data)) if isinstance(data, list) else data


def encode(value: Any) -> Any:
    """JSON's own types stand for themselves. Any other is saved as the plainest of its kind."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        number = int(value) if isinstance(value, Integral) else float(value)
        return number if abs(number) < math.inf else {"float": str(number)}
    if isinstance(value, Section):
        return {name: encode(entry) for name, entry in value.items()}
    if isinstance(value, Mapping) or _is_by_column(value):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    if isinstance(value, np.ndarray) or hasattr(value, "columns"):
        return _encode_array(np.asarray(value))
    if isinstance(value, slice):
        return {"slice": encode([value.start, value.stop, value.step])}
    if isinstance(value, tuple):
        return {"tuple": [encode(entry) for entry in value]}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [encode(entry) for entry in value]
    return _INSTEAD_OF_CODE if callable(value) else str(value)


def _is_by_column(value: Any) -> bool:
    """Whether it is a pandas Series of numbers with names, as `bounds` and `center` may be."""
    is_series = hasattr(value, "iloc") and value.ndim == 1
    return is_series and value.dtype.kind in "iuf" and value.index.dtype.kind != "i"


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    widest = {"f": "float64", "i": "int64"}.get(array.dtype.kind, "object")
    dtype = array.dtype.name if array.dtype.name in _DTYPES else widest
    if dtype == "object":
        cells = [encode(cell) for cell in array.flat]
    elif np.isfinite(array).all():
        cells = array.astype(dtype).ravel().tolist()
    else:
        cells = [cell if math.isfinite(cell) else str(cell) for cell in array.ravel().tolist()]
    return {"array": dtype, "shape": list(array.shape), "cells": cells}


def decode(data: Any) -> Any:
    match data:
        case list():
            return [decode(entry) for entry in data]
        case {"float": "inf" | "-inf" | "nan" as name}:
            return float(name)
        case {"tuple": list(entries)}:
            return tuple(decode(entries))
        case {"slice": [start, stop, step]}:
            return slice(start, stop, step)
        case {"dict": list(pairs)}:
            return dict(decode(pairs))
        case {"array": "object", "shape": list(shape), "cells": list(cells)}:
            return np.fromiter(decode(cells), object, len(cells)).reshape(shape)
        case {"array": str(dtype), "shape": list(shape), "cells": list(cells)} if (
            dtype in _DTYPES and None not in cells
        ):
            return np.array(cells, _DTYPES[dtype]).reshape(shape)
        case dict():
            return Section({name: decode(entry) for name, entry in data.items()})
    return data
