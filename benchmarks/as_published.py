"""The methods as Kim and Jung (2025) ran them. Some of these are not private: benchmarks only.

Each takes a stack of tables of shape (repetitions, n, d), and returns two directions for each.
"""

import math

import numpy as np

from benchmarks.common import classical_sigma, symmetric_noise, top_directions
from skdppca import GDPPCA


def kendall(tables, eps, delta, rng, g="sph", block_size=None):
    """g-DPPCA with sensitivity 4 r**2 / n, the classical calibration and the radius sqrt(d)."""
    _, n, d = tables.shape
    exact = GDPPCA(math.inf, g=g, radius=math.sqrt(d), block_size=block_size, random_state=0)
    exact.set_params(center=False, scree=None)
    found = []
    for X in tables:
        sigma = classical_sigma(4 * exact.fit(X).radius_ ** 2 / n, eps, delta)
        found.append(top_directions(exact.scatter_ + symmetric_noise(d, sigma, rng), 2))
    return np.array(found)


def _noisy_top(matrices, sigma, rng):
    """Deviation sigma on each entry on or above the diagonal."""
    upper = np.triu(rng.normal(0, sigma, matrices.shape))
    return np.linalg.eigh(matrices + upper + np.triu(upper, 1).mT)[1].mT[:, :-3:-1]


def _pair_differences(tables):
    return (tables[:, 1::2] - tables[:, :-1:2]) / math.sqrt(2)


def analyze_gauss(tables, eps, delta, rng):
    """After exact centring and division by the largest row norm, neither of which is private."""
    rows = tables - tables.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=2).max(axis=1)[:, None, None]
    n = rows.shape[1]
    return _noisy_top(rows.mT @ rows / n, classical_sigma(6 / n, eps, delta), rng)


def spiked(tables, eps, delta, rng):
    """With the true eigenvalues, 10 and 1."""
    _, n, d = tables.shape
    rows = _pair_differences(tables)
    top = np.linalg.eigh(rows.mT @ rows)[1][..., -2:]
    bound = 4 * (0.1 + math.sqrt(0.1)) * math.sqrt(d * (2 + math.log(n))) / n
    return _noisy_top(top @ top.mT, classical_sigma(bound, eps, delta), rng)


def geodesic(tables, eps, delta, rng, most_steps=5000):
    """m**2 single-row steps of size 1/m**2, with noise far below their sensitivity.

    Past `most_steps`, b steps at a time become one that is b times as long, on the mean gradient
    of up to 8 rows, with the noise of their mean. The whole path has length at most 1.
    """
    rows = _pair_differences(tables)
    rows /= np.linalg.norm(rows, axis=2, keepdims=True)
    repetitions, m, d = rows.shape
    V = _noisy_top(rows.mT @ rows / m, classical_sigma(math.sqrt(2) / m, eps / 2, delta / 2), rng)
    steps = min(m * m, most_steps)
    merged = m * m / steps
    sigma = math.sqrt(2 * math.log(2 / delta)) / (m * eps / 2) / math.sqrt(merged)
    for _ in range(steps):
        batch = rows[:, rng.integers(m, size=min(int(merged), 8))]
        inside = batch @ V.mT
        outside = batch - inside @ V
        outside /= np.linalg.norm(outside, axis=2, keepdims=True)
        gradient = inside.mT @ outside / batch.shape[1]
        V = V + (gradient + rng.normal(0, sigma, (repetitions, 2, d))) / steps
        V = 1.5 * V - 0.5 * V @ V.mT @ V  # the polar factor, to second order in the step
    return V
