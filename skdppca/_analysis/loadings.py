"""Scaled loadings, and what relates them to the columns: correlations, and error bars."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from skdppca._analysis import error_bars
from skdppca._analysis.spectrum import fix_signs, top_eigenpairs
from skdppca._results import Subspace, Variances
from skdppca._statistics.model import no_variances
from skdppca._support.typing import Array

LEVEL = 0.95  # of the intervals here
Z = float(ndtri((1 + LEVEL) / 2))


def variances_of(subspace: Subspace) -> Variances:
    if subspace.variances is None:
        raise no_variances("Reading the loadings")
    return subspace.variances


def scaled(subspace: Subspace) -> Array:
    return subspace.components.T * np.sqrt(variances_of(subspace).values)


def total_variance(variances: Variances) -> float:
    return float(variances.values.sum()) / float(variances.ratios.sum() or 1.0)


def knows_columns(subspace: Subspace) -> bool:
    """Whether the releases tell each column's own variance."""
    k, d = subspace.components.shape
    whole = subspace.scatter is not None and subspace.basis is None
    return whole or subspace.scales is not None or k == d


def column_deviations(subspace: Subspace) -> Array:
    """Each analysed column's standard deviation, such that its squared correlations sum to <= 1.

    The variance outside the components is dealt out as the released matrix shows it, or evenly.
    """
    components, variances = subspace.components, variances_of(subspace)
    inside, outside = (scaled(subspace) ** 2).sum(axis=1), 1 - (components**2).sum(axis=0)
    if subspace.scatter is not None and subspace.basis is None:
        matrix = subspace.scatter.matrix
        residual = matrix - components.T @ (components @ matrix)
        outside = np.diag(residual) - np.einsum("jc,cj->j", residual @ components.T, components)
    elif subspace.scales is not None:
        return np.sqrt(np.maximum(inside, 1.0))
    outside = outside.clip(0)
    rest = max(total_variance(variances) - variances.values.sum(), 0.0)
    return np.sqrt(inside + rest * (outside / (outside.sum() or 1.0)))


def over_deviations(subspace: Subspace) -> Array:
    """The factors that turn scaled loadings into correlations. A constant column has none."""
    deviations = column_deviations(subspace)[:, None]
    varies = deviations > np.finfo(np.float64).eps * deviations.max()
    return np.divide(1, deviations, out=np.zeros_like(deviations), where=varies)


def intervals(subspace: Subspace) -> tuple[Array, Array]:
    """For the scaled loadings: the directions' errors and the variances' together."""
    loadings, variances = scaled(subspace), variances_of(subspace)
    low, high = (
        end.T * np.sqrt(variances.values) for end in error_bars.component_intervals(subspace, LEVEL)
    )
    stretch = Z * _stretches(subspace)
    return loadings - np.hypot(loadings - low, stretch), loadings + np.hypot(
        high - loadings, stretch
    )


def errors_in_span(subspace: Subspace, turns: error_bars.Turns, m: int) -> Array:
    """The standard errors of the first m scaled loadings, apart from turns among themselves.

    A rotation undoes such turns. All they leave is the difference of the two components' lengths.
    """
    roots = np.sqrt(variances_of(subspace).values[:m])
    tangents, own = turns.tangents[:m].copy(), turns.places[:m]
    if not tangents.size:
        return _stretches(subspace)[:, :m]
    within = tangents[:, own] * (roots[:, None] - roots) ** 2 @ turns.vectors[own] ** 2
    tangents[:, own] = 0.0
    outside = turns.outside[:m, None]
    across = tangents @ turns.vectors**2 + outside / turns.vectors.shape[1]
    across *= roots[:, None] ** 2 / (1 + tangents.sum(axis=1, keepdims=True) + outside)
    return np.hypot(np.sqrt(within + across).T, _stretches(subspace)[:, :m])


def _stretches(subspace: Subspace) -> Array:
    """How far the noise in a variance moves each scaled loading, as a standard deviation."""
    values, noise = variances_of(subspace).values, variances_of(subspace).noise
    return np.abs(subspace.components.T) * noise / (2 * np.sqrt(np.maximum(values, noise)) + 1e-300)


def released_variances(variances: Variances) -> tuple[Array, Array, Array]:
    """The values, shares and noise of the kept variances, and then of the dropped ones."""
    dropped, noise = np.zeros((2, 0)) if variances.dropped is None else variances.dropped
    shares = dropped / (total_variance(variances) or 1.0)
    return (
        np.append(variances.values, dropped),
        np.append(variances.ratios, shares),
        np.append(variances.noise, noise),
    )


def with_dropped(subspace: Subspace, most: int) -> Subspace:
    """With further components, up to `most` in all, if its released matrix has them in order."""
    variances, k = variances_of(subspace), len(subspace.components)
    values, ratios, noise = (each[:most] for each in released_variances(variances))
    in_order = subspace.places is None and subspace.basis is None
    if subspace.scatter is None or not in_order or len(values) <= k:
        return subspace
    further = fix_signs(top_eigenpairs(subspace.scatter.matrix, len(values))[1][k:])
    return replace(
        subspace,
        components=np.vstack([subspace.components, further]),
        variances=replace(variances, values=values, ratios=ratios, noise=noise, dropped=None),
    )
