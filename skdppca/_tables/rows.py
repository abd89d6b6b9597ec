"""What a statistic or a mechanism may ask of a table."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdppca._support.typing import Array, Product, RowMap
from skdppca._tables.chunks import (
    SPARSE_CHUNK_ROWS,
    Chunk,
    Step,
    first_two_present,
    mark_missing,
    masked,
    row_major,
    row_products,
    rows_per_chunk,
    run_medians,
    unmarked,
)
from skdppca._tables.levels import Levels, Vocabularies, encoded_width, one_hot
from skdppca._tables.persons import Persons

Term = Callable[[Chunk], Any]
PairTerm = Callable[[Chunk, Chunk | None], Any]

_PRESENT_IN_A_RUN = 1.8  # a run of slots with this many present rows yields the most pairs
_LONGEST_RUN = 1024  # of slots that yield one pair


@dataclass(frozen=True)
class Weighing:
    """What is public or released of a table's weights. The defaults are those of plain rows."""

    mean_weight: float = 1.0  # the mean weight of a person
    error: float = 0.0  # the relative deviation of the noise in `mean_weight`
    mean_positive_weight: float = 1.0  # that of a person who has any
    trimming_error: float = 0.0  # how far the cap may move a standardized mean, by chance alone
    effective_rows: float | None = None  # Kish's effective number, in the non-private mode
    effective_persons: float | None = None  # the same of the persons, in any mode


