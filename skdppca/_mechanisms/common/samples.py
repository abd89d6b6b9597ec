"""How many persons a side step reads. In a long table, a sample is as good and far quicker."""

import math
from typing import NamedTuple

from skdppca._statistics import transforms
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# The least share of the people that a step must be able to notice.
COARSE = 0.01  # to find where the bulk of the rows lies
FINE = 0.005  # to find a high quantile
FINEST = 0.001  # to find a tail, or to give a result

_FEWEST_PEOPLE = 100  # that this share must come to in the sample,
_FEWEST_NOISES = 2  # and as many times the noise of a count under the whole budget
# A step that looks for tails reads more where that is cheap, as it then sees fewer people.
_CHEAP_SHARE, _CHEAP_CELLS = 1 / 8, 2**21
_WORTH_SAMPLING = 4  # times the size of its sample: a table that is `long`


def _sample_size(rows: Rows, budget: Budget, share: float, noise: float | None) -> int:
    """The step's noise is `noise` times that of one count. By default it has one in each column."""
    noise = noise or math.sqrt(rows.d)
    people = max(_FEWEST_PEOPLE, _FEWEST_NOISES * noise / budget.mu) / share
    return int(min(people / rows.weighing.mean_weight, rows.n))


def side_sample(
    rows: Rows,
    budget: Budget,
    share: float = FINE,
    noise: float | None = None,
    *,
    whole: bool = False,
) -> Rows:
    """One row of each sampled person, or all their rows if `whole`."""
    size = rows.n if budget.exact and whole else _sample_size(rows, budget, share, noise)
    return rows.sample(size, budget.randomness.shuffler(), whole=whole)


def tail_sample(rows: Rows, budget: Budget, fewest: int = 0) -> Rows:
    """Whole persons, for a pass or two."""
    cheap = max(_CHEAP_SHARE * rows.n, _CHEAP_CELLS / rows.d)
    size = max(_sample_size(rows, budget, FINEST, 1.0), cheap, fewest)
    return rows.sample_if_cheaper(int(size), budget.randomness.shuffler())


class Samples(NamedTuple):
    """A table, and two samples of its whole persons. Each is the table itself if that is short."""

    rows: Rows
    large: Rows  # for tails
    small: Rows  # for the bulk

    @property
    def is_long(self) -> bool:
        return self.small.n * _WORTH_SAMPLING <= self.rows.n

    @property
    def early(self) -> Rows:
        """For a release that only prepares the main one."""
        return self.small if self.is_long else self.rows

    def capped(self, limits: Array) -> "Samples":
        return Samples(*(transforms.capped(each, limits) for each in self))


def samples_of(rows: Rows, budget: Budget, observed: float = 1.0) -> Samples:
    """`observed` is the share of its cells that the emptiest column has."""
    small = _sample_size(rows, budget, COARSE * observed, None)
    large = tail_sample(rows, budget, small)
    # On Dask that sample is kept at hand, so drawing from it saves reading the table.
    rows = large if large.n == rows.n else rows
    return Samples(rows, large, large.sample(small, budget.randomness.shuffler(), whole=True))
