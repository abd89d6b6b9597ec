"""What is public of a table's columns, from their dtypes and from the user."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skdppca._statistics.public import PublicSummary
from skdppca._support.typing import Array
from skdppca._tables import Levels


@dataclass(frozen=True)
class Known:
    names: Sequence[Any]
    bounds: Array  # lows and highs as two rows, infinite where there are none
    flags: Array  # which columns are boolean
    complete: bool = False  # whether no dtype can hold a missing cell
    public: PublicSummary | None = None  # of the numeric columns
    labelled: Sequence[int] = ()  # the columns that hold category levels
    levels: Levels = field(default_factory=dict)  # of those whose levels are public
    has_target: bool = False  # whether the last column is a number to be predicted

    @classmethod
    def nothing(cls, d: int, *, complete: bool = False) -> Self:
        bounds = np.full((2, d), [[-np.inf], [np.inf]])
        return cls(range(d), bounds, np.zeros(d, dtype=bool), complete)

    def with_targets(self, count: int = 1, *, flags: bool = False) -> Self:
        """With more numeric columns, of which nothing is known unless they are flags."""
        public = self.public and PublicSummary(
            *(np.concatenate([each, np.zeros((count, *each.shape[1:]))]) for each in self.public)
        )
        bounds = np.tile([[0.0], [1.0]] if flags else [[-np.inf], [np.inf]], count)
        return replace(
            self,
            names=[*self.names, *["y"] * count],
            bounds=np.hstack([self.bounds, bounds]),
            flags=np.append(self.flags, [flags] * count),
            complete=self.complete and flags,
            public=public,
            has_target=not flags,
        )

    def numeric(self) -> Self:
        """The same, without the columns of levels."""
        kept = np.delete(np.arange(len(self.names)), list(self.labelled))
        names = [self.names[place] for place in kept.tolist()]
        bounds, flags = self.bounds[:, kept], self.flags[kept]
        return replace(self, names=names, bounds=bounds, flags=flags, labelled=(), levels={})
