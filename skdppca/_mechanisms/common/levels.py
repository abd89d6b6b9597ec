"""Which levels of a category are frequent enough to be named, and how frequent they are."""

import math
from functools import reduce

import numpy as np

from skdppca._analysis.scales import ColumnScales, Known, of_indicators
from skdppca._analysis.shortfalls import Code
from skdppca._records import Outcome
from skdppca._statistics.levels import level_counts, level_shares
from skdppca._tables import Levels, Rows, as_level, by_name
from skdppca.privacy import Budget, Noisy

MOST_ENCODED_COLUMNS = 10_000  # as many as a d x d matrix may have
MOST_FOUND_LEVELS = 1000  # in one column
_LEAST_NAMED = 0.5  # warn if under this share of the rows have a level that is named


def private_levels(rows: Rows, budget: Budget, *, known: Known) -> Outcome:
    """The fit of the encoder."""
    found, shortfalls = frequent_levels(rows, known, budget)
    return Outcome(found[0], shortfalls)


def frequent_levels(rows: Rows, known: Known, budget: Budget) -> Outcome:
    """The public levels and those that many persons have; and the shares of the latter.

    Each column's shares end with that of its other levels, which are pooled.
    """
    levels, shares, pooled = dict(known.levels), {}, [False] * rows.d
    if unknown := [place for place in known.labelled if place not in levels]:
        counts = level_counts(rows, unknown, None if budget.exact else budget.randomness.shuffler())
        std = budget.noise_scale(counts) / rows.weight
        room = MOST_ENCODED_COLUMNS - rows.d - sum(map(len, levels.values()))
        most = min(room // len(unknown), MOST_FOUND_LEVELS)
        for place, noisy in zip(unknown, budget.frequent_levels("levels", counts), strict=True):
            named = by_name(sorted(by_name(noisy), key=noisy.__getitem__, reverse=True)[:most])
            levels[place] = tuple(map(as_level, named))
            own = np.array([noisy[level] for level in named]) / rows.weight
            stds = np.append(np.full(len(own), std), std * math.sqrt(max(len(own), 1)))
            shares[place] = Noisy(np.append(own, 1 - own.sum()), stds)
            pooled[place] = own.sum() < _LEAST_NAMED
    values = dict(sorted(levels.items())), shares
    return Outcome(values, Code.RARE_LEVELS.of_columns(pooled, known.names))


def level_scales(
    rows: Rows, levels: Levels, shares: dict[int, Noisy], budget: Budget
) -> ColumnScales:
    """Of the levels' indicators. The budget is spent only on the columns that lack `shares`."""
    shares = dict(shares)
    if public := {place: kept for place, kept in levels.items() if place not in shares}:
        widths = [len(kept) + 1 for kept in levels.values()]
        wanted = np.repeat([place in public for place in levels], widths)
        indicators = rows.encoded(levels).columns(rows.d - len(levels) + np.flatnonzero(wanted))
        released, std = budget.release("level shares", level_shares(indicators, len(public)))
        ends = np.cumsum([len(kept) + 1 for kept in public.values()])[:-1]
        shares |= {
            at: Noisy(x, std) for at, x in zip(public, np.split(released, ends), strict=True)
        }
    return reduce(ColumnScales.joined, (of_indicators(*shares[place]) for place in levels))
