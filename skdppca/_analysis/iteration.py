"""One step of subspace iteration, from noisy moments."""

import math
from typing import NamedTuple

import numpy as np

from skdppca._analysis.spectrum import top_eigenpairs
from skdppca._support.typing import Array
from skdppca.privacy import Noisy

_LEAST_SIGNAL = 0.05  # of its noise: an update is never taken to be noise alone
_LEAST_VARIANCE = 1e-60  # so that a constant table's cannot underflow
_RIDGES = (1e-6, 1e3)  # the first keeps a row with no cells solvable


class Iterate(NamedTuple):
    basis: Array  # d x p, orthonormal
    variances: Array  # along it
    outside: float  # a typical squared length of the residual
    errors: Array  # each direction's squared tangent to the truth

    @property
    def noise_variance(self) -> float:
        return self.outside / len(self.basis)

    @property
    def ridge(self) -> Array:
        """Noise over signal for each score, as in probabilistic PCA."""
        signal = np.maximum(self.variances - self.noise_variance, 1e-300)
        return np.clip(self.noise_variance / signal, *_RIDGES)

    def unfilled_variances(self, observed: Array) -> Array:
        """What each score loses when missing cells are set to their conditional means."""
        lacking = (1 - observed) @ self.basis**2
        return self.noise_variance * (lacking + lacking**2 / (1 - lacking + self.ridge))


def improved(iterate: Iterate, cross: Noisy, own: Noisy) -> Iterate:
    """`cross` is the mean of residual times whitened scores, and `own` of scores times scores."""
    (d, p), roots = iterate.basis.shape, np.sqrt(iterate.variances)
    values, vectors = np.linalg.eigh((own.estimate + own.estimate.T) / 2)
    values = np.maximum(values, max(own.std * math.sqrt(p), 1e-12))
    variances, axes = top_eigenpairs(roots[:, None] * (vectors * values) @ vectors.T * roots, p)
    variances = np.maximum(variances, max(1e-14 * variances[0], _LEAST_VARIANCE))

    # On the scores' own axes, a power step adds this to each direction.
    updates = cross.estimate * roots @ axes.T
    updates = (updates - iterate.basis @ (iterate.basis.T @ updates)) / variances
    noises = d * cross.std**2 * (axes**2 @ iterate.variances) / variances**2
    signals = np.maximum((updates**2).sum(axis=0) - noises, _LEAST_SIGNAL * noises)
    # Shrink it by signal / (signal + noise), unless the direction is lost anyway.
    steps = np.where(noises > 1, 1.0, signals / (signals + noises + 1e-300))
    moved = iterate.basis @ axes.T + updates * steps

    # The variance along the new direction is about the length of the covariance times the old.
    grown = variances * np.sqrt(1 + signals * steps)
    errors = ((1 - steps) ** 2 * signals + steps**2 * noises) / (1 + signals * steps**2)
    order = np.argsort(-grown, kind="stable")
    return Iterate(np.linalg.qr(moved[:, order])[0], grown[order], iterate.outside, errors[order])
