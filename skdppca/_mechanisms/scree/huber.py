"""Noisy gradient descent on the Huber loss (Yu, Ren and Zhou 2024)."""

import math

import numpy as np

from skdppca._mechanisms.scree.settings import Scree
from skdppca._mechanisms.scree.squares import headroom, release_each
from skdppca._statistics import transforms
from skdppca._statistics.bounds import scaled
from skdppca._statistics.counts import octave_counts
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_STEPS_TO_ARRIVE = 2  # with a full step and a tau above most squares
_VOTES_IN_DEVIATIONS = 25  # as many groups vote as this many standard deviations of the noise


def huber(squares: Rows, upper: Array | None, scree: Scree, budget: Budget) -> Noisy:
    n, columns, rate = max(squares.weight, 2), squares.d, float(scree.eta0)
    if upper is None:
        tau = np.full(columns, float(scree.tau))
    else:
        relative = transforms.rescaled(squares, scale=upper)
        moments = _second_moments(relative, scree, budget.part(scree.m2_frac))
        log_n, mu = math.log(n), budget.mu / math.sqrt(columns)
        tau = np.sqrt(moments * mu * n / math.sqrt((1 + log_n) * log_n))
        # Medians understate m2, down to 0 for squares that hardly vary; hence the floor. The cap
        # limits the harm when noise picks the bin, and the pull of one outlier.
        tau = np.clip(tau, 1.0, headroom(n, budget)) * upper

    steps = max(1, int(math.log(squares.n))) if scree.n_steps == "auto" else int(scree.n_steps)
    estimates, variances = np.full(columns, float(scree.mu0)), np.zeros(columns)
    path = []
    for step_budget in budget.parts(steps):
        gradients = clipped_means(squares, estimates, -tau, tau)
        step = release_each([scaled(each, rate) for each in gradients], step_budget.parts(columns))
        estimates = estimates + step.estimate
        path.append(estimates)
        # Near the solution, each step undoes a share `rate` of the earlier noise.
        variances = variances * min((1 - rate) ** 2, 1) + (step.std / tau) ** 2
    # Once the descent has arrived, its steps differ only by noise.
    arrives = upper is not None and rate == 1 and steps > _STEPS_TO_ARRIVE
    settled = path[_STEPS_TO_ARRIVE:] if arrives else path[-1:]
    return Noisy(np.mean(settled, axis=0), np.sqrt(variances / len(settled)) * tau)


def _second_moments(squares: Rows, scree: Scree, budget: Budget) -> Array:
    """For each column, the power of two in which most groups' medians of (w - w')**2 / 2 fall."""
    budgets, rng, groups = budget.parts(squares.d), budget.randomness.shuffler(), scree.n_blocks
    if groups == "auto":
        groups = max(math.sqrt(squares.n) / 2, _VOTES_IN_DEVIATIONS * math.sqrt(2) / budgets[0].mu)
    slots = 2 * max(int(squares.n // 2 // groups), 1)
    drawn = squares.one_row_each(rng, thinned=True).shuffled(rng, slots)
    pairs = transforms.pair_variances(drawn)
    medians = pairs.medians_of_pairs(max(slots // pairs.block_size, 1))
    votes = octave_counts(medians, scree.k_min_m2, scree.k_max_m2)
    fullest = [
        part.gaussian("second moments", counts).argmax()
        for counts, part in zip(votes, budgets, strict=True)
    ]
    return np.exp2(scree.k_min_m2 + np.array(fullest, dtype=np.float64))
