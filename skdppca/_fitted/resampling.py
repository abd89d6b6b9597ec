"""Drawing whole persons from a public table, to plan an analysis."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skdppca._support.checks import refuse
from skdppca._support.typing import Array
from skdppca._tables import read_labels, read_persons


class Sample(NamedTuple):
    X: Any
    y: Any
    beside: dict[str, Array]  # persons and weights, where given


@dataclass(frozen=True)
class PublicTable:
    whole: Sample
    order: Array  # the rows' places, with each person's together
    sizes: Array  # each person's number of rows
    has_target: Array

    @property
    def n(self) -> int:
        return len(self.sizes)

    def of_persons(self, chosen: Array, *, with_target: bool = False) -> Sample:
        """A person who is chosen twice becomes two persons."""
        sizes, starts = self.sizes[chosen], (self.sizes.cumsum() - self.sizes)[chosen]
        ids = np.repeat(np.arange(len(chosen)), sizes)
        rows = self.order[np.arange(len(ids)) + (starts - sizes.cumsum() + sizes)[ids]]
        if with_target:
            ids, rows = ids[self.has_target[rows]], rows[self.has_target[rows]]
        X, y, beside = self.whole
        own = {name: ids if name == "persons" else values[rows] for name, values in beside.items()}
        return Sample(_taken(X, rows), None if y is None else _taken(y, rows), own)


def public_table(X: Any, y: Any, persons: Any, weights: Any) -> PublicTable:
    if hasattr(X, "__dask_graph__"):
        refuse("X_public", "a table in memory", X)
    X = X.tocsr() if sparse.issparse(X) else X
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    ids, beside = np.arange(n_rows), {}
    if persons is not None:
        ids = beside["persons"] = read_persons(persons, n_rows)
    if weights is not None:
        beside["weights"] = np.asarray(weights, dtype=np.float64)
        if beside["weights"].shape != (n_rows,):
            refuse("weights", f"one number for each of the {n_rows:,} rows", weights)
    has_target = np.ones(n_rows, bool) if y is None else read_labels("y", y, n_rows)[0] >= 0
    sizes = np.unique(ids, return_counts=True)[1]
    return PublicTable(Sample(X, y, beside), np.argsort(ids, kind="stable"), sizes, has_target)


def _taken(table: Any, rows: Array) -> Any:
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    # A frame of pandas or Arrow would read the places as labels.
    return (
        table.take(rows)
        if hasattr(table, "take") and not isinstance(table, np.ndarray)
        else table[rows]
    )
