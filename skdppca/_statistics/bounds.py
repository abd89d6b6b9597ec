"""The sets into which a row's term is clipped, and the one place that sums and divides.

Each set is convex and holds 0, and a person's weights add up to at most 1. So the weighted sum of a
person's terms lies in the set too, however many rows it has, and replacing the person moves the
total by at most the set's diameter. A statistic that is built on these needs no code for persons.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from skdppca._statistics.rounding import allowance
from skdppca._statistics.signs import Sign, Winsorized
from skdppca._support.typing import Array
from skdppca._tables import Chunk, Rows
from skdppca.privacy import Statistic


class Bound(Protocol):
    def diameter(self, d: int) -> float:
        """The largest L2 distance between two points of the set."""

    def total(self, chunk: Chunk) -> Any:
        """The weighted sum of the rows' terms, each clipped into the set, overflow and NaN too."""

    def confined(self, total: Any) -> Any:
        """Bring a sum that rounding has carried out of the set back into it."""


def bounded_sum(rows: Rows, bound: Bound, label: str | None = None, **rounding: float) -> Statistic:
    """`rounding` is for `allowance`, if the terms are not simply added."""

    def total(chunk: Chunk) -> Any:
        # Rounding grows with a person's rows, which are unlimited.
        return bound.confined(bound.total(chunk)) if chunk.is_one_person else bound.total(chunk)

    return Statistic(
        rows.sum(total, label), bound.diameter(rows.d) * (1 + allowance(rows, **rounding))
    )


def bounded_mean(
    rows: Rows, bound: Bound, label: str | None = None, factor: float = 1, **rounding: float
) -> Statistic:
    """The weighted mean of the terms, times `factor`. Its divisor is public or released."""
    return scaled(bounded_sum(rows, bound, label, **rounding), factor / rows.weight)


def scaled(statistic: Statistic, factor: float) -> Statistic:
    """The statistic times a public or released factor."""
    return Statistic(statistic.value * factor, statistic.sensitivity * abs(factor))


def clip(values: Array, low: Array | float, high: Array | float) -> Array:
    """Like np.clip, but NaN, which overflow leaves behind, goes to `high`."""
    clipped = np.fmin(values, high)
    return np.maximum(clipped, low, out=clipped)


def within_unit_norm(total: Array) -> Array:
    return total / max(float(np.linalg.norm(total)), 1.0)


@dataclass(frozen=True)
class Box:
    """Each value clipped to [low, high].

    Proof: the diagonal of the least box that also holds 0.
    """

    low: Array | float
    high: Array | float

    @property
    def _corners(self) -> tuple[Array, Array]:
        return np.minimum(self.low, 0.0), np.maximum(self.high, 0.0)

    def widths(self, d: int) -> Array:
        return np.broadcast_to(self._corners[1] - self._corners[0], d)

    def diameter(self, d: int) -> float:
        return math.hypot(*self.widths(d))

    def total(self, chunk: Chunk) -> Array:
        return chunk.weights @ clip(chunk.values, self.low, self.high)

    def confined(self, total: Array) -> Array:
        return np.clip(total, *self._corners)


@dataclass(frozen=True)
class Ball:
    """Offsets from `centre`, shortened to at most `radius`, in units of the radius.

    Proof: two vectors in the unit ball are at most 2 apart.
    """

    centre: Array
    radius: float

    def diameter(self, d: int) -> float:
        return 2.0

    def total(self, chunk: Chunk) -> Array:
        vectors, factors = Winsorized(self.radius).factored(chunk.values, self.centre)
        return (factors * chunk.weights) @ vectors

    confined = staticmethod(within_unit_norm)


@dataclass(frozen=True)
class Orthant:
    """Rows clipped to [0, largest_entry] and shortened to `radius`, in units of the radius.

    Proof: non-negative a and b have a.b >= 0, so |a - b|**2 <= |a|**2 + |b|**2 <= 2.
    """

    largest_entry: float
    radius: float

    def diameter(self, d: int) -> float:
        return math.sqrt(2)

    def total(self, chunk: Chunk) -> Array:
        boxed = clip(chunk.values, 0.0, self.largest_entry)
        return Ball(np.zeros(boxed.shape[1]), self.radius).total(chunk._replace(values=boxed))

    confined = staticmethod(within_unit_norm)


@dataclass(frozen=True)
class Outer:
    """The matrices g g' of the signs of the offsets from `centre`, in units of the radius squared.

    Proof: they, and their weighted sums, are positive semi-definite with a Frobenius norm of at
    most 1. Such A and B have tr(AB) >= 0, so |A - B|**2 <= |A|**2 + |B|**2 <= 2.
    """

    centre: Array
    sign: Sign = field(default_factory=Sign)

    def diameter(self, d: int) -> float:
        return math.sqrt(2)

    def total(self, chunk: Chunk) -> Array:
        return self.sign.scatter(chunk.values, self.centre, chunk.weights)

    confined = staticmethod(within_unit_norm)
