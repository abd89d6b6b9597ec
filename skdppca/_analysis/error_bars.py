"""One model of how far the noise moved a fit, from its released values.

Noise e between two eigenvectors turns one toward the other by about e / gap. For the observed
gaps, the sum of these squares is the squared tangent of a component's error, even for a spike
near the edge of the noise (Benaych-Georges and Nadakuditi 2011).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skdppca._analysis.redrawing import simulator
from skdppca._analysis.shortfalls import Code, Shortfalls, in_runs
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


def turns(subspace: Subspace, n: float = math.inf) -> Turns:
    """With the sampling error of n persons too."""
    k, d = subspace.components.shape
    places = np.arange(k) if subspace.places is None else subspace.places
    if subspace.scatter is None or not (subspace.scatter.noise or n < math.inf):
        return Turns(np.zeros((k, 0)), np.zeros((0, d)), np.zeros(k), np.zeros(k), places)
    scatter = normalized(subspace.scatter)[0]
    values, vectors = top_eigenpairs(scatter.matrix, len(scatter.matrix))
    noise = pair_variances(scatter, vectors, values)[places]
    noise += subspace.trimming_error**2 * np.abs(np.outer(values[places], values))
    if n < math.inf:
        is_correlation = subspace.scales is not None and subspace.basis is None
        noise += _sampling_variances(scatter.matrix, values, vectors, places, is_correlation) / n
    noise[np.arange(k), places] = 0.0
    gaps = values[places, None] - values
    tangents = noise / (np.maximum(gaps**2 - _REPULSION * noise, noise) + 1e-300)
    # An eigenvalue stands this far above the truth, and the variance along its vector as far below.
    pushes = np.where(gaps > 0, noise * gaps / (np.maximum(gaps**2, noise) + 1e-300), 0).sum(axis=1)
    losses = pushes / np.maximum(values[places] - pushes, pushes + 1e-300)
    if subspace.basis is None or subspace.strays is None:
        return Turns(tangents, vectors, np.zeros(k), losses, places)
    strays = subspace.strays
    if n < math.inf and subspace.variances:
        own, rest = subspace.variances.floored[:-1], subspace.variances.floored[-1]
        strays = strays + (d - len(values)) / n * own * rest / np.maximum(own - rest, rest / n) ** 2
    return Turns(tangents, vectors @ subspace.basis, strays, losses + strays / (1 + strays), places)


def _sampling_variances(
    matrix: Array, values: Array, vectors: Array, places: Array, is_correlation: bool
) -> Array:
    """n times the variance of u'Mv for Gaussian rows (Anderson 1963).

    Standardizing takes out the part that only moves the diagonal.
    """
    values, diagonal = values.clip(0), np.diag(matrix)
    variances = np.outer(values[places], values)
    for row, place in enumerate(places if is_correlation else ()):
        shifts = vectors * vectors[place] / np.where(diagonal > 0, diagonal, np.inf)
        sums, shared = values + values[place], np.sum(shifts * vectors * vectors[place], axis=1)
        variances[row] *= 1 - 2 * sums * shared
        variances[row] += sums**2 / 2 * np.sum(shifts @ matrix**2 * shifts, axis=1)
    return variances.clip(0)


def component_errors(subspace: Subspace) -> Array:
    found = turns(subspace)
    totals = found.totals
    # The mean of a length falls short of its root mean square, most with one direction to turn in.
    concentration = (found.tangents**2).sum(axis=1) / (totals**2 + 1e-300)
    return np.sqrt(totals / (1 + totals)) * (1 - concentration / 5)


def component_intervals(
    subspace: Subspace, level: float, n: float = math.inf
) -> tuple[Array, Array]:
    found, components = turns(subspace, n), subspace.components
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
    draws = simulator().standard_normal((min(2 + 10**5 // gaps.size, 200), k, d - k))
    tangents = np.linalg.norm(draws * deviations, 2, axis=(1, 2))
    if subspace.strays is not None:
        tangents = np.hypot(tangents, subspace.strays.max() ** 0.5)
    return float(np.mean(tangents / np.hypot(1, tangents)))


def noise_excess(subspace: Subspace) -> Array:
    """For each component, how many times too large its noise is. Up to 1, it can be trusted."""
    excess = np.sqrt(turns(subspace).losses / _MOST_LOSS)
    if (variances := subspace.variances) is None:
        return excess
    values, cut = variances.values + 1e-300, 0.0 if subspace.cut is None else subspace.cut
    # What was clipped away has a warning of its own.
    noise = np.sqrt(np.abs((variances.noise / values) ** 2 - (cut / values) ** 2))
    errors = np.hypot(noise, subspace.bias / values)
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
    return Code.NOISY_COMPONENTS.when(True, components=in_runs(doubted + 1), people=people, eps=eps)
