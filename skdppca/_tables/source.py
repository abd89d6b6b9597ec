"""A user's table in memory: what its dtypes declare, and its cells as numbers.

Nothing in a `Source` but its cells depends on a cell. In particular, whether one is missing
changes no dtype.
"""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Number
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from skdppca._support.checks import column_places, listed
from skdppca._tables.labels import is_null
from skdppca._tables.levels import Vocabularies, read_levels
from skdppca._tables.numbers import to_numbers
from skdppca.exceptions import NonNumericError

_EXACT_IN_FLOAT32 = (nw.Float32, nw.Boolean, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16)
_NUMPY_KINDS = {
    **dict.fromkeys("Mm", "date"),
    **dict.fromkeys("UST", "text"),
    "b": "flag",
    "V": "other",
}
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # as pandas writes one to Arrow and Parquet
_FROM_PARQUET = "dask.dataframe.read_parquet(path)"


class Reading(NamedTuple):
    """What an estimator takes.

    It may "parse" a text column as numbers, "refuse" it with this `advice`, read it as "levels",
    or read "all" columns as levels. The columns `declared`, by name or position, are levels too.
    """

    missing: bool = False  # whether cells may be
    text: str = "parse"
    declared: tuple[Any, ...] = ()
    by_position: bool = False  # whether numbers in `declared` are positions, whatever the names
    advice: str = "Give numbers a numeric dtype, and encode text with PrivateOneHotEncoder."
    y: bool = False  # whether it reads y
    known_only: bool = False  # whether `map_rows` refuses unknown levels; a fit never does

    def named_places(self, names: Sequence[Any]) -> set[int]:
        """Of the columns that are read as levels whatever their dtype."""
        every = range(len(names))
        places = column_places("categories", self.declared, every if self.by_position else names)
        return set(every if self.text == "all" else places)


class Cells(NamedTuple):
    """A numeric table in which each column of levels holds places in its private vocabulary."""

    table: Any
    vocabularies: Vocabularies


@dataclass(frozen=True)
class Source:
    table: Any  # a narwhals frame, an array or a CSR matrix
    names: Sequence[Any]
    kinds: Sequence[str]  # "number", "flag", "text", "date" or "other"
    dtype: Any  # of results
    labelled: tuple[int, ...]  # the columns that are read as levels
    complete: bool  # whether no dtype can hold a missing cell
    ordered: tuple[int, ...]  # the columns whose dtype has an order, which reading them drops

    def cells(self) -> Cells:
        if not self.labelled:
            return Cells(self._numbers(self.table, range(len(self.kinds))), {})
        table, vocabularies = np.empty(self.table.shape), {}
        if others := sorted(set(range(len(self.kinds))) - set(self.labelled)):
            numbers = self._numbers(self.table[:, others], others)
            table[:, others] = numbers.toarray() if sparse.issparse(numbers) else numbers
        for place in self.labelled:
            column = nw.to_native(self.table[:, place], pass_through=True)
            table[:, place], vocabularies[place] = read_levels(column, len(table))
        return Cells(table, vocabularies)

    def _numbers(self, table: Any, places: Sequence[int]) -> Any:
        text = [self.names[place] for place in places if self.kinds[place] == "text"]
        if isinstance(table, nw.DataFrame):
            if table.implementation.is_pandas_like():
                table = _with_fills(table.to_native())
            elif table.implementation.is_pyarrow():
                table = nw.from_native(decoded(table.to_native())).to_numpy()
            elif text:
                table = table.to_numpy()
            else:
                kind = nw.Float32 if self.dtype == np.float32 else nw.Float64
                table = table.select(nw.all().cast(kind)).to_numpy()
        return to_numbers(table, suspects=text)


