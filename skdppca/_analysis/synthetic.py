"""Synthetic rows from a released Gaussian model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._analysis.covariance import definite
from skdppca._results import Layout, Subspace
from skdppca._statistics.model import floored_variances
from skdppca._support.typing import Array
from skdppca._tables import Levels, saturate

Draw = Callable[[int], Array]  # that many rows of the encoded table
_CALIBRATION_ROWS = 10_000  # gives a level's share to half a per cent
_CALIBRATION_STEPS = 30


def from_covariance(mean: Array, covariance: Array, rng: np.random.Generator) -> Draw:
    deviations = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(np.nan_to_num(covariance / np.outer(deviations, deviations)))
    root = (vectors * np.sqrt(values.clip(0))).T * deviations
    return lambda n: mean + rng.standard_normal((n, len(mean))) @ root


def from_subspace(subspace: Subspace, rng: np.random.Generator) -> Draw:
    """From its whole covariance if that was released, and otherwise from probabilistic PCA."""
    mean, components = subspace.mean, subspace.components
    scales = np.ones(len(mean)) if subspace.scales is None else subspace.scales
    if subspace.basis is None and subspace.scatter:
        return from_covariance(mean, definite(subspace.scatter) * np.outer(scales, scales), rng)
    variances, rest = floored_variances(subspace, "sample")

    def draw(n: int) -> Array:
        plain = rng.standard_normal((n, len(mean)))
        extra = plain @ components.T * (np.sqrt(variances) - np.sqrt(rest)) @ components
        return mean + (plain * np.sqrt(rest) + extra) * scales

    return draw


def synthetic_table(draw: Draw, n: int, mean: Array, layout: Layout, levels: Levels) -> Any:
    """The rows in the form of the table that was fitted: with its flags, levels and names."""
    rows, numeric = draw(n), [place for place in range(layout.d) if place not in levels]
    is_frame = layout.frame or layout.names or layout.keys
    if not (levels or layout.flags or is_frame):
        return saturate(rows, layout.dtype)
    others = draw(_CALIBRATION_ROWS) if levels or layout.flags else rows
    columns: dict[int, Any] = {}
    for at, place in enumerate(numeric):
        columns[place] = saturate(rows[:, at], layout.dtype)
        if place in layout.flags:
            columns[place] = rows[:, at] > np.quantile(others[:, at], 1 - np.clip(mean[at], 0, 1))
    start = len(numeric)
    for place, kept in sorted(levels.items()):
        block = slice(start, start := start + len(kept) + 1)
        labels = np.fromiter([*kept, "infrequent"], object, len(kept) + 1)
        columns[place] = labels[_chosen(rows[:, block], others[:, block], mean[block])]
    if not is_frame:
        return np.column_stack([columns[place] for place in range(layout.d)])
    import pandas as pd

    return pd.DataFrame(dict(sorted(columns.items()))).set_axis(list(layout.columns), axis=1)


def _chosen(indicators: Array, others: Array, shares: Array) -> Array:
    """Each row's largest standardized indicator, after offsets that give the right shares."""
    shares = shares.clip(1e-9) / shares.clip(1e-9).sum()
    centre, scale, offsets = (
        others.mean(axis=0),
        others.std(axis=0) + 1e-300,
        ndtri(shares.clip(max=0.999)),
    )
    others, one_row, tried = (others - centre) / scale, 1 / len(others), []
    for _ in range(_CALIBRATION_STEPS):
        got = np.bincount((others + offsets).argmax(axis=1), minlength=len(shares)) * one_row
        tried.append((np.abs(got - shares).sum(), offsets))
        offsets = offsets + np.log((shares + one_row) / (got + one_row)) / 3
    # The steps need not settle: a constant indicator's share jumps as its offset passes the rest.
    _, offsets = min(tried, key=lambda each: each[0])
    return ((indicators - centre) / scale + offsets).argmax(axis=1)
