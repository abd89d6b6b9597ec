"""Moving whole persons between the parts of a Dask table."""

import functools
import math
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from dask import delayed

from skdppca._support.typing import Array
from skdppca._tables.chunks import spans
from skdppca._tables.persons import Persons

_FAN = 32


class Part(NamedTuple):
    persons: Any  # delayed Persons, which hold their own rows
    n: int


def bounds(parts: list[Part]) -> Array:
    return np.cumsum([0, *(part.n for part in parts)])


def taken(parts: list[Part], positions: Array) -> list[Part]:
    """The persons at these sorted positions."""
    starts = bounds(parts)
    pieces = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    return [
        Part(delayed(_take)(part.persons, piece - start), len(piece))
        for part, piece, start in zip(parts, pieces, starts[:-1], strict=True)
    ]


def recut(parts: list[Part], size: int) -> list[Part]:
    """The same plain rows, cut at every `size` rows.

    Partition lengths can depend on the values, as with read_csv. They would decide which rows are
    computed together, and with that how each is rounded.
    """
    starts, result = bounds(parts).tolist(), []
    for first, last in spans(starts[-1], size):
        pieces = []
        for at in range(bisect_right(starts, first) - 1, bisect_left(starts, last)):
            part, top, bottom = parts[at], max(first, starts[at]), min(last, starts[at + 1])
            if bottom - top < part.n:
                persons = delayed(_slice)(part.persons, top - starts[at], bottom - starts[at])
                part = Part(persons, bottom - top)
            pieces.append(part)
        result.append(joined(pieces) if pieces else parts[0])
    return result


def gathered(parts: list[Part], persons: Persons, size: int) -> list[Part]:
    """Regroup parts of plain rows as `size` persons each, so that nobody is in two parts."""
    result = []
    for first, last in spans(persons.n, size):
        wanted = persons.take(np.arange(first, last))
        assert wanted.order is not None
        rows = np.sort(wanted.order)
        source = joined([piece for piece in taken(parts, rows) if piece.n])
        layout = functools.partial(_lay_out, wanted._replace(order=rows.searchsorted(wanted.order)))
        result.append(Part(delayed(layout)(source.persons), wanted.n))
    return result


def merged(parts: list[Part], fewest_persons: int) -> list[Part]:
    runs: list[list[Part]] = [[]]
    n = 0
    for part in parts:
        if n >= fewest_persons:
            runs.append([])
            n = 0
        runs[-1].append(part)
        n += part.n
    return list(map(joined, runs))


def joined(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    persons = delayed(Persons.joined)(*(part.persons for part in parts))
    return Part(persons, sum(part.n for part in parts))


def shuffle(parts: list[Part], persons_per_part: int, rng: np.random.Generator) -> list[Part]:
    """Send each person to a uniformly random pile, then shuffle each pile: a uniform permutation.

    The law of the result does not depend on how the input is cut. Few piles at a time keep the
    graph near linear in the number of parts.
    """
    n = sum(part.n for part in parts)
    if n <= 2 * persons_per_part:
        return [Part(delayed(_deal)(joined(parts).persons, [n], rng.integers(2**63))[0], n)]
    fan = min(_FAN, math.ceil(n / persons_per_part))
    piles: list[list[Part]] = [[] for _ in range(fan)]
    for persons, size in merged(parts, persons_per_part // 2):
        counts = rng.multinomial(size, [1 / fan] * fan).tolist()
        hands = delayed(_deal, nout=fan)(persons, counts, rng.integers(2**63))
        for pile, hand, count in zip(piles, hands, counts, strict=True):
            pile.append(Part(hand, count))
    return [part for pile in piles for part in shuffle(pile, persons_per_part, rng)]


def _slice(persons: Persons, top: int, bottom: int) -> Persons:
    return Persons(persons.table[top:bottom], bottom - top)


def _take(persons: Persons, positions: Array) -> Persons:
    return persons.take(positions).with_own_rows()


def _lay_out(layout: Persons, source: Persons) -> Persons:
    return layout._replace(table=source.table).with_own_rows()


def _deal(persons: Persons, counts: list[int], seed: int) -> list[Persons]:
    order = np.random.default_rng(seed).permutation(persons.n)
    return [_take(persons, order[start:stop]) for start, stop in pairwise(np.cumsum([0, *counts]))]
