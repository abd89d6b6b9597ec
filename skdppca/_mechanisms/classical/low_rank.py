"""The low-rank route: the top directions of a wide table, with no d x d matrix.

It is subspace iteration. Each round releases how the residual outside the current basis goes with
the scores on it. That has d p entries for p directions, and both of its factors are far shorter
than a row, so it needs far less noise than the covariance.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skdppca._analysis import covariance as analysis
from skdppca._analysis import spectrum
from skdppca._analysis.columns import LONG_TAIL, Columns
from skdppca._analysis.components import Analysis, top_variances
from skdppca._analysis.iteration import Iterate, improved
from skdppca._analysis.known import Known
from skdppca._analysis.shortfalls import far_rows
from skdppca._mechanisms.classical import wide_scales
from skdppca._mechanisms.classical.rounds import Target, moments_in_rounds
from skdppca._mechanisms.common import closing
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._mechanisms.common.samples import COARSE, samples_of, side_sample, tail_sample
from skdppca._mechanisms.common.walk import affine_of
from skdppca._results import Outcome, Scatter, Subspace
from skdppca._statistics import transforms
from skdppca._statistics.exact import moment_root
from skdppca._statistics.means import mean_in_box, mean_offset
from skdppca._statistics.offsets import View, cross_moment, float32_slack
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

MOST_COLUMNS = 1_000_000
MOST_ENTRIES = 20_000_000  # of the basis
MOST_COLUMNS_FOR_A_MATRIX = 10_000  # past this, there is no other route

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_ROUNDS_SHARE = 0.94
_MEAN_SHARE = 0.02  # of each round, for its scores' mean
_OUTSIDE_SHARE = 0.07  # the variance outside the basis

_FLOAT32_FROM = 12  # directions: float32 then halves the time of a round's scores
_FLOAT32_HARM = 0.02  # its allowance may lengthen a typical squared residual by this share
_ROUND_CLIP_NOISE = 10  # times that of one count, as each clip has little budget
_ROUNDS, _EXACT_ROUNDS = 6, 30
_GROWTH = 1.6  # of each round's share over the one before, as the late rounds decide the error
_FEWEST_SPARE = 2  # directions beyond the wanted ones, which speed up the iteration
_SPARE = 0.12  # or this share of the wanted ones
_OWN_WEIGHT = 0.35  # of the scores' own moments in a round; it adds 3% to the noise
_LEAST_OBSERVED = 0.3  # a rarer column's update is scaled up no further, as it is mostly noise
_CENTRE_ERROR = 0.2  # deviations of a score: clipped means fall short on skewed rows and far groups
_MOST_FROM_CENTRE = 0.3  # of the variance outside may be put down to the centre's noise
_FOR_DIRECTIONS = Tradeoff(bias=0.08, free=0.3)  # clipping hardly turns a direction
_ALWAYS_FROM = 2000  # columns: a d x d matrix is then too slow
_BREAK_EVEN = 26  # times sqrt(p) columns: the two routes then have as much noise
_BREAK_EVEN_STANDARDIZED = 47  # as the dense route gets its scales nearly free
_ITERATION_ERROR = 0.35  # that six rounds leave, as the noise of a d x d matrix that does as much


def followed(k: int) -> int:
    return k + max(_FEWEST_SPARE, round(_SPARE * k))


def is_possible(d: int, k: int) -> bool:
    return 0 < 4 * followed(k) <= d <= MOST_COLUMNS and d * followed(k) <= MOST_ENTRIES and k > 0


def is_better(n: float, d: int, settings: Analysis, mu: float) -> bool:
    """Whether this route is expected to have the smaller error, or is the only one in reach."""
    if not is_possible(d, settings.rank):
        return False
    if d > (MOST_COLUMNS_FOR_A_MATRIX if mu == math.inf else _ALWAYS_FROM):
        return True
    break_even = _BREAK_EVEN_STANDARDIZED if settings.standardized else _BREAK_EVEN
    dense = d**1.5 / (n * mu)  # the spectral norm of its noise, over a column's variance
    own = dense * math.sqrt(break_even * math.sqrt(followed(settings.rank)) / d)
    return math.hypot(own, _ITERATION_ERROR) < dense


class _Table(NamedTuple):
    rows: Rows
    sample: Rows
    known: Known


def low_rank_pca(rows: Rows, budget: Budget, *, known: Known, settings: Analysis) -> Outcome:
    budget, for_closing = closing.set_aside(budget)
    stored, p = rows.as_stored(), followed(settings.rank)  # A sparse table stays sparse.
    table = _Table(stored, side_sample(stored, budget, noise=1), known)

    # 1. Find the centre, the scales and limits if they are wanted, and how many cells are missing.
    scales, limits, total, settled, shortfalls = wide_scales.starting_point(
        rows, table.sample, known, settings, budget
    )
    table = table._replace(known=replace(known, bounds=limits))

    # 2. Improve a random basis in a few rounds: the main releases.
    basis = np.linalg.qr(budget.randomness.shuffler().standard_normal((rows.d, p)))[0]
    iterate = Iterate(basis, np.full(p, total / rows.d), total, np.full(p, np.inf))
    recentre = settings.centre is None and not budget.exact
    moving = scales  # The rounds' moves of the centre serve the basis, and are too noisy to keep.
    # The rounds clip within the bulk, which a smaller sample shows.
    in_rounds = table._replace(sample=side_sample(table.sample, budget, COARSE, _ROUND_CLIP_NOISE))
    rounds = _EXACT_ROUNDS if budget.exact else _ROUNDS
    for part in budget.part(_ROUNDS_SHARE).parts(rounds, _GROWTH):
        iterate, moving = _round(in_rounds, moving, iterate, recentre, part)

    # 3. Release the variance outside the basis, and the scores' moments as on the dense route.
    view = _view(table.known, scales, iterate)
    parts, sampled = view.parts(stored).cached(), view.parts(table.sample).cached()
    is_capped = settings.standardized and not budget.exact and np.isfinite(limits).any()
    outside = _outside(parts, sampled, iterate, budget.part(_OUTSIDE_SHARE))
    scatter, shift, kept = _within(parts, iterate, settings.rank, recentre, budget)
    scales = _shifted(scales, iterate, shift)

    # 4. Check the result against the rows, for variance that the clips left out.
    if settled:
        as_used = parts
        if is_capped and not settings.winsorized:
            as_used = _view(known, scales, iterate).parts(stored)
        far = _has_far_rows(as_used, iterate, scatter, outside, settings, for_closing)
        shortfalls += far_rows(far, scales.cut > LONG_TAIL, known.names)
    if recentre and settled:  # The centre's noise would pass for variance outside the basis.
        from_centre = float(np.sum((scales.centre_std / scales.scale) ** 2))
        outside = outside._replace(
            estimate=outside.estimate - min(from_centre, _MOST_FROM_CENTRE * outside.estimate)
        )
    subspace = _subspace(rows, scales, iterate, scatter, kept, outside, settings)
    return Outcome(replace(subspace, limits=limits if is_capped else None), shortfalls)


def _view(known: Known, scales: Columns, iterate: Iterate, quick: bool = False) -> View:
    ridge = iterate.ridge if (scales.observed < 1).any() else None
    return View(affine_of(scales, known), iterate.basis, iterate.variances**-0.5, ridge, quick)


def _round(
    table: _Table, scales: Columns, iterate: Iterate, recentre: bool, budget: Budget
) -> tuple[Iterate, Columns]:
    (rows, sample, known), (d, p) = table, iterate.basis.shape
    slack = float32_slack(d, p) * (1 + iterate.variances.sum() / (iterate.outside or 1e-300))
    quick = p >= _FLOAT32_FROM and slack < _FLOAT32_HARM and not budget.exact
    parts = _view(known, scales, iterate, quick).parts(sample).cached()
    scores, residuals = parts.columns(slice(p)), parts.columns([p])
    score, residual = (
        private_clip(
            name,
            squares,
            budget,
            guess=guess,
            noise_factor=2 * math.sqrt(d * p),
            n=rows.weight,
            tradeoff=_FOR_DIRECTIONS,
            power=0.5,
        )
        for name, squares, guess in [
            ("scores clip", transforms.squared_lengths(scores), 2 * p),
            ("residuals clip", residuals, 2 * iterate.outside),
        ]
    )
    if recentre:
        shift = _scores_mean(scores, score.radius, budget.part(_MEAN_SHARE))
        scales = _shifted(scales, iterate, shift * np.sqrt(iterate.variances))
    view = _view(known, scales, iterate, quick)
    exact = cross_moment(rows, view, residual.radius, score.radius, _OWN_WEIGHT)
    noisy, std = budget.release("directions", exact)
    # Undo the clips, by what they are thought to have kept.
    per_score = score.radius / score.kept
    to_cross, to_own = per_score * residual.radius / residual.kept, per_score**2 / _OWN_WEIGHT
    # A filled cell has no residual, so a column learns only from its observed ones.
    factors = to_cross / np.maximum(scales.observed, _LEAST_OBSERVED)[:, None]
    cross = Noisy(noisy[:d] * factors, std * math.sqrt(np.mean(factors**2)))
    own = Noisy(noisy[d:] * to_own, std * to_own)
    outside = residual.radius**2 if residual.is_measured else iterate.outside
    return improved(iterate, cross, own)._replace(outside=outside), scales


def _scores_mean(scores: Rows, radius: float, budget: Budget) -> Array:
    """The mean of the whitened scores, shrunk to 0 where it is under its noise.

    The centre's noise e, in d columns, can be longer than any component's deviation, and moments
    about the centre hold e e'. Once the scores have a mean of 0, that no longer pulls the basis.
    """
    mean, std = budget.release("scores mean", mean_offset(scores, np.zeros(scores.d), radius))
    return mean * (1 - (std / np.maximum(np.abs(mean), std)) ** 2)


def _shifted(scales: Columns, iterate: Iterate, shift: Array) -> Columns:
    return replace(scales, centre=scales.centre + iterate.basis @ shift * scales.scale)


def _outside(parts: Rows, sampled: Rows, iterate: Iterate, budget: Budget) -> Noisy:
    radius, kept, _ = private_clip(
        "residuals clip",
        sampled.columns([-1]),
        budget,
        guess=2 * iterate.outside,
        noise_factor=1,
        n=parts.weight,
    )
    (mean,), std = budget.release("variances", mean_in_box(parts.columns([-1]), 0, radius))
    return Noisy(mean / kept, std)


def _within(
    parts: Rows, iterate: Iterate, rank: int, recentre: bool, budget: Budget
) -> tuple[Scatter, Array, float]:
    """The scores' second moments, the mean about which they are taken, and what the clip kept."""
    deviations, p = np.sqrt(iterate.variances), len(iterate.variances)
    scores = transforms.rescaled(parts.columns(slice(p)), scale=1 / deviations)
    if budget.exact:
        root = budget.gaussian("covariance", moment_root(scores, np.zeros(p)))
        return Scatter(root.T @ root, 0.0, p, np.diag(deviations)), np.zeros(p), 1.0
    columns = Columns.of(np.zeros(p), recentre * _CENTRE_ERROR * deviations, deviations, 0.0)
    samples, target = samples_of(scores, budget), Target(rank, standardized=False)
    scatter, divisors, mean, kept, _ = moments_in_rounds(samples, columns, target, budget)
    return analysis.rescaled(scatter, divisors), mean.estimate, kept


