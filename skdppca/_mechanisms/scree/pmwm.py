"""Private modified winsorized means (Ramsay and Spicker 2025), on Durfee's (2023) quantile."""

import math

import numpy as np

from skdppca._mechanisms.scree.settings import WIDEST_AUTO_BOUNDS, Scree
from skdppca._mechanisms.scree.squares import Means, headroom, release_each
from skdppca._rows import Rows
from skdppca._statistics.counts import column_histograms, running_counts
from skdppca._statistics.means import clip, clipped_means
from skdppca._typing import Array
from skdppca.privacy import Budget, pure_from_mu

# The automatic unit, as a share of the high quantile: small enough for a geometric walk there.
_UNIT = 1 / 16


def pmwm(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Means:
    widest = min(headroom(squares.n, budget) / _UNIT, WIDEST_AUTO_BOUNDS)
    low, high = scree.public_bounds() or (0.0, widest)
    units = np.ones(squares.d) if upper is None else upper * _UNIT

    budgets = budget.parts(squares.d)
    if scree.split_mode:
        quantile_rows, mean_rows = squares.split(squares.n // 2, budget.randomness.shuffler())
        quantile_budgets = [part.on_other_rows("quantiles") for part in budgets]
    else:
        quantile_rows = mean_rows = squares
        quantile_budgets = [part.part(0.6) for part in budgets]

    # Squares crowd against 0, so their lower quantile is the easier one.
    lower_budgets = [part.part(0.15) for part in quantile_budgets]
    lower = -_walk(quantile_rows, -units, -high, -low, scree, lower_budgets, "lower quantiles")
    higher = _walk(quantile_rows, units, low, high, scree, quantile_budgets, "upper quantiles")
    lower, higher = np.minimum(lower, higher) * units, np.maximum(lower, higher) * units
    means = release_each(clipped_means(mean_rows, lower, 0.0, higher - lower), budgets)
    return Means(lower + means.values, means.noise)


def _walk(
    rows: Rows,
    units: Array,
    low: float,
    high: float,
    scree: Scree,
    budgets: list[Budget],
    name: str,
) -> Array:
    """Each column's quantile at 1 - p, in `units`, among low + beta**i - 1 for i = 1, 2, ..."""
    share = max(scree.trim_const / rows.n, scree.eta)
    if scree.automatic:
        # The target's noise is positive, and must leave it below n for the walk to stop.
        share = max(share, 3 / (pure_from_mu(budgets[0].mu) * rows.n))
    target = (1 - min(share, 0.49)) * rows.n
    length, log_beta = scree.walk_length(high - low), math.log(scree.beta)

    def first_cell_at_or_above(chunk: Array) -> Array:
        cells = np.ceil(np.log1p(clip(chunk / units, low, np.inf) - low) / log_beta)
        return (clip(cells, 1, length + 1) - 1).astype(np.int32)

    counts = column_histograms(rows, first_cell_at_or_above, [length] * rows.d)
    stops = [
        budget.first_above(name, running_counts(histogram), target) + 1
        for histogram, budget in zip(counts, budgets, strict=True)
    ]
    return np.minimum(low + np.expm1(np.array(stops) * log_beta), high)
