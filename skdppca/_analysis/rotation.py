"""Rotating loadings toward a simple structure."""

import numpy as np
from scipy.linalg import polar
from scipy.optimize import linear_sum_assignment, minimize

from skdppca._analysis.covariance import rescaled_to, spectrum
from skdppca._analysis.loadings import scaled, variances_of
from skdppca._analysis.redrawing import noise_draws
from skdppca._analysis.spectrum import normalized, top_eigenpairs
from skdppca._results import Subspace
from skdppca._support.typing import Array

ROTATIONS = ("varimax", "promax", "oblimin")
_MOST_STEPS = 2000
_SETTLED = 1e-10  # the largest change in a step, with the largest loading as 1
_DRAWS = 60
_PROMAX_POWER = 4  # as in R and SPSS


def rotation_matrix(loadings: Array, method: str, *, normalize: bool) -> Array:
    """T such that ``loadings @ T`` is rotated. `normalize` gives all rows one length meanwhile.

    The columns come in falling order of their sums of squares, with their largest entries positive.
    """
    size = np.abs(loadings).max(initial=0.0)
    if not size:
        return np.eye(loadings.shape[1])
    unit = loadings / size
    lengths = np.linalg.norm(unit, axis=1, keepdims=True)
    # A constant column has loadings of rounding error, which must not get a full say.
    rows = unit / np.where(lengths > _SETTLED, lengths, 1.0) if normalize else unit
    matrix = _varimax(rows)
    if method == "promax":
        matrix = matrix @ _promax(rows @ matrix)
    if method == "oblimin":
        matrix = matrix @ _oblimin(rows @ matrix)
    rotated = unit @ matrix
    largest = rotated[np.abs(rotated).argmax(axis=0), np.arange(len(matrix))]
    order = np.argsort(-(rotated**2).sum(axis=0), kind="stable")
    return (matrix * np.where(largest < 0, -1.0, 1.0))[:, order]


def _varimax(loadings: Array) -> Array:
    """The rotation that maximizes the variance of each column's squares (Kaiser 1958)."""
    rotated = loadings
    for _ in range(_MOST_STEPS):
        squares = rotated**2
        # Adding the current point damps the step, which can otherwise swing between two points.
        gradient = rotated * (squares - squares.mean(axis=0) + squares.mean())
        matrix = polar(loadings.T @ gradient)[0]
        rotated, before = loadings @ matrix, rotated
        if np.abs(rotated - before).max() < _SETTLED:
            break
    return matrix


def _promax(loadings: Array) -> Array:
    """The oblique map nearest to a power of varimax's loadings (Hendrickson and White 1964)."""
    target = loadings * np.abs(loadings) ** (_PROMAX_POWER - 1)
    # The target's scale cancels below. Evening it out keeps a weak factor from passing for none.
    target /= np.linalg.norm(target, axis=0) + 1e-300
    matrix = np.linalg.lstsq(loadings, target)[0]
    return matrix * np.linalg.norm(np.linalg.pinv(matrix), axis=1)  # Factors get variance 1.


def _oblimin(loadings: Array) -> Array:
    """The oblique map with the least sum of products of a row's squares (Jennrich 2002).

    The factors are the columns of `axes`, each scaled to length 1.
    """
    k, loadings = loadings.shape[1], loadings / np.linalg.norm(loadings, axis=1).max()

    def criterion(flat: Array) -> tuple[float, Array]:
        lengths = np.linalg.norm(flat.reshape(k, k), axis=0)
        axes = flat.reshape(k, k) / lengths
        pattern = loadings @ (inverse := np.linalg.pinv(axes)).T
        others = np.sum(pattern**2, axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        gradient = (gradient - axes * np.sum(axes * gradient, axis=0)) / lengths
        return np.sum(pattern**2 * others) / 4, gradient.ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": 0.0, "gtol": _SETTLED}
    axes = minimize(criterion, np.eye(k).ravel(), jac=True, method="L-BFGS-B", options=options).x
    return np.linalg.pinv(axes.reshape(k, k) / np.linalg.norm(axes.reshape(k, k), axis=0)).T


def congruences(subspace: Subspace, method: str, *, normalize: bool) -> Array:
    """Tucker's coefficient to expect between each rotated factor and its noise-free self.

    The released matrix, less the spread that noise gives its eigenvalues, stands for the true one.
    """
    loadings, k = scaled(subspace), len(subspace.components)
    ours = loadings @ (matrix := rotation_matrix(loadings, method, normalize=normalize))
    if subspace.scatter is None or not subspace.scatter.noise:
        return np.ones(k)
    scatter, roots = normalized(subspace.scatter)[0], np.sqrt(variances_of(subspace).values)
    places = np.arange(k) if subspace.places is None else subspace.places
    values, _, vectors = spectrum(scatter)
    truth = vectors.T * values @ vectors

    def factors(of: Array) -> Array:
        if subspace.scales is not None and subspace.basis is None:
            of = rescaled_to(of, np.diag(truth))
        own = top_eigenpairs(of, len(of))[1][places].T * roots
        own = own if subspace.basis is None else subspace.basis.T @ own
        return own @ rotation_matrix(own, method, normalize=normalize)

    true = factors(truth)
    true = true[:, _matched(ours, true)[0]]
    found = [_matched(true, factors(truth + x))[1] for x in noise_draws(scatter, _DRAWS)]
    strays = 0.0 if subspace.strays is None else subspace.strays * roots**2 @ matrix**2
    return np.mean(found, axis=0) / np.sqrt(1 + strays / (np.sum(ours**2, axis=0) + 1e-300))


def _matched(first: Array, second: Array) -> tuple[Array, Array]:
    """For each column of the first, its partner's place in the second, and their congruence."""
    first, second = (x / (np.linalg.norm(x, axis=0) + 1e-300) for x in (first, second))
    pairs = linear_sum_assignment(cosines := np.abs(first.T @ second), maximize=True)
    return pairs[1], cosines[pairs].clip(0, 1)
