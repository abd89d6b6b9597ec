"""Logistic regression: least squares on the labels gives the direction, and a histogram the odds.

Both fade toward the classes' shares as the noise grows. A table with people to spare goes on by
gradient steps instead.
"""

import math
from dataclasses import replace

import numpy as np

from skdppca._analysis import calibration
from skdppca._analysis.known import Known
from skdppca._analysis.least_squares import Axes, axes_of, ridge_gains, solved
from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.thresholds import SURE_Z
from skdppca._mechanisms.classical.covariance import ALL_DIRECTIONS, private_covariance
from skdppca._mechanisms.common.levels import frequent_levels
from skdppca._mechanisms.predictors.descent import (
    descended_exactly,
    descended_privately,
    level_error_factors,
    usual_length,
)
from skdppca._mechanisms.predictors.targets import frequent_labels, thinned
from skdppca._results import Linear, Outcome
from skdppca._statistics import transforms
from skdppca._statistics.counts import counts_by_label
from skdppca._statistics.levels import level_shares
from skdppca._statistics.predicting import whitened
from skdppca._support.typing import Array
from skdppca._tables import Level, Rows, by_name, encoded_width
from skdppca.privacy import Budget, Noisy

# The budget, in the order of the steps. Each is a share of what is left when its step starts.
_MORE_LABELS_SHARE = 0.6  # a second search for the classes, if the first finds under two
_SIZES_SHARE = 0.02  # each class's share of the rows
_MORE_SIZES_SHARE = 0.6  # the most for a second look, if few rows have a label
_SIZES_STD = 0.05  # in a class's share of those, which that look aims for
_LEVELS_SHARE = 0.25  # finding the levels of text columns, if all columns are such
_LEVELS_ENOUGH = 1500  # mu n, times the root of their number: one person in 100 then shows
_COVARIANCE_SHARE = 0.85  # of the columns and the labels; the histogram gets the rest
_BEFORE_DESCENT_SHARE = 0.3  # or this, and the gradient steps get the rest

_DESCENT_NEEDS = 65  # mu n, over the length of a gradient and the root of its size
_BEATS_HISTOGRAM = 1500  # mu n: with less, clipped gradients make slopes on long tails too steep
_LEAST_SLOPE = 0.05
_SHRUNK = 0.15  # the relative error that clipping and calibration leave in a slope
_MOSTLY_NOISE = 0.35  # warn if the ridge leaves less than this of what the columns could tell
_MOST_UNNAMED = 0.01  # or if this many rows have a label that is not a class

ClassWeights = str | dict[Level, float] | None


def private_logistic(
    rows: Rows,
    budget: Budget,
    *,
    known: Known,
    classes: tuple[Level, ...] | None,
    class_weight: ClassWeights,
) -> Outcome:
    """The last column holds the labels."""
    # 1. Find the classes and their shares.
    target = rows.d - 1
    classes, sizes, shortfalls, can_learn = _classes(rows, classes, budget)
    k, shares = len(classes), sizes.estimate / (sizes.estimate.sum() or 1.0)
    rows = thinned(
        transforms.with_label_places(rows, classes), sizes.estimate.sum(), sizes.std * k**0.5
    )
    weights = _weights(class_weight, classes, shares)
    if isinstance(class_weight, dict):
        is_unknown = [label not in classes for label in class_weight]
        shortfalls += Code.UNUSED_WEIGHTS.of_columns(is_unknown, list(class_weight))

    # 2. Release the covariance of the columns and the labels.
    texts, count = len(known.labelled), 1 if k <= 2 else k
    enough = _LEVELS_ENOUGH * math.sqrt(texts) / rows.weight
    part = budget.part(_LEVELS_SHARE * math.sqrt(texts / target), enough=enough)
    (levels, _), pooled = frequent_levels(rows.columns(slice(target)), known, part)
    width = encoded_width(target, levels)
    needs = max(_DESCENT_NEEDS * (width + 1) * math.sqrt(count), _BEATS_HISTOGRAM * (count == 1))
    descends = rows.weight * budget.mu > needs
    share = _BEFORE_DESCENT_SHARE if descends else _COVARIANCE_SHARE if count == 1 else 1.0
    released, doubts = private_covariance(
        transforms.with_label_flags(rows, range(k - count, k)),
        budget.part(share),
        known=replace(known, levels=levels).with_targets(count, flags=True),
        target=replace(ALL_DIRECTIONS, is_checked=False),
    )
    is_label = np.isin(np.arange(width + count), target - texts + np.arange(count))
    axes, mean = axes_of(released, ~is_label), released.mean[~is_label]
    scales = np.where(released.deviations > 0, released.deviations, 1.0)[~is_label]

    # 3. Fit the labels by least squares, along the axes of the columns. These become log odds.
    line = solved(released, axes, np.flatnonzero(is_label), "auto", rows.weight)
    roots, deviations = np.sqrt(axes.variances + axes.noise), released.deviations[is_label]
    along = roots[:, None] * (axes.vectors @ line.slopes.T) * deviations * can_learn
    start = slopes = _as_logits(along, shares if k > 1 else np.ones(2) / 2)
    matrix = axes.vectors[:, ~is_label].T / roots

    # 4. Improve on that.
    table = transforms.encoded_with_target(rows, levels)
    table = whitened(table, mean, matrix / scales[:, None])
    errors = None
    if can_learn and descends:
        of_levels = slice(target - texts, None)
        if budget.exact:  # The weights then count in the loss itself.
            descent = descended_exactly(table, start, axes, shares, weights, budget)
            weights = np.ones(k)
        else:
            to_levels = (matrix / scales[:, None])[of_levels]
            descent = descended_privately(table, start, axes, shares, to_levels, budget)
        slopes = descent.estimate
        # Along an axis that may not vary at all, nothing pulls the descent's noise back.
        adrift = matrix * (1 - ridge_gains(axes, "light") * axes.variances) @ slopes[:-1]
        errors = np.sqrt(matrix**2 @ descent.std**2).T
        errors[:, of_levels] *= level_error_factors(
            released.deviations[~is_label][of_levels],
            (matrix[of_levels] @ slopes[:-1]).T,
            shares,
            math.inf if budget.exact else usual_length(axes),
        )
        errors = np.hypot(errors, adrift.T)
    elif can_learn:
        if count == 1:
            base_rate = Noisy(shares[1], sizes.std / sizes.estimate.sum())
            slopes = _calibrated(table, start, axes, base_rate, budget)
        of_chances = line.errors[:, ~is_label] * deviations[:, None]
        errors = _errors_of_line(of_chances, shares, start, slopes)
    if k > 1:
        slopes[-1] += np.log(weights / weights[0])[-count:]

    model = Linear(mean, scales, (matrix @ slopes[:-1]).T, slopes[-1], levels or None, classes)
    if errors is not None:
        errors = np.hypot(errors, _SHRUNK * model.slopes * (not budget.exact))
        model = replace(model, logit_errors=np.nan_to_num(errors))
    is_noise = can_learn and not descends and _told(axes) < _MOSTLY_NOISE
    return Outcome(model, shortfalls + pooled + doubts + Code.NOISY_PREDICTOR.when(is_noise))


