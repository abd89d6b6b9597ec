"""Noisy gradient descent on the Huber loss (Yu, Ren and Zhou 2024)."""

import math

import numpy as np

from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.squares import Means, headroom, release_each
from skdppca._rows import Rows
from skdppca._statistics.counts import column_histograms
from skdppca._statistics.means import clip, clipped_means
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic


def huber(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Means:
    n, columns, rate = squares.n, squares.d, float(scree.eta0)
    if upper is None:
        tau = np.full(columns, float(scree.tau))
    else:
        scaled = squares.map(lambda chunk: chunk / upper, columns)
        moments = _second_moments(scaled, scree, budget.part(scree.m2_frac))
        log_n, mu = math.log(n), budget.mu / math.sqrt(columns)
        tau = np.sqrt(moments * mu * n / math.sqrt((1 + log_n) * log_n))
        # Medians understate m2, down to 0 for squares that hardly vary; hence the floor. The cap
        # limits the harm when noise picks the bin, and the pull of one outlier.
        tau = np.clip(tau, 1.0, headroom(n, budget)) * upper

    steps = max(1, int(math.log(n))) if scree.n_steps == "auto" else int(scree.n_steps)
    estimates, variances = np.full(columns, float(scree.mu0)), np.zeros(columns)
    path = []
    for step_budget in budget.parts(steps):
        gradients = clipped_means(squares, estimates, -tau, tau)
        moves = [Statistic(rate * each.value, rate * each.sensitivity) for each in gradients]
        step = release_each(moves, step_budget.parts(columns))
        estimates = estimates + step.values
        path.append(estimates)
        # Near the solution, each step undoes a share `rate` of the earlier noise.
        variances = variances * min((1 - rate) ** 2, 1) + (step.noise / tau) ** 2
    # With a full step and a tau above most squares, two steps arrive; the rest differ by noise.
    settled = path[2:] if upper is not None and rate == 1 and steps > 2 else path[-1:]
    return Means(np.mean(settled, axis=0), np.sqrt(variances / len(settled)) * tau)


def _second_moments(squares: Rows, scree: Scree, budget: Budget) -> Array:
    """For each column, the power of two in which most groups' medians of (w - w')**2 / 2 fall."""
    n, budgets = squares.n, budget.parts(squares.d)
    groups = scree.n_blocks
    if groups == "auto":
        groups = max(math.sqrt(n) / 2, 25 * math.sqrt(2) / budgets[0].mu)
    group_rows = 2 * max(int(n // 2 // groups), 1)

    def median_bins(chunk: Array) -> Array:
        count = max(len(chunk) // group_rows, 1)
        size = min(group_rows, len(chunk) // 2 * 2)
        pairs = chunk[: count * size].reshape(count, size // 2, 2, -1)
        medians = np.median((pairs[:, :, 0] - pairs[:, :, 1]) ** 2 / 2, axis=1)
        exponents = clip(np.floor(np.log2(medians)), scree.k_min_m2, scree.k_max_m2)
        return (exponents - scree.k_min_m2).astype(np.int32)

    shuffled = squares.shuffled(budget.randomness.shuffler(), group_rows)
    sizes = [scree.k_max_m2 - scree.k_min_m2 + 1] * squares.d
    fullest = [
        part.gaussian("second moments", counts).argmax()
        for counts, part in zip(
            column_histograms(shuffled, median_bins, sizes), budgets, strict=True
        )
    ]
    return np.exp2(scree.k_min_m2 + np.array(fullest, dtype=np.float64))
