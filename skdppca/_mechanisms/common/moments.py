"""Each column's mean and variance, in whatever units it has.

Clipping whole rows costs far less than clipping each column, most of all in sparse tables, as no
row is extreme in every column at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from skdppca._mechanisms.common.centre import move_centre
from skdppca._mechanisms.common.clips import Tradeoff, private_clip
from skdppca._mechanisms.common.column_search import Frame, private_frame, with_peaks
from skdppca._mechanisms.common.missing import private_seen
from skdppca._mechanisms.common.quantiles import sample_weighing
from skdppca._records import Moments, Outcome
from skdppca._statistics.bounds import clip
from skdppca._statistics.exact import exact_mean, plain_mean
from skdppca._statistics.levels import level_shares
from skdppca._statistics.means import mean_in_orthant
from skdppca._statistics.signs import squared_norms
from skdppca._support.checks import listed
from skdppca._support.typing import Array
from skdppca._tables import Rows
from skdppca.privacy import Budget

# All of these bear on accuracy only.
_FRAME_SHARE, _PEAKS_SHARE, _MEAN_SHARE = 0.6, 0.08, 0.25
_MEAN_CLIP_SHARE, _CLIP_SHARE = 0.12, 0.07
_TRADEOFF = Tradeoff(bias=0.7, free=1.0)
_SAMPLE_VALUES, _SMALLEST_SAMPLE, _SAMPLE_ENOUGH = 2**19, 12_000, 300
# An ordinary row's vector of squares is at most about _ROOM + _ROOM_GROWTH sqrt(d) long.
_ROOM, _ROOM_GROWTH = 6, 2
_GUESS_ERROR, _SURE = 0.7, 4
_HARDLY_SEEN = 0.25
_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Columns:
    """A frame whose place is the released mean, and what else is known of each column."""

    frame: Frame
    constants: Array  # the place before the mean was released, which is exact if nothing varies
    long_tails: Array
    seen: Array  # the share of observed cells; the frame's deviations count the others as 0
    mean_noise: Array
    errors: Array | None = None  # relative, in the variances, once they are released

    @property
    def means(self) -> Array:
        varies = self.frame.usable | ~self.frame.placed
        return np.where(varies, self.frame.place, self.constants)

    @property
    def absent(self) -> Array:
        """Which columns may have no cells at all."""
        return ~self.frame.found & (self.seen < _HARDLY_SEEN)

    def resolved(self, clear: Array) -> "Columns":
        """With these columns' variances known to stand clear of the noise."""
        found, usable = self.frame.found | clear, self.frame.usable | clear
        return replace(self, frame=replace(self.frame, found=found, usable=usable))

    def checks(self, names: Sequence[Any]) -> dict[str, bool]:
        def named(chosen: Array) -> str:
            return listed(list(compress(names, chosen)))

        # A mean needs no scale, unless its column may have no cells at all.
        unscaled = self.absent if self.errors is None else ~self.frame.found
        lost, long = ~self.frame.placed | unscaled, self.long_tails
        not_found = (
            f"The scale of columns {named(lost)} could not be found within the budget. They may be "
            "constant or nearly so. Use more rows, fewer columns, a larger eps or tight bounds."
        )
        understated = (
            f"Columns {named(long)} have tails too long to follow privately, so their variances "
            "and means come out low. Take logarithms, or clip them with bounds."
        )
        return {not_found: not lost.any(), understated: not long.any()}


def private_moments(
    rows: Rows,
    budget: Budget,
    *,
    columns: Sequence[Any],
    bounds: Array,
    with_means: bool,
    with_variances: bool,
) -> Outcome:
    rows, found, variances = within_bounds(rows, bounds), np.ones(rows.d, dtype=bool), None
    if not (with_means or with_variances):
        return Outcome(Moments(None, None, found))
    if budget.exact:
        means = budget.gaussian("means", exact_mean(rows, "means"))
        if with_variances:
            squares = rows.map_cells(lambda values: (values - means) ** 2)
            variances = without_rounding(budget.gaussian("variances", plain_mean(squares)), means)
        return Outcome(Moments(means, variances, found))

    sample = column_sample(rows, budget)
    known = private_means(rows, sample, bounds, budget, _MEAN_SHARE if with_variances else 1.0)
    if with_variances:
        known = private_scales(rows, sample, known, budget)
        variances = np.where(known.frame.usable, known.frame.deviation**2 / known.seen, 1.0)
    return Outcome.checked(
        Moments(known.means, variances, known.frame.found), known.checks(columns)
    )