@dataclass(frozen=True, kw_only=True)
class Rows(ABC):
    """A table of `n` persons and `d` columns. Each person has one or more rows.

    Only `_tables` and `_statistics` may call a method that takes a function. Steps and terms must
    not change the chunk that they get, unless it is an `OwnedChunk`. They run with floating-point
    warnings off, since such a warning would tell of a row. Sampling, shuffling and splitting move
    whole persons, and never look at values or weights. Every attribute but `vocabularies` is public
    or released.
    """

    d: int
    plain: bool = True  # whether every person is one row of weight 1
    places_vary: bool = False  # whether a row's place may depend on other persons' ids or rows
    weighing: Weighing = field(default_factory=Weighing)
    steps: tuple[Step, ...] = ()
    block_size: int = 2  # chunks hold whole blocks of this many persons
    dense: bool = True  # whether chunks are made dense float64 arrays before any step
    widest: int = 0  # the most columns after any step
    vocabularies: Vocabularies = field(default_factory=dict, repr=False)

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of persons."""

    @abstractmethod
    def sum(self, term: Term, label: str | None = None) -> Any:
        """Add up `term` over the chunks. A labelled pass shows progress when verbose."""

    @abstractmethod
    def sum_over_pairs(self, term: PairTerm, label: str | None = None) -> Any:
        """Add up ``term(a, None)`` for each chunk and ``term(a, b)`` for each two chunks."""

    @abstractmethod
    def shuffled(self, rng: np.random.Generator, block_size: int = 2) -> Self:
        """The persons in uniformly random order, in chunks that hold blocks of `block_size`."""

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator, *, whole: bool = False) -> Self:
        """Up to `size` persons, for repeated passes: one row each in random order, or `whole`."""

    @abstractmethod
    def split(self, sizes: Sequence[int], rng: np.random.Generator) -> list[Self]:
        """Disjoint, uniformly random sets of persons of these sizes, and then the other persons."""

    @abstractmethod
    def with_column(self, column: Array) -> Self:
        """A plain table with one more column, which has an entry for each row."""

    @abstractmethod
    def arranged(self, persons: Persons) -> Self:
        """A plain table's rows as these persons."""

    @abstractmethod
    def _rebuilt(self, function: Callable[..., Persons], rng: Any = None) -> Self:
        """Apply `function`, which keeps their number, to the persons; with a seed if `rng`."""

    @property
    def weight(self) -> float:
        """The divisor of a mean: the sum of the weights, as far as it is known."""
        return self.n * self.weighing.mean_weight

    @property
    def longest_chunk(self) -> int:
        """The rows at which a chunk is full, at most, whatever holds the table."""
        return max(rows_per_chunk(self.d), SPARSE_CHUNK_ROWS, self.block_size)

    @property
    def product(self) -> Product:
        """How a map must multiply a chunk by a matrix, for each row's result to be its own."""
        return row_products if self.places_vary else np.matmul

    @property
    def bessel(self) -> float:
        """The factor that makes a variance unbiased: n / (n - 1)."""
        size = self.weighing.effective_rows or self.n
        return size / (size - 1) if size > 1 else 1.0

    def map(self, function: RowMap, d: int) -> Self:
        """The table of `d` columns in which each row is `function` of this table's row alone.

        `function` sees a missing cell as 0, and the result has none.
        """
        return self.then(lambda c: Chunk(function(c.values), c.weights, c.starts), d=d)

    def map_cells(self, function: RowMap) -> Self:
        """As `map`, for a function of each cell alone. Missing cells stay missing."""
        return self.then(lambda c: masked(c, function(c.values), c.observed))

    def columns(self, chosen: Any) -> Self:
        """The columns at these positions, or at which this mask is true."""
        chosen = np.arange(self.d)[chosen]

        def select(chunk: Chunk) -> Chunk:
            observed = None if chunk.observed is None else chunk.observed[:, chosen]
            return chunk._replace(values=chunk.values[:, chosen], observed=observed)

        is_all = np.array_equal(chosen, np.arange(self.d))
        known = self.vocabularies
        own = {new: known[old] for new, old in enumerate(chosen.tolist()) if old in known}
        return self if is_all else self.then(select, d=len(chosen), vocabularies=own)

    def with_missing(self) -> Self:
        """Read NaN as a missing cell."""
        return self.then(mark_missing)

    def with_nan(self) -> Self:
        """With NaN in the missing cells, as a fitted model expects them."""
        return self.then(unmarked)

    def as_stored(self) -> Self:
        """With NaN in the missing cells. With no other step, it stays sparse or float32."""
        if set(self.steps) <= {mark_missing, row_major}:
            return replace(self, steps=(), dense=False)
        return self.with_nan()

    def with_target(self, column: Array, vocabulary: Any = None) -> Self:
        """A checked table with one more column: numbers, or places in a vocabulary of levels."""
        table = replace(self, steps=()).with_column(column)
        own = {} if vocabulary is None else {self.d: vocabulary}
        table = replace(table, vocabularies={**self.vocabularies, **own})
        # With no missing cell, marking them would change nothing but the running time.
        return table.with_missing() if self.steps or np.isnan(column).any() else table

    def beside(self, tables: Sequence[Self]) -> Self:
        """The columns of tables that further steps, with the same weights, made of this one."""
        branches = [table.steps[len(self.steps) :] for table in tables]

        def stack(chunk: Chunk) -> Chunk:
            chunk = Chunk(*chunk)  # No branch owns it.
            ends = [functools.reduce(lambda c, step: step(c), steps, chunk) for steps in branches]
            return Chunk(np.hstack([end.values for end in ends]), chunk.weights, chunk.starts)

        widest = max(table.widest for table in tables)
        return replace(self, widest=widest).then(stack, d=sum(table.d for table in tables))

    def sample_if_cheaper(self, size: int, rng: np.random.Generator) -> Self:
        """For a pass or two: up to `size` whole persons, in the table's order, or all of them."""
        return self

    def cached(self) -> Self:
        """The same table, for repeated passes; where that is cheap, with its steps done."""
        return self

    def encoded(self, levels: Levels) -> Self:
        """The numeric columns, and then indicators of these public or released levels."""
        step = one_hot(self.d, self.vocabularies, levels)
        return self.then(step, d=encoded_width(self.d, levels), vocabularies={})

    def by_person(self, function: Callable[[Chunk], Array], d: int) -> Self:
        """The table in which each person is one row of weight 1: `function` of them alone."""

        def summarize(chunk: Chunk) -> Chunk:
            values = function(chunk)
            return Chunk(values, np.ones(len(values)))

        return self.then(summarize, d=d)

    def where(self, is_kept: RowMap) -> Self:
        """Leave out the rows for which `is_kept` of the row alone is false."""
        return self.then(lambda c: c._replace(weights=c.weights * is_kept(c.values)), plain=False)

    def weighed(self, weighing: Weighing) -> Self:
        return replace(self, weighing=weighing)

    def capped(self, log_cap: float) -> Self:
        """Divide each person's weights by the larger of their total and 2**log_cap."""
        return self._rebuilt(functools.partial(Persons.capped, log_cap=log_cap))

    def log_weights(self) -> Self:
        """A plain table of one column: the log2 of each person's total weight, over any cap."""
        table = self._rebuilt(Persons.log_weight_table)
        return replace(table, d=1, plain=True, weighing=Weighing(), steps=())

    def one_row_each(self, rng: np.random.Generator, *, thinned: bool = False) -> Self:
        """Draw one row from each person, in proportion to weight, and give it the person's weight.

        If `thinned`, it has weight 1 with that chance and is otherwise absent. Either way it keeps
        its slot, and replacing a person changes that slot alone.
        """
        if self.plain:
            return self
        return self._rebuilt(functools.partial(Persons.one_row_each, thinned=thinned), rng)

    def paired(self, function: Callable[[Array, Array], Array], d: int) -> Self:
        """The table of `function` of disjoint pairs, from a shuffled table of one-row persons.

        Each run of slots gives one row, from its first two present rows. So replacing a person
        changes one row here, and the pairs thin out only in proportion to the mean_weight. A
        `function` that keeps the width must work cell by cell, and gives 0 where either is missing.
        Any other sees a missing cell as 0.
        """
        mean_weight = self.weighing.mean_weight
        size = max(min(round(_PRESENT_IN_A_RUN / mean_weight), _LONGEST_RUN, self.n), 2)

        def pair(chunk: Chunk) -> Chunk:
            first, second = first_two_present(chunk, size)
            values = function(second.values, first.values)
            if first.observed is not None and d == self.d:
                values = np.where(first.observed & second.observed, values, 0.0)
            return Chunk(values, first.weights * second.weights)

        fewer_than_two = (1 - mean_weight) ** (size - 1) * (1 + (size - 1) * mean_weight)
        pairs = max(self.n // size, 1) * max(1 - fewer_than_two, mean_weight**2)
        return self.then(pair, d=d, block_size=size, weighing=Weighing(pairs / self.n))

    def medians_of_pairs(self, size: int) -> Self:
        """One row for each `size` rows of a `paired` table. Replacing a person changes one."""
        step = functools.partial(run_medians, size=size)
        return self.then(step, block_size=self.block_size * size)

    def then(self, step: Step, **changes: Any) -> Self:
        """The table after one more step, which must treat each person on their own."""
        widest = max(self.widest, changes.get("d", 0))
        steps = (step, row_major) if self.places_vary else (step,)
        return replace(self, steps=(*self.steps, *steps), widest=widest, **changes)
