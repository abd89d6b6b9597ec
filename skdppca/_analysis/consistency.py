"""How well some items measure one thing, from their released covariance.

Tidying a noisy matrix shrinks its correlations, so these start from the matrix as it was released.
Drawing the noise again gives each one's error, and the bias that noise leaves in it.
"""

import math

import numpy as np
from scipy.optimize import minimize

from skdppca._analysis.covariance import definite, rescaled_to
from skdppca._analysis.redrawing import noise_draws
from skdppca._analysis.spectrum import normalized, top_eigenpairs
from skdppca._results import Scatter
from skdppca._support.typing import Array
from skdppca.privacy import Noisy

_DRAWS = 100
_LEAST_UNIQUENESS = 0.005  # as in R's psych
_SHRINKING = 0.45  # times the share of the variance that was clipped: that of a correlation


def consistency(scatter: Scatter, kept: float, trimming_error: float) -> Noisy:
    """Alpha, omega, KMO, and each item's correlation with the sum of the others.

    The clip `kept` this share of the variance. The fit put back what it takes from Gaussian rows.
    Real answers agree most in the longest rows, so their covariances lost more than that.
    """
    scatter = normalized(scatter)[0]
    if not scatter.noise:
        return Noisy(values := _coefficients(scatter.matrix, 0.0), 0 * values)
    truth, noises = definite(scatter), list(noise_draws(scatter, _DRAWS))
    sizes, apart = np.outer(*[np.sqrt(np.diag(truth))] * 2), 1 - np.eye(len(truth))
    # An eigenvalue below the noise would blow up the partial correlations.
    floor = float(np.std(np.array(noises) / sizes)) * math.sqrt(len(truth))
    drawn = np.array([_coefficients(truth + noise, floor) for noise in noises])
    plain, found = _coefficients(truth, floor), _coefficients(scatter.matrix, floor)
    bias = drawn.mean(axis=0) - plain

    # Items' scales are found together, so their errors may all lean one way.
    shared = 0.0 if scatter.scale_errors is None else 2 * np.median(scatter.scale_errors)
    shrunk = truth * _SHRINKING * (1 - kept)
    changes = (
        shrunk * (1 - np.abs(truth / sizes)),  # No clip can shrink a correlation of 1.
        shrunk,
        truth * shared,
        sizes * trimming_error / len(truth) ** 0.5,
    )
    clipped, *others = (plain - _coefficients(truth - x * apart, floor) for x in changes)
    # The truth may lie anywhere between this one and one whose minor eigenvalues are equal.
    hidden = (_coefficients(_flattened(truth / sizes, floor) * sizes, floor) - plain) / 2
    errors = np.hypot.reduce([drawn.std(axis=0), bias, hidden, *others])
    lowest = np.r_[-np.inf, 0.0, 0.0, [-1.0] * len(truth)]
    return Noisy(np.clip(found - bias + clipped + hidden, lowest, 1.0), errors)


def _flattened(correlation: Array, noise: float) -> Array:
    """With the eigenvalues that this `noise` could have spread apart at their mean."""
    values, vectors = np.linalg.eigh(correlation)
    is_minor = values <= values[0] + 4 * noise
    is_minor[-1] = False
    values[is_minor] = values[is_minor].mean()
    return rescaled_to(vectors * values @ vectors.T)


def _coefficients(covariance: Array, floor: float) -> Array:
    d, own, correlation = len(covariance), np.diag(covariance), rescaled_to(covariance)
    total, with_all = max(covariance.sum(), own.min() / d, 1e-300), covariance.sum(axis=1)
    alpha = d / (d - 1) * (1 - own.sum() / total)
    spreads = np.sqrt(np.abs(own * (total - 2 * with_all + own)))
    item_total = np.divide(with_all - own, spreads, out=np.zeros(d), where=spreads > 0)
    return np.r_[alpha, _omega(correlation), _kmo(correlation, floor), item_total.clip(-1, 1)]


def _omega(correlation: Array) -> float:
    """McDonald's, from one factor that is fitted to the correlations by least squares."""
    apart = 1 - np.eye(len(correlation))
    (value,), (vector,) = top_eigenpairs(correlation, 1)

    def misfit(loadings: Array) -> tuple[float, Array]:
        residuals = (np.outer(loadings, loadings) - correlation) * apart
        return np.sum(residuals**2) / 4, residuals @ loadings

    most = math.sqrt(1 - _LEAST_UNIQUENESS)
    start, limits = vector * math.sqrt(max(value - 1, 0.0)), [(-most, most)] * len(vector)
    loadings = minimize(misfit, start.clip(-most, most), jac=True, bounds=limits, tol=1e-12).x
    return loadings.sum() ** 2 / (loadings.sum() ** 2 + np.sum(1 - loadings**2))


def _kmo(correlation: Array, floor: float) -> float:
    """Kaiser, Meyer and Olkin's: how much larger the correlations are than the partial ones."""
    values, vectors = np.linalg.eigh(correlation)
    partial = rescaled_to(vectors / np.maximum(values, max(floor, 1e-12)) @ vectors.T)
    plain, left = (np.sum(np.triu(each, 1) ** 2) for each in (correlation, partial))
    return plain / (plain + left) if plain else 0.0
