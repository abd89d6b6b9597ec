"""Unbounded statistics, for the non-private mode. A finite Budget refuses them."""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._rows import Chunk, Rows
from skdppca._typing import Array
from skdppca.privacy import Statistic


def _present(chunk: Chunk) -> tuple[Array, Array]:
    """The values and weights of the rows that count: 0 times an overflow would be NaN."""
    if chunk.weights.all():
        return chunk.values, chunk.weights
    return chunk.values[chunk.weights > 0], chunk.weights[chunk.weights > 0]


def plain_mean(rows: Rows, label: str | None = None) -> Statistic:
    def sums(chunk: Chunk) -> Array:
        values, weights = _present(chunk)
        return np.append(weights @ values, weights.sum())

    totals = rows.sum(sums, label)
    return Statistic(totals[:-1] / (totals[-1] or 1.0), math.inf)


def exact_mean(rows: Rows, label: str) -> Statistic:
    rough = plain_mean(rows, label).value
    # A second pass recovers the digits lost when the mean dwarfs the spread.
    correction = plain_mean(rows.map(lambda values: values - rough, rows.d)).value
    return Statistic(rough + np.nan_to_num(correction), math.inf)


def largest_value(rows: Rows) -> Statistic:
    return Statistic(max(rows.sum(lambda chunk: [chunk.values.max(initial=-np.inf)])), math.inf)


def weight_sums(rows: Rows) -> Statistic:
    """The sums of the rows' weights and of their squares."""
    sums = rows.sum(lambda chunk: np.array([chunk.weights.sum(), chunk.weights @ chunk.weights]))
    return Statistic(sums, math.inf)


@dataclass(frozen=True)
class _Triangle:
    """The R of a QR decomposition. Adding two gives the R of both tables stacked."""

    factor: Array

    @classmethod
    def of(cls, table: Array) -> "_Triangle":
        return cls(np.asarray(np.linalg.qr(table, mode="r")))

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return self.of(np.vstack([self.factor, other.factor]))


def moment_root(rows: Rows, centre: Array) -> Statistic:
    """R with R'R the second moment about `centre`. R'R would lose the small directions' digits."""

    def triangle(chunk: Chunk) -> _Triangle:
        offsets = np.where(chunk.weights[:, None] > 0, chunk.values - centre, 0.0)
        return _Triangle.of(offsets * np.sqrt(chunk.weights)[:, None])

    return Statistic(rows.sum(triangle, "directions").factor / math.sqrt(rows.mass), math.inf)
