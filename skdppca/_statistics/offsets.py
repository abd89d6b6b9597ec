"""Statistics of a wide table's offsets from a centre, which leave a sparse table sparse.

A sparse row's offsets are never formed: its norms and products are those of its stored cells,
corrected by the centre's. That can cancel, so each norm is raised by `_SLACK` of the terms that
cancelled. It is then an upper bound, and after the clip those terms are at most 1e4 clips long
each. A few of them make up a row's term, and the allowance for rounding counts them all.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skdppca._statistics.bounds import bounded_mean, clip, within_unit_norm
from skdppca._statistics.cells import by_column, within
from skdppca._statistics.signs import squared_norms
from skdppca._support.typing import Array, Product
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic

_SLACK = 1e-8
_CANCELLATION = 2 / math.sqrt(_SLACK)  # the parts of a row's term together, in sensitivities
# Scaled cells and centres are cut here, so that their fourth powers cannot overflow.
LARGEST = 1e70
_FLOAT32_SQUARES = (1e-40, 1e60)  # a floor above its underflow, and a length below its overflow


@dataclass(frozen=True)
class Affine:
    """z = (x - centre) * factors, from public or released values. A missing cell is 0 in z."""

    centre: Array
    factors: Array
    bounds: Array | None = None  # lows and highs, with infinity for none

    def of(self, values: Any) -> "Offsets":
        if not sparse.issparse(values):
            cells = within(values, self.bounds)
            z = by_column(np.subtract, cells, self.centre, None if cells is values else cells)
            by_column(np.multiply, z, self.factors, z)
            return Offsets(z if _is_moderate(z) else np.nan_to_num(z).clip(-LARGEST, LARGEST), None)
        columns, cells, centre = values.indices, values.data, self.centre
        if self.bounds is not None:  # The absent cells are clipped too, so count from there.
            absent = np.clip(0.0, *self.bounds)
            cells = np.clip(cells, *self.bounds[:, columns]) - absent[columns]
            centre = centre - absent
        shift = clip(centre * self.factors, -LARGEST, LARGEST)
        alike = (self.factors == self.factors[0]).all()
        cells = cells * (self.factors[0] if alike else self.factors[columns])
        if not _is_moderate(cells):
            cells = np.where(np.isnan(cells), shift[columns], cells.clip(-LARGEST, LARGEST))
        return Offsets(sparse.csr_array((cells, columns, values.indptr), values.shape), shift)


def _is_moderate(values: Array) -> bool:
    """A quick sign that there is nothing to clip, and no NaN."""
    flat = values.reshape(-1)
    return bool(flat @ flat <= LARGEST**2)


@dataclass(frozen=True)
class Offsets:
    """The rows of `cells` less `shift`, if there is one."""

    cells: Any
    shift: Array | None

    def power_sums(self, power: int) -> Array:
        """An upper bound on each row's sum of z**power, for a power of 2 or 4."""
        if self.shift is None:
            return squared_norms(self.cells if power == 2 else self.cells**2)
        if power == 2:
            stored, absent = self._row_sums(self.cells.data**2), self.shift @ self.shift
            sums = stored - 2 * (self.cells @ self.shift) + absent
        else:
            fourths, at_cells = (self.shift**2) ** 2, self.shift[self.cells.indices]
            stored, absent = self._row_sums(((self.cells.data - at_cells) ** 2) ** 2), fourths.sum()
            sums = stored + absent - self._row_sums(fourths[self.cells.indices])
        return np.maximum(sums, 0.0) + _SLACK * (stored + absent)

    def times(self, matrix: Array, product: Product) -> Array:
        if self.shift is None:
            return product(self.cells, matrix)
        return self.cells @ matrix - self.shift @ matrix  # A sparse product goes row by row.

    def transposed_times(self, matrix: Array) -> Array:
        if self.shift is None:
            return (matrix.T @ self.cells).T  # BLAS is up to twice as fast this way round.
        product = self.cells.T @ matrix
        product -= np.outer(matrix.sum(axis=0), self.shift).T
        return product

    def squares_times(self, weights: Array) -> Array:
        if self.shift is None:
            return weights @ self.cells**2
        at_cells = self.shift[self.cells.indices]
        changes = self._like(self.cells.data * (self.cells.data - 2 * at_cells))
        return changes.T @ weights + self.shift**2 * weights.sum()

    def _like(self, data: Array) -> Any:
        return sparse.csr_array((data, self.cells.indices, self.cells.indptr), self.cells.shape)

    def _row_sums(self, data: Array) -> Array:
        return self._like(data) @ np.ones(self.cells.shape[1])


