"""Unbounded statistics, for the non-private mode. A finite Budget refuses them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skdppca._support.typing import Array
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic


def plain_mean(rows: Rows, label: str | None = None) -> Statistic:
    """Each column's weighted mean over its observed cells."""

    def sums(chunk: Chunk) -> Array:
        values, weights, observed = chunk.values, chunk.weights, chunk.observed
        if not weights.all():  # 0 times an overflow would be NaN.
            values = np.where(weights[:, None] > 0, values, 0.0)
        totals = np.full(values.shape[1], weights.sum()) if observed is None else weights @ observed
        return np.stack([weights @ values, totals])

    total, weight = rows.sum(sums, label)
    return Statistic(total / np.where(weight > 0, weight, 1.0), math.inf)


def exact_mean(rows: Rows, label: str) -> Statistic:
    rough = plain_mean(rows, label).value
    # A second pass recovers the digits lost when the mean dwarfs the spread.
    correction = plain_mean(rows.map_cells(lambda values: values - rough)).value
    return Statistic(rough + np.nan_to_num(correction), math.inf)


def exact_group_moments(rows: Rows, k: int) -> Statistic:
    """The means, variances and weights of each group's cells. A row ends with its group's place."""

    def powers_about(centres: Array) -> Array:
        def sums(chunk: Chunk) -> Array:
            places = chunk.values[:, -1].astype(int)
            kept = (places < k) & (chunk.weights > 0)
            offsets = chunk.values[kept, :-1] - centres[places[kept]]
            seen = np.ones(offsets.shape) if chunk.observed is None else chunk.observed[kept, :-1]
            members = (chunk.weights[kept], places[kept], np.arange(len(offsets) + 1))
            by_group = sparse.csc_array(members, (k, len(offsets)))
            return np.array([by_group @ np.where(seen, offsets**x, 0.0) for x in (1, 2, 0)])

        first, second, weights = rows.sum(sums, "means")
        return np.array([*[first, second] / np.where(weights > 0, weights, 1.0), weights])

    rough = powers_about(np.zeros((k, rows.d - 1)))[0]
    shift, squares, weights = powers_about(rough)
    return Statistic(np.array([rough + shift, (squares - shift**2).clip(0), weights]), math.inf)


def largest_value(rows: Rows) -> Statistic:
    return Statistic(max(rows.sum(lambda chunk: [chunk.values.max(initial=-np.inf)])), math.inf)


def distinct_values(rows: Rows) -> Statistic:
    return Statistic(np.unique(np.vstack(rows.sum(lambda x: [x.values.copy()]))), math.inf)


def exact_quantiles(rows: Rows, references: Array) -> Statistic:
    """Each column's, over its observed cells. With equal weights they are numpy's."""

    def cells(chunk: Chunk) -> list[tuple[Array, Array]]:
        seen = np.ones(chunk.values.shape) if chunk.observed is None else chunk.observed
        return [(chunk.values.copy(), chunk.weights[:, None] * seen)]

    def of_column(values: Array, weights: Array) -> Array:
        order = np.argsort(values, kind="stable")
        order = order[weights[order] > 0]
        if not len(order):
            return np.zeros(len(references))
        middles = weights[order].cumsum() - weights[order] / 2
        return np.interp(middles[0] + references * np.ptp(middles), middles, values[order])

    values, weights = map(np.vstack, zip(*rows.sum(cells), strict=True))
    return Statistic(np.column_stack(list(map(of_column, values.T, weights.T))), math.inf)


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
        offsets = np.where(chunk.weights[:, None] > 0, chunk.values, 0.0)
        return _Triangle.of(offsets * np.sqrt(chunk.weights)[:, None])

    offsets = rows.map_cells(lambda values: values - centre)
    return Statistic(offsets.sum(triangle, "directions").factor / math.sqrt(rows.weight), math.inf)
