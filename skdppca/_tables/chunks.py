"""The pieces in which a table is read, and the steps that turn one piece into another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from skdppca._support.typing import Array

_CHUNK_VALUES = 2**18  # 2 MiB, which stays in the cache
SPARSE_CHUNK_ROWS = 8192  # enough to repay SciPy's overhead for each product
LONGEST_PAIR_SPAN = 5120  # rows; two such runs are paired in one task


class Chunk(NamedTuple):
    """The rows of some whole persons. A person's weights add up to at most 1."""

    values: Array
    weights: Array  # 0 for a row that is left out
    starts: Array | None = None  # each person's first row; None if each row is a person
    observed: Array | None = None  # None if every cell is; a missing cell's value is 0

    @property
    def is_one_person(self) -> bool:
        """Whether one person fills the chunk. Only then is the number of its rows unlimited."""
        return self.starts is not None and len(self.starts) == 1


class OwnedChunk(Chunk):
    """Its values were made for the one step or term that gets it, which may change them."""


Step = Callable[[Chunk], Chunk]


@dataclass(frozen=True)
class Converting:
    """A step that makes a float64 copy of its own, so that float32 rows need none before it."""

    step: Step

    def __call__(self, chunk: Chunk) -> Chunk:
        return self.step(chunk)


def mark_missing(chunk: Chunk) -> Chunk:
    return masked(chunk, chunk.values, ~np.isnan(chunk.values))


def unmarked(chunk: Chunk) -> Chunk:
    if chunk.observed is None:
        return chunk
    return Chunk(np.where(chunk.observed, chunk.values, np.nan), chunk.weights, chunk.starts)


def masked(chunk: Chunk, values: Array, observed: Array | None) -> Chunk:
    """The chunk's persons with these cells, of which the missing ones become 0."""
    values = values if observed is None else np.where(observed, values, 0.0)
    return Chunk(values, chunk.weights, chunk.starts, observed)


def first_two_present(chunk: Chunk, size: int) -> tuple[Chunk, Chunk]:
    """From each run of `size` one-row persons, the first two with any weight, or absent rows."""
    assert chunk.starts is None
    runs = len(chunk.values) // size
    if size == 2:
        picks: Any = slice(0, 2 * runs, 2), slice(1, 2 * runs, 2)
    else:
        absent = chunk.weights[: runs * size].reshape(runs, size) == 0
        picks = np.argsort(absent, axis=1, kind="stable")[:, :2].T + np.arange(runs) * size
    first, second = (
        Chunk(*(None if part is None else part[pick] for part in chunk))  # type: ignore[arg-type]
        for pick in picks
    )
    return first, second


def run_medians(chunk: Chunk, size: int) -> Chunk:
    """Each column's median over the present rows in each run of `size` one-row persons."""
    assert chunk.starts is None
    size = max(min(size, len(chunk.values)), 1)
    runs, d = len(chunk.values) // size, chunk.values.shape[1]
    present = chunk.weights[: runs * size].reshape(runs, size) > 0
    values = chunk.values[: runs * size].reshape(runs, size, d)
    ordered = np.sort(np.where(present[:, :, None], values, np.inf), axis=1)
    counts, each = present.sum(axis=1), np.arange(runs)
    medians = ordered[each, np.maximum(counts - 1, 0) // 2] / 2 + ordered[each, counts // 2] / 2
    return Chunk(medians, (counts > 0).astype(np.float64))


def row_products(values: Array, matrix: Array) -> Array:
    """values @ matrix, with the same bits for a row whatever rows stand before and after it.

    One product of all the rows rounds by their place and number. Where a row's terms cancel, that
    changes its result entirely, so a person who shifts other people's rows could move their terms.
    """
    return (np.ascontiguousarray(values)[:, None, :] @ matrix)[:, 0, :]


def row_major(chunk: Chunk) -> Chunk:
    """In any other layout, NumPy adds up a row's cells in another order if it is the only row."""
    return chunk._replace(values=np.ascontiguousarray(chunk.values))


def spans(n: int, size: int) -> list[tuple[int, int]]:
    """Cut range(n) into runs of `size`. The last takes the remainder, so none is tiny."""
    return list(pairwise([*range(0, max(n - size, 0) + 1, size), n]))


def pair_spans(n: int) -> list[tuple[int, int]]:
    """Runs for pairing: long enough to repay preparing each pair, and enough of them to share."""
    return spans(n, n // max(min(-(-n // 2048), 4), -(-n // LONGEST_PAIR_SPAN)))


def pairings(parts: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Each two parts, then each part with None. The short jobs come last, to even out threads."""
    return [*combinations(parts, 2), *((part, None) for part in parts)]


def rows_per_chunk(d: int) -> int:
    """Enough rows to fill a chunk, and to outweigh adding up a d x d term."""
    d = max(d, 1)
    return max(_CHUNK_VALUES // d, min(d, 512, 16 * _CHUNK_VALUES // d), 2)
