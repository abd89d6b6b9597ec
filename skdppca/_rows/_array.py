"""Rows of an array, a memmap or a CSR matrix, read a chunk at a time."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skdppca._rows._base import PairTerm, Rows, Term, pair_spans, pairings, rows_per_chunk, spans
from skdppca._threads import Threads
from skdppca._typing import Array, RowMap

_CHUNKS_PER_TASK = 8
_MOST_CACHED_VALUES = 2**22


@dataclass
class ArrayRows(Rows):
    table: Any
    n: int
    d: int
    threads: Threads = field(default_factory=Threads)
    order: Array | None = None
    maps: tuple[RowMap, ...] = ()
    block_size: int = 2

    def chunk(self, start: int, stop: int) -> Array:
        if self.order is None:
            rows = self.table[start:stop]
        elif isinstance(self.table, np.ndarray) and self.table.flags.c_contiguous:
            rows = self.table.take(self.order[start:stop], 0)  # faster, but copies other layouts
        else:
            rows = self.table[self.order[start:stop]]
        rows = np.ascontiguousarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)
        for function in self.maps:
            rows = function(rows)
        return rows

    def spans(self) -> list[tuple[int, int]]:
        blocks = max(rows_per_chunk(self.table.shape[1]) // self.block_size, 1)
        return spans(self.n, blocks * self.block_size)

    def __iter__(self) -> Iterator[Array]:
        return (self.chunk(*span) for span in self.spans())

    def sum(self, term: Term, label: str | None = None) -> Any:
        def task(group: list[tuple[int, int]]) -> Any:
            return functools.reduce(operator.add, (term(self.chunk(*span)) for span in group))

        chunks = self.spans()
        # Large blocks make slow chunks, and Ctrl-C has to wait for the tasks that are running.
        step = _CHUNKS_PER_TASK if self.block_size <= 256 else 1
        groups = [chunks[start : start + step] for start in range(0, len(chunks), step)]
        return self.threads.sum(task, groups, label)

    def sum_over_pairs(self, term: PairTerm, label: str | None = None) -> Any:
        def task(pair: Any) -> Any:
            first, second = pair
            return term(self.chunk(*first), self.chunk(*second) if second else None)

        return self.threads.sum(task, pairings(pair_spans(self.n)), label)

    def map(self, function: RowMap, d: int) -> Self:
        return replace(self, d=d, maps=(*self.maps, function))

    def _take(self, positions: Array) -> Self:
        order = positions if self.order is None else self.order[positions]
        return replace(self, n=len(order), order=order)

    def shuffled(self, rng: np.random.Generator, block_size: int = 2) -> Self:
        return replace(self._take(rng.permutation(self.n)), block_size=block_size)

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        drawn = self._take(rng.choice(self.n, min(size, self.n), replace=False))
        if drawn.n * drawn.d > _MOST_CACHED_VALUES:
            return drawn
        table = np.empty((drawn.n, drawn.d))
        for start, stop in drawn.spans():
            table[start:stop] = drawn.chunk(start, stop)
        return replace(drawn, table=table, order=None, maps=())

    def split(self, size: int, rng: np.random.Generator) -> tuple[Self, Self]:
        order = rng.permutation(self.n)
        return self._take(np.sort(order[:size])), self._take(np.sort(order[size:]))
