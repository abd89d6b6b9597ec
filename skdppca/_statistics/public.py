"""Exact summaries of rows that need no protection. They never get the private rows."""

from typing import NamedTuple

import numpy as np

from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares
from skdppca._statistics.exact import exact_mean, plain_mean
from skdppca._support.typing import Array
from skdppca._tables import Rows

# In standard deviations. No bin is so wide that a far narrower column would look the same.
PUBLIC_EDGES = np.array([-9, -3, -0.9, -0.25, 0.25, 0.9, 3, 9])
_ROUNDING = 2.0**-50  # of a mean: a smaller standard deviation is 0


class PublicSummary(NamedTuple):
    """An entry for each column. One that shows no spread has a scale of 0."""

    centre: Array
    scale: Array
    cells: Array  # how many are observed
    shares: Array  # of those, between PUBLIC_EDGES

    def at(self, columns: Array) -> "PublicSummary":
        return PublicSummary(*(each[columns] for each in self))


def summarize(public_rows: Rows) -> PublicSummary:
    centre = np.nan_to_num(exact_mean(public_rows, "public rows").value)
    squares = transforms.powers(transforms.rescaled(public_rows, centre), 2)
    scale = np.sqrt(np.nan_to_num(plain_mean(squares).value, posinf=0.0))
    scale *= scale > _ROUNDING * np.abs(centre)
    shares = bin_shares(transforms.rescaled(public_rows, centre, scale), PUBLIC_EDGES).value
    observed = np.maximum(shares.sum(axis=1), 1 / public_rows.n)
    return PublicSummary(centre, scale, observed * public_rows.n, shares / observed[:, None])
