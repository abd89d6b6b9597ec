"""The Gaussian model that a released subspace stands for. It maps each row on its own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skdppca._results import Subspace
from skdppca._statistics.cells import by_column, within
from skdppca._statistics.filling import filled, solved_low_rank
from skdppca._statistics.signs import squared_norms
from skdppca._support.typing import Array, RowMap
from skdppca._tables import row_products
from skdppca.exceptions import NoVariancesError

_STEEPEST = 1e-13  # the least ratio of two variances that filling cells can resolve


def no_variances(what: str) -> NoVariancesError:
    return NoVariancesError(
        f'{what} needs variances, and scree=None releases none. Use scree="adaptive".'
    )


def floored_variances(subspace: Subspace, what: str) -> tuple[Array, float]:
    """The variances along the components, and that of each remaining direction."""
    if subspace.variances is None:
        raise no_variances(what)
    return subspace.variances.floored[:-1], subspace.variances.floored[-1]


def capped_sparse(rows: Any, limits: Array | None) -> tuple[Any, Any]:
    """The capped rows, as a sparse matrix plus a row: the capped value of an absent cell."""
    if limits is None:
        return rows, 0.0
    rows, absent = sparse.csr_array(rows, dtype=np.float64, copy=True), np.clip(0.0, *limits)
    rows.sum_duplicates()
    rows.data = np.clip(rows.data, *limits[:, rows.indices]) - absent[rows.indices]
    return rows, absent


def standardizer(subspace: Subspace) -> Callable[[Array], tuple[Array, Any]]:
    """From raw rows to the space of the components, with missing cells filled; see `filled`."""
    mean, scales, components = subspace.mean, subspace.scales, subspace.components

    def standardized(values: Array) -> tuple[Array, Any]:
        offsets = by_column(np.subtract, values, mean)
        if scales is not None:
            by_column(np.divide, offsets, scales, offsets)
        if not (missing := np.isnan(values)).any():
            return offsets, 0.0
        variances, rest = floored_variances(subspace, "A row with gaps")
        least = _STEEPEST * variances.max(initial=rest)
        plain = 1 / max(rest, least) if len(components) < len(mean) else 0.0
        extra = 1 / np.maximum(variances, least) - plain

        def solve(columns: Array, pulls: Array) -> tuple[Array, Array]:
            return solved_low_rank(plain, components.T[columns], extra, pulls)

        # The plain part of the precision adds nothing where a row is 0.
        def times_precision(rows: Array) -> Array:
            return row_products(row_products(rows, components.T) * extra, components)

        return filled(offsets, missing, times_precision, solve)

    return standardized


def lengths_along_and_across(subspace: Subspace, limits: Array | None) -> RowMap:
    """Those of a row's scores and of its residual, with its cells capped at any `limits`."""
    components, standardized = subspace.components, standardizer(subspace)

    def of_rows(values: Array) -> Array:
        offsets = standardized(within(values, limits))[0]
        scores = row_products(offsets, components.T)
        residuals = offsets - row_products(scores, components)
        return np.sqrt(np.column_stack([squared_norms(scores), squared_norms(residuals)]))

    return of_rows


def log_likelihood(subspace: Subspace, *, of_raw_rows: bool = False) -> RowMap:
    """That of the standardized rows, as in a pipeline, unless models with other scales compete."""
    variances, rest = floored_variances(subspace, "score")
    components, standardized = subspace.components, standardizer(subspace)
    k, d = components.shape
    constant = d * math.log(2 * math.pi) + np.log(variances).sum() + (d - k) * math.log(rest)
    if of_raw_rows and subspace.scales is not None:
        constant += 2 * np.log(subspace.scales).sum()

    def of_rows(values: Array) -> Array:
        offsets, corrections = standardized(values)
        scores = row_products(offsets, components.T)
        distances = squared_norms(scores / np.sqrt(variances))
        if k < d:
            distances += squared_norms(offsets - row_products(scores, components)) / rest
        return -(np.fmin(distances, np.inf) + constant + corrections) / 2

    return of_rows


def power_of_covariance(subspace: Subspace, what: str, power: int) -> Array:
    (variances, rest), components = floored_variances(subspace, what), subspace.components
    k, d = components.shape
    matrix = (components.T * variances**power) @ components
    if k < d:
        matrix += (np.eye(d) - components.T @ components) * rest**power
    return matrix


def mean_score(scores: Array, weights: Array | None = None) -> float:
    with np.errstate(over="ignore"):
        mean = np.average(np.asarray(scores, np.float64), weights=weights)
    return max(float(mean), -float(np.finfo(np.float64).max))
