"""The top directions of a wide table by private subspace iteration, with no d x d matrix.

Each round releases how the residual outside the current basis goes with the scores on it. That has
d p entries, and both of its factors are far shorter than a row, so it needs far less noise.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skdppca._analysis import covariance as _covariance
from skdppca._analysis import spectrum as _spectrum
from skdppca._mechanisms.classical import closing, far_centre, wide_scales
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._mechanisms.common.moments import open_ended
from skdppca._mechanisms.common.quantiles import sample_weighing
from skdppca._mechanisms.robust.projection import MOST_COLUMNS_FOR_A_MATRIX, REMEDY
from skdppca._records import Outcome, Scatter, Subspace
from skdppca._statistics.means import mean_in_box, mean_offset
from skdppca._statistics.moments import second_moment
from skdppca._statistics.offsets import Affine, View, cross_moment
from skdppca._statistics.signs import squared_norms
from skdppca._support.checks import listed
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# Limits on the columns, and on the columns times the directions that are followed.
MOST_COLUMNS, MOST_ENTRIES = 1_000_000, 20_000_000
# All of these bear on accuracy only.
_FEWEST_SPARE, _SPARE = 2, 0.12
_ROUND_SHARES = (0.06, 0.08, 0.11, 0.18, 0.36, 0.9)
_BESIDE = 0.35  # the weight of the scores' own moment in a round
_LEAST_SIGNAL = 0.05  # in a turn, as a share of its noise
_MOST_ASTRAY = 0.3  # the share of the variance outside that may be put down to the centre's noise
_FARTHEST_CENTRE = 1e60  # in deviations, so that the rounds' fourth powers cannot overflow
_LEAST_VARIANCE = 1e-60  # in the frame's units, so that a constant table's cannot underflow
_LEAST_WIDTH, _ALWAYS_FROM, _NOISY = 256, 2000, 0.02
_CENTRE_SHARE, _SCALES_SHARE, _GAPS_SHARE, _CLEAR = 0.06, 0.3, 0.002, 4
_CLIP_SHARE, _LAST_CLIP_SHARE, _OUTSIDE_SHARE = 0.002, 0.04, 0.1
_SHIFT_SHARE, _LAST_SHIFT_SHARE = 0.002, 0.02
_SAMPLE_SIZE, _EXACT_ROUNDS = 20_000, 30
_FOR_DIRECTIONS, _FOR_VARIANCES = Tradeoff(bias=0.08, free=0.3), Tradeoff(bias=0.7, free=1.0)


def followed(k: int) -> int:
    """Spare directions speed up the iteration."""
    return k + max(_FEWEST_SPARE, round(_SPARE * k))


def is_possible(d: int, k: int) -> bool:
    return 0 < 4 * followed(k) <= d <= MOST_COLUMNS and d * followed(k) <= MOST_ENTRIES and k > 0


def is_better(n: int, d: int, k: int, mu: float) -> bool:
    if not is_possible(d, k) or d < _LEAST_WIDTH:
        return False
    return (
        d > (MOST_COLUMNS_FOR_A_MATRIX if mu == math.inf else _ALWAYS_FROM)
        or d**1.5 > _NOISY * n * mu
    )


class _State(NamedTuple):
    """A frame, a basis, the variances along and outside it, and each direction's squared error."""

    affine: Affine
    basis: Array
    variances: Array
    outside: float
    errors: Array


class _Measured(NamedTuple):
    """In the frame's units: the moments within the basis, and the variance outside it."""

    state: _State
    scatter: Scatter
    outside: float
    outside_noise: float
    whole: bool  # whether the clips left out little


