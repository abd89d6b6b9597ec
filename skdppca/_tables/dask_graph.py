"""Reading a Dask table and the columns beside it so that each id stays with its row.

Dask optimizes each collection on its own, and a join or a shuffle can then give two columns of one
frame in different orders. So collections that come from one frame are read from its graph as it
was written, in which they share their tasks, and in one computation.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import dask.array as da
from dask import delayed
from dask.array.dispatch import concatenate_lookup
from dask.core import get_dependencies, istask
from dask.dataframe.dispatch import concat
from dask.task_spec import Alias

# Dask's names for the tasks after which the order of the rows depends on how they were computed.
_REORDERING = re.compile(
    r"(disk|p2p|simple|task)shuffle|shuffle-(partition|transfer)|blockwisemerge"
    r"|(broadcast|hash-?)join|\bsample-"
)


class Mapped(NamedTuple):
    """What a lazy result of `transform` was made from. It rides on that array."""

    name: str  # the array's, which changes if the array is assigned to
    source: Any
    function: Callable[[Any], Any]


class Aligned(NamedTuple):
    """The delayed partitions of a table, and of those columns that share its tasks."""

    table: list[Any]
    columns: dict[str, list[Any]]
    reordered: bool


def partitions(collection: Any, *, as_written: bool = False) -> list[Any]:
    """Each run of whole rows, delayed. There are none for a table in memory."""
    if not hasattr(collection, "to_delayed"):
        return []
    if not isinstance(collection, da.Array):
        return collection.to_delayed(optimize_graph=not as_written)
    mapped = getattr(collection, "_skdppca_mapped", None)
    if as_written and mapped and mapped.name == collection.name:
        return list(map(delayed(mapped.function), partitions(mapped.source, as_written=True)))
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=not as_written).ravel())


def aligned(X: Any, columns: Mapping[str, Any]) -> Aligned:
    """Raise unless every step that reorders rows is common to X and to each column."""
    table, shared = partitions(X, as_written=True), {}
    graph = _graph(table)
    for name, column in columns.items():
        parts = partitions(column, as_written=True)
        other = _graph(parts)
        if _reorders(table, graph, other) or _reorders(parts, other, graph):
            raise ValueError(
                f"{name} cannot be matched to the rows of X: one of them comes from a Dask join, "
                "shuffle, sort or sample that the other does not share, and the order of its rows "
                f"is not fixed. Take both from one Dask frame, as in fit(d[columns], {name}="
                'd["column"]), or set d = d.persist() first. Nothing was spent.'
            )
        if graph.keys() & other.keys():
            shared[name] = parts
    return Aligned(table if shared else partitions(X), shared, _reorders(table, graph, {}))


def _graph(parts: list[Any]) -> dict[Any, Any]:
    graphs = {id(part.dask): part.dask for part in parts}.values()
    layers = {name: layer for graph in graphs for name, layer in graph.layers.items()}
    return {key: task for layer in layers.values() for key, task in layer.items()}


def _reorders(parts: list[Any], graph: dict[Any, Any], common: Mapping[Any, Any]) -> bool:
    """Whether a task on the way to these partitions reorders rows, other than `common` ones."""
    waiting, seen = [part.key for part in parts], set(common)
    while waiting:
        if (key := waiting.pop()) not in seen:
            seen.add(key)
            if _is_persisted(graph, key):
                continue
            if _REORDERING.search(str(key[0] if isinstance(key, tuple) else key)):
                return True
            waiting.extend(get_dependencies(graph, key))
    return False


def _is_persisted(graph: dict[Any, Any], key: Any) -> bool:
    """Whether it is a stored result or a future. Those, and their aliases, keep a task's name."""
    while isinstance(task := graph[key], Alias) and task.target != key:
        key = task.target
    return isinstance(task, Alias) or not istask(task)


def concatenated(name: str, column: Any, parts: Sequence[Any]) -> Any:
    """A Dask column from its computed partitions, of which none may change another's dtype."""
    declared, *dtypes = (
        [each.dtype] if hasattr(each, "dtype") else list(each.dtypes) for each in (column, *parts)
    )
    for wanted, *found in zip(declared, *dtypes, strict=True):
        if wanted.kind in "iub" and any(dtype != wanted for dtype in found):
            raise ValueError(
                f"{name} is declared as {wanted}, but a partition has another dtype, as happens "
                "when it holds a null. Read it with a nullable dtype, such as Int64."
            )
    if any(each != dtypes[0] for each in dtypes):
        parts = [part.astype(object) for part in parts]
    return (
        concatenate_lookup.dispatch(type(parts[0]))(parts)
        if isinstance(column, da.Array)
        else concat(list(parts))
    )
