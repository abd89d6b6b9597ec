"""Between fitted models and JSON data. Reading builds nothing but what these two lists name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skdppca import _records, baselines
from skdppca._estimators.base import final, fit_of, install
from skdppca._estimators.covariance import PrivateCovariance
from skdppca._estimators.encoder import PrivateOneHotEncoder
from skdppca._estimators.gdppca import GDPPCA
from skdppca._estimators.grid_search import PrivateGridSearch
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.imputer import PrivateImputer
from skdppca._estimators.kmeans import PrivateKMeans
from skdppca._estimators.linear import PrivateLinearRegression
from skdppca._estimators.logistic import PrivateLogisticRegression
from skdppca._estimators.own_values import to_store
from skdppca._estimators.pca import PrivatePCA
from skdppca._estimators.quantile_transformer import PrivateQuantileTransformer
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._estimators.scree import PrivateScree
from skdppca._saving.shapes import check_shapes
from skdppca._support.checks import check_option, is_integer
from skdppca._tables import output_container
from skdppca.privacy import PrivacyReport, Release

ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(GDPPCA, PrivateCovariance, PrivateGridSearch, PrivateImputer, PrivateOneHotEncoder),
        *(PrivatePCA, PrivateScoreHistogram, PrivateScree, PrivateStandardScaler),
        *(PrivateQuantileTransformer, PrivateKMeans),
        *(PrivateLinearRegression, PrivateLogisticRegression),
        *(getattr(baselines, name) for name in baselines.__all__),
    )
}
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(_records.Fit, _records.Layout, _records.Subspace, _records.Scatter, _records.Variances),
        *(_records.Moments, _records.Histogram, _records.Choice, _records.Covariance),
        *(_records.Linear, _records.Clusters, _records.Steps),
        *(_records.Quantiles, _records.Outcome, PrivacyReport, Release),
    )
}
_DTYPES = {"float64": np.float64, "float32": np.float32, "int64": np.int64, "bool": np.bool_}
_NEVER_SAVED = ("random_state", "accountant", "public_rows")
_REBUILT = ("privacy_", "best_estimator_")  # attributes that the record holds already
_INSTEAD_OF_CODE = "a function, which is not saved"


def encode(value: Any) -> Any:
    """JSON's own types stand for themselves, and an object's first key says what else it is."""
    kind = type(value)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        number = int(value) if isinstance(value, Integral) else float(value)
        return number if abs(number) < math.inf else {"float": str(number)}
    if kind is Pipeline:
        return {"pipeline": [[name, encode(step)] for name, step in value.steps]}
    if kind in ESTIMATORS.values():
        return _encode_estimator(value)
    if kind in _RECORDS.values():
        names = getattr(kind, "_fields", None) or [field.name for field in fields(kind)]
        return {"record": kind.__name__, **{name: encode(getattr(value, name)) for name in names}}
    if value is np.float64 or value is np.float32:
        return {"dtype": value.__name__}
    return _encode_container(value)


def _encode_container(value: Any) -> Any:
    """Parameters come in many. Each is saved as the plainest one that means the same."""
    if isinstance(value, Mapping) or _is_by_column(value):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    if isinstance(value, np.ndarray) or hasattr(value, "columns"):
        return _encode_array(np.asarray(value))
    if isinstance(value, tuple):
        return {"tuple": [encode(entry) for entry in value]}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [encode(entry) for entry in value]
    return _INSTEAD_OF_CODE if callable(value) else str(value)


def _is_by_column(value: Any) -> bool:
    """Whether it is a pandas Series of numbers with names, as `bounds` and `center` may be."""
    is_series = hasattr(value, "iloc") and value.ndim == 1
    return is_series and value.dtype.kind in "iuf" and value.index.dtype.kind != "i"


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    widest = {"f": "float64", "i": "int64"}.get(array.dtype.kind, "object")
    dtype = array.dtype.name if array.dtype.name in _DTYPES else widest
    if dtype == "object":
        cells = [encode(cell) for cell in array.flat]
    elif np.isfinite(array).all():
        cells = array.astype(dtype).ravel().tolist()
    else:
        cells = [cell if math.isfinite(cell) else str(cell) for cell in array.ravel().tolist()]
    return {"array": dtype, "shape": list(array.shape), "cells": cells}


def _encode_estimator(estimator: Any) -> dict[str, Any]:
    params = to_store(estimator.get_params(deep=False))
    if grid := params.get("param_grid"):
        params["param_grid"] = (
            [_without_rows(each) for each in grid]
            if not isinstance(grid, Mapping)
            else _without_rows(grid)
        )
    data = {
        "estimator": type(estimator).__name__,
        "params": {name: encode(params[name]) for name in params if name not in _NEVER_SAVED},
        "output": output_container(estimator),
    }
    if not estimator.__sklearn_is_fitted__():  # as the template of a search is
        return data
    holder = final(estimator)
    names = [name for name in vars(holder) if name.endswith("_") and name not in _REBUILT]
    attributes = {name: encode(getattr(holder, name)) for name in names if name[0] != "_"}
    return data | {"attributes": attributes, "fit": encode(fit_of(estimator))}


def _without_rows(grid: Mapping[str, Any]) -> dict[str, Any]:
    return {key: [None] * len(x) if key.endswith("public_rows") else x for key, x in grid.items()}


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(entry) for entry in data]
    if not isinstance(data, dict):
        return data
    match data:
        case {"float": "inf" | "-inf" | "nan" as name}:
            return float(name)
        case {"tuple": list(entries)}:
            return tuple(decode(entries))
        case {"dict": list(pairs)}:
            return dict(decode(pairs))
        case {"dtype": "float64" | "float32" as name}:
            return _DTYPES[name]
        case {"array": "object", "shape": shape, "cells": list(cells)}:
            return np.fromiter(decode(cells), object, len(cells)).reshape(shape)
        case {"array": dtype, "shape": shape, "cells": list(cells)} if None not in cells:
            return np.array(cells, _listed(_DTYPES, dtype)).reshape(shape)
        case {"pipeline": list(steps)}:
            return Pipeline([(name, step) for name, step in decode(steps)])
        case {"record": name, **values}:
            return _listed(_RECORDS, name)(**{key: decode(each) for key, each in values.items()})
        case {"estimator": name, "params": dict(params)}:
            return _decode_estimator(_listed(ESTIMATORS, name), params, data)
    raise ValueError(f"an object with the keys {list(data)[:4]} is not part of the format")


def _listed(known: dict[str, Any], name: Any) -> Any:
    if name not in known:
        raise ValueError(f"it names the unknown class {name!r:.80}")
    return known[name]


def _decode_estimator(kind: Any, params: dict[str, Any], data: dict[str, Any]) -> Any:
    if set(params) & set(_NEVER_SAVED):
        raise ValueError("it holds a seed or an accountant")
    estimator = kind(**{name: decode(value) for name, value in params.items()})
    check_option("output", data["output"], [None, "pandas", "polars"])
    if data["output"]:
        estimator.set_output(transform=data["output"])
    if "fit" not in data and "attributes" not in data:
        return estimator
    fit = decode(data["fit"])
    check_shapes(fit)
    install(estimator, fit)
    # The stored attributes win, as the user may have changed one, such as a component's sign.
    holder = final(estimator)
    for name, stored in data["attributes"].items():
        if name in vars(holder) and name.endswith("_") and name not in _REBUILT:
            value, rebuilt = decode(stored), getattr(holder, name)
            if isinstance(rebuilt, np.ndarray) and np.shape(value) != rebuilt.shape:
                raise ValueError(f"{name} has the shape {np.shape(value)}, not {rebuilt.shape}")
            if is_integer(rebuilt) and name.startswith("n_") and value != rebuilt:
                raise ValueError(f"{name} is {value!r:.80}, but its record says {rebuilt}")
            # Text and unsigned integers are stored as objects, which alone is no change.
            as_objects = isinstance(value, np.ndarray) and value.dtype == object
            if not (as_objects and value.tolist() == np.asarray(rebuilt).tolist()):
                setattr(holder, name, value)
    if isinstance(holder, PrivateLogisticRegression):
        holder._sort_stored_attributes()
    return estimator
