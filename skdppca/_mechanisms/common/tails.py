"""How far each column's values go, from one histogram of all columns' far cells together."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from skdppca._analysis import sizes
from skdppca._analysis.columns import LONG_TAIL, TOO_LONG_TAIL, Columns
from skdppca._statistics import transforms
from skdppca._statistics.moments import half_octaves
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_SECOND_LOOK_SHARE = 0.25
_FAR = math.sqrt(8)  # scales: a Gaussian column has one cell in 200 beyond this
_BINS = 200  # half octaves
_TOP_OF_BIN = 1.01  # a rare flag's 1 then lies just under an edge, which makes its extent tight
_SCALE_ERROR = 0.3  # of a scale that rests on these bins


class Use(NamedTuple):
    """What a fit wants of the far values, which decides how much it spends to find them."""

    needs: float  # mu n: with less, the tails are not looked for
    share: float
    most_cut: float  # if more may be cut off a column, the tails get a second look


TO_CAP = Use(200, 0.06, math.inf)  # a capped table can do without
TO_KEEP = Use(120, 0.12, TOO_LONG_TAIL)
TO_MEASURE = TO_KEEP._replace(most_cut=LONG_TAIL)  # such a tail can hold most of one


def with_tails(
    sample: Rows, columns: Columns, counted: Array, bounds: Array, budget: Budget, use: Use
) -> Columns:
    """Raise the extent and the scale of each `counted` column to the far values that show."""
    lowest = np.where(columns.varies, _FAR * columns.scale, _TOP_OF_BIN * columns.span)
    lowest = lowest / np.exp2(_expected_bins(columns) / 2)
    table = transforms.rescaled(sample, columns.centre, np.where(counted, lowest, np.inf))
    counts = half_octaves(table, 1.0, _BINS)
    read = partial(from_tails, columns, counted, bounds, lowest, sample.weight)

    first = budget.part(use.share).release("column tails", counts)
    found = read(first)
    if not (found.cut > use.most_cut).any():
        return found
    return read(first.pooled(budget.part(_SECOND_LOOK_SHARE).release("column tails", counts)))


def _expected_bins(columns: Columns) -> Array:
    """In a column that seemed constant any other value is far, so the bins lie about its span."""
    return np.where(columns.varies, 0, _BINS // 2)


def from_tails(
    columns: Columns, counted: Array, bounds: Array, lowest: Array, people: float, released: Noisy
) -> Columns:
    counts, std = released
    distances = np.abs(np.arange(_BINS) - _expected_bins(columns)[:, None])
    distances = np.where(columns.varies[:, None], sizes.doubted(distances), distances)
    # A bin past a column's bounds can hold only noise.
    room = np.abs(bounds - columns.centre).max(axis=0) / lowest
    is_possible = np.arange(_BINS) <= 2 * np.log2(room)[:, None]
    shown = sizes.shown_counts(counts / std * is_possible, distances, rivals=len(counts))
    last, has_tail = sizes.last_bins(shown), shown.any(axis=1) & counted
    hidden = sizes.hidden_tails(counts / std, last)

    # These are mean squares, in units of `lowest`, with each value at the middle of its bin.
    squares = np.exp2(np.arange(_BINS) + 0.5) * std / people
    in_bulk = (columns.scale / lowest) ** 2
    in_tail = shown @ squares / columns.filled
    beyond = hidden @ squares[: sizes.HIDDEN_BINS] * np.exp2(last + 1) / columns.filled

    outweighs = has_tail & (in_tail > in_bulk)
    scale = np.where(outweighs, np.sqrt(in_tail) * lowest, columns.scale)
    return replace(
        columns,
        # The mean of such a column may lie well outside its bulk.
        centre_std=np.maximum(columns.centre_std, _SCALE_ERROR * scale * outweighs),
        scale=scale,
        scale_error=np.where(outweighs, _SCALE_ERROR, columns.scale_error),
        extent=np.where(has_tail, np.exp2((last + 1) / 2) * lowest, columns.extent),
        cut=np.where(has_tail, beyond / (beyond + np.maximum(in_tail, in_bulk)), 0.0),
    )