def _shrinking(squares: Array, radius: float) -> Array:
    """The factors that shorten vectors to `radius`, in units of the radius."""
    return 1 / np.maximum(np.sqrt(squares), radius)


def squared_lengths(rows: Rows, affine: Affine, power: int = 2) -> Rows:
    """Of z, or for a power of 4 of its vector of squares."""
    return rows.map(lambda values: affine.of(values).power_sums(power)[:, None], 1)


def mean_of_offsets(rows: Rows, affine: Affine, radius: float) -> Statistic:
    return bounded_mean(rows, _Mean(affine, radius), factor=radius, cancellation=_CANCELLATION)


def mean_of_squares(rows: Rows, affine: Affine, radius: float) -> Statistic:
    return bounded_mean(rows, _Squares(affine, radius), factor=radius, cancellation=_CANCELLATION)


@dataclass(frozen=True)
class _Mean:
    """z, shortened to `radius`. Proof: that of `Ball`."""

    affine: Affine
    radius: float

    def diameter(self, d: int) -> float:
        return 2.0

    def total(self, chunk: Chunk) -> Array:
        z = self.affine.of(chunk.values)
        factors = chunk.weights * _shrinking(z.power_sums(2), self.radius)
        return z.transposed_times(factors[:, None])[:, 0]

    confined = staticmethod(within_unit_norm)


@dataclass(frozen=True)
class _Squares:
    """The squares of z, as a vector shortened to `radius`. Proof: that of `Orthant`."""

    affine: Affine
    radius: float

    def diameter(self, d: int) -> float:
        return math.sqrt(2)

    def total(self, chunk: Chunk) -> Array:
        z = self.affine.of(chunk.values)
        return z.squares_times(chunk.weights * _shrinking(z.power_sums(4), self.radius))

    confined = staticmethod(within_unit_norm)


def float32_slack(d: int, p: int) -> float:
    return 3 * (d + 3) * 2.0**-24 * math.sqrt(p)


