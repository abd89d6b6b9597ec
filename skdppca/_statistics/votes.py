"""How well candidate models fit held-out rows."""

from collections.abc import Sequence

import numpy as np

from skdppca._records import Subspace
from skdppca._statistics.bounds import Box, bounded_sum
from skdppca._statistics.model import log_likelihood
from skdppca._statistics.transforms import with_nan
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Statistic


def score_advantages(rows: Rows, models: Sequence[Subspace], bound: float) -> Statistic:
    """For each released model, the sum of the rows' scores less their medians, each clipped."""
    scorers = [log_likelihood(model, of_raw_rows=True) for model in models]

    def advantages(values: Array) -> Array:
        scores = np.column_stack([scorer(values) for scorer in scorers])
        return np.nan_to_num(scores - np.median(scores, axis=1, keepdims=True))

    return bounded_sum(with_nan(rows).map(advantages, len(scorers)), Box(-bound, bound))
