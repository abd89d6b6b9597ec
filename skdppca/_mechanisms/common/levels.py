"""Which levels of a category are frequent enough to be named."""

from collections.abc import Sequence
from typing import Any

from skdppca._records import Outcome
from skdppca._statistics.levels import level_counts
from skdppca._support.checks import listed
from skdppca._tables import Levels, Rows, as_level, by_name
from skdppca.privacy import Budget

MOST_ENCODED_COLUMNS, MOST_FOUND_LEVELS = 10_000, 1000
_MOSTLY_POOLED = 0.5  # a share of the rows; it bears on a warning only


def private_levels(
    rows: Rows, budget: Budget, *, columns: Sequence[Any], unknown: Sequence[int], public: Levels
) -> Outcome:
    """The `public` levels, and for each `unknown` column those that many people have."""
    levels, pooled = dict(public), []
    if unknown:
        counts = level_counts(rows, unknown, None if budget.exact else budget.randomness.shuffler())
        room = MOST_ENCODED_COLUMNS - rows.d - sum(map(len, public.values()))
        most = min(room // len(unknown), MOST_FOUND_LEVELS)
        for place, noisy in zip(unknown, budget.frequent_levels("levels", counts), strict=True):
            ranked = sorted(by_name(noisy), key=noisy.__getitem__, reverse=True)[:most]
            levels[place] = tuple(map(as_level, by_name(ranked)))
            if sum(noisy[level] for level in ranked) < _MOSTLY_POOLED * rows.weight:
                pooled.append(columns[place])
    message = (
        f"In columns {listed(pooled)}, most rows have levels too rare to be named, which are "
        'pooled as "infrequent". Drop free text and ids, or pass categories or a larger eps.'
    )
    return Outcome.checked(dict(sorted(levels.items())), {message: not pooled})
