"""Checking that a record read from a file is of a piece."""

from typing import Any

import numpy as np

from skdppca._records import (
    Choice,
    Clusters,
    Covariance,
    Fit,
    Histogram,
    Linear,
    Moments,
    Quantiles,
    Scatter,
    Steps,
    Subspace,
    Variances,
)
from skdppca._support.checks import is_integer
from skdppca._tables import encoded_width

# A letter is one size throughout a fit: d columns, k components, s for a matrix, g groups.
_SHAPES: dict[type, dict[str, str]] = {
    Subspace: {"mean": "d", "components": "kd", "scales": "d", "places": "k", "basis": "sd"},
    Variances: {"values": "k", "noise": "k", "ratios": "k", "dropped": "tm"},
    Scatter: {
        "matrix": "ss",
        "gain": "ss",
        "spread": "ss",
        "scale_errors": "s",
        "diagonal_noise": "s",
    },
    Moments: {"means": "d", "variances": "d", "found": "d"},
    Quantiles: {"values": "qd"},
    Linear: {
        "mean": "d",
        "scales": "d",
        "slopes": "cd",
        "at_mean": "c",
        "errors": "d",
        "precision": "dd",
    },
    Clusters: {"centres": "cd", "sizes": "c"},
    Covariance: {
        "mean": "d",
        "deviations": "d",
        "together": "dd",
        "mean_noise": "d",
        "located": "d",
    },
    Histogram: {
        "counts": "gxy",
        "cleaned": "gxy",
        "sizes": "g",
        "means": "gt",
        "mean_errors": "gt",
    },
}


def check_shapes(fit: Fit) -> None:
    layout, values = fit.layout, fit.values
    values = values.refit.values if isinstance(values, Choice) else values
    if isinstance(values, Steps):
        for pair in zip(values.layouts, values.values, strict=True):
            check_shapes(Fit(*pair, fit.privacy))
    sizes = {"d": encoded_width(layout.d, getattr(values, "levels", None) or {})}
    if len(layout.columns) != layout.d or not fit.privacy.mu >= 0 <= fit.privacy.eps:
        raise ValueError("its columns or its guarantee make no sense")
    # A fit that spends nothing keeps no count, and nor did the histogram in format 1.
    uncounted = layout.n == 0 and (fit.privacy.mu == 0 or isinstance(values, Histogram))
    if not (is_integer(layout.n) and (layout.n >= 2 or uncounted)):
        raise ValueError(f"its number of people is {layout.n!r:.80}")
    _check(values, sizes)
    if sizes.get("k", 0) > sizes["d"]:
        raise ValueError("it has more components than columns")


def _check(record: Any, sizes: dict[str, int]) -> None:
    if type(record) not in _SHAPES:
        return
    for name, value in vars(record).items():
        _check(value, sizes)
        if value is not None and (letters := _SHAPES[type(record)].get(name)):
            shape = value.shape if isinstance(value, np.ndarray) and value.dtype != object else ()
            if len(shape) != len(letters) or tuple(map(sizes.setdefault, letters, shape)) != shape:
                raise ValueError(f"the shape of {name} does not fit the rest")
