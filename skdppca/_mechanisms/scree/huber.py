"""Noisy gradient descent on the Huber loss (Yu, Ren and Zhou 2024)."""

import math
from collections.abc import Sequence

import numpy as np

from skdppca._analysis.sizes import Sizes
from skdppca._mechanisms.scree.clipped import clipped_noise, clips_of, release_each
from skdppca._mechanisms.scree.settings import Scree
from skdppca._statistics import transforms
from skdppca._statistics.bounds import scaled
from skdppca._statistics.counts import octave_counts
from skdppca._statistics.means import clipped_means
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_STEPS_TO_ARRIVE = 2  # from within tau of the mean
_VOTES_IN_DEVIATIONS = 25  # as many groups vote as this many standard deviations of the noise


def huber(
    squares: Rows, sample: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget
) -> tuple[Noisy, Array]:
    columns, rate, steps = squares.d, float(scree.eta0), _step_count(squares, scree)
    papers = _papers_tau(squares, sizes, scree, budget) if scree.automatic else 0.0
    # The paper's is mostly far too low, as medians understate the second moment.
    least = _tau(squares, sizes, scree, budget)
    tau = np.clip(papers, least, 2 * least)
    settled = _settled_steps(squares, sizes, scree, tau)
    noise = _noise(squares, scree, budget) / np.sqrt(settled)
    path = [np.full(columns, float(scree.mu0))]
    for step_budget in budget.parts(steps):
        gradients = clipped_means(squares, path[-1], -_below(path[-1], tau, scree), tau)
        step = release_each([scaled(each, rate) for each in gradients], step_budget.parts(columns))
        path.append(path[-1] + step.estimate)
    means = np.mean(path[::-1], axis=0, where=np.arange(steps + 1)[:, None] < settled)
    return Noisy(means, noise * (tau + _below(means, tau, scree))), means + tau


def _is_papers(scree: Scree) -> bool:
    return not scree.automatic and scree.n_steps != "auto"


def _below(means: Array, tau: Array, scree: Scree) -> Array:
    """How far below the mean a square can count. The paper leaves out that none is negative."""
    return tau if _is_papers(scree) else np.clip(means, 0.0, tau)


def _noise(squares: Rows, scree: Scree, budget: Budget) -> float:
    """That of each mean after the last step, over the range in which a square counts."""
    rate, steps = float(scree.eta0), _step_count(squares, scree)
    # Near the solution, each step undoes a share `rate` of the earlier noise.
    lasting = np.sum(min((1 - rate) ** 2, 1) ** np.arange(steps))
    return rate * math.sqrt(steps * lasting) * clipped_noise(squares, budget)


def expected_huber(squares: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget) -> Noisy:
    """Where the descent would end on these sizes, and its noise."""
    tau, ends = _tau(squares, sizes, scree, budget), np.full(squares.d, float(scree.mu0))
    noise = _noise(squares, scree, budget) / np.sqrt(_settled_steps(squares, sizes, scree, tau))
    for at, each in enumerate(sizes):
        values = np.append(each.values, 0.0)
        shares = np.append(each.shares, max(1 - each.shares.sum(), 0.0))
        for _ in range(_step_count(squares, scree)):
            ends[at] += scree.eta0 * np.clip(values - ends[at], -tau[at], tau[at]) @ shares
    widths = tau + _below(ends, tau, scree)
    return Noisy(ends * [max(each.shares.sum(), 1.0) for each in sizes], noise * widths)


def _tau(squares: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget) -> Array:
    """The given one, or that which caps the squares at about their best clip."""
    if not scree.automatic:
        return np.full(squares.d, float(scree.tau))
    settled = _settled_steps(squares, sizes, scree, np.full(squares.d, np.inf))[0]
    clips = clips_of(sizes, scree, _noise(squares, scree, budget) / math.sqrt(settled), squares)
    return np.maximum(clips - [each.mean for each in sizes], clips / 2)


def _step_count(squares: Rows, scree: Scree) -> int:
    return max(1, int(math.log(squares.n))) if scree.n_steps == "auto" else int(scree.n_steps)


def _settled_steps(squares: Rows, sizes: Sequence[Sizes], scree: Scree, tau: Array) -> Array:
    """Once the descent has arrived, its steps differ only by noise, and are averaged.

    The paper takes the last alone. So does a fit with no noise, or with `tau` and `n_steps` given.
    """
    if _is_papers(scree) or scree.eta0 != 1 or not sizes:
        return np.ones(squares.d)
    full_steps = np.abs(np.subtract([each.mean for each in sizes], scree.mu0)) // tau
    return np.maximum(_step_count(squares, scree) - full_steps - _STEPS_TO_ARRIVE, 1)


def _papers_tau(squares: Rows, sizes: Sequence[Sizes], scree: Scree, budget: Budget) -> Array:
    n, units = max(squares.weight, 2), np.array([each.mean for each in sizes])
    relative = transforms.rescaled(squares, scale=units)
    moments = _second_moments(relative, scree, budget.part(scree.m2_frac))
    log_n, mu = math.log(n), budget.mu / math.sqrt(squares.d)
    return units * np.sqrt(moments * mu * n / math.sqrt((1 + log_n) * log_n))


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
