"""Rows of an array, a memmap or a CSR matrix, read a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skdppca._support.typing import Array
from skdppca._tables.chunks import (
    SPARSE_CHUNK_ROWS,
    Chunk,
    Converting,
    Step,
    pair_spans,
    pairings,
    rows_per_chunk,
    spans,
)
from skdppca._tables.levels import Vocabularies
from skdppca._tables.persons import Persons, rows_at
from skdppca._tables.rows import PairTerm, Rows, Term
from skdppca._tables.threads import Threads, tree_sum

_MOST_CHUNKS_PER_TASK = 8
_FEWEST_TASKS = 8  # if there are as many chunks, so that threads end together
_FEWEST_VALUES_FOR_THREADS = 2**22  # a briefer pass does not repay starting them
_GATHERING = 2  # scattered rows take this many times as long to read
_LARGEST_QUICK_BLOCK = 256
_MOST_CACHED_VALUES = 2**22


@dataclass(frozen=True)
class _Beside:
    """A table and one more column, which are joined only for the rows that are asked for."""

    table: Any
    column: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.table.shape[0], self.table.shape[1] + 1

    def __getitem__(self, rows: Any) -> Array:
        cells = self.table[rows] if isinstance(rows, slice) else rows_at(self.table, rows)
        return np.column_stack([np.asarray(cells, np.float64), self.column[rows]])


@dataclass(frozen=True, kw_only=True)
class ArrayRows(Rows):
    persons: Persons
    threads: Threads = field(default_factory=Threads)

    @classmethod
    def of(
        cls, table: Any, threads: Threads | None = None, vocabularies: Vocabularies | None = None
    ) -> Self:
        n, d = table.shape
        return cls(
            persons=Persons(table, n),
            d=d,
            threads=threads or Threads(),
            vocabularies=vocabularies or {},
            widest=d,
        )

    @property
    def n(self) -> int:
        return self.persons.n

    def chunk(self, first: int, last: int) -> Chunk:
        converts = not self.dense or (bool(self.steps) and isinstance(self.steps[0], Converting))
        chunk = self.persons.chunk(first, last, self.dense, keep_float32=converts)
        for step in self.steps:
            chunk = step(chunk)
        return chunk

    def spans(self) -> list[tuple[int, int]]:
        """Runs of persons. They depend on n alone, as their number shows in a progress bar."""
        return spans(self.n, max(self._chunk_rows // self.block_size, 1) * self.block_size)

    @property
    def _stays_sparse(self) -> bool:
        return not self.dense and sparse.issparse(self.persons.table)

    @property
    def _chunk_rows(self) -> int:
        if self._stays_sparse:
            return SPARSE_CHUNK_ROWS
        return rows_per_chunk(max(self.widest, self.d))

    def _chunks(self, spans: list[tuple[int, int]]) -> Iterator[Chunk]:
        runs = (run for span in spans for run in self.persons.runs(*span, self._chunk_rows))
        return (self.chunk(*run) for run in runs)

    def __iter__(self) -> Iterator[Chunk]:
        return self._chunks(self.spans())

    def sum(self, term: Term, label: str | None = None) -> Any:
        return self._added(term, label)

    def _added(self, term: Term, label: str | None = None) -> Any:
        def task(group: list[tuple[int, int]]) -> Any:
            return tree_sum(tree_sum(map(term, self._chunks([span]))) for span in group)

        spans = self.spans()
        # Large blocks make slow chunks, and Ctrl-C has to wait for the tasks that are running.
        quick = self.block_size <= _LARGEST_QUICK_BLOCK and not self._stays_sparse
        step = min(max(len(spans) // _FEWEST_TASKS, 1), _MOST_CHUNKS_PER_TASK) if quick else 1
        groups = [spans[start : start + step] for start in range(0, len(spans), step)]
        # Whether persons' rows are in order is private, so they count as scattered either way.
        is_scattered = self.places_vary or self.persons.order is not None
        work = self.n * self.widest * (_GATHERING if is_scattered else 1)
        brief = self.block_size <= 2 and work < _FEWEST_VALUES_FOR_THREADS
        return (replace(self.threads, n_jobs=1) if brief else self.threads).sum(task, groups, label)

    def sum_over_pairs(self, term: PairTerm, label: str | None = None) -> Any:
        def task(pair: Any) -> Any:
            first, second = pair
            return term(self.chunk(*first), self.chunk(*second) if second else None)

        return self.threads.sum(task, pairings(pair_spans(self.n)), label)

    def _take(self, positions: Array) -> Self:
        return replace(self, persons=self.persons.take(positions))

    def shuffled(self, rng: np.random.Generator, block_size: int = 2) -> Self:
        return replace(self._take(rng.permutation(self.n)), block_size=block_size)

    def sample(self, size: int, rng: np.random.Generator, *, whole: bool = False) -> Self:
        places = rng.choice(self.n, min(size, self.n), replace=False)
        chosen = self._take(np.sort(places) if whole else places)  # Pairs need a random order.
        if whole and not self.plain:
            return chosen
        drawn = chosen.one_row_each(rng, thinned=True)
        if self._stays_sparse and not self.steps:
            return replace(drawn, persons=drawn.persons.with_own_rows())
        return drawn.cached()

    def sample_if_cheaper(self, size: int, rng: np.random.Generator) -> Self:
        return (
            self
            if self.n <= size
            else self._take(np.sort(rng.choice(self.n, size, False, shuffle=False)))
        )

    def cached(self) -> Self:
        if self.persons.starts is not None or self.n * self.d > _MOST_CACHED_VALUES:
            return self
        if not self.steps and isinstance(self.persons.table, np.ndarray):
            return replace(self, persons=self.persons.with_own_rows())
        chunks, d = self._added(lambda chunk: [chunk]), self.d
        table, weights = (np.concatenate([chunk[part] for chunk in chunks]) for part in (0, 1))
        steps: tuple[Step, ...] = ()
        if chunks[0].observed is not None:
            table = np.hstack([table, np.concatenate([chunk.observed for chunk in chunks])])
            steps = (lambda c: Chunk(c.values[:, :d], c.weights, None, c.values[:, d:] > 0),)
        persons = Persons.of(table, self.n, None, None if self.plain else weights)
        return replace(self, persons=persons, steps=steps, widest=d)

    def split(self, sizes: Sequence[int], rng: np.random.Generator) -> list[Self]:
        sides = np.split(rng.permutation(self.n), np.cumsum(sizes, dtype=int))
        return [self._take(np.sort(side)) for side in sides]

    def with_column(self, column: Array) -> Self:
        table = self.persons.table
        if self.steps:
            table = np.column_stack([np.vstack([chunk.values for chunk in self]), column])
        elif sparse.issparse(table):
            table = sparse.hstack([table, sparse.csr_array(column[:, None])], "csr", np.float64)
        else:
            table = _Beside(table, column)
        return replace(self, persons=Persons(table, self.n), d=self.d + 1, steps=())

    def arranged(self, persons: Persons) -> Self:
        plain, places_vary = (
            persons.log_weights is None,
            self.places_vary or persons.starts is not None,
        )
        persons = persons._replace(table=self.persons.table)
        return replace(self, persons=persons, plain=plain, places_vary=places_vary)

    def _rebuilt(self, function: Callable[..., Persons], rng: Any = None) -> Self:
        seed = [] if rng is None else [rng.integers(2**63)]
        return replace(self, persons=function(self.persons, *seed))