def indicator_columns(rows: Rows, categories: int, budget: Budget) -> Columns:
    """Of the indicators of some categories' levels, whose shares say all there is to know."""
    exact = level_shares(rows, categories)
    noise, d = budget.noise_scale(exact), rows.d
    floor = min(noise, 0.5)
    shares = np.clip(budget.gaussian("level shares", exact), floor / 2, 1 - floor / 2)
    variances, sure = shares * (1 - shares), np.ones(d, dtype=bool)
    # The shares of a level that hardly anyone, or nearly everyone, has would only magnify noise.
    clear = variances > _SURE / 2 * noise
    frame = Frame(
        shares, np.sqrt(variances), np.maximum(shares, 1 - shares), np.ones(d), sure, sure, clear
    )
    errors = np.hypot(noise / variances, rows.weighing.error)
    return Columns(frame, shares, ~sure, np.ones(d), np.full(d, noise), errors)


def joined(first: Any, second: Any) -> Any:
    """Two records of some columns each, as one record of them all."""
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    return type(first)(*map(joined, vars(first).values(), vars(second).values()))


def without_rounding(variances: Array, means: Array) -> Array:
    """Exact variances, with 0 for a constant column."""
    return np.where(np.sqrt(variances) > _ROUNDING * np.abs(means), variances, 0.0)


def open_ended(bounds: Array) -> Array | None:
    """The lows and highs with infinity where there is no bound, or None if there is none at all."""
    unknown = np.isnan(bounds)
    return None if unknown.all() else np.where(unknown, [[-np.inf], [np.inf]], bounds)


def within_bounds(rows: Rows, bounds: Array) -> Rows:
    if (limits := open_ended(bounds)) is None:
        return rows
    return rows.map_cells(lambda values: clip(values, *limits))


def column_sample(rows: Rows, budget: Budget, *, whole: bool = False) -> Rows:
    weight = max(
        _SAMPLE_VALUES / rows.d, _SMALLEST_SAMPLE, _SAMPLE_ENOUGH * rows.d**0.5 / budget.mu
    )
    return sample_weighing(weight, rows, budget, whole=whole)


def private_means(
    rows: Rows, sample: Rows, bounds: Array, budget: Budget, share: float, *, gaps: bool = True
) -> Columns:
    """A frame, and then the means as its place, for `share` of what the frame leaves."""
    seen = private_seen(sample, budget) if gaps else np.ones(rows.d)
    frame = private_frame(sample, bounds, seen, budget.part(_FRAME_SHARE))
    frame, long_tails = with_peaks(frame, sample, budget.part(_PEAKS_SHARE))
    d, units, budget = rows.d, frame.units(_room(rows.d)), budget.part(share)
    squares = frame.scaled(sample, units).map(lambda z: squared_norms(z)[:, None], 1)
    noise, part = 2 * math.sqrt(d) / (rows.weight * budget.mu), budget.part(_MEAN_CLIP_SHARE)
    radius = private_clip(
        "means clip", squares, part, d + 2, noise, rows.weight, _TRADEOFF, power=0.5
    ).level
    step = move_centre("means", frame.scaled(rows, units), np.zeros(d), radius, budget)
    place = np.fmax(np.fmin(frame.place + step / seen * units, bounds[1]), bounds[0])
    in_an_entry = radius * noise / math.sqrt(d)
    known = Columns(
        replace(frame, place=place), frame.place, long_tails, seen, in_an_entry / seen * units
    )
    # Only a column that varies can move its mean.
    return known.resolved(frame.placed & (np.abs(step) > _SURE * in_an_entry))


def private_scales(rows: Rows, sample: Rows, known: Columns, budget: Budget) -> Columns:
    frame = known.frame
    d, units = rows.d, frame.units(_room(rows.d))
    norms = frame.scaled(sample, units).map(lambda z: np.sqrt(squared_norms(z * z))[:, None], 1)
    noise, part = math.sqrt(2 * d) / (rows.weight * budget.mu), budget.part(_CLIP_SHARE)
    level = private_clip(
        "variances clip", norms, part, _room(d), noise, rows.weight, _TRADEOFF
    ).level
    squares = mean_in_orthant(frame.scaled(rows, units).map(np.square, d), math.inf, level)
    noise, noisy = budget.noise_scale(squares), budget.gaussian("variances", squares)

    # Lean on the frame's guess as far as the noise hides the truth.
    guess = (frame.deviation / units) ** 2
    doubt = _GUESS_ERROR * np.maximum(guess, noisy - noise)
    trust = doubt**2 / (doubt**2 + noise**2)
    variances = np.maximum(guess + trust * (noisy - guess), np.minimum(noise, guess / 2))
    errors = np.hypot(noise * np.sqrt(trust) / variances, rows.weighing.error)
    frame = replace(frame, deviation=np.sqrt(variances) * units)
    return replace(known, frame=frame, errors=errors).resolved(noisy > _SURE * noise)


def _room(d: int) -> float:
    return _ROOM + _ROOM_GROWTH * math.sqrt(d)
