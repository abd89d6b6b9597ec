"""What is known of each column before the main release: from the user, and from side releases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._statistics.public import PublicSummary
from skdppca._support.typing import Array
from skdppca._tables import Levels

_LEAST_REACH = 2.0  # standard deviations: ordinary values go this far


@dataclass(frozen=True)
class Known:
    """What is public of a table's columns."""

    names: Sequence[Any]
    bounds: Array  # lows and highs as two rows, infinite where there are none
    flags: Array  # which columns are boolean
    complete: bool = False  # whether no dtype can hold a missing cell
    public: PublicSummary | None = None  # of the numeric columns
    labelled: Sequence[int] = ()  # the columns that hold category levels
    levels: Levels = field(default_factory=dict)  # of those whose levels are public

    @classmethod
    def nothing(cls, d: int) -> Self:
        return cls(range(d), np.full((2, d), [[-np.inf], [np.inf]]), np.zeros(d, dtype=bool))

    def with_target(self) -> Self:
        """With one more numeric column, of which nothing is known."""
        public = self.public and PublicSummary(
            *(np.concatenate([each, np.zeros_like(each[:1])]) for each in self.public)
        )
        return replace(
            self,
            names=[*self.names, "y"],
            bounds=np.column_stack([self.bounds, [-np.inf, np.inf]]),
            flags=np.append(self.flags, False),
            complete=False,
            public=public if public and len(public.centre) else None,
        )

    def numeric(self) -> Self:
        """The same, without the columns of levels."""
        kept = np.delete(np.arange(len(self.names)), list(self.labelled))
        names = [self.names[place] for place in kept.tolist()]
        return type(self)(names, self.bounds[:, kept], self.flags[kept], self.complete, self.public)


@dataclass(frozen=True)
class ColumnScales:
    """Released estimates, with an entry for each column. They are of its observed cells."""

    centre: Array
    centre_std: Array
    scale: Array  # the standard deviation; arbitrary for a column that is `constant`
    scale_error: Array  # relative
    observed: Array  # the share of the cells that are not missing
    reach: Array  # from the centre to the farthest values that were many enough to show
    limit: Array  # from the centre to where cells are clipped
    found: Array  # whether the scale is known to about a factor of two
    constant: Array  # whether nothing has shown that the column varies
    guessed: Array  # whether its reach is then arbitrary, and may clip nearly all of it away
    long_tail: Array  # whether it showed values many standard deviations out
    endless: Array  # whether their variance had not fallen off where they became too few to show
    held_shift: Array  # from a constant column's value to its noisy mean, in case it varies
    held_std: Array  # of that shift

    @classmethod
    def of(
        cls, centre: Array, centre_std: Any, scale: Array, scale_error: Any, **others: Any
    ) -> Self:
        """With the usual values for the other fields, and one number standing for all columns."""
        usual: dict[str, Any] = {"observed": 1.0, "reach": _LEAST_REACH * scale, "limit": np.inf}
        usual |= {"found": True, "constant": False, "guessed": False, "long_tail": False}
        usual |= {"endless": False, "held_shift": 0.0, "held_std": 0.0}
        values = centre, centre_std, scale, scale_error, *(usual | others).values()
        return cls(*(np.array(np.broadcast_to(each, len(centre))) for each in values))

    def updated(self, columns: Array, other: Self) -> Self:
        """With the entries of `other` at these columns."""
        arrays = {each.name: getattr(self, each.name).copy() for each in fields(self)}
        for name, array in arrays.items():
            array[columns] = getattr(other, name)
        return type(self)(**arrays)

    def joined(self, other: Self) -> Self:
        return type(self)(*map(np.append, vars(self).values(), vars(other).values()))

    def divisors(self, room: float) -> Array:
        """Those that give each column a mean square of 1, unless its reach would pass sqrt(room).

        A column with a long tail, or few cells, would otherwise decide which rows are clipped.
        """
        return np.maximum(self.scale * np.sqrt(self.observed), self.reach / math.sqrt(room))

    def mean_squares(self, divisors: Array) -> Array:
        """Those to expect of (x - centre) / divisors, with missing cells at 0."""
        return (self.scale / divisors) ** 2 * self.observed

    @property
    def empty(self) -> Array:
        """Which columns showed no cell. All their cells are clipped to the centre."""
        return self.limit == 0

    def shortfalls(self, names: Sequence[Any]) -> Shortfalls:
        lost = Code.COLUMN_SCALE_NOT_FOUND.of_columns(~self.found & ~self.empty, names)
        return Code.EMPTY_COLUMNS.of_columns(self.empty, names) + lost


def of_indicators(shares: Array, std: Any, observed: Any = 1.0) -> ColumnScales:
    """Of columns of 0 and 1, whose released shares of 1 say all there is to know."""
    floor = np.minimum(std, 0.5) / 2
    shares = np.clip(shares, floor, 1 - floor)
    variances = shares * (1 - shares)
    # Scaling up a level that hardly anyone, or nearly everyone, has would only magnify noise.
    return ColumnScales.of(
        shares,
        std,
        np.sqrt(variances),
        np.hypot(std * np.abs(1 - 2 * shares), std**2) / (2 * variances),
        observed=observed,
        reach=np.maximum(shares, 1 - shares),
        limit=1.0,
        constant=variances <= 2 * std,
    )
