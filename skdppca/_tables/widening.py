"""Frames in a form that scikit-learn's own steps map row by row.

They turn a frame into an array, whose dtype follows from whether any cell is null. One person would
then decide how every other row is rounded, or whether the step raises.
"""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from skdppca._support.typing import Array
from skdppca._tables.source import as_frame, decoded


def widened(X: Any) -> Any:
    """With float64 for each column that is declared as numbers or booleans and could hold a null.

    Lists, and pandas' other special dtypes, become objects, of which nothing is inferred.
    """
    if isinstance(X, list | tuple):
        # Converting a row that is an array would turn its float32 cells into other numbers.
        X = np.array([list(x) if isinstance(x, np.ndarray) else x for x in X], dtype=object)
    if isinstance(X, np.ndarray):
        return _without_pandas_nulls(X) if X.dtype == object else X
    if hasattr(X, "__dask_graph__"):
        if hasattr(X, "columns"):
            return X.map_partitions(widened)
        return X.map_blocks(widened, dtype=X.dtype)
    if (frame := as_frame(X)) is None:
        return X
    if hasattr(X, "iloc"):
        X = X.copy(deep=False)
        for place, dtype in enumerate(X.dtypes):
            if not isinstance(dtype, np.dtype) or dtype.hasobject:
                X.isetitem(place, _of_pandas_column(X.iloc[:, place]))
        return X
    if not frame.implementation.is_pyarrow():
        return frame.with_columns(
            frame[x].cast(nw.Float64) for x in _numeric_names(frame)
        ).to_native()
    table, arrow = decoded(frame.to_native()), sys.modules["pyarrow"]
    names = _numeric_names(nw.from_native(table))
    fields = [x.with_type(arrow.float64()) if x.name in names else x for x in table.schema]
    return table.cast(arrow.schema(fields), safe=False)  # A safe cast would quote a large cell.


def has_objects(X: Any) -> bool:
    """Whether a `widened` table has a column whose cells may be of any type."""
    dtypes = getattr(X, "dtypes", [getattr(X, "dtype", None)])
    return any(isinstance(each, np.dtype) and each.hasobject for each in dtypes)


def _without_pandas_nulls(cells: Array) -> Array:
    """With NaN in their place, as comparing one raises."""
    null, cells = getattr(sys.modules.get("pandas"), "NA", np.nan), cells.copy()
    cells[np.vectorize(lambda cell: cell is null, otypes=[bool])(cells)] = np.nan
    return cells


def _numeric_names(frame: Any) -> list[str]:
    return [name for name, x in frame.schema.items() if x.is_numeric() or x == nw.Boolean]


def _of_pandas_column(column: Any) -> Any:
    own: Any = getattr(column.dtype, "pyarrow_dtype", None)
    if hasattr(own, "index_type"):  # an Arrow dictionary
        column = column.astype(type(column.dtype)(own.value_type))
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if (levels := getattr(column.dtype, "categories", None)) is not None:
        cells = np.fromiter([*levels.array, np.nan], object)[column.cat.codes]
    elif column.dtype == object:
        cells = _without_pandas_nulls(column.to_numpy())
    else:
        cells = column.to_numpy(object, na_value=np.nan)
    return type(column)(cells, column.index, dtype=object)
