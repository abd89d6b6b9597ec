"""Rows of a Dask collection. They stay on the workers, which return only sums.

Every random choice is made on the client and sent as a seed, so a task that is retried gives the
same result. No noise is drawn here.
"""

import functools
import math
import operator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple, Self

import numpy as np

from skdppca._extras import needs_extra
from skdppca._rows._array import ArrayRows
from skdppca._rows._base import PairTerm, Rows, Term, pair_spans
from skdppca._threads import Threads
from skdppca._typing import Array, RowMap

with needs_extra("dask"):
    import dask
    import dask.array as da
    from dask import delayed
    from distributed import futures_of, progress
    from tqdm.dask import TqdmCallback

_FAN = 32
_FEWEST_ROWS = 4096


class Part(NamedTuple):
    table: Any  # a delayed array
    n: int


@dataclass
class DaskRows(Rows):
    parts: list[Part]
    d: int
    width: int  # before any map
    verbose: bool = False
    maps: tuple[RowMap, ...] = ()
    block_size: int = 2

    def __post_init__(self) -> None:
        self.parts = [part for part in self.parts if part.n] or self.parts[:1]
        self.n = sum(part.n for part in self.parts)

    @classmethod
    def of(cls, X: Any, to_numbers: Any, d: int, verbose: bool) -> Self:
        tables, sizes = _partitions(X, to_numbers)
        if any(map(math.isnan, sizes)):
            sizes = dask.compute(*map(delayed(len), tables))
        return cls(
            [Part(table, int(n)) for table, n in zip(tables, sizes, strict=True)], d, d, verbose
        )

    def _on_worker(self, job: Any) -> Any:
        """A delayed function that applies `job` to the ArrayRows of some parts' tables."""
        reader = functools.partial(_read, maps=self.maps, d=self.d, block_size=self.block_size)
        # One node holds the job, so that the graph does not repeat its arrays for every part.
        shared = delayed([job, reader], traverse=False)
        return functools.partial(delayed(_run), shared)

    def _total(self, terms: list[Any], label: str | None) -> Any:
        while len(terms) > 1:
            terms = [delayed(_add)(*terms[start : start + 8]) for start in range(0, len(terms), 8)]
        total = terms[0]
        if self.verbose and label:
            with TqdmCallback(desc=label):  # for the local schedulers
                total = total.persist()
            if futures_of(total):
                progress(total, notebook=False)
        return total.compute()

    def sum(self, term: Term, label: str | None = None) -> Any:
        task = self._on_worker(lambda rows: rows.sum(term))
        return self._total([task(part.table) for part in self.parts], label)

    def sum_over_pairs(self, term: PairTerm, label: str | None = None) -> Any:
        task = self._on_worker(functools.partial(_sum_over_pairs, term))
        tables = [part.table for part in _merged(self.parts, _FEWEST_ROWS)]
        pairs = [task(*pair) for pair in combinations(tables, 2)]
        return self._total([*pairs, *map(task, tables)], label)

    def map(self, function: RowMap, d: int) -> Self:
        return replace(self, d=d, maps=(*self.maps, function))

    def shuffled(self, rng: np.random.Generator, block_size: int = 2) -> Self:
        # Partition lengths can depend on the values, as with read_csv, so they must not shape the
        # result: how its rows fall into pairs and blocks shows in the report.
        rows_per_part = max(_FEWEST_ROWS, 4 * block_size, min(self.n // 8, 2**24 // self.width))
        return replace(self, parts=_shuffle(self.parts, rows_per_part, rng), block_size=block_size)

    def _where(self, positions: Array) -> Self:
        """The rows at these sorted positions."""
        starts = np.cumsum([0, *(part.n for part in self.parts)])
        pieces = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        parts = [
            Part(delayed(np.take)(part.table, piece - start, 0), len(piece))
            for part, piece, start in zip(self.parts, pieces, starts[:-1], strict=True)
        ]
        return replace(self, parts=parts)

    def _persisted(self) -> Self:
        tables = dask.persist(*(part.table for part in self.parts))
        return replace(self, parts=list(map(Part, tables, (part.n for part in self.parts))))

    def sample(self, size: int, rng: np.random.Generator) -> Self:
        drawn = self if size >= self.n else self._where(np.sort(rng.choice(self.n, size, False)))
        return drawn.shuffled(rng)._persisted()

    def split(self, size: int, rng: np.random.Generator) -> tuple[Self, Self]:
        first, second = [], []
        for table, n in self.shuffled(rng)._persisted().parts:
            cut = min(size, n)
            first.append(Part(table[:cut], cut))
            second.append(Part(table[cut:], n - cut))
            size -= cut
        return replace(self, parts=first), replace(self, parts=second)


def map_lazily(X: Any, function: Any, row_shape: tuple[int, ...], dtype: Any) -> Any:
    """The Dask array of `function` of each of X's partitions."""
    meta = np.empty((0, *row_shape), dtype)
    blocks = [
        da.from_delayed(table, (n, *row_shape), meta=meta)
        for table, n in zip(*_partitions(X, function), strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _partitions(X: Any, function: Any) -> tuple[list[Any], Any]:
    """`function` of each run of whole rows, delayed, and their lengths, or NaN if unknown."""
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1})
        tables, sizes = X.to_delayed()[:, 0], X.chunks[0]
    else:
        tables, sizes = X.to_delayed(), [math.nan] * X.npartitions
    return [delayed(function)(table) for table in tables], sizes


def _merged(parts: list[Part], fewest_rows: int) -> list[Part]:
    runs: list[list[Part]] = [[]]
    n = 0
    for part in parts:
        if n >= fewest_rows:
            runs.append([])
            n = 0
        runs[-1].append(part)
        n += part.n
    return [run[0] if len(run) == 1 else _joined(run) for run in runs]


def _joined(parts: list[Part]) -> Part:
    return Part(delayed(np.vstack)([part.table for part in parts]), sum(part.n for part in parts))


def _shuffle(parts: list[Part], rows_per_part: int, rng: np.random.Generator) -> list[Part]:
    """Send each row to a uniformly random pile, then shuffle each pile: a uniform permutation.

    The law of the result does not depend on how the input is cut. Few piles at a time keep the
    graph near linear in the number of parts.
    """
    n = sum(part.n for part in parts)
    if n <= 2 * rows_per_part:
        return [Part(delayed(_deal)(_joined(parts).table, [n], rng.integers(2**63))[0], n)]
    fan = min(_FAN, math.ceil(n / rows_per_part))
    piles: list[list[Part]] = [[] for _ in range(fan)]
    for table, size in _merged(parts, rows_per_part // 2):
        counts = rng.multinomial(size, [1 / fan] * fan).tolist()
        hands = delayed(_deal, nout=fan)(table, counts, rng.integers(2**63))
        for pile, hand, count in zip(piles, hands, counts, strict=True):
            pile.append(Part(hand, count))
    return [part for pile in piles for part in _shuffle(pile, rows_per_part, rng)]


def _deal(table: Array, counts: list[int], seed: int) -> list[Array]:
    order = np.random.default_rng(seed).permutation(len(table))
    return [table[order[start:stop]] for start, stop in pairwise(np.cumsum([0, *counts]))]


def _read(table: Array, maps: tuple[RowMap, ...], d: int, block_size: int) -> ArrayRows:
    return ArrayRows(table, len(table), d, Threads(n_jobs=1), maps=maps, block_size=block_size)


def _run(shared: list[Any], *tables: Array) -> Any:
    job, reader = shared
    return job(*map(reader, tables))


def _add(*terms: Any) -> Any:
    with np.errstate(all="ignore"):
        return functools.reduce(operator.add, terms)


def _sum_over_pairs(term: PairTerm, first: ArrayRows, second: ArrayRows | None = None) -> Any:
    if second is None:
        return first.sum_over_pairs(term)
    pairs = list(product(pair_spans(first.n), pair_spans(second.n)))
    return first.threads.sum(
        lambda pair: term(first.chunk(*pair[0]), second.chunk(*pair[1])), pairs, None
    )
