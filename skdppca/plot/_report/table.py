"""The one kind of table that a report has: text for a template to escape, and a whole download."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skdppca._support.typing import Array

# A page stays readable, and a wide table's stays small.
MOST_ROWS = 100
MOST_ACROSS = 10
_MOST_DOWNLOADED = 1_000_000  # numbers
_DOWNLOADED_DIGITS = 6


class Cell(NamedTuple):
    text: str
    note: str = ""
    strong: bool = False


class Series(NamedTuple):
    """A column of numbers or of text, and what stands under each entry. NaN is left blank."""

    name: str
    values: Any
    style: str = ""  # a format; without one, the digits follow the bar or the value
    bars: Any = None
    ends: Any = None  # the lows and highs of intervals, which are bold if they exclude 0
    beside: tuple[str, Any] | None = None  # another figure, with its name
    weight: float = math.inf  # of those with a finite one, only the heaviest are shown
    blank: str = ""

    def cell(self, row: int) -> Cell:
        if isinstance(value := self.values[row], str) or value != value:
            return Cell(value if isinstance(value, str) else self.blank)
        if self.ends is not None and not np.isnan(self.ends[0][row]):
            low, high = (end[row] for end in self.ends)
            return Cell(
                self._text(value), f"{self._text(low)} to {self._text(high)}", low * high > 0
            )
        if self.bars is not None and (bar := self.bars[row]) > 0:
            return self._with_bar(value, bar)
        return Cell(self._text(value), f"{self.beside[1][row]:.2f}" if self.beside else "")

    def _text(self, value: float) -> str:
        return format(value, self.style or ("z,.0f" if 1000 <= abs(value) < 1e9 else "z.4g"))

    def _with_bar(self, value: float, bar: float) -> Cell:
        """The bar has two digits, and the value ends at the same place."""
        if self.style or not 1e-5 < bar < 1e9:
            return Cell(self._text(value), f"± {bar:{self.style or '.2g'}}")
        places = max(1 - math.floor(math.log10(bar)), 0)
        return Cell(f"{value:z,.{places}f}", f"± {bar:,.{places}f}")

    def apart(self) -> list[tuple[str, Any]]:
        """Each of its figures, as a column of its own."""
        ends = [] if self.ends is None else zip(("low", "high"), self.ends, strict=True)
        others = [
            *ends,
            *[("margin", self.bars)] * (self.bars is not None),
            *filter(None, [self.beside]),
        ]
        return [(self.name, self.values), *((f"{self.name} {x}", y) for x, y in others)]


@dataclass(frozen=True)
class Table:
    name: str  # of its download
    title: str
    heading: str  # of the rows' names
    names: Sequence[str]
    series: Sequence[Series]
    weights: Array | None = None  # of the rows; without them, the first count as the largest
    across: str = "columns"  # what the series are
    most_across: int = MOST_ACROSS
    most_rows: int = MOST_ROWS

    def _places(self, most: int) -> Array:
        return heaviest(np.zeros(len(self.names)) if self.weights is None else self.weights, most)

    @property
    def shown(self) -> list[Series]:
        weights = np.array([each.weight for each in self.series])
        kept = heaviest(weights, self.most_across + np.isinf(weights).sum())
        return [self.series[place] for place in kept]

    @property
    def rows(self) -> list[list[Cell]]:
        shown = self.shown
        return [
            [Cell(self.names[row]), *(each.cell(row) for each in shown)]
            for row in self._places(self.most_rows)
        ]

    @property
    def caption(self) -> str:
        text, count, more_rows = self.title, len(self.names), len(self.names) - self.most_rows
        if more_across := len(self.series) - len(self.shown):
            some = f"{self.most_across} of {self.most_across + more_across:,} {self.across}"
            is_ordered = self.across == "components"
            text += (
                f"; the first {some}" if is_ordered else f"; the {some} with the largest figures"
            )
        if more_rows > 0:
            text += f" ({self.most_rows} of {count:,} are shown)."
            text += f" The {more_rows:,} smallest are left out."
        return text

    @property
    def download(self) -> dict[str, Any]:
        columns = [figure for each in self.series for figure in each.apart()]
        places = self._places(max(_MOST_DOWNLOADED // len(columns), MOST_ROWS))
        name = self.name + f" (the largest {len(places)} rows)" * (len(places) < len(self.names))
        return {
            "name": name,
            "header": [self.heading, *(heading for heading, _ in columns)],
            "columns": [
                [self.names[row] for row in places],
                *(_plain([values[row] for row in places]) for _, values in columns),
            ],
        }


def heaviest(weights: Array, most: int) -> Array:
    """Their places, in order."""
    return np.sort(np.argsort(-weights, kind="stable")[:most])


def _plain(values: list[Any]) -> list[Any]:
    return [
        x
        if isinstance(x, str)
        else float(f"{x:.{_DOWNLOADED_DIGITS}g}")
        if math.isfinite(x)
        else ""
        for x in values
    ]
