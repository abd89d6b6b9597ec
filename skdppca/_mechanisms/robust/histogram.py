"""A private two-dimensional histogram, in a private frame: the rectangle that it covers.

Rows are (x, y, group). A row outside the public groups has group -1, and is left out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._analysis.histogram import cleaned, moments, outside_errors
from skdppca._analysis.shortfalls import Code
from skdppca._analysis.thresholds import LIKELY_Z
from skdppca._mechanisms.common.clips import ANYWHERE, WIDE, private_sizes
from skdppca._mechanisms.common.samples import samples_of
from skdppca._mechanisms.robust.centre import private_centre
from skdppca._results import Histogram, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.bounds import scaled
from skdppca._statistics.counts import cell_counts, group_sizes
from skdppca._statistics.predicting import group_sums
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

_SIZES_SHARE = 0.06  # the sizes of the groups
_FRAME_SHARE = 0.35  # of what is left, for an automatic frame
_MEANS_SHARE = 0.2  # of what is left then, for the groups' means; the counts get the rest
_GROUP_RADIUS = 5  # deviations of the widest group, within which its points count in full
_FRAME_ENOUGH = 1500
_LEAST_FRAME_MU = 0.25  # but at least this share of mu
_CENTRE_SHARE = 0.65  # of the frame's budget; its size gets the rest

_OUTSIDE_THE_FRAME = 0.01  # the share of the rows beyond the radius that sizes it
_FRAME_MARGIN = 1.2  # times that radius
_NARROWEST_FRAME = 1e-11  # of its centre; it keeps the edges apart when all rows are equal
_STRAY_CELLS = 0.5  # noise lifts about this many empty cells past the sparse method's cutoff
_NOISE_IN_SPARSE_TABLE = 10  # standard deviations: a total that noise explains
_NOISE_IN_A_CELL = 0.8  # the same for each cell, of which flooring leaves about 0.4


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
    persons_per_weight, found = 1 / rows.weighing.mean_positive_weight, True
    sizes, listed = np.array([rows.weight]), rows
    if groups:
        rows, part = transforms.above(rows, 2, -1), budget.part(_SIZES_SHARE)
        sizes, std = part.release("group sizes", group_sizes(rows.columns([2]), len(groups)))
        sizes = sizes.clip(0)
        mean_weight = min(max(sizes[sizes > 2 * std].sum(), std, 1.0) / rows.n, 1.0)
        listed = rows.weighed(replace(rows.weighing, mean_weight=mean_weight))
    # An automatic frame is drawn around a circle of rows, but a given one may be full.
    radius = 1.0 if frame is None else math.sqrt(2)
    if frame is None:
        enough = max(_FRAME_ENOUGH / listed.weight, _LEAST_FRAME_MU * budget.mu)
        part = budget.part(_FRAME_SHARE, enough=enough)
        frame, found = _private_frame(listed.columns([0, 1]), part)
    edges = tuple(np.linspace(x[0], x[1], count + 1) for x, count in zip(frame, bins, strict=True))

    exact = scaled(cell_counts(rows, len(groups or [None]), edges), persons_per_weight)
    part = budget.part(1 - _MEANS_SHARE) if groups else budget
    (counts, std), sizes = part.release("counts", exact), sizes * persons_per_weight
    clean = np.array([cleaned(each, std, size) for each, size in zip(counts, sizes, strict=True)])
    means = errors = None
    if groups:
        means, errors = _group_means(rows, budget, edges, radius, clean)
        errors = np.hypot(errors, outside_errors(clean, sizes, frame))
    cutoff = std * max(-ndtri(_STRAY_CELLS / counts.size), LIKELY_Z) if sparse else 0.0
    counts = np.where(counts > cutoff, counts, 0.0)
    explained = std * (_NOISE_IN_SPARSE_TABLE if sparse else _NOISE_IN_A_CELL * counts.size)
    return Outcome(
        Histogram(counts, std, edges, groups, sizes, clean, means, errors),
        Code.FRAME_NOT_FOUND.when(not found) + Code.NOISY_COUNTS.when(counts.sum() <= explained),
    )


def _group_means(
    rows: Rows, budget: Budget, edges: Sequence[Array], radius: float, cells: Array
) -> tuple[Array, Array]:
    """With their noise. Points are pulled in to `radius` half-widths from the frame's middle or,
    if the cells show tight groups, to a smaller circle about each."""
    frame = np.array([each[[0, -1]] for each in edges])
    middle, half_widths = frame.mean(axis=1), np.diff(frame).ravel() / 2
    offsets = transforms.rescaled(rows, np.append(middle, 0.0), np.append(half_widths, 1.0))
    unit_edges = [np.linspace(-1, 1, len(each)) for each in edges]
    centres, covariances = map(np.array, zip(*(moments(x, unit_edges) for x in cells), strict=True))
    widest = _GROUP_RADIUS * math.sqrt(np.linalg.eigvalsh(covariances).max())
    is_tight = widest < radius and not budget.exact
    centres, radius = (centres, widest) if is_tight else (0 * centres, radius)
    totals, std = budget.release("group means", group_sums(offsets, centres, radius))
    sizes = np.maximum(totals[:, -1:], std or np.finfo(float).tiny)
    moves = np.clip(totals[:, :-1] / sizes, -1.0, 1.0)
    errors = std / sizes * np.hypot(1.0, moves)  # The size is noisy too.
    return middle + half_widths * (centres + radius * moves), half_widths * radius * errors


def _private_frame(points: Rows, budget: Budget) -> tuple[Array, bool]:
    """A square, as ((left, right), (bottom, top)), and whether the search for it settled."""
    samples = samples_of(points, budget)
    centre = private_centre(samples, budget.part(_CENTRE_SHARE))
    lengths, bins = (
        transforms.lengths(samples.large, centre.mean),
        WIDE if centre.spread else ANYWHERE,
    )
    (sizes,) = private_sizes("frame", lengths, budget, centre.spread or 1.0, bins=bins)
    radius = sizes.quantile(1 - _OUTSIDE_THE_FRAME)
    half_width = max(_FRAME_MARGIN * radius, _NARROWEST_FRAME * np.abs(centre.mean).max())
    return centre.mean[:, None] + [-half_width, half_width], centre.found and sizes.is_measured
