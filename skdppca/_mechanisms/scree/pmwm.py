"""Private modified winsorized means (Ramsay and Spicker 2025), on Durfee's (2023) quantile."""

import math

import numpy as np

from skdppca._mechanisms.scree.settings import WIDEST_AUTO_BOUNDS, Scree
from skdppca._mechanisms.scree.squares import headroom, release_each
from skdppca._statistics import transforms
from skdppca._statistics.counts import walk_counts
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy, pure_from_mu

_QUANTILES_SHARE = 0.6  # the two quantiles; the mean between them gets the rest
_LOWER_SHARE = 0.15  # of that; squares crowd against 0, so the lower quantile is the easier one
_SCALE = 1 / 16  # of the high quantile: small enough for the walk to be geometric there
_FEWEST_TRIMMED = 3  # times 1 / eps rows must lie beyond a target, whose noise is positive
_MOST_TRIMMED = 0.49  # as a share of the rows, on each side


def pmwm(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Noisy:
    widest = min(headroom(squares.weight, budget) / _SCALE, WIDEST_AUTO_BOUNDS)
    low, high = scree.public_bounds() or (0.0, widest)
    scales = np.ones(squares.d) if upper is None else upper * _SCALE

    if scree.split_mode:
        sides = budget.split(squares, [squares.n // 2], "quantiles")
        (quantile_rows, for_quantiles), (mean_rows, for_means) = sides
        quantile_budgets, budgets = for_quantiles.parts(squares.d), for_means.parts(squares.d)
    else:
        quantile_rows = mean_rows = squares
        budgets = budget.parts(squares.d)
        quantile_budgets = [part.part(_QUANTILES_SHARE) for part in budgets]

    lower_budgets = [part.part(_LOWER_SHARE) for part in quantile_budgets]
    lower = -_walk(quantile_rows, -scales, -high, -low, scree, lower_budgets, "lower quantiles")
    higher = _walk(quantile_rows, scales, low, high, scree, quantile_budgets, "upper quantiles")
    lower, higher = np.minimum(lower, higher) * scales, np.maximum(lower, higher) * scales
    means = release_each(clipped_means(mean_rows, lower, 0.0, higher - lower), budgets)
    return Noisy(lower + means.estimate, means.std)


def _walk(
    rows: Rows,
    scales: Array,
    low: float,
    high: float,
    scree: Scree,
    budgets: list[Budget],
    name: str,
) -> Array:
    """Each column's quantile at 1 - p, in `scales`, among low + beta**i - 1 for i = 1, 2, ..."""
    trimmed = max(scree.trim_const, scree.eta * rows.weight)
    if scree.automatic:
        trimmed = max(trimmed, _FEWEST_TRIMMED / pure_from_mu(budgets[0].mu))
    target = -min(trimmed, _MOST_TRIMMED * rows.weight)
    scaled, rng = transforms.rescaled(rows, scale=scales), budgets[0].randomness.shuffler()
    counts = walk_counts(scaled, low, scree.beta, scree.walk_length(high - low), rng)
    stops = [
        budget.first_above(name, each, target) + 1
        for each, budget in zip(counts, budgets, strict=True)
    ]
    return np.minimum(low + np.expm1(np.array(stops) * math.log(scree.beta)), high)
