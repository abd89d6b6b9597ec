"""Which levels of a category are frequent enough to be named, and how frequent they are."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from skdppca._analysis.columns import Columns, of_indicators
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls, without
from skdppca._analysis.thresholds import LIKELY_Z
from skdppca._results import Fit, Outcome
from skdppca._statistics.levels import level_counts, level_shares
from skdppca._tables import Level, Levels, Rows, as_level, as_number, by_name
from skdppca.privacy import Budget, Noisy

MOST_ENCODED_COLUMNS = 10_000  # as many as a d x d matrix may have
MOST_FOUND_LEVELS = 1000  # in one column
_LEAST_NAMED = 0.5  # warn if under this share of the rows have a level that is named
_MOST_CODES = 10  # warn if more levels than this are numbers: a scale of 0 to 10 is one too
_SHARES = "level shares"  # the name of that release


def private_levels(rows: Rows, budget: Budget, *, known: Known) -> Outcome:
    """The fit of the encoder, whose caller has asked for levels, whatever they are."""
    found, shortfalls = frequent_levels(rows, known, budget)
    return Outcome(found[0], without(shortfalls, Code.NUMBERS_AS_LEVELS))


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
            rest_std = math.hypot(std * math.sqrt(max(len(own), 1)), rows.weighing.error)
            stds = np.append(np.full(len(own), std), rest_std)
            shares[place] = Noisy(np.append(own, 1 - own.sum()), stds)
            pooled[place] = own.sum() < _LEAST_NAMED
    values = dict(sorted(levels.items())), shares
    numeric = [place in shares and _are_quantities(levels[place]) for place in range(rows.d)]
    shortfalls = Code.RARE_LEVELS.of_columns(pooled, known.names)
    return Outcome(values, shortfalls + Code.NUMBERS_AS_LEVELS.of_columns(numeric, known.names))


def _are_quantities(named: Sequence[Level]) -> bool:
    """Whether most are numbers, and those are too many for codes, or not all whole."""
    numbers = [x for x in map(as_number, named) if x is not None and abs(x) < math.inf]
    many = len(numbers) > _MOST_CODES or any(number % 1 for number in numbers)
    return many and 2 * len(numbers) > len(named)


def unlisted_levels(fit: Fit, listed: Collection[int]) -> Shortfalls:
    """Of the `listed` columns, those whose released share of "infrequent" is clearly over half."""
    if not listed:
        return ()
    levels, layout = fit.values.levels, fit.layout
    ends = layout.d - len(levels) + np.cumsum([len(levels[at]) + 1 for at in sorted(levels)])
    pooled = dict(zip(sorted(levels), fit.values.mean[ends - 1], strict=True))
    # The last such release is that of the fit itself, after any of a search or of the classes.
    stds = [0.0, *(each.noise_scale for each in fit.privacy.releases if each.name == _SHARES)]
    most = 1 - _LEAST_NAMED + LIKELY_Z * stds[-1]
    unlisted = [place in listed and pooled[place] > most for place in range(layout.d)]
    return Code.UNLISTED_LEVELS.of_columns(unlisted, layout.columns)


def level_columns(
    rows: Rows, levels: Levels, shares: dict[int, Noisy], budget: Budget
) -> list[Columns]:
    """Of the levels' indicators. The budget is spent only on the columns that lack `shares`."""
    shares = dict(shares)
    if public := {place: kept for place, kept in levels.items() if place not in shares}:
        widths = [len(kept) + 1 for kept in levels.values()]
        wanted = np.repeat([place in public for place in levels], widths)
        indicators = rows.encoded(levels).columns(rows.d - len(levels) + np.flatnonzero(wanted))
        released, std = budget.release(_SHARES, level_shares(indicators, len(public)))
        ends = np.cumsum([len(kept) + 1 for kept in public.values()])[:-1]
        shares |= {
            at: Noisy(x, std) for at, x in zip(public, np.split(released, ends), strict=True)
        }
    return [of_indicators(*shares[place]) for place in levels]