@dataclass(frozen=True)
class View:
    """z as scores on a released d x p orthonormal `basis`, and a residual outside it."""

    affine: Affine
    basis: Array
    whitening: Array  # a factor for each score
    ridge: Array | None = None  # for each score, if missing cells are to be filled
    quick: bool = False  # whether a dense table's scores are computed in float32

    def split(self, values: Any, product: Product) -> tuple[Offsets, Array, Array]:
        """z, its scores, and an upper bound on the squared lengths of its residuals."""
        z = self.affine.of(values)
        if self.ridge is not None:
            self._fill(z, values, self.ridge, product)
        if self.quick and z.shift is None:
            return z, *self._in_float32(z, product)
        squares, scores = z.power_sums(2), z.times(self.basis, product)
        cancelled = squares + (0.0 if z.shift is None else z.shift @ z.shift)
        return z, scores, np.maximum(squares - squared_norms(scores), 0.0) + _SLACK * cancelled

    def _in_float32(self, z: Offsets, product: Product) -> tuple[Array, Array]:
        """Scores t, and an upper bound on |z - B t|**2, which is all that the clips rely on.

        Proof: with the exact scores s = t - e, that is |z|**2 - |t|**2 + 2 t.e. Each entry of e is
        at most g |z|, for g = (d + 3) 2**-24 (Higham 2002, chapter 3). While g sqrt(p) < 0.1, 2 t.e
        is then under `float32_slack` times |z|**2, with room to spare for float64's rounding. The
        floor covers underflow. A row that could overflow gets t = 0, for which the bound is exact.
        """
        slack = float32_slack(*self.basis.shape)
        assert slack < 0.3
        squares, (floor, ceiling) = z.power_sums(2), _FLOAT32_SQUARES
        scores = product(z.cells.astype(np.float32), self._basis32).astype(np.float64)
        scores[squares > ceiling] = 0.0
        return scores, np.maximum(squares - squared_norms(scores), 0.0) + slack * squares + floor

    @functools.cached_property
    def _basis32(self) -> Array:
        return self.basis.astype(np.float32)

    def _fill(self, z: Offsets, values: Any, ridge: Array, product: Product) -> None:
        """Set the missing cells of this new z from a ridge regression of each row on the basis."""
        is_sparse, basis = sparse.issparse(values), self.basis
        places = np.flatnonzero(np.isnan(values.data if is_sparse else values))
        if is_sparse:
            rows, columns = values.indptr.searchsorted(places, "right") - 1, values.indices[places]
        else:
            rows, columns = np.divmod(places, len(basis))
        incomplete, rows = np.unique(rows, return_inverse=True)
        missing = sparse.csr_array(
            (np.ones(len(rows)), (rows, columns)), (len(incomplete), len(basis))
        )
        lacking = np.stack([missing @ (basis * each[:, None]) for each in basis.T], axis=1)
        scores = z.times(basis, product)[incomplete, :, None]
        fitted = np.linalg.solve(np.diag(1 + ridge) - lacking, scores)[..., 0]
        fills = sum(fitted[rows, at] * basis[columns, at] for at in range(len(ridge)))
        cells = z.cells.data if is_sparse else z.cells.reshape(-1)
        cells[places] = clip(cells[places] + fills, -LARGEST, LARGEST)

    def parts(self, rows: Rows) -> Rows:
        """A table of each row's whitened scores, and last its residual's squared length."""
        product = rows.product

        def parts(values: Any) -> Array:
            _, scores, residuals = self.split(values, product)
            return np.column_stack([scores * self.whitening, residuals])

        return rows.map(parts, len(self.whitening) + 1)


def cross_moment(rows: Rows, view: View, residual: float, score: float, beside: float) -> Statistic:
    """The d x p mean of residual times whitened scores, above `beside` times the scores' own p x p.

    Each factor is shortened, to `residual` or `score`, and is in units of that.
    """
    bound = _Cross(view, residual, score, beside, rows.product)
    in_span = len(view.whitening) ** 1.5
    return bounded_mean(rows, bound, "directions", cancellation=_CANCELLATION, in_span=in_span)


@dataclass(frozen=True)
class _Cross:
    """Proof: the upper block is an outer product of two vectors no longer than 1, so it lies in the
    unit ball, and the lower one is `beside` times a term of `Outer`: the diameter is that of both.
    """

    view: View
    residual: float
    score: float
    beside: float
    product: Product

    def diameter(self, d: int) -> float:
        return math.sqrt(4 + 2 * self.beside**2)

    def total(self, chunk: Chunk) -> Array:
        z, scores, residuals = self.view.split(chunk.values, self.product)
        white = scores * self.view.whitening
        white *= _shrinking(squared_norms(white), self.score)[:, None]
        weighted = white * chunk.weights[:, None]
        pulls = weighted * _shrinking(residuals, self.residual)[:, None]
        # Transposed, the products have one layout, and so are quicker to subtract.
        cross = z.transposed_times(pulls).T - (pulls.T @ scores) @ self.view.basis.T
        return np.hstack([cross, self.beside * (white.T @ weighted)]).T

    def confined(self, total: Array) -> Array:
        cross, own = np.split(total, [len(self.view.basis)])
        return np.vstack(
            [within_unit_norm(cross), self.beside * within_unit_norm(own / self.beside)]
        )
