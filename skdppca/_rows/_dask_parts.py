"""Moving whole units between the parts of a Dask table."""

import functools
import math
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from dask import delayed

from skdppca._rows._chunks import spans
from skdppca._rows._units import Units
from skdppca._typing import Array

_FAN = 32


class Part(NamedTuple):
    units: Any  # delayed Units, which hold their own rows
    n: int


def bounds(parts: list[Part]) -> Array:
    return np.cumsum([0, *(part.n for part in parts)])


def taken(parts: list[Part], positions: Array) -> list[Part]:
    """The units at these sorted positions."""
    starts = bounds(parts)
    pieces = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    return [
        Part(delayed(_take)(part.units, piece - start), len(piece))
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
                units = delayed(_slice)(part.units, top - starts[at], bottom - starts[at])
                part = Part(units, bottom - top)
            pieces.append(part)
        result.append(joined(pieces) if pieces else parts[0])
    return result


def gathered(parts: list[Part], units: Units, size: int) -> list[Part]:
    """Regroup parts of plain rows as `size` of `units` each, so that no person is in two parts."""
    result = []
    for first, last in spans(units.n, size):
        wanted = units.take(np.arange(first, last))
        assert wanted.order is not None
        rows = np.sort(wanted.order)
        source = joined([piece for piece in taken(parts, rows) if piece.n])
        layout = functools.partial(_lay_out, wanted._replace(order=rows.searchsorted(wanted.order)))
        result.append(Part(delayed(layout)(source.units), wanted.n))
    return result


def merged(parts: list[Part], fewest_units: int) -> list[Part]:
    runs: list[list[Part]] = [[]]
    n = 0
    for part in parts:
        if n >= fewest_units:
            runs.append([])
            n = 0
        runs[-1].append(part)
        n += part.n
    return list(map(joined, runs))


def joined(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    units = delayed(Units.joined)(*(part.units for part in parts))
    return Part(units, sum(part.n for part in parts))


def shuffle(parts: list[Part], units_per_part: int, rng: np.random.Generator) -> list[Part]:
    """Send each unit to a uniformly random pile, then shuffle each pile: a uniform permutation.

    The law of the result does not depend on how the input is cut. Few piles at a time keep the
    graph near linear in the number of parts.
    """
    n = sum(part.n for part in parts)
    if n <= 2 * units_per_part:
        return [Part(delayed(_deal)(joined(parts).units, [n], rng.integers(2**63))[0], n)]
    fan = min(_FAN, math.ceil(n / units_per_part))
    piles: list[list[Part]] = [[] for _ in range(fan)]
    for units, size in merged(parts, units_per_part // 2):
        counts = rng.multinomial(size, [1 / fan] * fan).tolist()
        hands = delayed(_deal, nout=fan)(units, counts, rng.integers(2**63))
        for pile, hand, count in zip(piles, hands, counts, strict=True):
            pile.append(Part(hand, count))
    return [part for pile in piles for part in shuffle(pile, units_per_part, rng)]


def _slice(units: Units, top: int, bottom: int) -> Units:
    return Units(units.table[top:bottom], bottom - top)


def _take(units: Units, positions: Array) -> Units:
    return units.take(positions).with_own_rows()


def _lay_out(layout: Units, source: Units) -> Units:
    return layout._replace(table=source.table).with_own_rows()


def _deal(units: Units, counts: list[int], seed: int) -> list[Units]:
    order = np.random.default_rng(seed).permutation(units.n)
    return [_take(units, order[start:stop]) for start, stop in pairwise(np.cumsum([0, *counts]))]
