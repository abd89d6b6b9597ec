"""Real-valued draws that are exact, because no decision is taken before their digits settle it.

A draw is X = F^-1(U), for a law's distribution function F and an endless string U of random bits.
The first 64 bits give a float64 estimate and a bound on its error, which nearly always suffice.
If not, `Bracket` narrows X by the rule that X < t exactly when U < F(t), drawing more bits.

Proof of the bound: the 64 bits put the smaller of U and 1 - U between k and k + 1 times 2**-64.
Each law here has a log-concave density f, which is at least 0.39 at its median. So min(F, 1 - F) /
f is at most 1.3, and X lies within 1.3 ln(1 + 1/k) < 2/k of its value at any point of that
interval. Every constant here bears on the guarantee.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from mpmath import MPContext
from scipy.special import ndtri, ndtri_exp

from skdppca._support.typing import Array
from skdppca.privacy._samplers.randomness import Randomness

# About 30 times the largest error of a float64 quantile. The rest covers its users' few roundings.
FLOAT_ERROR = 2.0**-42
_WORD_BITS = 64
# F is computed with this many more bits than U has. A power of up to 2**64 loses 64 of them.
_GUARD_BITS = 128


class Law(Protocol):
    def quantile(self, tail: Array, upper: Array) -> Array:
        """F^-1 of 1 - tail where `upper`, and otherwise of `tail`, which is at most 1/2."""

    def cdf(self, context: Any, point: Any, index: int) -> Any:
        """F for the draw at `index`, in the precision of an mpmath context."""


class Normal:
    def quantile(self, tail: Array, upper: Array) -> Array:
        return np.copysign(ndtri(tail), upper - 0.5)

    def cdf(self, context: Any, point: Any, index: int) -> Any:
        return context.ncdf(point)


class Exponential:
    def quantile(self, tail: Array, upper: Array) -> Array:
        return -_log_uniform(tail, upper)[1]

    def cdf(self, context: Any, point: Any, index: int) -> Any:
        return -context.expm1(-max(point, 0))


@dataclass(frozen=True)
class LargestNormal:
    """Each draw is the largest of `counts` normals, so F is Phi to that power."""

    counts: Array

    def quantile(self, tail: Array, upper: Array) -> Array:
        return ndtri_exp(_log_uniform(tail, upper)[0] / self.counts)

    def cdf(self, context: Any, point: Any, index: int) -> Any:
        return context.ncdf(point) ** int(self.counts[index])


def _log_uniform(tail: Array, upper: Array) -> tuple[Array, Array]:
    """ln U and ln(1 - U)."""
    small, large = np.log(tail), np.log1p(-tail)
    return np.where(upper, large, small), np.where(upper, small, large)


class Draws:
    """Independent draws from a law. Each lies within its `error` of its `estimate`."""

    def __init__(self, law: Law, size: int, randomness: Randomness) -> None:
        self._law, self._randomness, self._first_bits = law, randomness, randomness._words(size)
        self._brackets: dict[int, Bracket] = {}
        signed = self._first_bits.view("<i8")
        # For U above a half, the complement of its bits is 1 - U.
        k = (signed ^ (signed >> (_WORD_BITS - 1))).astype(np.float64)
        self.estimate = law.quantile((k + 0.5) * 2.0**-_WORD_BITS, signed < 0)
        with np.errstate(divide="ignore"):
            self.error = 2 / k + FLOAT_ERROR

    def bracket(self, index: int) -> "Bracket":
        """The one bracket of this draw, which keeps the bits that it has drawn."""
        if index not in self._brackets:
            word = int(self._first_bits[index])
            self._brackets[index] = Bracket(self._law, index, word, self._randomness)
        return self._brackets[index]


class Bracket:
    """Rational bounds on one draw, low <= X < high. They rest on no float64 arithmetic."""

    def __init__(self, law: Law, index: int, word: int, randomness: Randomness) -> None:
        self._law, self._index, self._randomness = law, index, randomness
        self._numerator, self._bits = word, _WORD_BITS
        self._context = MPContext()  # mpmath's own has one precision for all threads.
        self.low, self.high = Fraction(-1), Fraction(1)
        while self._is_below(self.low):
            self.low *= 2
        while not self._is_below(self.high):
            self.high *= 2

    def halve(self) -> None:
        middle = (self.low + self.high) / 2
        if self._is_below(middle):
            self.high = middle
        else:
            self.low = middle

    def _is_below(self, point: Fraction) -> bool:
        context = self._context
        while True:
            context.prec = self._bits + _GUARD_BITS + point.numerator.bit_length()
            chance = self._law.cdf(
                context, context.mpf(point.numerator) / point.denominator, self._index
            )
            # In steps of U's last bit, F is within 2 of this, and U within 1 of its numerator.
            steps = int(context.ldexp(chance, self._bits))
            if abs(self._numerator - steps) > 2:
                return self._numerator < steps
            self._numerator = self._numerator << _WORD_BITS | int(self._randomness._words(1)[0])
            self._bits += _WORD_BITS
