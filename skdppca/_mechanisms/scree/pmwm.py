"""Private modified winsorized means (Ramsay and Spicker 2025), on Durfee's (2023) quantile."""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._analysis.sizes import Sizes
from skdppca._mechanisms.scree.clipped import clipped_noise, clips_of, release_each
from skdppca._mechanisms.scree.settings import WIDEST_AUTO_BOUNDS, Scree
from skdppca._statistics import transforms
from skdppca._statistics.counts import walk_counts
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_QUANTILES_SHARE = 0.6  # the two quantiles; the mean between them gets the rest
_GUIDED_SHARE = 0.25  # or this, with automatic bounds
_LOWER_SHARE = 0.15  # of that; squares crowd against 0, so the lower quantile is the easier one
_USUAL_ETA, _MOST_TRIMMED = 0.01, 0.49  # as shares of the rows, on each side


def pmwm(
    squares: Rows, sample: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget
) -> tuple[Noisy, Array]:
    low, high = scree.public_bounds() or (0.0, WIDEST_AUTO_BOUNDS)
    scales, share = np.ones(squares.d), _QUANTILES_SHARE
    if scree.automatic:
        # The walk's noise stops it early, so the histograms hold it near where it should end.
        least, share = _automatic_tops(squares, sizes, scree, budget), _GUIDED_SHARE
        scales = 2 * least / high

    if scree.split_mode:
        sides = budget.split(squares, [squares.n // 2], "quantiles")
        (quantile_rows, for_quantiles), (mean_rows, for_means) = sides
        quantile_budgets, budgets = for_quantiles.parts(squares.d), for_means.parts(squares.d)
    else:
        quantile_rows = mean_rows = squares
        budgets = budget.parts(squares.d)
        quantile_budgets = [part.part(share) for part in budgets]

    lower_budgets = [part.part(_LOWER_SHARE) for part in quantile_budgets]
    lower = -_walk(quantile_rows, -scales, -high, -low, scree, lower_budgets, "lower quantiles")
    higher = _walk(quantile_rows, scales, low, high, scree, quantile_budgets, "upper quantiles")
    lower, higher = np.minimum(lower, higher) * scales, np.maximum(lower, higher) * scales
    if scree.automatic:
        most = [each.quantile(_trimmed(squares, scree) / squares.weight) for each in sizes]
        lower, higher = np.minimum(lower, most), np.maximum(higher, least)
    means = release_each(clipped_means(mean_rows, lower, 0.0, higher - lower), budgets)
    return Noisy(lower + means.estimate, means.std), higher


def expected_pmwm(squares: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget) -> Noisy:
    """Roughly its means on these sizes, and their noise."""
    if bounds := scree.public_bounds():
        tops, share = _tops(squares, sizes, scree).clip(0, max(bounds[1], 0)), _QUANTILES_SHARE
    else:
        tops, share = _automatic_tops(squares, sizes, scree, budget), _GUIDED_SHARE
    noise = clipped_noise(squares, budget.part(1 - share))
    return Noisy(np.array(list(map(Sizes.clipped_mean, sizes, tops))), noise * tops)


def _automatic_tops(squares: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget) -> Array:
    clips = clips_of(sizes, scree, clipped_noise(squares, budget), squares)
    return np.minimum(_tops(squares, sizes, scree), clips)


def _tops(squares: Rows, sizes: Sequence[Sizes], scree: Scree) -> Array:
    """The upper quantiles, as the histograms show them."""
    share = _trimmed(squares, scree) / squares.weight
    return np.array([each.quantile(1 - share / each.shares.sum()) for each in sizes])


def _trimmed(rows: Rows, scree: Scree) -> float:
    # Automatic bounds leave out a far group already, so trimming would only cut a tail.
    eta = scree.eta if scree.eta != "auto" else 0.0 if scree.automatic else _USUAL_ETA
    return min(max(scree.trim_const, eta * rows.weight), _MOST_TRIMMED * rows.weight)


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
    target = -_trimmed(rows, scree)
    scaled, rng = transforms.rescaled(rows, scale=scales), budgets[0].randomness.shuffler()
    counts = walk_counts(scaled, low, scree.beta, scree.walk_length(high - low), rng)
    stops = [
        budget.first_above(name, each, target) + 1
        for each, budget in zip(counts, budgets, strict=True)
    ]
    return np.minimum(low + np.expm1(np.array(stops) * math.log(scree.beta)), high)
