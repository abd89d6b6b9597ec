"""Second moments in which a person is clipped as a whole, and the counts that size their clips."""

import math
from dataclasses import dataclass

import numpy as np

from skdppca._statistics.bounds import bounded_mean, bounded_sum, clip, within_unit_norm
from skdppca._statistics.signs import Sign, squared_norms
from skdppca._support.typing import Array
from skdppca._tables import Chunk, OwnedChunk, Rows
from skdppca.privacy import Statistic

# Rows are shortened to this before a norm is taken, so that its square cannot overflow.
_LONGEST_ROW = 1e60
# Later entries count alike, so that no column crowds out the others. It bears on accuracy only.
_FAR_BIN = 4


def second_moment(
    rows: Rows, norm: float, label: str | None = None, *, spares_last: bool = False
) -> Statistic:
    """The mean of z z', with each person's weighted sum of them shrunk to a Frobenius `norm`.

    With `spares_last`, a row that is too long is shortened mostly in its other columns.
    """
    return bounded_mean(rows, PersonOuter(norm, spares_last), label, factor=norm)


def person_norms(rows: Rows) -> Rows:
    """A table of the Frobenius norms that `second_moment` compares with its clip."""

    def norms(chunk: Chunk) -> Array:
        if chunk.starts is None:  # Nothing need be shortened, and so copied.
            return np.fmin(chunk.weights * squared_norms(chunk.values), _LONGEST_ROW**2)[:, None]
        return _frobenius(_shortened(chunk, _LONGEST_ROW), chunk.starts)[:, None]

    return rows.by_person(norms, 1)


@dataclass(frozen=True)
class PersonOuter:
    """A person's weighted sum of z z', shrunk to at most `norm`, in units of that norm.

    Many rows that point different ways make a far smaller matrix than one row does.
    Proof: it is positive semi-definite with a Frobenius norm of at most 1 (see `Outer`).
    """

    norm: float
    spares_last: bool = False

    def diameter(self, d: int) -> float:
        return math.sqrt(2)

    def total(self, chunk: Chunk) -> Array:
        vectors = _shortened(chunk, math.sqrt(self.norm), self.spares_last)
        if chunk.starts is not None and not chunk.is_one_person:
            excess = np.maximum(_frobenius(vectors, chunk.starts) / self.norm, 1.0)
            vectors /= np.sqrt(excess).repeat(np.diff(chunk.starts, append=len(vectors)))[:, None]
        return vectors.T @ vectors / self.norm

    confined = staticmethod(within_unit_norm)


def _shortened(chunk: Chunk, radius: float, spares_last: bool = False) -> Array:
    """Each row times the root of its weight, shortened to `radius`."""
    vectors = chunk.values
    if (chunk.weights != 1).any():
        vectors = vectors * np.sqrt(chunk.weights)[:, None]
    elif not isinstance(chunk, OwnedChunk):
        vectors = vectors.copy()
    long = np.flatnonzero(~(squared_norms(vectors) <= radius**2))
    if len(long):
        too_long = vectors[long]
        if spares_last:  # Any change within a row is safe here, as the shortening comes after it.
            too_long[:, -1] *= np.fmin(np.sqrt(squared_norms(too_long)) / radius, _LONGEST_ROW)
        directions, factors = Sign().factored(too_long, np.zeros(vectors.shape[1]))
        vectors[long] = directions * (radius * factors)[:, None]
    return vectors


def _frobenius(vectors: Array, starts: Array) -> Array:
    """For each person's rows Z, the norm of Z'Z, which is that of ZZ'."""
    sizes, norms = np.diff(starts, append=len(vectors)), np.empty(len(starts))
    for size in np.unique(sizes):
        alike = sizes == size
        stack = vectors[starts[alike, None] + np.arange(size)]
        stack = stack.transpose(0, 2, 1) if size > vectors.shape[1] else stack
        norms[alike] = np.linalg.norm(stack @ stack.transpose(0, 2, 1), axis=(1, 2))
    return norms


def half_octaves(rows: Rows, lowest: float, bins: int) -> Statistic:
    """For each column, how many entries lie in each half octave from `lowest` up, in size."""
    return bounded_sum(rows, _SharedBins(lowest, bins))


@dataclass(frozen=True)
class _SharedBins:
    """A row's entries of size `lowest` or more, scaled to a vector of length 1, each in its bin.

    The last bin takes all that is larger. Few entries of a row are large, so this costs as much
    as one histogram, not one for each column.
    Proof: the term is non-negative, with length 0 or 1 (see `Orthant`).
    """

    lowest: float
    bins: int

    def diameter(self, d: int) -> float:
        return math.sqrt(2)

    def total(self, chunk: Chunk) -> Array:
        n, d = chunk.values.shape
        sizes = np.abs(chunk.values, out=chunk.values if isinstance(chunk, OwnedChunk) else None)
        row, column = np.divmod(np.flatnonzero(~(sizes < self.lowest)), d)
        at = clip(2 * np.log2(sizes[row, column] / self.lowest), 0, self.bins - 1).astype(int)
        parts = np.exp2(np.minimum(at, _FAR_BIN) / 2)
        shares = chunk.weights[row] * parts / np.sqrt(np.bincount(row, parts**2, n)[row])
        cells = np.bincount(column * self.bins + at, shares, d * self.bins)
        return cells.reshape(d, self.bins).astype(np.float64)

    confined = staticmethod(within_unit_norm)
