"""Parameters without what is merely attached to them.

A parameter is public, but the object that holds it need not be: an estimator may have an earlier
fit, a slice its parent's buffers and category levels, and a function the table that it closes over.
Nothing here changes what a fit does with the parameter.
"""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector

from skdppca._estimators.branches import without_levels
from skdppca._estimators.walk import Continuation
from skdppca._statistics.signs import public_grid, tabulate
from skdppca._tables import is_null
from skdppca._tables.source import as_frame


def to_store(value: Any) -> Any:
    """For a pickle or a file, which take all that an object refers to."""
    return _mapped(value, _rebuilt)


def to_show(value: Any) -> Any:
    """For a repr or a notebook's diagram. What prints only its own values is returned itself."""
    return _mapped(value, lambda leaf: _rebuilt(leaf) if _prints_more(leaf) else leaf)


def _mapped(value: Any, of_leaf: Callable[[Any], Any]) -> Any:
    """With each estimator unfitted and each leaf mapped. If nothing changes, the same object."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if type(value) is make_column_selector:
        return without_levels(value)
    if isinstance(value, Continuation):  # It is nothing without its fit.
        return "a rotation, which is not kept"
    if isinstance(value, BaseEstimator):
        params = value.get_params(deep=False)
        own = _mapped(params, of_leaf)
        if own is params and not any(name.endswith("_") for name in vars(value)):
            return value
        twin = copy.copy(clone(value))  # A FrozenEstimator is its own clone.
        vars(twin).update(own)
        return twin
    if type(value) not in (dict, list, tuple):
        return of_leaf(value)
    entries = list(value.items() if type(value) is dict else value)
    mapped = [_mapped(entry, of_leaf) for entry in entries]
    same = all(new is old for new, old in zip(mapped, entries, strict=True))
    return value if same else type(value)(mapped)


def _prints_more(value: Any) -> bool:
    """A category prints all its levels, and a callable object its arguments or its owner."""
    if callable(value):
        return not isinstance(value, FunctionType) and not _is_importable(value)
    if (arrow := sys.modules.get("pyarrow")) and type(value).__module__.startswith("pyarrow"):
        types = value.schema.types if hasattr(value, "schema") else [getattr(value, "type", None)]
        return any(isinstance(each, arrow.DictionaryType) for each in types)
    return hasattr(getattr(value, "dtype", None), "categories")


def _rebuilt(value: Any) -> Any:
    if hasattr(value, "__dask_graph__"):
        return value if hasattr(value, "columns") else _rebuilt(value.compute())
    if callable(value):
        return value if _is_importable(value) or type(value) is _Function else _Function(value)
    if hasattr(value, "as_py"):  # an Arrow scalar
        return np.float32(value.as_py()) if value.type == "float32" else value.as_py()
    if isinstance(value, np.generic | str | bytes | range):
        return value
    if isinstance(value, Mapping):
        return to_store(dict(value))
    if np.ma.isMaskedArray(value):
        return np.ma.array(_rebuilt(value.filled(0)), mask=np.ma.getmaskarray(value).copy())
    if hasattr(value, "iloc") and value.ndim == 1:  # Its index may name the columns.
        return sys.modules["pandas"].Series(_rebuilt(np.array(value)), index=list(value.index))
    if hasattr(value, "__array__"):
        return _rebuilt_array(value) if (frame := as_frame(value)) is None else _table(value, frame)
    return to_store(tuple(value)) if isinstance(value, Sequence) else value


def _rebuilt_array(value: Any) -> Any:
    array = np.asarray(value).copy()
    if array.dtype != object:
        return array
    return np.fromiter(map(to_store, array.flat), object, array.size).reshape(array.shape)


def _table(given: Any, frame: Any) -> Any:
    """A frame of the same library, with no index, metadata or category levels."""
    cells = [_cells(column) for column in frame.iter_columns()]
    if hasattr(given, "iloc"):
        table = sys.modules["pandas"].DataFrame(dict(enumerate(cells)))
        return table.set_axis(list(given.columns), axis=1)
    columns = dict(zip(frame.columns, cells, strict=True))
    return nw.from_dict(columns, backend=frame.implementation).to_native()


def _cells(column: Any) -> Any:
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        return to_store(column.to_list())
    if column.null_count():  # A value may lie under a null.
        return np.array([np.nan if is_null(x) else x for x in column.to_list()], np.float64)
    return np.array(column.to_numpy())


def _is_importable(function: Any) -> bool:
    """Whether every pickler stores it by name. cloudpickle takes a script's, with its globals."""
    home = getattr(function, "__module__", None)
    found = getattr(sys.modules.get(home or ""), getattr(function, "__name__", ""), None)
    return isinstance(function, np.ufunc) or (found is function and home != "__main__")


class _Function:
    """A function of a length. It prints as its name, and is stored as its public table."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __call__(self, length: Any) -> Any:
        return self._function(length)

    def __repr__(self) -> str:
        return f"<function {getattr(self._function, '__name__', type(self._function).__name__)}>"

    def __deepcopy__(self, memo: Any) -> "_Function":
        return self

    def __reduce__(self) -> Any:
        return partial(np.interp, xp=public_grid(), fp=tabulate(self._function)).__reduce__()