def low_rank_pca(
    rows: Rows,
    budget: Budget,
    *,
    k: int,
    centre: Array | None,
    standardize: bool,
    bounds: Array,
    columns: Any,
) -> Outcome:
    rows, d = rows.as_stored(), rows.d
    check, budget = budget.part(closing.SHARE), budget.part(1 - closing.SHARE)
    sample = sample_weighing(_SAMPLE_SIZE, rows, budget)
    complete = _seems_complete(sample, budget.part(_GAPS_SHARE))
    limits = open_ended(bounds)
    start = Affine(np.zeros(d) if centre is None or standardize else centre, np.ones(d), limits)
    if centre is None or standardize:
        frame = wide_scales.centred(rows, sample, start, budget.part(_CENTRE_SHARE))
    else:
        frame = wide_scales.about(start, sample, budget.part(_CENTRE_SHARE))
    if standardize:
        frame = wide_scales.standardized(rows, sample, frame, budget.part(_SCALES_SHARE))
    affine, total, reached = frame.affine, frame.length**2, True
    if standardize and centre is not None:
        offset = (centre - affine.centre) * affine.factors
        offset, reached = far_centre.within_reach(offset, _FARTHEST_CENTRE)
        total += float(squared_norms(offset))
        affine = replace(affine, centre=affine.centre + offset / affine.factors)

    p = followed(k)
    basis = np.linalg.qr(budget.randomness.shuffler().standard_normal((d, p)))[0]
    state = _State(affine, basis, np.full(p, total / d), total, np.full(p, np.inf))
    recentre = centre is None and not budget.exact
    for share in [1.0] * _EXACT_ROUNDS if budget.exact else _ROUND_SHARES:
        state = _improved(rows, sample, state, recentre, budget.part(share), budget)
    # The rounds' moves of the centre served the basis, and are too noisy for the mean itself.
    state = state._replace(affine=affine)
    measured = _measured(rows, sample, state, recentre, budget, check)
    if recentre and frame.settled:  # The centre's noise would pass for variance outside the basis.
        astray = float(squared_norms(frame.doubt * affine.factors))
        astray = min(astray, _MOST_ASTRAY * measured.outside)
        measured = measured._replace(outside=measured.outside - astray)

    lost = [] if frame.scaled is None else [columns[at] for at in np.flatnonzero(~frame.scaled)]
    passed = {
        f"The private search for the centre did not settle. {REMEDY}.": frame.settled,
        f"The scale of columns {listed(lost)} could not be found within the budget. They may be "
        "constant or nearly so, and count for less than the others.": not lost,
        "In a table this wide, missing cells count as cells at their column's mean, which makes "
        "the variances come out low.": complete,
        closing.LEFT_OUT: measured.whole or not frame.settled,
        far_centre.TOO_FAR: reached,
    }
    subspace = _subspace(measured, rows, k, standardize, budget.exact)
    return Outcome.checked(subspace if centre is None else replace(subspace, mean=centre), passed)


def _seems_complete(sample: Rows, budget: Budget) -> bool:
    incomplete = mean_in_box(
        sample.map(lambda values: np.isnan(abs(values) @ np.ones(sample.d))[:, None], 1), 0, 1
    )
    noise = budget.noise_scale(incomplete)
    return bool(budget.gaussian("incomplete rows", incomplete)[0] <= _CLEAR * noise)


def _view(state: _State) -> View:
    return View(state.affine, state.basis, state.variances**-0.5)


def _recentred(
    state: _State, scores: Rows, radius: float, budget: Budget, clear: float
) -> tuple[_State, Array]:
    """Move the centre within the basis toward the whitened scores' mean, and return that move too.

    The centre's noise e, in d columns, can be longer than any component's deviation, and moments
    about the centre hold e e'. Once the scores have a mean of 0, that no longer pulls the basis.
    A mean within `clear` deviations of its own noise is left alone.
    """
    mean = mean_offset(scores, np.zeros(scores.d), radius)
    least, noisy = clear * budget.noise_scale(mean), budget.gaussian("scores mean", mean)
    shift = noisy * (1 - (least / np.maximum(np.abs(noisy), least)) ** 2)
    move = state.basis @ (shift * np.sqrt(state.variances)) / state.affine.factors
    return state._replace(affine=replace(state.affine, centre=state.affine.centre + move)), shift


def _improved(
    rows: Rows, sample: Rows, state: _State, recentre: bool, budget: Budget, whole: Budget
) -> _State:
    (d, p), view = state.basis.shape, _view(state)
    parts = view.parts(sample).cached()
    noise = 2 * math.sqrt(d * p) / (rows.weight * budget.mu)
    score, score_kept = private_clip(
        "scores clip",
        parts.map(lambda x: squared_norms(x[:, :-1])[:, None], 1),
        whole.part(_CLIP_SHARE),
        4 * p,
        noise,
        rows.weight,
        _FOR_DIRECTIONS,
        power=0.5,
    )
    residual, residual_kept = private_clip(
        "residuals clip",
        parts.map(lambda x: x[:, -1:], 1),
        whole.part(_CLIP_SHARE),
        state.outside,
        noise,
        rows.weight,
        _FOR_DIRECTIONS,
        power=0.5,
    )
    if recentre:
        scores = parts.columns(np.arange(p + 1) < p)
        state, _ = _recentred(state, scores, score, whole.part(_SHIFT_SHARE), clear=1)
    exact = cross_moment(rows, _view(state), residual, score, _BESIDE)
    deviation, noisy = budget.noise_scale(exact), budget.gaussian("directions", exact)

    # The scores' moment, then the covariance times the basis, both on the scores' own axes.
    own = (noisy[d:] + noisy[d:].T) / (2 * _BESIDE) * (score / score_kept) ** 2
    values, vectors = np.linalg.eigh(own)
    floor = max(deviation / _BESIDE * (score / score_kept) ** 2 * math.sqrt(p), 1e-12)
    roots = np.sqrt(state.variances)
    moment = roots[:, None] * (vectors * np.maximum(values, floor)) @ vectors.T * roots
    variances, axes = _spectrum.top_eigenpairs(moment, p)
    variances = np.maximum(variances, max(1e-14 * variances[0], _LEAST_VARIANCE))
    unit = residual * score / (residual_kept * score_kept)
    cross = noisy[:d] * (unit * roots) @ axes.T
    cross -= state.basis @ (state.basis.T @ cross)
    turns = cross / variances
    noises = d * (deviation * unit) ** 2 * (axes**2 @ state.variances) / variances**2

    # A turn is the basis's own error and the noise. Take only as much of it as is not noise.
    signals = np.maximum(squared_norms(turns.T) - noises, _LEAST_SIGNAL * noises)
    steps = signals / (signals + noises + 1e-300)
    steps = np.where(noises > 1, 1.0, steps)
    moved = state.basis @ axes.T + turns * steps
    # The variance along the new direction is about the length of the covariance times the old.
    grown = variances * np.sqrt(1 + signals * steps)
    order = np.argsort(-grown, kind="stable")
    errors = (1 - steps) ** 2 * signals + steps**2 * noises
    errors = errors / (1 + signals * steps**2)
    basis = np.linalg.qr(moved[:, order])[0]
    return _State(state.affine, basis, grown[order], residual**2, errors[order])


