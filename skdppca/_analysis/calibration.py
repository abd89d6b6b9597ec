"""From a score to log odds, by one noisy histogram of that score by label."""

import numpy as np
from scipy.special import expit, logit, softmax

from skdppca._analysis.thresholds import CLEAR_Z, SURE_Z
from skdppca._support.typing import Array
from skdppca.privacy import Noisy

# In deviations of the score: six bins of equal shares, and four on each side for a long tail.
_OUTWARD_EDGES = np.array([0.43, 0.97, 2.5, 6, 18, 60])
_OUTWARD_MEANS = np.array([0.21, 0.68, 1.45, 3.5, 10, 30, 100])
EDGES = np.r_[-_OUTWARD_EDGES[::-1], 0, _OUTWARD_EDGES]
_MEANS = np.r_[-_OUTWARD_MEANS[::-1], _OUTWARD_MEANS]
_SLOPES = np.linspace(0, 3, 61) ** 2
_SHIFTS = np.sinh(np.linspace(-4.5, 4.5, 101)) / 10  # from the log odds that give the base rate
_SKEW = 0.3  # times the slope: how far off those may be, as the score need not be Gaussian
_MISFIT = 0.05  # no such curve is expected to give a bin's counts more closely than this share
_SHARES_KEPT = np.linspace(0, 1, 41)


def log_odds_line(counts: Noisy, base_rate: Noisy, usual_slope: float) -> tuple[float, float]:
    """Its slope and its intercept. The counts have a row for each of two labels, on `EDGES`."""
    slope, intercept = _posterior_line(counts, base_rate, usual_slope)
    flat = logit(base_rate.estimate)
    kept = _share_to_keep(counts, slope * _MEANS + intercept, flat)
    return kept * slope, flat + kept * (intercept - flat)


def _share_to_keep(counts: Noisy, logits: Array, flat: float) -> float:
    """The way from the base rate's log odds to the line's at which the log loss is least.

    A few people far out on the wrong side hardly spoil a line's fit, but can outweigh all its gain.
    """
    observed, std = counts
    totals = observed.sum(axis=0)
    totals_std = np.sqrt(2) * std
    if totals[[0, -1]].max() > SURE_Z * totals_std:
        return 0.0  # Only a false scale puts many people there, and they may be any distance out.
    # The line is believed as far as the noise allows, but no bin is taken to hold one label only.
    people = (expit([-logits, logits]) * totals).clip(observed - std, observed + std).clip(1)
    tried = flat + _SHARES_KEPT[:, None] * (logits - flat)
    losses = np.logaddexp(0, tried) * people[0] + np.logaddexp(0, -tried) * people[1]
    return float(_SHARES_KEPT[(losses @ (totals > CLEAR_Z * totals_std)).argmin()])


def _posterior_line(counts: Noisy, base_rate: Noisy, usual_slope: float) -> tuple[float, float]:
    """The posterior means, under a prior that leans to no slope."""
    ((no, yes), std), (rate, rate_std) = counts, base_rate
    # A steeper line needs log odds farther from 0 at the mean score (MacKay 1992).
    slopes, totals = _SLOPES[:, None], np.maximum(no + yes, 0.0)
    intercepts = logit(rate) * np.sqrt(1 + np.pi / 8 * slopes**2) + _SHIFTS
    logits = slopes[..., None] * _MEANS + intercepts[..., None]
    chances = expit(logits)
    # This is 0 but for the noise and for chance, whatever the bin's total.
    misses = yes * (1 - chances) - no * chances
    variances = std**2 * (chances**2 + (1 - chances) ** 2)
    variances = variances + chances * (1 - chances) * (totals + (_MISFIT * totals) ** 2)
    spreads = np.hypot(
        np.hypot(rate_std / (rate * (1 - rate)), _SKEW * slopes), np.diff(_SHIFTS).min()
    )
    log_priors = -slopes / usual_slope - 2 * np.log(3 + (_SHIFTS / spreads) ** 2) - np.log(spreads)
    log_priors += np.log(np.outer(np.gradient(_SLOPES), np.gradient(_SHIFTS)))
    posterior: Array = softmax(log_priors - (misses**2 / variances).sum(axis=2) / 2)
    return float(posterior.sum(axis=1) @ _SLOPES), float(np.sum(posterior * intercepts))
