"""What a mechanism may ask of a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np

from skdppca._typing import Array, RowMap

Term = Callable[[Array], Any]
PairTerm = Callable[[Array, Array | None], Any]


class Rows(ABC):
    """A table of `n` rows and `d` columns.

    Terms get float64 chunks, which they must not change, and run with floating-point
    warnings off, since such a warning would tell of a row. Which rows share a chunk never depends
    on their values.
    """

    n: int
    d: int

    @abstractmethod
    def sum(self, term: Term, label: str | None = None) -> Any:
        """Add up `term` over the chunks. A labelled pass shows progress when verbose."""

    @abstractmethod
    def sum_over_pairs(self, term: PairTerm, label: str | None = None) -> Any:
        """Add up ``term(a, None)`` for each chunk and ``term(a, b)`` for each two chunks."""

    @abstractmethod
    def map(self, function: RowMap, d: int) -> Self:
        """The table of `d` columns in which each row is `function` of this table's row alone."""

    @abstractmethod
    def shuffled(self, rng: np.random.Generator, block_size: int = 2) -> Self:
        """The rows in uniformly random order, in chunks that hold blocks of `block_size`."""

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Self:
        """Up to `size` rows, drawn without replacement, in random order, for repeated passes."""

    @abstractmethod
    def split(self, size: int, rng: np.random.Generator) -> tuple[Self, Self]:
        """A uniformly random set of `size` rows, and the others."""


def spans(n: int, size: int) -> list[tuple[int, int]]:
    """Cut range(n) into runs of `size`. The last takes the remainder, so none is tiny."""
    return list(pairwise([*range(0, max(n - size, 0) + 1, size), n]))


def pair_spans(n: int) -> list[tuple[int, int]]:
    """Runs for pairing: long enough to repay preparing each pair, and enough of them to share."""
    return spans(n, n // max(min(-(-n // 2048), 4), -(-n // 5120)))


def pairings(parts: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Each two parts, then each part with None. The short jobs come last, to even out threads."""
    return [*combinations(parts, 2), *((part, None) for part in parts)]


def rows_per_chunk(d: int) -> int:
    """Enough rows to fill about 2 MiB, and to outweigh adding up a d x d term."""
    d = max(d, 1)
    return max(2**18 // d, min(d, 512, 2**22 // d), 2)