def open_source(X: Any, reading: Reading, fewest_rows: int = 0, fewest_columns: int = 0) -> Source:
    frame = as_frame(X)
    if frame is None:
        table, kind = _as_array(X, reading, fewest_rows, fewest_columns)
        names: Sequence[Any] = range(table.shape[1])
        kinds, narrow, ordered = [kind] * table.shape[1], table.dtype == np.float32, []
    else:
        # It gives scikit-learn's own errors for an empty table.
        check_array(
            np.empty([min(size, 2) for size in frame.shape], bool),
            ensure_min_samples=fewest_rows,
            ensure_min_features=fewest_columns,
        )
        table, dtypes, own = frame, frame.schema.dtypes(), _own_dtypes(frame)
        names, kinds = _labels(X, frame), list(map(_kind, dtypes, own))
        # narwhals calls an ordered categorical an Enum, unless Arrow holds it.
        ordered = [
            place
            for place, dtype in enumerate(dtypes)
            if dtype == nw.Enum or getattr(own[place], "ordered", False)
        ]
        narrow = nw.Float32 in dtypes and all(each in _EXACT_IN_FLOAT32 for each in dtypes)

    if reading.by_position and max(reading.declared, default=-1) >= len(kinds):
        raise ValueError(f"X has {len(kinds)} features, fewer than it had in fit.")
    labelled = reading.named_places(names)
    ordered = [place for place in ordered if reading.text == "levels" and place not in labelled]
    unlisted = {place: kind for place, kind in enumerate(kinds) if place not in labelled}
    _refuse_unreadable(table, names, unlisted, reading)
    if reading.text == "levels":
        labelled |= {place for place, kind in unlisted.items() if kind == "text"}
    dtype, complete = np.float32 if narrow else np.float64, _is_complete(X, labelled)
    return Source(table, names, kinds, dtype, (*sorted(labelled),), complete, (*ordered,))


def _refuse_unreadable(
    table: Any, names: Sequence[Any], kinds: dict[int, str], reading: Reading
) -> None:
    """Cells may get a column refused, but never change how it is read: one person could."""

    def refuse(places: list[int], cause: str) -> None:
        if places:
            raise NonNumericError(f"Columns {listed([names[at] for at in places])} hold {cause}")

    dates, others, texts = (
        [place for place in kinds if kinds[place] == kind] for kind in ("date", "other", "text")
    )
    refuse(dates, "dates or times. Convert them to numbers.")
    refuse(others, "neither numbers nor text. Convert them to numbers, or drop them.")
    if reading.text == "refuse":
        refuse(
            [place for place in texts if not _all_numbers(_objects(table, place))],
            f"text, categories or objects. {reading.advice}",
        )


def _objects(table: Any, place: int) -> list[Any]:
    """The cells of a pandas column of Python objects. Any other column has none."""
    native = nw.to_native(table, pass_through=True)
    if not hasattr(native, "iloc") or (column := native.iloc[:, place]).dtype != object:
        return []
    return list(column.to_numpy())


def _all_numbers(cells: list[Any]) -> bool:
    return bool(cells) and all(isinstance(x, Number | np.bool_) or is_null(x) for x in cells)


def column_labels(X: Any) -> list[Any] | None:
    """Those of a frame, without its index."""
    return None if (frame := as_frame(X)) is None else _labels(X, frame)


def _labels(X: Any, frame: Any) -> list[Any]:
    return list(X.columns if hasattr(X, "iloc") else frame.columns)


def _own_dtypes(frame: Any) -> list[Any]:
    """As the frame's library has them, or as Arrow does if it holds the column."""
    native = frame.to_native()
    own = native.schema.types if frame.implementation.is_pyarrow() else native.dtypes
    return [getattr(dtype, "pyarrow_dtype", dtype) for dtype in own]


def _is_complete(X: Any, labelled: set[int]) -> bool:
    """Only NumPy's integers and booleans have no null. A list declares no dtype."""
    dtypes = list(X.dtypes) if hasattr(X, "iloc") else [getattr(X, "dtype", None)]
    numbers = [each for place, each in enumerate(dtypes) if place not in labelled or not dtypes[1:]]
    never_null = all(isinstance(each, np.dtype) and each.kind in "iub" for each in numbers)
    return never_null and not np.ma.isMaskedArray(X)


def as_frame(X: Any) -> Any:
    if isinstance(X, str | bytes | os.PathLike):
        raise NonNumericError(
            "X must be a table, not a path or text. Read the file first, as with "
            f"pandas.read_csv(path, dtype=...) or, for one of any size, {_FROM_PARQUET}."
        )
    if hasattr(X, "iloc") and X.ndim == 2 and not X.columns.is_unique:
        X = X.set_axis(range(X.shape[1]), axis=1)
    if (arrow := sys.modules.get("pyarrow")) and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        _refuse_lazy(frame.implementation)
    if not isinstance(frame, nw.DataFrame):
        return None
    return frame.drop(index) if (index := index_columns(X)) else frame


