"""Where a column's cells are capped. The limits come from released values, so they cost nothing.

A few people can hold most of a column's variance, and no private fit can follow them. A
standardized PCA caps them in `fit` and `transform` alike. If only the fit did, the model would
describe one table and be applied to another.
"""

import numpy as np

from skdppca._analysis.columns import Columns
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import SURE_Z
from skdppca._statistics import transforms
from skdppca._statistics.means import mean_in_box
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_PER_SPAN = 190  # mu n: a fit can afford to follow a column one span out for each this much
_FARTHEST_CAP = 50  # spans: a farther cap is not worth its time

_MANY_OUTSIDE = 0.01  # of the cells that have bounds
_MOST_OUTSIDE = 0.25  # of one row's cells count, which keeps the noise low


def tight_limits(columns: Columns) -> Array:
    """The lows and the highs, as two rows: just beyond the values that showed."""
    return _about(columns, columns.limit)


def fit_limits(columns: Columns, mu_n: float, tight: bool) -> Array:
    """A small table is capped closer than `tight_limits`, as that spares its directions noise.

    Unless they are to be `tight`, the limits of a measured column only guard against wild cells.
    """
    spans, close = max(mu_n / _PER_SPAN, 1.0), columns.limit
    affordable = columns.span * (spans if spans < _FARTHEST_CAP else np.inf)
    is_loose = columns.is_measured & (not tight)
    half_widths = np.where(is_loose, np.maximum(affordable, close), np.minimum(affordable, close))
    return _about(columns, half_widths)


def _about(columns: Columns, half_widths: Array) -> Array:
    return columns.centre + np.outer([-1, 1], np.where(columns.is_empty, 0.0, half_widths))


def outside_bounds(sample: Rows, known: Known, budget: Budget) -> Shortfalls:
    """Such cells are often codes for "no answer", which would pass for the highest answer."""
    if not (bounded := np.isfinite(known.bounds[0]) & ~known.flags).any():
        return ()
    outside = transforms.share_outside(sample.columns(bounded), known.bounds[:, bounded])
    (share,), std = budget.release("cells outside bounds", mean_in_box(outside, 0, _MOST_OUTSIDE))
    return Code.OUTSIDE_BOUNDS.when(share > max(_MANY_OUTSIDE, SURE_Z * std))
