"""The Gaussian model that a released subspace stands for. It maps each row on its own."""

import math

import numpy as np

from skdppca._records import Subspace
from skdppca._statistics.signs import squared_norms
from skdppca._typing import Array, RowMap
from skdppca.exceptions import NoVariancesError


def no_variances(what: str) -> NoVariancesError:
    return NoVariancesError(
        f'{what} needs variances, and scree=None releases none. Use scree="adaptive".'
    )


def floored_variances(subspace: Subspace, what: str) -> tuple[Array, float]:
    """The variances along the components, and that of each remaining direction."""
    if subspace.variances is None:
        raise no_variances(what)
    return subspace.variances.floored[:-1], subspace.variances.floored[-1]


def log_likelihood(subspace: Subspace) -> RowMap:
    variances, rest = floored_variances(subspace, "score")
    mean, components = subspace.mean, subspace.components
    k, d = components.shape
    constant = d * math.log(2 * math.pi) + np.log(variances).sum() + (d - k) * math.log(rest)

    def of_rows(values: Array) -> Array:
        offsets = values - mean
        scores = offsets @ components.T
        distances = squared_norms(scores / np.sqrt(variances))
        if k < d:
            distances += squared_norms(offsets - scores @ components) / rest
        return -(np.fmin(distances, np.inf) + constant) / 2

    return of_rows


def power_of_covariance(subspace: Subspace, what: str, power: int) -> Array:
    (variances, rest), components = floored_variances(subspace, what), subspace.components
    k, d = components.shape
    matrix = (components.T * variances**power) @ components
    if k < d:
        matrix += (np.eye(d) - components.T @ components) * rest**power
    return matrix
