"""How well candidate models fit held-out rows."""

import numpy as np

from skdppca._results import Clusters, Linear, Subspace
from skdppca._statistics.bounds import Box, bounded_sum
from skdppca._statistics.model import log_likelihood
from skdppca._statistics.predicting import predictor_scores
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Statistic


def row_scores(rows: Rows, model: Subspace | Linear | Clusters, unit: float) -> Rows:
    """Each row's log-likelihood under a released model. A predictor's errors count in `unit`."""
    if not isinstance(model, Subspace):
        return predictor_scores(rows, model, unit)
    scorer = log_likelihood(model, of_raw_rows=True)
    rows = rows.encoded(model.levels) if model.levels else rows
    return rows.with_nan().map(lambda values: scorer(values)[:, None], 1)


def score_advantages(scores: Rows, bound: float) -> Statistic:
    """For each candidate's column, the sum of the rows' scores less their medians, each clipped."""

    def advantages(values: Array) -> Array:
        return np.nan_to_num(values - np.median(values, axis=1, keepdims=True))

    return bounded_sum(scores.map(advantages, scores.d), Box(-bound, bound))
