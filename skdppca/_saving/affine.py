"""A whole model as a formula for other languages, where it is affine on complete, capped rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skdppca._estimators.base import is_ours
from skdppca._estimators.group_means import PrivateGroupMeans
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.imputer import PrivateImputer
from skdppca._estimators.projection import Projection, score_basis
from skdppca._estimators.regression import Regression
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import opened
from skdppca._fitted.rotating import RotatedPCA
from skdppca._support.typing import Array
from skdppca._tables import as_level

# A scaler alone needs a matrix of columns by columns.
_MOST_COLUMNS_UNPROJECTED = 2000
_AFFINE = Projection | PrivateStandardScaler | PrivateImputer | RotatedPCA


def formulas(fitted: Any) -> dict[str, Any]:
    """Its "transform" to scores, or the "prediction" of a last regression."""
    steps = opened(fitted)
    steps = (
        steps[:-1] if isinstance(steps[-1], PrivateScoreHistogram | PrivateGroupMeans) else steps
    )
    last = steps[-1] if steps and isinstance(steps[-1], Regression) else None
    before = steps[:-1] if last else steps
    if not (steps and all(isinstance(step, _AFFINE) for step in before)):
        return {}
    if any(is_ours(step) and getattr(fit_of(step).values, "levels", None) for step in steps[1:]):
        return {}
    if not (affine := _affine_map(before) if before else (0.0, None, None)):
        return {}
    offset, matrix, limits = affine
    if last is None:
        return {"transform": _formula(steps[0], offset, matrix) | _caps(limits)}
    model = fit_of(last).values
    own = (model.slopes / model.scales).T
    if matrix is None:
        formula, intercept = _formula(last, model.mean, own), model.at_mean
    else:
        formula, intercept = (
            _formula(steps[0], offset, matrix @ own),
            model.at_mean - model.mean @ own,
        )
    formula["intercept"] = intercept.tolist()
    if not np.isfinite([*intercept, *formula["offset"], *np.ravel(formula["matrix"])]).all():
        return {}
    if model.classes:
        labels = last.classes_.tolist()
        formula["classes"] = [x if isinstance(x, bool) else as_level(x) for x in labels]
    return {"prediction": formula | _caps(limits)}


def _caps(limits: Array | None) -> dict[str, Any]:
    if limits is None:
        return {}
    low, high = ([x if math.isfinite(x) else None for x in side] for side in limits.tolist())
    return {"low": low, "high": high}


def _formula(first: Any, offset: Any, matrix: Any) -> dict[str, Any]:
    """With categories, x has the numeric columns and then an indicator of each level."""
    fit = fit_of(first)
    layout, levels = fit.layout, getattr(fit.values, "levels", None) or {}
    names = layout.display_names
    formula: dict[str, Any] = {
        "columns": [name for place, name in enumerate(names) if place not in levels],
        "offset": np.asarray(offset, np.float64).tolist(),
        "matrix": np.asarray(matrix, np.float64).tolist(),
    }
    categories = [
        {"column": names[place], "levels": [str(x) if x in (np.inf, -np.inf) else x for x in kept]}
        for place, kept in sorted(levels.items())
    ]
    return formula | {"categories": categories} if levels else formula


def _affine_map(steps: Sequence[Any]) -> tuple[Array, Array, Array | None] | None:
    """Those for which these steps in turn give (clip(x, *limits) - offset) @ matrix."""
    last = steps[-1]
    width = getattr(last, "n_components_", last.n_features_in_)
    if width > _MOST_COLUMNS_UNPROJECTED and not isinstance(last, Projection):
        return None
    # From the end: a step's offset is the input that gives the later steps' offset as its output.
    offset, matrix, limits = np.zeros(width), np.eye(width), None
    for step in reversed(steps):
        if isinstance(step, Projection | RotatedPCA) and limits is not None:
            return None  # A cap on scores is no cap on cells.
        if isinstance(step, RotatedPCA):
            offset, matrix = offset @ np.linalg.pinv(step._weights), step._weights @ matrix
        elif isinstance(step, Projection):
            (mean, scales, basis), limits = score_basis(step), step._limits()
            if offset.any():
                lengths = np.linalg.norm(basis, axis=0)
                mean = mean + (offset / lengths) @ np.linalg.pinv(basis / lengths) * scales
            offset, matrix = mean, (basis if step is last else basis @ matrix) / scales[:, None]
        elif isinstance(step, PrivateStandardScaler):
            shift, scale = step._affine()
            offset, matrix = shift + offset * scale, matrix / np.reshape(scale, (-1, 1))
            limits = None if limits is None else shift + limits * scale
    is_finite = np.isfinite(offset).all() and np.isfinite(matrix).all()
    return (offset, matrix, limits) if is_finite else None
