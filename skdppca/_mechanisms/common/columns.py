"""Describing a table's columns, of which nothing need be known: the first steps of most fits.

A factor of two is close enough, as the fit's main release then refines each centre and scale.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from skdppca._analysis.columns import Columns, of_indicators
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import SURE_Z
from skdppca._mechanisms.common.limits import fit_limits, outside_bounds, tight_limits
from skdppca._mechanisms.common.missing import observed_shares
from skdppca._mechanisms.common.samples import Samples, samples_of
from skdppca._mechanisms.common.search import searched
from skdppca._mechanisms.common.tails import TO_CAP, TO_KEEP, Use, with_tails
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares
from skdppca._statistics.means import mean_in_box
from skdppca._statistics.public import PUBLIC_EDGES, PublicSummary
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_BOUNDS_SHARE = 0.01  # how many cells lie outside the bounds, if any are given
_BULK_SHARE = 0.7  # the most that the next three and the search may take; they seldom need it
_FLAGS_SHARE = 0.3  # the means of boolean columns, if all columns are such
_PUBLIC_SHARE = 0.07  # whether the public rows are like the private ones
_TARGET_SHARE = 0.3  # the most for a regression's target, which is searched on its own
_TARGET_STEP_SHARE = 0.4  # of that, for each histogram

_FEW_OBSERVED = 0.5  # a column with a smaller share of its cells calls for a larger sample
_FLAGS_ENOUGH = 300  # times sqrt(flags)
_UNLIKE = 0.06  # the squared distance between a column's public and private histograms
_PUBLIC_ERROR = 0.07  # in a scale, however many public rows there are


class Description(NamedTuple):
    columns: Columns
    samples: Samples  # with their cells capped for the fit
    uncapped: Rows  # the large sample, within the bounds alone
    limits: Array  # the tight ones, within the bounds
    shortfalls: Shortfalls


def affordance(rows: Rows, budget: Budget) -> float:
    """How well a budget can describe each column: about 45 is needed for a scale."""
    return rows.weight * budget.mu / math.sqrt(rows.d)


def describe_columns(
    rows: Rows, known: Known, budget: Budget, use: Use = TO_KEEP, *, levels: Sequence[Columns] = ()
) -> Description:
    """`known` is of the numeric columns. The indicators of `levels` may follow them.

    With `TO_CAP`, the fit is to describe the table with its cells capped at the `limits`.
    """
    numbers, mu_n = slice(len(known.names)), rows.weight * budget.mu
    bounds, tight = Known.nothing(rows.d).bounds, use is TO_CAP
    bounds[:, numbers] = known.bounds

    # 1. Draw the samples, and count the missing cells and those outside the bounds.
    samples, observed = _samples_and_observed(rows, known, budget)
    shortfalls = outside_bounds(samples.small.columns(numbers), known, budget.part(_BOUNDS_SHARE))
    bounded = samples.capped(bounds)

    # 2. Find the centre and the scale of each column's bulk.
    columns = _bulk(bounded.small.columns(numbers), known, observed, budget.part(_BULK_SHARE))

    # 3. Find how far its tail goes.
    if (counted := ~known.flags & ~columns.is_empty).any() and mu_n > use.needs:
        sample = bounded.large.columns(numbers)
        columns = with_tails(sample, columns, counted, known.bounds, budget, use)
    if tight:  # The span is then no guess: the capped values end there.
        columns = replace(columns, extent=columns.span)

    # 4. Cap the cells. A level's indicator needs no cap.
    caps, limits = bounds.copy(), np.tile([[0.0], [1.0]], rows.d)
    caps[:, numbers] = fit_limits(columns, mu_n, tight).clip(*known.bounds)
    limits[:, numbers] = tight_limits(columns).clip(*known.bounds)
    return Description(
        reduce(Columns.joined, levels, columns),
        samples.capped(caps),
        bounded.large,
        limits,
        shortfalls + Code.EMPTY_COLUMNS.of_columns(columns.is_empty, known.names),
    )


def _samples_and_observed(rows: Rows, known: Known, budget: Budget) -> tuple[Samples, Array]:
    samples = samples_of(rows, budget)
    table, _, small = (each.columns(slice(len(known.names))) for each in samples)
    observed = observed_shares(table, small, known, budget) if known.names else np.ones(0)
    emptiest = observed.min(where=observed > 0, initial=1.0)
    if emptiest < _FEW_OBSERVED and samples.small.n < rows.n:
        samples = samples_of(rows, budget, emptiest)
    return samples, observed


def _bulk(sample: Rows, known: Known, observed: Array, budget: Budget) -> Columns:
    """Each column's centre and scale: of a flag from its mean, or from public rows, or searched."""
    columns = Columns.of(np.zeros(sample.d), 0.0, 0.0, np.inf)
    flags, unknown = known.flags & (observed > 0), ~known.flags & (observed > 0)
    if flags.any():
        enough = _FLAGS_ENOUGH * math.sqrt(flags.sum()) / sample.weight
        part = budget.part(_FLAGS_SHARE * flags.mean(), enough=enough)
        means, std = part.release("flag shares", mean_in_box(sample.columns(flags), 0, 1))
        columns = columns.updated(
            flags, of_indicators(means / observed[flags], std / observed[flags])
        )
    if (public := known.public) and (given := unknown & (public.scale > 0)).any():
        table, part = sample.columns(given), budget.part(_PUBLIC_SHARE)
        given[given] = _is_like(table, public.at(given), observed[given], part)
        centre, scale, cells, _ = public.at(given)
        error = np.hypot(cells**-0.5, _PUBLIC_ERROR)
        columns = columns.updated(given, Columns.of(centre, error * scale, scale, error))
        unknown &= ~given
    if known.has_target and unknown[-1]:  # A false scale for it would multiply every prediction.
        last = np.arange(sample.d) == sample.d - 1
        table, part = sample.columns(last), budget.part(_TARGET_SHARE)
        found = searched(table, known.bounds[:, last], observed[last], part, _TARGET_STEP_SHARE)
        columns, unknown = columns.updated(last, found), unknown & ~last
    if unknown.any():
        table, part = sample.columns(unknown), budget.part(min(2 * unknown.mean(), 1.0))
        found = searched(table, known.bounds[:, unknown], observed[unknown], part)
        columns = columns.updated(unknown, found)
    return replace(columns, centre=columns.centre.clip(*known.bounds), observed=observed)


def _is_like(sample: Rows, public: PublicSummary, observed: Array, budget: Budget) -> Array:
    """Whether each column's histogram is like that of the public rows, and most others' too."""
    table = transforms.rescaled(sample, public.centre, public.scale)
    shares, std = budget.release("public rows check", bin_shares(table, PUBLIC_EDGES))
    bins, variances = shares.shape[1], (std / observed) ** 2
    distances = np.sum((shares / observed[:, None] - public.shares) ** 2, axis=1)
    excess = distances - bins * variances - 1 / public.cells - _UNLIKE
    z = excess / (variances * math.sqrt(2 * bins))  # The noise's part is chi-squared.
    return (z < SURE_Z) & (np.median(z) * math.sqrt(len(z)) < SURE_Z)
