"""From a Dask collection to Rows, and from a row-wise function to a lazy array."""

import math
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

from skdppca._support.extras import needs_extra
from skdppca._support.typing import Array
from skdppca._tables.dask_rows import DaskRows, part_size
from skdppca._tables.levels import Level, Vocabularies, merged_places
from skdppca._tables.persons import Persons
from skdppca._tables.source import Cells, Reading, open_source

with needs_extra("dask"):
    import dask
    import dask.array as da
    from dask import delayed
    from dask.base import tokenize
    from dask.dataframe.dispatch import concat

    from skdppca._tables.dask_graph import Mapped, aligned, concatenated, partitions
    from skdppca._tables.dask_parts import Part, recut


class _Partition(NamedTuple):
    """`digest` tells whether it has the rows that it had when their ids were read."""

    cells: Cells
    digest: str | None
    labels: Any  # its index, if that is needed


class _Summary(NamedTuple):
    n: int
    vocabularies: Vocabularies
    digest: str | None = None
    labels: Any = None


def read_dask(
    X: Any, columns: Mapping[str, Any], reading: Reading, d: int, verbose: bool
) -> tuple[DaskRows, dict[str, Any], Any]:
    """X's rows; the columns beside it, in memory and in the same order; and any index of X."""
    table, shared, reordered = aligned(X, columns)
    indexed = any(hasattr(columns[name], "iloc") for name in columns.keys() - shared.keys())
    known = isinstance(X, da.Array) and not (reading.declared or shared or math.isnan(X.shape[0]))
    read = delayed(partial(_read, reading, bool(columns) and not known, indexed))
    parts = list(map(read, table))
    if shared and reordered:  # A second computation could give another order.
        parts, shared = dask.persist(parts, shared)
    if known:
        summaries, computed = [_Summary(n, {}) for n in X.chunks[0]], {}
    else:
        summaries, computed = dask.compute(list(map(delayed(_summary), parts)), shared)

    vocabularies: dict[int, dict[Level, int]] = {place: {} for place in reading.declared}
    persons = []
    for part, (n, own, digest, _) in zip(parts, summaries, strict=True):
        recoding = {place: merged_places(own[place], vocabularies[place]) for place in own}
        persons.append(Part(delayed(_units)(part, delayed(recoding, traverse=False), digest), n))
    rows = DaskRows(
        parts=recut(persons, part_size(sum(part.n for part in persons), d)),
        d=d,
        widest=d,
        places_vary=reordered,
        verbose=verbose,
        vocabularies={place: list(vocabulary) for place, vocabulary in vocabularies.items()},
    )
    labels = [each.labels for each in summaries if each.labels is not None]
    return rows.kept_if_small(), _in_memory(columns, computed), concat(labels) if labels else None


def read_dask_columns(X: Any, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns beside a table that is in memory."""
    aligned(X, columns)
    return _in_memory(columns, {})


def _in_memory(columns: Mapping[str, Any], computed: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: concatenated(name, column, computed.get(name) or dask.compute(*partitions(column)))
        if dask.is_dask_collection(column)
        else column
        for name, column in columns.items()
    }


def _read(reading: Reading, digested: bool, indexed: bool, partition: Any) -> _Partition:
    cells = open_source(partition, reading).cells()
    labels = getattr(partition, "index", None) if indexed else None
    return _Partition(cells, tokenize(*cells) if digested else None, labels)


def _summary(partition: _Partition) -> _Summary:
    cells, digest, labels = partition
    return _Summary(cells.table.shape[0], cells.vocabularies, digest, labels)


def _units(partition: _Partition, recoding: dict[int, Array], digest: str | None) -> Persons:
    """The partition, with its levels as places in the whole table's vocabularies."""
    if partition.digest != digest:
        raise ValueError(
            "A partition of X has other rows, or another order, than when its ids, weights or "
            "labels were read. Set d = d.persist() first, or write the table to files and read it."
        )
    table = partition.cells.table.copy() if recoding else partition.cells.table
    for column, places in recoding.items():
        table[:, column] = places[table[:, column].astype(int)]
    return Persons(table, table.shape[0])


def map_lazily(X: Any, function: Callable[[Any], Any], meta: Any) -> Any:
    """The Dask array of `function` of each of X's partitions. `meta` is its result for no rows."""
    tables = partitions(X)  # Not npartitions, which Dask's optimizer may change.
    sizes = X.chunks[0] if isinstance(X, da.Array) else [math.nan] * len(tables)
    blocks = [
        da.from_delayed(delayed(function)(table), (n, *meta.shape[1:]), meta=meta)
        for table, n in zip(tables, sizes, strict=True)
    ]
    result = da.concatenate(blocks, allow_unknown_chunksizes=True)
    result._skdppca_mapped = Mapped(result.name, X, function)
    return result


def computed_with_index(result: Any) -> tuple[list[Any], Any]:
    """The blocks of what `map_lazily` made of a frame, and the index of those same partitions."""
    X = result
    functions: list[Callable[[Any], Any]] = []
    while isinstance(X, da.Array):  # It may have been mapped more than once.
        _, X, function = X._skdppca_mapped
        functions.insert(0, function)
    both = delayed(lambda table: (reduce(lambda x, f: f(x), functions, table), table.index))
    blocks, indexes = zip(*dask.compute(*map(both, partitions(X))), strict=True)
    return list(blocks), concat(list(indexes))
