"""Private modified winsorized means (Ramsay and Spicker 2025), on Durfee's (2023) quantile."""

import math

import numpy as np

from skdppca._mechanisms.scree.settings import WIDEST_AUTO_BOUNDS, Scree
from skdppca._mechanisms.scree.squares import Means, headroom, release_each
from skdppca._statistics.bounds import clip
from skdppca._statistics.counts import counts_beyond
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, pure_from_mu

# All of these bear on accuracy only.
# The automatic unit, as a share of the high quantile: small enough for a geometric walk there.
_UNIT = 1 / 16
# Squares crowd against 0, so their lower quantile is the easier one.
_QUANTILES_SHARE, _LOWER_SHARE = 0.6, 0.15
# The target's noise is positive, so it needs this many times 1 / eps rows beyond it to be passed.
_FEWEST_TRIMMED, _MOST_TRIMMED_SHARE = 3, 0.49


def pmwm(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Means:
    widest = min(headroom(squares.weight, budget) / _UNIT, WIDEST_AUTO_BOUNDS)
    low, high = scree.public_bounds() or (0.0, widest)
    units = np.ones(squares.d) if upper is None else upper * _UNIT

    if scree.split_mode:
        sides = budget.split(squares, [squares.n // 2], "quantiles")
        (quantile_rows, for_quantiles), (mean_rows, for_means) = sides
        quantile_budgets, budgets = for_quantiles.parts(squares.d), for_means.parts(squares.d)
    else:
        quantile_rows = mean_rows = squares
        budgets = budget.parts(squares.d)
        quantile_budgets = [part.part(_QUANTILES_SHARE) for part in budgets]

    lower_budgets = [part.part(_LOWER_SHARE) for part in quantile_budgets]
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
    trimmed = max(scree.trim_const, scree.eta * rows.weight)
    if scree.automatic:
        trimmed = max(trimmed, _FEWEST_TRIMMED / pure_from_mu(budgets[0].mu))
    target = -min(trimmed, _MOST_TRIMMED_SHARE * rows.weight)
    length, log_beta = scree.walk_length(high - low), math.log(scree.beta)

    def first_cell_at_or_above(values: Array) -> Array:
        cells = np.ceil(np.log1p(clip(values / units, low, np.inf) - low) / log_beta)
        return (clip(cells, 1, length + 1) - 1).astype(np.int32)

    counts = counts_beyond(rows, first_cell_at_or_above, length, budgets[0].randomness.shuffler())
    stops = [
        budget.first_above(name, each, target) + 1
        for each, budget in zip(counts, budgets, strict=True)
    ]
    return np.minimum(low + np.expm1(np.array(stops) * log_beta), high)
