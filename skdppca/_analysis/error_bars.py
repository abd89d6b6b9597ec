"""One model of how far the noise moved a fit, from its released values.

Noise e between two eigenvectors turns one toward the other by about e / gap. For the observed
gaps, the sum of these squares is the squared tangent of a component's error, even for a spike
near the edge of the noise (Benaych-Georges and Nadakuditi 2011).
"""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._analysis.spectrum import normalized, pair_variances, top_eigenpairs
from skdppca._results import Fit, Subspace
from skdppca._support.typing import Array
from skdppca.privacy import eps_from_mu

_REPULSION = 6  # noise adds this many of its variances to the squared gap between two eigenvalues
_MOST_LOSS = 0.18  # distrust a component that is expected to lose this share of its variance
_MOST_ERROR = 0.2  # or whose variance has this relative error
_NEGLIGIBLE = 0.001  # of the first variance: a smaller component is lost in the scores anyway
_ADVICE_MARGIN = 1.5  # advise this many times the people who would just do


class Turns(NamedTuple):
    """For each component, its squared tangents toward each row of `vectors` and out of their span.

    `losses` are the shares of the components' variances that this costs.
    """

    tangents: Array
    vectors: Array
    outside: Array
    losses: Array
    places: Array  # of the components, among `vectors`

    @property
    def totals(self) -> Array:
        return self.tangents.sum(axis=1) + self.outside


def turns(subspace: Subspace) -> Turns:
    k, d = subspace.components.shape
    places = np.arange(k) if subspace.places is None else subspace.places
    if subspace.scatter is None or not subspace.scatter.noise:
        return Turns(np.zeros((k, 0)), np.zeros((0, d)), np.zeros(k), np.zeros(k), places)
    scatter = normalized(subspace.scatter)[0]
    values, vectors = top_eigenpairs(scatter.matrix, len(scatter.matrix))
    noise = pair_variances(scatter, vectors, values)[places]
    noise += subspace.trimming_error**2 * np.abs(np.outer(values[places], values))
    noise[np.arange(k), places] = 0.0
    gaps = values[places, None] - values
    tangents = noise / (np.maximum(gaps**2 - _REPULSION * noise, noise) + 1e-300)
    # An eigenvalue stands this far above the truth, and the variance along its vector as far below.
    pushes = np.where(gaps > 0, noise * gaps / (np.maximum(gaps**2, noise) + 1e-300), 0).sum(axis=1)
    losses = pushes / np.maximum(values[places] - pushes, pushes + 1e-300)
    if subspace.basis is None or subspace.strays is None:
        return Turns(tangents, vectors, np.zeros(k), losses, places)
    strays = subspace.strays
    return Turns(tangents, vectors @ subspace.basis, strays, losses + strays / (1 + strays), places)


def component_errors(subspace: Subspace) -> Array:
    found = turns(subspace)
    totals = found.totals
    # The mean of a length falls short of its root mean square, most with one direction to turn in.
    concentration = (found.tangents**2).sum(axis=1) / (totals**2 + 1e-300)
    return np.sqrt(totals / (1 + totals)) * (1 - concentration / 5)


def component_intervals(subspace: Subspace, level: float) -> tuple[Array, Array]:
    found, components = turns(subspace), subspace.components
    totals, reach = found.totals[:, None], float(ndtri((1 + level) / 2))
    across = found.tangents @ found.vectors**2 + found.outside[:, None] / components.shape[1]
    # The true direction is the cosine times this one, and a sine across it.
    squared_sine, concentration = (
        totals / (1 + totals),
        np.linalg.norm(found.tangents, axis=1)[:, None] / (1 + totals),
    )
    middle = components * np.sqrt(1 - squared_sine)
    half_width = reach * np.sqrt(across / (1 + totals) + (components * concentration) ** 2 / 2)
    low, high = (
        np.minimum(middle - half_width, components),
        np.maximum(middle + half_width, components),
    )
    return low.clip(-1, 1), high.clip(-1, 1)


def subspace_error(subspace: Subspace) -> float:
    """The expected sine of the largest angle, by simulating the first-order turns."""
    k, scatter = len(subspace.components), subspace.scatter
    if scatter is None or not (0 < k < len(scatter.matrix) and scatter.noise):
        return 0.0
    scatter, d = normalized(scatter)[0], len(scatter.matrix)
    inside = np.isin(np.arange(d), np.arange(k) if subspace.places is None else subspace.places)
    values, vectors = top_eigenpairs(scatter.matrix, d)
    noise = np.sqrt(pair_variances(scatter, vectors, values)[np.ix_(inside, ~inside)])
    gaps = np.abs(values[inside, None] - values[~inside])
    deviations = noise / np.maximum(gaps, 1e-9 * noise + 1e-300)
    # A fixed seed, as this simulation hides nothing and should not vary between calls.
    rng = np.random.Generator(np.random.PCG64(0))
    draws = rng.standard_normal((min(2 + 10**5 // gaps.size, 200), k, d - k))
    tangents = np.linalg.norm(draws * deviations, 2, axis=(1, 2))
    if subspace.strays is not None:
        tangents = np.hypot(tangents, subspace.strays.max() ** 0.5)
    return float(np.mean(tangents / np.hypot(1, tangents)))


def noise_excess(subspace: Subspace) -> Array:
    """For each component, how many times too large its noise is. Up to 1, it can be trusted."""
    excess = np.sqrt(turns(subspace).losses / _MOST_LOSS)
    if (variances := subspace.variances) is None:
        return excess
    errors = np.hypot(variances.noise, subspace.bias) / (variances.values + 1e-300)
    return np.maximum(excess, errors / _MOST_ERROR)


def doubts(fit: Fit, *, whitened: bool) -> Shortfalls:
    """The components to distrust, and what would help. Whitened, the minor ones matter too."""
    if fit.privacy.mu == math.inf:
        return ()
    excess = noise_excess(fit.values)
    if (variances := fit.values.variances) is not None and not whitened:
        excess *= variances.values + variances.noise >= _NEGLIGIBLE * variances.values.max(
            initial=0
        )
    if not (doubted := np.flatnonzero(excess > 1)).size:
        return ()
    factor = _ADVICE_MARGIN * min(excess[doubted[0]], 1e6)
    eps = eps_from_mu(fit.privacy.mu * factor, fit.privacy.delta)
    people = float(f"{fit.layout.n * factor:.2g}")
    return Code.NOISY_COMPONENTS.when(
        True, components=_in_runs(doubted + 1), people=people, eps=eps
    )


def _in_runs(numbers: Array) -> str:
    runs = [
        [each for _, each in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0])
    ]
    texts = [f"{run[0]} to {run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    return ", ".join(texts[:8]) + ", ..." * (len(texts) > 8)
