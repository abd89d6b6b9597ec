"""A whole model as (x - offset) @ matrix, where it is that on complete numeric rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skdppca._estimators.base import final, fit_of
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.imputer import PrivateImputer
from skdppca._estimators.projection import Projection, score_basis
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._support.typing import Array

# A scaler alone needs a matrix of columns by columns.
_MOST_COLUMNS_UNPROJECTED = 2000


def affine_map(steps: Sequence[Any]) -> tuple[Array, Array] | None:
    """The offset and the matrix of these steps in turn. A last histogram is left out."""
    steps = [final(step) for step in steps]
    steps = steps[:-1] if isinstance(steps[-1], PrivateScoreHistogram) else steps
    if not (steps and all(map(_is_affine, steps))):
        return None
    last = steps[-1]
    width = last.n_components_ if isinstance(last, Projection) else last.n_features_in_
    if width > _MOST_COLUMNS_UNPROJECTED and not isinstance(last, Projection):
        return None
    # From the end: a step's offset is the input that gives the later steps' offset as its output.
    offset, matrix = np.zeros(width), np.eye(width)
    for step in reversed(steps):
        if isinstance(step, Projection):
            mean, scales, basis = score_basis(step)
            if offset.any():
                lengths = np.linalg.norm(basis, axis=0)
                mean = mean + (offset / lengths) @ np.linalg.pinv(basis / lengths) * scales
            offset, matrix = mean, (basis if step is last else basis @ matrix) / scales[:, None]
        elif isinstance(step, PrivateStandardScaler):
            shift, scale = step._affine()
            offset, matrix = shift + offset * scale, matrix / np.reshape(scale, (-1, 1))
    return (offset, matrix) if np.isfinite(offset).all() and np.isfinite(matrix).all() else None


def _is_affine(step: Any) -> bool:
    if isinstance(step, Projection):
        return not fit_of(step).values.levels
    return isinstance(step, PrivateStandardScaler | PrivateImputer)
