"""g-DPPCA (Kim and Jung 2025): Gaussian noise on a matrix of generalized spatial signs."""

from dataclasses import dataclass
from typing import Any

from skdppca._mechanisms.search import (
    Typical,
    enough_for_typical,
    pair_distances,
    search_sample,
    typical_lengths,
)
from skdppca._rows import Rows
from skdppca._statistics.scatter import kendall
from skdppca._statistics.signs import Sign
from skdppca._typing import Array
from skdppca.privacy import Budget, Statistic

_MOST_ROWS_FOR_ALL_PAIRS = 4096


@dataclass(frozen=True)
class Scatter:
    """A released matrix, the noise deviation on its diagonal, and a bound on its true trace."""

    matrix: Array
    noise: float
    bound: float


def private_radius(rows: Rows, budget: Budget, guess: float | None) -> Typical:
    """A typical length of (x - y) / sqrt(2), which is also one of x less the centre."""
    sample = search_sample(rows, budget)
    part = budget.part(0.15 if guess is None else 0.04, enough=enough_for_typical(sample.n // 2))
    return typical_lengths("radius", pair_distances(sample), part, guess)


def kendall_scatter(rows: Rows, sign: Sign, block_size: Any, budget: Budget) -> Scatter:
    if block_size == "auto":
        block_size = None if rows.n <= _MOST_ROWS_FOR_ALL_PAIRS else 32 if rows.n < 10**5 else 16
    return _release(kendall(rows, sign, block_size, budget.randomness.shuffler()), sign, budget)


def _release(statistic: Statistic, sign: Sign, budget: Budget) -> Scatter:
    noise = statistic.sensitivity / budget.mu
    return Scatter(budget.symmetric_gaussian("directions", statistic), noise, sign.radius**2)
