"""A private two-dimensional histogram, in a private frame.

Rows are (x, y, group). A row outside the public groups has group -1, and is left out.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._analysis import histogram as _cells
from skdppca._mechanisms.common.centre import private_centre
from skdppca._mechanisms.common.quantiles import (
    ABOVE_TYPICAL,
    ANYWHERE,
    distances,
    search_sample,
    upper_lengths,
)
from skdppca._records import Histogram, Outcome
from skdppca._statistics.bounds import scaled
from skdppca._statistics.counts import cell_counts, column_histograms
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_FRAME_SHARE, _FRAME_ENOUGH, _LEAST_FRAME_MU_SHARE = 0.35, 1500, 0.25
_SIZES_SHARE, _CENTRE_SHARE = 0.06, 0.5
_OUTSIDE_THE_FRAME, _FRAME_ROOM = 0.01, 1.2
# This keeps the edges apart in floating point when all the rows are equal.
_NARROWEST_FRAME = 1e-11
# Noise lifts about this many empty cells of a table past the cutoff of the sparse method.
_STRAY_CELLS, _LOWEST_CUTOFF = 0.5, 2.0
# Totals, in deviations, that noise explains. Flooring leaves about 0.4 in each empty cell.
_NOISE_IN_SPARSE_TABLE, _NOISE_IN_A_CELL = 10, 0.8


def private_histogram(
    rows: Rows,
    budget: Budget,
    *,
    groups: tuple[Any, ...] | None,
    frame: Array | None,
    bins: tuple[int, int],
    sparse: bool,
) -> Outcome:
    # Counts are in persons: the weights of those who have any are scaled to a mean of 1.
    persons_per_weight, found = 1 / rows.weighing.typical, True
    sizes, listed = np.array([rows.weight]), rows
    if groups:
        rows = rows.where(lambda values: values[:, 2] >= 0)
        (members,) = column_histograms(rows.map(_group, 1), np.asarray, [len(groups)])
        part = budget.part(_SIZES_SHARE)
        noise, sizes = part.noise_scale(members), part.gaussian("group sizes", members).clip(0)
        mean_weight = min(max(sizes[sizes > 2 * noise].sum(), noise, 1.0) / rows.n, 1.0)
        listed = rows.weighed(replace(rows.weighing, mean_weight=mean_weight))
    if frame is None:
        enough = max(_FRAME_ENOUGH / listed.weight, _LEAST_FRAME_MU_SHARE * budget.mu)
        points = listed.map(lambda values: values[:, :2], 2)
        frame, found = _private_frame(points, budget.part(_FRAME_SHARE, enough=enough))
    edges = tuple(
        np.linspace(low, high, count + 1) for (low, high), count in zip(frame, bins, strict=True)
    )

    exact = scaled(cell_counts(rows, len(groups or [None]), edges), persons_per_weight)
    noise = budget.noise_scale(exact)
    counts, sizes = budget.gaussian("counts", exact), sizes * persons_per_weight
    cleaned = np.array(
        [_cells.cleaned(each, noise, size) for each, size in zip(counts, sizes, strict=True)]
    )
    cutoff = noise * max(-ndtri(_STRAY_CELLS / counts.size), _LOWEST_CUTOFF) if sparse else 0.0
    counts = np.where(counts > cutoff, counts, 0.0)
    explained = noise * (_NOISE_IN_SPARSE_TABLE if sparse else _NOISE_IN_A_CELL * counts.size)
    passed = {
        "The private search for the frame did not settle. Use more rows, a larger eps or a "
        "public frame.": found,
        "The counts are mostly noise. Check the frame and the groups, or use fewer bins, more "
        "rows or a larger eps.": counts.sum() > explained,
    }
    return Outcome.checked(Histogram(counts, noise, edges, groups, sizes, cleaned), passed)


def _private_frame(points: Rows, budget: Budget) -> tuple[Array, bool]:
    """A square, as ((left, right), (bottom, top)), and whether the search for it settled."""
    centre = private_centre(points, budget.part(_CENTRE_SHARE))
    lengths = distances(search_sample(points, budget), centre.mean)
    guess, prior = (centre.spread, ABOVE_TYPICAL) if centre.spread else (1.0, ANYWHERE)
    reach = upper_lengths("frame", lengths, budget, np.array([guess]), _OUTSIDE_THE_FRAME, prior)
    half_width = max(_FRAME_ROOM * reach[0], _NARROWEST_FRAME * np.abs(centre.mean).max())
    return centre.mean[:, None] + [-half_width, half_width], centre.found


def _group(values: Array) -> Array:
    return values[:, 2:].astype(np.int32)
