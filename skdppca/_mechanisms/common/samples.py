"""How many persons a side step looks at. In a long table, a sample is as good and far quicker."""

import math
from typing import Any

import numpy as np

from skdppca._tables import Rows
from skdppca.privacy import Budget

_FEWEST_FOR_LENGTHS = 20_000  # a quantile's sampling error is then negligible
_LENGTHS_ENOUGH = 200  # times sqrt(d) / mu: with this many, a search costs little of the budget
_FEWEST_FOR_COLUMNS = 12_000  # shows a tail that one row in a thousand has
_CELLS_FOR_COLUMNS = 2**19  # a narrow table can afford more rows
_COLUMNS_ENOUGH = 300  # as _LENGTHS_ENOUGH
_FEWEST_FOR_TRAINING = 100_000  # a predictor gains little from more
_TRAINING_ENOUGH = 1000  # times the noise's size / mu: it then does no harm
_FEW_OBSERVED = 0.5  # a column with a smaller share of its cells calls for a larger sample


def length_sample(rows: Rows, budget: Budget) -> Rows:
    """For a search among the rows' lengths."""
    enough = _LENGTHS_ENOUGH * math.sqrt(rows.d) / budget.mu
    return sample_weighing(max(_FEWEST_FOR_LENGTHS, enough), rows, budget)


def column_sample(rows: Rows, budget: Budget, observed: Any = 1.0, *, whole: bool = False) -> Rows:
    """For a search in each column, of whose cells these shares are observed."""
    enough = _COLUMNS_ENOUGH * math.sqrt(rows.d) / budget.mu
    rarest = np.min(observed, where=np.greater(observed, 0), initial=1.0)
    weight = max(_CELLS_FOR_COLUMNS / rows.d, max(_FEWEST_FOR_COLUMNS, enough) / rarest)
    return sample_weighing(weight, rows, budget, whole=whole)


def training_sample(rows: Rows, budget: Budget, noise_size: float) -> Rows:
    """For a predictor's many passes, in each of which the noise is in proportion to this size."""
    enough = math.inf if budget.exact else _TRAINING_ENOUGH * noise_size / budget.mu
    return sample_weighing(max(_FEWEST_FOR_TRAINING, enough), rows, budget, whole=True)


def enlarged(
    sample: Rows, rows: Rows, observed: Any, budget: Budget, *, whole: bool = False
) -> Rows:
    """The sample of these rows, or a larger one if a column has few cells in it."""
    if sample.n == rows.n or np.min(observed) > _FEW_OBSERVED:
        return sample
    return column_sample(rows, budget, observed, whole=whole)


def sample_weighing(weight: float, rows: Rows, budget: Budget, *, whole: bool = False) -> Rows:
    """A random sample with about this much weight in it, or all of the table."""
    size = int(min(weight / rows.weighing.mean_weight, rows.n))
    return rows.sample(size, budget.randomness.shuffler(), whole=whole)