def _measured(
    rows: Rows, sample: Rows, state: _State, recentre: bool, budget: Budget, check: Budget
) -> _Measured:
    p, view = len(state.variances), _view(state)
    table, parts = view.parts(rows).cached(), view.parts(sample).cached()
    scores = np.arange(p + 1) < p

    part = budget.part(_OUTSIDE_SHARE)
    level, kept = private_clip(
        "residuals clip",
        parts.columns(~scores),
        part.part(0.3),
        state.outside,
        1 / (rows.weight * part.mu),
        rows.weight,
        _FOR_VARIANCES,
    )
    exact = mean_in_box(table.columns(~scores), 0, level)
    outside_noise, outside = part.noise_scale(exact), part.gaussian("variances", exact)[0] / kept
    norms = parts.columns(scores).map(lambda x: squared_norms(x)[:, None], 1)
    level, kept = private_clip(
        "scores clip",
        norms,
        budget.part(_LAST_CLIP_SHARE),
        4 * p,
        p / (rows.weight * budget.mu),
        rows.weight,
        _FOR_VARIANCES,
    )
    if recentre:
        part = budget.part(_LAST_SHIFT_SHARE)
        state, shift = _recentred(state, table.columns(scores), math.sqrt(level), part, _CLEAR)
        table = table.map(lambda x: x - np.append(shift, 0.0), p + 1)
    exact = second_moment(table.columns(scores), level)
    noise, noisy = budget.noise_scale(exact), budget.symmetric_gaussian("variances", exact)
    roots = np.sqrt(state.variances)
    gain = np.diag(roots)
    scatter = Scatter(gain @ (noisy / kept) @ gain, noise / kept, p, gain)

    values, noises, _ = _covariance.spectrum(scatter)
    whole = closing.add_little(
        table.map(lambda x: squared_norms(x[:, :-1] * roots)[:, None] + x[:, -1:], 1),
        check,
        first=values[0],
        total=values.sum() + outside,
        total_noise=math.hypot(*noises, outside_noise),
    )
    return _Measured(state, scatter, outside, outside_noise, whole)


def _subspace(measured: _Measured, rows: Rows, k: int, standardize: bool, exact: bool) -> Subspace:
    """The top k directions within the basis, and their variances in the table's units."""
    state, affine = measured.state, measured.state.affine
    unit = math.sqrt(rows.bessel) / (1.0 if standardize else affine.factors[0])
    scatter = _covariance.rescaled(measured.scatter, np.full(len(state.variances), unit))
    values, noises, axes = _covariance.spectrum(scatter)
    sums = (
        np.append(values[:k], values[k:].sum() + max(measured.outside, 0) * unit**2),
        np.append(noises[:k], math.hypot(*noises[k:], measured.outside_noise * unit**2)),
    )
    variances = _spectrum.kept_variances(*sums, k, None, rows.n, rows.d, monotone=True)
    # Noise in the basis matters more the closer a variance is to those outside it.
    nearness = np.minimum(variances.rest / np.maximum(values[:k], 1e-300), 0.9)
    strays = (axes[:k] ** 2 @ state.errors) / (1 - nearness) ** 2 * (not exact)
    return Subspace(
        affine.centre,
        _spectrum.fix_signs(axes[:k] @ state.basis.T),
        variances,
        scatter,
        scales=1 / affine.factors if standardize else None,
        basis=state.basis.T,
        strays=strays,
    )
