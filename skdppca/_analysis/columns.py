"""What the releases so far say of each column, and how a later release improves on that."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skdppca._analysis.thresholds import FIRM_Z, LIKELY_Z, SURE_Z
from skdppca._support.typing import Array
from skdppca.privacy import Noisy

ORDINARY_EXTENT = 2.0  # standard deviations: the values of any column go this far
MEASURED_ERROR = 0.7  # in a log scale: with less, it is known to about a factor of two
LONG_TAIL = 0.35  # a larger `cut` is that of a tail, and not of a flag or a far group
TOO_LONG_TAIL = 0.55  # and with this much, the variance comes out far too low
_LEAST_LIMIT = 3.7  # scales: a Gaussian column has one cell in 5,000 beyond this
_OVERSTATED = 0.3  # of the expected variance: a true scale often leaves as little
_PILED = 0.5  # of a cap's square: with a larger mean square, most cells may be at their caps


@dataclass(frozen=True)
class Columns:
    """Each field has an entry for each column, and is of its observed cells."""

    centre: Array
    centre_std: Array
    scale: Array  # the standard deviation, or 0 if nothing has shown that the column varies
    scale_error: Array  # of its logarithm
    extent: Array  # from the centre to the farthest values that showed, or 0 if none did
    observed: Array  # the share of the cells that are not missing, or 0 if none showed
    cut: Array  # the share of the variance that is thought to lie beyond the extent

    @classmethod
    def of(
        cls, centre: Array, centre_std: Any, scale: Any, scale_error: Any, extent: Any = None
    ) -> Self:
        """Complete columns with no tail. One number may stand for all of them."""
        extent = ORDINARY_EXTENT * scale if extent is None else extent
        fields = np.broadcast_arrays(centre, centre_std, scale, scale_error, extent, 1.0, 0.0)
        return cls(*np.array(fields, np.float64))

    def at(self, chosen: Array) -> Self:
        return type(self)(*(field[chosen] for field in vars(self).values()))

    def updated(self, chosen: Array, other: Self) -> Self:
        """With the entries of `other` at the chosen columns."""
        fields = np.array(list(vars(self).values()))
        fields[:, chosen] = list(vars(other).values())
        return type(self)(*fields)

    def joined(self, other: Self) -> Self:
        return type(self)(*map(np.append, vars(self).values(), vars(other).values()))

    @property
    def varies(self) -> Array:
        return self.scale > 0

    @property
    def is_empty(self) -> Array:
        return self.observed == 0

    @property
    def is_measured(self) -> Array:
        return self.varies & (self.scale_error < MEASURED_ERROR)

    @property
    def filled(self) -> Array:
        """`observed`, as a divisor."""
        return np.where(self.is_empty, 1.0, self.observed)

    @property
    def span(self) -> Array:
        """The extent. Where no value showed it is 1, as most such columns are rare flags."""
        return np.where(self.extent > 0, self.extent, 1.0)

    @property
    def limit(self) -> Array:
        """From the centre to just beyond the values that showed."""
        return np.maximum(self.span, _LEAST_LIMIT * self.scale)

    @property
    def end(self) -> Array:
        """Past where the values of a flag or a far group stop, or 0 for a tail that goes on."""
        return np.where(self.cut < LONG_TAIL, math.sqrt(2) * self.extent, 0.0)

    def unmeasured(self, *, constant_too: Array | bool) -> Array:
        """Those whose scale is in doubt. A constant one matters only where its own is read."""
        return ~self.is_measured & ~self.is_empty & (self.varies | constant_too)

    def divisors(self, room: Array | float) -> Array:
        """Those that give each column a mean square of 1, or less if a square would pass `room`.

        A column with a long tail or rare values would otherwise decide which rows are clipped.
        """
        return np.maximum(self.scale * np.sqrt(self.observed), self.span / np.sqrt(room))

    def mean_squares(self, divisors: Array) -> Array:
        """Those to expect of (x - centre) / divisors, with missing cells at 0."""
        return (self.scale / divisors) ** 2 * self.observed

    def fullest(self, divisors: Array) -> float:
        """The largest mean square. If all columns were shrunk, less noise is harmless to them."""
        return float(self.mean_squares(divisors).max()) or 1.0


def of_indicators(shares: Array, std: Any) -> Columns:
    """Columns of 0 and 1, whose released shares of 1 say all there is to know."""
    floor = np.minimum(std, 0.5) / 2
    shares = np.clip(shares, floor, 1 - floor)
    variances = shares * (1 - shares)
    error = np.hypot(std * np.abs(1 - 2 * shares), std**2) / (2 * variances)
    # Scaling up a level that hardly anyone, or nearly everyone, has would only magnify noise.
    scale = np.sqrt(variances) * (variances > LIKELY_Z * std)
    return Columns.of(shares, std, scale, error, np.maximum(shares, 1 - shares))


def with_mean_squares(columns: Columns, divisors: Array, released: Noisy) -> Columns:
    """After a release of the mean squares of (x - centre) / divisors, with missing cells at 0."""
    prior, (squares, std) = columns.mean_squares(divisors), released
    doubt = 2 * columns.scale_error * np.maximum(prior, squares - std)
    doubt = np.maximum(doubt**2, (squares - prior) ** 2 - (LIKELY_Z * std) ** 2)
    is_clear = (squares > SURE_Z * std) & ~columns.is_empty
    # If 0 fits far better than a small variance, the earlier scale was itself noise.
    # Dividing by the new one would only magnify more noise.
    misfit = (squares - _OVERSTATED * prior) ** 2 - squares**2
    is_refuted = ~is_clear & (misfit > (FIRM_Z * std) ** 2)
    trust = np.where(columns.varies & ~is_refuted, doubt / (doubt + std**2), is_clear)
    std = std * np.sqrt(trust)
    squares = np.maximum(prior + trust * (squares - prior), std) * ~is_refuted
    # Values in an unknown unit, or a falsely small one, may have been capped by any factor.
    caps = np.where(columns.is_measured, columns.limit, columns.span)
    is_piled = squares > _PILED * (caps / divisors) ** 2 * columns.observed
    is_known = np.where(columns.is_measured, ~is_refuted, is_clear) & ~is_piled
    is_known &= columns.extent > 0
    error = np.where(is_known, std / squares / 2, np.inf)
    return replace(columns, scale=np.sqrt(squares / columns.filled) * divisors, scale_error=error)
