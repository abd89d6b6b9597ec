"""Counts of the levels of categories."""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._statistics.counts import histograms
from skdppca._statistics.means import mean_in_orthant
from skdppca._tables import Level, Rows, by_name
from skdppca.privacy import Statistic


def level_counts(rows: Rows, columns: Sequence[int], rng: np.random.Generator | None) -> Statistic:
    """For each of c columns, a dict of the levels that some person brings and their counts.

    Proof: a person brings one drawn row or none, so in each column it leaves at most one level and
    enters at most one: sqrt(2 c) on the levels that both neighbours have. Any other level has a
    count of 1. Without `rng` all rows count, and nothing is bounded.
    """
    drawn = rows if rng is None else rows.one_row_each(rng, thinned=True)
    counts = histograms(drawn.map(lambda values: values[:, columns], len(columns)), _as_places)
    tables = []
    for row, column in enumerate(columns):
        span = slice(*counts.value.indptr[row : row + 2])
        levels = map(rows.vocabularies[column].__getitem__, counts.value.indices[span].tolist())
        table: dict[Level, float] = dict(zip(levels, counts.value.data[span].tolist(), strict=True))
        tables.append({level: table[level] for level in by_name(table)})
    return Statistic(tables, math.inf if rng is None else counts.sensitivity)


def level_shares(indicators: Rows, columns: int) -> Statistic:
    """The means of the indicators of `columns` categories, with one 1 for each."""
    return mean_in_orthant(indicators, 1.0, math.sqrt(columns))


def _as_places(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64)
