"""Generalized spatial signs g(t) = xi(|t|) t / |t|, as computed for any finite t.

Everything here works with g / r, whose length is at most 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skdppca._statistics.cells import by_column
from skdppca._support.typing import Array

# Squared lengths in this range have lost nothing to underflow, and leave room for sums.
TINY_SQUARE, HUGE_SQUARE = 1e-280, 1e280
_LARGEST = np.finfo(np.float64).max

# A callable is tabulated at every float whose low 45 bits are zero: 128 points an octave.
_GRID_SHIFT = 45
_GRID_POINTS = 2047 << (52 - _GRID_SHIFT)


def squared_norms(vectors: Array) -> Array:
    # vecdot calls BLAS for each row, which pays only for long, contiguous ones.
    if vectors.shape[-1] > 24 and vectors.strides[-1] == vectors.itemsize:
        return np.vecdot(vectors, vectors)
    return np.einsum("...i,...i->...", vectors, vectors)


def differences(points: Array, origins: Array) -> tuple[Array, Array, Array]:
    """Return vectors along ``points - origins``, their norms, and the differences' lengths.

    A vector is the difference itself unless its square would over- or underflow; then it is
    rescaled. A tie, or NaN left by an overflow, gives a zero vector, with norm 1 and length 0.
    """
    vectors = by_column(np.subtract, points, origins)
    squares = squared_norms(vectors)
    norms = np.sqrt(squares)
    odd = np.flatnonzero(~((squares > TINY_SQUARE) & (squares < HUGE_SQUARE)))
    if not len(odd):
        return vectors, norms, norms
    rescaled = vectors[odd]
    overflowed = np.isinf(rescaled).any(axis=1)
    halved = odd[overflowed]
    rescaled[overflowed] = points[halved] / 2 - np.broadcast_to(origins, points.shape)[halved] / 2
    np.clip(rescaled, -_LARGEST, _LARGEST, out=rescaled)  # A map may have overflowed already.
    largest = np.abs(rescaled).max(axis=1)
    moved = largest > 0
    vectors[odd] = rescaled = np.where(moved[:, None], rescaled / largest[:, None], 0.0)
    lengths = norms.copy()
    norms[odd] = np.where(moved, np.sqrt(squared_norms(rescaled)), 1.0)
    lengths[odd] = np.where(moved, norms[odd] * largest * (1 + overflowed), 0.0)
    return vectors, norms, lengths


@dataclass(frozen=True)
class Sign:
    """The spherical sign, xi = r. Subclasses change xi.

    A difference of length s stands for t of length s / `stretch`.
    """

    radius: float = 1.0
    stretch: float = 1.0

    def size(self, lengths: Array) -> Array:
        """xi / r, within [0, 1]."""
        return np.ones_like(lengths)

    def flatten(self, squares: Array) -> None:
        """Raise squared lengths, in place, to where `weights` starts to depend on them."""

    def weights(self, squares: Array) -> Array:
        """(xi / r)**2 over the flattened squared length, and 0 at inf. May overwrite `squares`."""
        return np.divide(1.0, squares, out=squares)  # vectorized, unlike np.reciprocal

    @property
    def steepness(self) -> float:
        """How many times over `size` can magnify a relative error in a length; at least 1."""
        return 1.0

    def factored(self, points: Array, origins: Array) -> tuple[Array, Array]:
        """Vectors and factors whose products are g(points - origins) / r."""
        vectors, norms, lengths = differences(points, origins)
        return vectors, self.size(lengths) / norms

    def scatter(self, points: Array, origins: Array, repeats: Array | None = None) -> Array:
        """The sum of g g' / r**2 over ``points - origins``, each counted `repeats` times."""
        vectors, factors = self.factored(points, origins)
        vectors *= (factors if repeats is None else factors * np.sqrt(repeats))[:, None]
        return vectors.T @ vectors


class Winsorized(Sign):
    """xi(s) = min(s, r)."""

    def size(self, lengths: Array) -> Array:
        return np.minimum(lengths / (self.radius * self.stretch), 1.0)

    def flatten(self, squares: Array) -> None:
        np.maximum(squares, (self.radius * self.stretch) ** 2, out=squares)


@dataclass(frozen=True, kw_only=True)
class Tabulated(Sign):
    """xi / r interpolated in a public table, so a user's function never sees the data."""

    table: Array
    largest_step: float

    @classmethod
    def from_values(cls, values: Array, radius: float) -> "Tabulated":
        table = np.minimum(values, radius) / radius
        steps = np.abs(np.diff(table[1:]))
        return cls(radius, table=np.append(table, [table[-1]] * 2), largest_step=steps.max())

    def size(self, lengths: Array) -> Array:
        bits = (lengths / self.stretch).view(np.int64)
        below = bits >> _GRID_SHIFT
        along = (bits & ((1 << _GRID_SHIFT) - 1)) * 2.0**-_GRID_SHIFT
        return self.table[below] * (1 - along) + self.table[below + 1] * along

    def weights(self, squares: Array) -> Array:
        return self.size(np.sqrt(squares)) ** 2 / squares

    @property
    def steepness(self) -> float:
        return max(self.largest_step * 2 ** (53 - _GRID_SHIFT), 1.0)


def public_grid() -> Array:
    return (np.arange(_GRID_POINTS, dtype=np.int64) << _GRID_SHIFT).view(np.float64)


def tabulate(xi: Callable[[Any], Any]) -> Array:
    """A user's xi on the public grid, with NaN and negative values at 0."""
    grid = public_grid()

    def at_one_point(length: np.float64) -> float:
        try:
            return float(xi(length))
        except ArithmeticError:
            return 0.0

    with np.errstate(all="ignore"):
        try:
            values = np.broadcast_to(np.asarray(xi(grid.copy()), dtype=np.float64), grid.shape)
        except (TypeError, ValueError):  # written for one number, like math.tanh
            values = np.array([at_one_point(length) for length in grid])
    return np.fmax(values, 0.0)
