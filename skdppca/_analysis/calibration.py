"""From a score to log odds, by one noisy histogram of that score by label."""

import numpy as np
from scipy.special import expit, logit, softmax

from skdppca._support.typing import Array
from skdppca.privacy import Noisy

# In deviations of the score: six bins of equal shares, and two on each side for a long tail.
_OUTWARD_EDGES = np.array([0.43, 0.97, 2.5, 6])
_OUTWARD_MEANS = np.array([0.21, 0.68, 1.45, 3.5, 10])
EDGES = np.r_[-_OUTWARD_EDGES[::-1], 0, _OUTWARD_EDGES]
_MEANS = np.r_[-_OUTWARD_MEANS[::-1], _OUTWARD_MEANS]
_SLOPES = np.linspace(0, 3, 61) ** 2
_SHIFTS = np.sinh(np.linspace(-4.5, 4.5, 101)) / 10  # from the log odds that give the base rate
_SKEW = 0.3  # times the slope: how far off those may be, as the score need not be Gaussian
_MISFIT = 0.05  # no such curve is expected to give a bin's counts more closely than this share


def log_odds_line(counts: Noisy, base_rate: Noisy, usual_slope: float) -> tuple[float, float]:
    """The posterior means of its slope and its intercept, under a prior that leans to no slope.

    The counts have a row for each of two labels, in the bins of `EDGES`.
    """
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
