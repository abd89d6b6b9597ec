"""How well candidate models fit held-out rows."""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._rows import Rows
from skdppca._statistics.means import column_sums
from skdppca._typing import Array, RowMap
from skdppca.privacy import Statistic


def score_advantages(rows: Rows, scorers: Sequence[RowMap], bound: float) -> Statistic:
    """For each scorer, the sum over rows of its score less the median score, clipped to `bound`.

    Each scorer must score a row from that row and released values alone.
    Proof: a row moves each of the m sums by at most 2 bound, so the norm is 2 bound sqrt(m).
    """

    def advantages(chunk: Array) -> Array:
        scores = np.column_stack([scorer(chunk) for scorer in scorers])
        scores -= np.median(scores, axis=1, keepdims=True)
        return column_sums(np.clip(np.nan_to_num(scores), -bound, bound))

    return Statistic(rows.sum(advantages), 2 * bound * math.sqrt(len(scorers)))
