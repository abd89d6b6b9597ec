"""The statistics of the baseline mechanisms, which take plain rows only."""

import math

import numpy as np

from skdppca._statistics.bounds import Outer, bounded_sum
from skdppca._statistics.rounding import allowance
from skdppca._statistics.signs import Sign, Winsorized
from skdppca._support.typing import Array
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic


def clipped_rows(rows: Rows, centre: Array, radius: float) -> Statistic:
    """The offsets from `centre` themselves, shortened to `radius`.

    Proof: two vectors in a ball of that radius are at most twice the radius apart.
    """
    assert rows.plain
    table = np.vstack(rows.sum(lambda chunk: [chunk.values]))
    vectors, factors = Winsorized(radius).factored(table, centre)
    return Statistic(vectors * factors[:, None] * radius, 2 * radius * (1 + allowance(rows)))


def quadratic_utility(rows: Rows, centre: Array, radius: float) -> Statistic:
    """A, the sum of x x' / radius**2 over the clipped offsets. The sensitivity is that of v'Av.

    Proof: for a unit v, each row adds between 0 and 1 to v'Av.
    """
    total = bounded_sum(rows, Outer(centre, Winsorized(radius))).value
    return Statistic(total, 1 + allowance(rows, across=4 * rows.d**1.5))  # also for `restricted`


def restricted(utility: Statistic, basis: Array) -> Statistic:
    """The utility within the span of released orthonormal rows, in their coordinates."""
    return Statistic(basis @ utility.value @ basis.T, utility.sensitivity)


def paired_scatter(shuffled: Rows, sign: Sign) -> Statistic:
    """The mean of g g' over the differences of m disjoint pairs.

    Proof: a row is in one of the m terms, and moves it by at most sqrt(2) r**2 (see `Outer`).
    """
    assert shuffled.plain
    weight = sign.radius**2 / (shuffled.n // 2)
    total = shuffled.sum(lambda chunk: sign.scatter(chunk.values[1::2], chunk.values[:-1:2]))
    return Statistic(total * weight, math.sqrt(2) * weight * (1 + allowance(shuffled)))


def geodesic_gradient(shuffled: Rows, basis: Array) -> Statistic:
    """The mean of V z (Qz)' / |Qz| over unit differences z of m disjoint pairs, with Q = I - V'V.

    Proof: a term is the outer product of two vectors of length at most 1, and a row is in one.
    """
    assert shuffled.plain

    def gradient(chunk: Chunk) -> Array:
        vectors, factors = Sign().factored(chunk.values[1::2], chunk.values[:-1:2])
        persons = vectors * factors[:, None]
        inside = persons @ basis.T
        outside, factors = Sign().factored(persons, inside @ basis)
        return (inside * factors[:, None]).T @ outside

    pairs = shuffled.n // 2
    return Statistic(shuffled.sum(gradient) / pairs, 2 / pairs * (1 + allowance(shuffled)))


def spiked_projector(shuffled: Rows, k: int, largest: float, smallest: float) -> Statistic:
    """The upper triangle of the projector on the top k directions of the paired differences.

    There is no proof: the bound of Cai, Xia and Zha (2024) holds with high probability for
    Gaussian rows with these eigenvalues. The clip, which such rows never reach, keeps it finite.
    """
    n, d, ratio = shuffled.n, shuffled.d, smallest / largest
    clip = Winsorized(math.sqrt(largest) * (math.sqrt(d) + 8), stretch=math.sqrt(2))
    top = np.linalg.eigh(paired_scatter(shuffled, clip).value)[1][:, d - k :]
    bound = 4 * (ratio + math.sqrt(ratio)) * math.sqrt(d * (k + math.log(n))) / n
    return Statistic((top @ top.T)[np.triu_indices(d)], bound)
