"""The d x d matrices whose eigenvectors are the directions.

Both bounds rest on one fact. If |a|, |b| <= r, then
|aa' - bb'|_F**2 = |a|**4 + |b|**4 - 2 (a.b)**2 <= 2 r**4.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skdppca._rows import Rows
from skdppca._statistics.blocks import block_scatter
from skdppca._statistics.signs import Sign
from skdppca._statistics.tiles import pair_scatter
from skdppca._typing import Array
from skdppca.privacy import Statistic


def kendall(rows: Rows, sign: Sign, block_size: int | None, rng: np.random.Generator) -> Statistic:
    """The mean of g g' over differences of all pairs, or of the pairs within random blocks.

    Proof: a row is in a share 2/n of all pairs, and moves each term by at most sqrt(2) r**2.
    With blocks it is in a share 2/n_b of the pairs of one block, whose weight is n_b/n.
    """
    n, sign = rows.n, replace(sign, stretch=math.sqrt(2))
    if block_size is None or block_size >= n:
        total = rows.sum_over_pairs(lambda a, b: pair_scatter(a, b, sign), "directions")
        mean = total * (2 / (n * (n - 1)))
    else:
        shuffled = rows.shuffled(rng, block_size)
        total = shuffled.sum(lambda chunk: block_scatter(chunk, block_size, sign), "directions")
        mean = (total + total.T) / (2 * n)
    return Statistic(mean * sign.radius**2, 2 * math.sqrt(2) * sign.radius**2 / n)


def spatial_sign(rows: Rows, sign: Sign, centre: Array) -> Statistic:
    """The mean of g g' over the rows' offsets from a public or released centre.

    Proof: a row is in one of the n terms, and moves it by at most sqrt(2) r**2.
    """
    mean = rows.sum(lambda chunk: sign.scatter(chunk, centre), "directions") / rows.n
    return Statistic(mean * sign.radius**2, math.sqrt(2) * sign.radius**2 / rows.n)


@dataclass(frozen=True)
class _Triangle:
    """The R of a QR decomposition. Adding two gives the R of both tables stacked."""

    factor: Array

    @classmethod
    def of(cls, table: Array) -> "_Triangle":
        return cls(np.asarray(np.linalg.qr(table, mode="r")))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return self.of(np.vstack([self.factor, other.factor]))


def covariance_root(rows: Rows, centre: Array) -> Statistic:
    """R with R'R the sample covariance. Forming R'R would lose the small directions' digits."""
    triangle = rows.sum(lambda chunk: _Triangle.of(chunk - centre), "directions")
    return Statistic(triangle.factor / math.sqrt(rows.n - 1), math.inf)