def _refuse_lazy(library: Any) -> None:
    kind, first = "a lazy frame", "Call its collect() first" if library.is_polars() else "Load it"
    if library.is_duckdb():
        kind, first = "a DuckDB relation", "Call its to_arrow_table() first"
    raise ValueError(
        f"X is {kind}. {first} or, if it is too large for memory, write it to Parquet and pass "
        f"the Dask collection {_FROM_PARQUET}."
    )


def index_columns(X: Any) -> list[str]:
    """The columns of an Arrow or polars table that hold the index of the frame it was made from."""
    if hasattr(X, "iloc") or not hasattr(X, "schema"):
        return []
    stated = (getattr(X.schema, "pandas_metadata", None) or {}).get("index_columns", [])
    names = X.column_names if hasattr(X, "column_names") else X.columns
    return [name for name in names if name in stated or _UNNAMED_INDEX.fullmatch(name)]


def _with_fills(table: Any) -> Any:
    """A pandas frame stays sparse only if all that it leaves out is 0, as in a sparse matrix."""
    fills = [dtype.fill_value for dtype in table.dtypes if hasattr(dtype, "fill_value")]
    if not fills or (len(fills) == table.shape[1] and not any(is_null(x) or x for x in fills)):
        return table
    columns = [column.array for _, column in table.items()]
    dense = (np.asarray(each) if hasattr(each.dtype, "fill_value") else each for each in columns)
    return type(table)(dict(enumerate(dense)))


def decoded(table: Any) -> Any:
    """Arrow gives NumPy a dictionary's last entry for a null, and one row can choose that entry."""
    arrow = sys.modules["pyarrow"]
    fields = [
        field.with_type(field.type.value_type) if arrow.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(arrow.schema(fields))


def _kind(dtype: Any, own: Any) -> str:
    """A dtype that narwhals does not know is a number only if its own library says so."""
    # narwhals tells Object from String by looking at cells, so the two must be one kind.
    if dtype in (nw.String, nw.Object, nw.Categorical, nw.Enum, nw.Binary):
        return "text"
    if dtype == nw.Boolean:
        return "flag"
    if (arrow := sys.modules.get("pyarrow")) and isinstance(own, arrow.DataType):
        date = arrow.types.is_temporal(own)
        number = arrow.types.is_floating(own) or arrow.types.is_decimal(own)
    else:
        date = dtype.is_temporal() or hasattr(own, "freq")  # as pandas' periods have
        number = getattr(own, "kind", None) in set("biuf")
    # Arrow and polars give a column of missing cells a dtype of its own.
    number = number or dtype.is_numeric() or str(own).lower() == "null"
    return "date" if date else "number" if number else "other"


def _as_array(X: Any, reading: Reading, fewest_rows: int, fewest_columns: int) -> tuple[Any, str]:
    kind = _NUMPY_KINDS.get(getattr(getattr(X, "dtype", None), "kind", ""), "number")
    has_levels = reading.text == "all" or reading.declared
    if not (
        has_levels or kind in ("date", "other") or (kind == "text" and reading.text != "parse")
    ):
        return to_numbers(X, fewest_rows, fewest_columns), kind
    if not hasattr(X, "dtype") or np.ma.isMaskedArray(X):
        X = np.array(X.tolist() if isinstance(X, np.ndarray) else X, dtype=object)
    limits = {"ensure_min_samples": fewest_rows, "ensure_min_features": fewest_columns}
    return check_array(X, dtype=None, ensure_all_finite=False, **limits), kind


def shares_memory(first: Any, second: Any) -> bool:
    """Whether one table is the other, or a view of some of it."""

    def buffers(table: Any) -> list[Any]:
        if sparse.issparse(table):
            return [getattr(table, "data", None)]
        if hasattr(table, "__dask_graph__") or (frame := as_frame(table)) is None:
            return [table]
        return [each.to_numpy() for each in frame.iter_columns() if each.dtype.is_numeric()]

    ours, theirs = (
        [x for x in buffers(each) if isinstance(x, np.ndarray)] for each in (first, second)
    )
    pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
    return first is second or any(np.shares_memory(*pair) for pair in pairs)
