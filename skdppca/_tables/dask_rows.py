"""Rows of a Dask collection. They stay on the workers, which return only sums.

Every random choice is made on the client and sent as a seed, so a task that is retried gives the
same result. No noise is drawn here.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from typing import Any, Self

import numpy as np

from skdppca._support.extras import needs_extra
from skdppca._support.typing import Array
from skdppca._tables.array import ArrayRows
from skdppca._tables.chunks import pair_spans
from skdppca._tables.persons import Persons
from skdppca._tables.rows import PairTerm, Rows, Term
from skdppca._tables.threads import BLAS, Threads

with needs_extra("dask"):
    import dask
    from dask import delayed
    from distributed import futures_of, progress
    from tqdm.dask import TqdmCallback

    from skdppca._tables.dask_parts import Part, bounds, gathered, merged, shuffle, taken

_FEWEST_PERSONS = 4096
_FEWEST_PARTS = 8  # so that several workers have something to do
_MOST_VALUES_IN_A_PART = 2**22  # 32 MiB
_MOST_VALUES_IN_A_PILE = 2**24  # of a shuffle; larger piles make a smaller graph
_MOST_VALUES_KEPT = 2**26  # 512 MiB: a larger sample for the checks is read again instead
_TERMS_ADDED_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True)
class DaskRows(Rows):
    parts: list[Part]
    verbose: bool = False
    several_rows_each: bool = False  # whether a person may have more than one

    @property
    def n(self) -> int:
        return sum(part.n for part in self.parts)

    def _on(self, parts: list[Part], **changes: Any) -> Self:
        return replace(self, parts=[part for part in parts if part.n] or parts[:1], **changes)

    def _on_worker(self, job: Any) -> Any:
        """A delayed function that applies `job` to the ArrayRows of some parts' persons."""
        reader = functools.partial(
            ArrayRows,
            d=self.d,
            widest=self.widest,
            dense=self.dense,
            steps=self.steps,
            block_size=self.block_size,
            threads=Threads(1),
        )
        # One node holds the job, so that the graph does not repeat its arrays for every part.
        shared = delayed([job, reader], traverse=False)
        return functools.partial(delayed(_run), shared)

    def _total(self, terms: list[Any], label: str | None) -> Any:
        while len(terms) > 1:
            starts = range(0, len(terms), _TERMS_ADDED_AT_ONCE)
            terms = [delayed(_add)(*terms[at : at + _TERMS_ADDED_AT_ONCE]) for at in starts]
        total = terms[0]
        # Local tasks would otherwise change BLAS's threads, and with them its rounding, under each
        # other. Dask starts its own worker processes with one BLAS thread.
        with BLAS.held_at(1):
            if self.verbose and label:
                with TqdmCallback(desc=label):  # for the local schedulers
                    total = total.persist()
                if futures_of(total):
                    progress(total, notebook=False)
            return total.compute()

    def sum(self, term: Term, label: str | None = None) -> Any:
        task = self._on_worker(lambda rows: rows.sum(term))
        return self._total([task(part.persons) for part in self.parts], label)

    def sum_over_pairs(self, term: PairTerm, label: str | None = None) -> Any:
        task = self._on_worker(functools.partial(_sum_over_pairs, term))
        persons = [part.persons for part in merged(self.parts, _FEWEST_PERSONS)]
        pairs = [task(*pair) for pair in combinations(persons, 2)]
        return self._total([*pairs, *map(task, persons)], label)

    def shuffled(self, rng: np.random.Generator, block_size: int = 2) -> Self:
        size = max(part_size(self.n, self.widest, _MOST_VALUES_IN_A_PILE), 4 * block_size)
        return self._on(shuffle(self.parts, size, rng), block_size=block_size)

    def _persisted(self) -> Self:
        with BLAS.held_at(1):  # as in `_total`
            persons = dask.persist(*(part.persons for part in self.parts))
        return self._on(list(map(Part, persons, (part.n for part in self.parts))))

    def kept_if_small(self) -> Self:
        """A table that is no larger than one part may be is read once, and kept."""
        return self._persisted() if self.n * self.d <= _MOST_VALUES_IN_A_PART else self

    def sample(self, size: int, rng: np.random.Generator, *, whole: bool = False) -> Self:
        chosen = self
        if size < self.n:
            chosen = self._on(taken(self.parts, np.sort(rng.choice(self.n, size, False))))
        drawn = chosen if whole else chosen.one_row_each(rng, thinned=True)
        return drawn.shuffled(rng)._persisted()

    def sample_if_cheaper(self, size: int, rng: np.random.Generator) -> Self:
        # A person may have any number of rows, so a count of persons does not bound the memory.
        if self.several_rows_each or min(size, self.n) * self.widest > _MOST_VALUES_KEPT:
            return self
        if size >= self.n:
            return self._persisted()
        return self._on(taken(self.parts, np.sort(rng.choice(self.n, size, False))))._persisted()

    def split(self, sizes: Sequence[int], rng: np.random.Generator) -> list[Self]:
        parts = self.shuffled(rng)._persisted().parts
        sides = pairwise([0, *np.cumsum(sizes), self.n])
        return [self._on(taken(parts, np.arange(*side))) for side in sides]

    def with_column(self, column: Array) -> Self:
        parts = [
            Part(self._on_worker(functools.partial(_with_column, piece))(part.persons), part.n)
            for part, piece in zip(
                self.parts, np.split(column, bounds(self.parts)[1:-1]), strict=True
            )
        ]
        return self._on(parts, d=self.d + 1, widest=self.d + 1, steps=())

    def arranged(self, persons: Persons) -> Self:
        if persons.log_weights is None:
            return self
        by_person = persons.starts is not None
        places_vary = self.places_vary or by_person
        parts = gathered(self.parts, persons, part_size(persons.n, self.d))
        # A progress bar counts tasks, whose number would tell of the number of rows.
        changes = {"verbose": self.verbose and not by_person, "several_rows_each": by_person}
        return self._on(parts, plain=False, places_vary=places_vary, **changes)

    def _rebuilt(self, function: Callable[..., Persons], rng: Any = None) -> Self:
        def rebuilt(part: Part) -> Part:
            seed = [] if rng is None else [rng.integers(2**63)]
            return Part(delayed(_rebuild)(function, part.persons, *seed), part.n)

        return self._on(list(map(rebuilt, self.parts)))


def part_size(n: int, d: int, most_values: int = _MOST_VALUES_IN_A_PART) -> int:
    return max(_FEWEST_PERSONS, min(n // _FEWEST_PARTS, most_values // d))


def _with_column(column: Array, rows: ArrayRows) -> Persons:
    persons = rows.with_column(column).persons
    return persons._replace(table=persons.table[:])  # in one piece, as parts are stacked


def _rebuild(function: Callable[..., Persons], persons: Persons, *seed: int) -> Persons:
    return function(persons, *seed).with_own_rows()


def _run(shared: list[Any], *parts: Persons) -> Any:
    job, reader = shared
    return job(*(reader(persons=persons) for persons in parts))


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