def _classes(
    rows: Rows, listed: tuple[Level, ...] | None, budget: Budget
) -> tuple[tuple[Level, ...], Noisy, Shortfalls, bool]:
    """Also their shares of the rows, what is wrong with them, and whether any can be told apart."""
    classes = frequent_labels(rows, budget) if listed is None else listed
    if listed is None and len(classes) < 2 and classes not in ((0,), (1,)) and not budget.exact:
        classes = tuple(by_name({*classes, *frequent_labels(rows, budget, _MORE_LABELS_SHARE)}))
    if listed is None and classes in ((0,), (1,)) and not budget.exact:
        classes = 0, 1  # One-vs-rest codes a class as 1 and the rest as 0, and needs each's chance.
    k, target = len(classes), rows.d - 1
    labels = rows.encoded({target: (*classes, None)}).columns(slice(target, None))
    shares, std = budget.part(_SIZES_SHARE).release("level shares", level_shares(labels, 1))
    if (labelled := max(1 - shares[k], std)) < std / _SIZES_STD:  # All else rests on these.
        part = budget.part(
            _MORE_SIZES_SHARE, enough=math.sqrt(2) / (rows.weight * labelled * _SIZES_STD)
        )
        again = part.release("level shares", level_shares(labels, 1))
        shares, std = again.pooled(Noisy(shares, std))
    others = shares[-1] if shares[-1] > _MOST_UNNAMED + SURE_Z * std else 0.0
    # Labels that the list misses may be all of a class that it names, so nothing can be learnt.
    is_mismatched = bool(listed and others and np.sum(shares[:k] > SURE_Z * std) < 2)
    shares = np.maximum(shares[:k] + (others / k if is_mismatched else 0), max(std, 1 / rows.n))
    is_unnamed = listed is None and (others or (k < 2 and not budget.exact))
    shortfalls = (
        Code.UNLISTED_CLASSES.when(listed and others, share=min(others, 1.0))
        + Code.UNNAMED_CLASSES.when(is_unnamed, count=k)
        + Code.RARE_CLASSES.of_columns(shares < SURE_Z * std, classes)
    )
    return classes, Noisy(shares, std), shortfalls, k > 1 and not is_mismatched


def _weights(class_weight: ClassWeights, classes: tuple[Level, ...], shares: Array) -> Array:
    if isinstance(class_weight, dict):
        return np.array([class_weight.get(label, 1.0) for label in classes])
    return 1 / shares if class_weight else np.ones(len(classes))


def _as_logits(along: Array, shares: Array) -> Array:
    """Those that match the linear chances near the mean. The last row has the intercepts."""
    if along.shape[1] == 1:
        return np.vstack([along / shares.prod(), math.log(shares[1] / shares[0])])
    return np.vstack([along / shares, np.log(shares / shares[0])])


def _told(axes: Axes) -> float:
    """The share of what the columns could tell that the ridge leaves."""
    return float(ridge_gains(axes, "auto") @ axes.variances) / max(len(axes.variances), 1)


def _errors_of_line(of_chances: Array, shares: Array, start: Array, slopes: Array) -> Array:
    """Those of least squares as log odds, grown as the slopes have since their `start`."""
    sizes = [np.linalg.norm(each[:-1]) for each in (start, slopes)]
    growth = max(sizes[1] / sizes[0], 1.0) if sizes[0] else 1.0
    return growth * _as_logits(of_chances.T, shares)[:-1].T


def _calibrated(table: Rows, slopes: Array, axes: Axes, base_rate: Noisy, budget: Budget) -> Array:
    """`table` has the whitened columns, a 1, and the label's place."""
    direction = slopes[:-1] / (math.sqrt(axes.whitened_variances @ slopes[:-1, 0] ** 2) or 1.0)
    scores = whitened(table, np.zeros(len(direction)), direction).columns([0, -1])
    counts = budget.release("calibration", counts_by_label(scores, 2, calibration.EDGES))
    # A direction that is mostly noise cannot have a steep slope.
    usual_slope = max(_told(axes), _LEAST_SLOPE)
    slope, intercept = calibration.log_odds_line(counts, base_rate, usual_slope)
    return np.vstack([slope * direction, intercept])
