"""How well candidate models fit held-out rows."""

from collections.abc import Sequence

import numpy as np

from skdppca._statistics.bounds import Box, bounded_sum
from skdppca._support.typing import Array, RowMap
from skdppca._tables import Rows
from skdppca.privacy import Statistic


def score_advantages(rows: Rows, scorers: Sequence[RowMap], bound: float) -> Statistic:
    """For each scorer, the sum over rows of its score less the median score, clipped to `bound`.

    Each scorer must score a row from that row and released values alone.
    """

    def advantages(values: Array) -> Array:
        scores = np.column_stack([scorer(values) for scorer in scorers])
        return np.nan_to_num(scores - np.median(scores, axis=1, keepdims=True))

    return bounded_sum(rows.with_nan().map(advantages, len(scorers)), Box(-bound, bound))