def _has_far_rows(
    parts: Rows,
    iterate: Iterate,
    scatter: Scatter,
    outside: Noisy,
    settings: Analysis,
    budget: Budget,
) -> bool:
    squares = transforms.squares_but_last(tail_sample(parts, budget))
    squares = transforms.rescaled(squares, scale=1 / np.append(iterate.variances, 1.0))
    variances = np.append(np.diag(scatter.matrix), outside.estimate)
    count = closing.far_count(
        squares,
        variances,
        budget,
        rank=min(closing.MOST_SCORES, settings.rank),
        capped=settings.winsorized,
    )
    return count > 1


def _subspace(
    rows: Rows,
    scales: Columns,
    iterate: Iterate,
    scatter: Scatter,
    kept: float,
    outside: Noisy,
    settings: Analysis,
) -> Subspace:
    """The top directions within the basis, and their variances in the table's units."""
    k, unfilled = settings.rank, iterate.unfilled_variances(scales.observed)
    to_table = math.sqrt(rows.bessel) * (1.0 if settings.standardized else scales.scale[0])
    scatter = replace(scatter, matrix=scatter.matrix + np.diag(unfilled))
    scatter = analysis.rescaled(scatter, np.full(len(unfilled), to_table))
    values, noise, axes = analysis.spectrum(scatter)
    trimming_error = rows.weighing.trimming_error
    allowance = analysis.raw_allowance(kept, rows.weighing.error, trimming_error)
    noise = np.hypot(noise, allowance * values)
    rest, rest_std = np.maximum(outside, 0) * to_table**2 / scales.observed.mean()
    falling = Noisy(np.append(values, rest), np.append(noise, rest_std))
    variances = top_variances(falling, settings, rows.n, rows.d, len(values))
    # Noise in the basis matters more the closer a variance is to those outside it.
    nearness = np.minimum(variances.rest / np.maximum(values[:k], 1e-300), 0.9)
    return Subspace(
        scales.centre if settings.centre is None else settings.centre,
        spectrum.fix_signs(axes[:k] @ iterate.basis.T),
        variances,
        scatter,
        scales=scales.scale if settings.standardized else None,
        basis=iterate.basis.T,
        strays=(axes[:k] ** 2 @ iterate.errors) / (1 - nearness) ** 2 * bool(scatter.noise),
        trimming_error=trimming_error,
    )
