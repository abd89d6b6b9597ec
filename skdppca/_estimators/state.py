"""From a `Fit` to an estimator's attributes, and from those to what is stored."""

import copy
import inspect
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skdppca._format import schema
from skdppca._results import Fit
from skdppca.privacy import PrivacyReport


def install(estimator: Any, fit: Fit) -> None:
    """Replace whatever the estimator had fitted, in one step."""
    with np.errstate(all="ignore"):
        attributes = estimator._attributes(fit)
    attributes |= {"_fit": fit, "privacy_": fit.privacy, "n_features_in_": fit.layout.d}
    if fit.layout.names is not None:
        attributes["feature_names_in_"] = np.array(fit.layout.names, dtype=object)
    estimator.__dict__ = settings_of(estimator) | attributes


def fit_of(estimator: Any) -> Fit:
    check_is_fitted(estimator)
    return estimator._fit


def settings_of(estimator: Any) -> dict[str, Any]:
    """All that a fit does not set: parameters, and what scikit-learn or a subclass has added."""
    state = vars(estimator).items()
    return {name: value for name, value in state if not name.endswith("_") and name != "_fit"}


def our_class(estimator: Any) -> type:
    """Its own, or the one that a user's subclass extends."""
    return next(x for x in type(estimator).__mro__ if x.__module__.startswith("skdppca."))


def default_params(kind: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def stored_fit(estimator: Any) -> dict[str, Any]:
    return schema.written(estimator._fit) | {"attributes": own_attributes(estimator)}


def own_attributes(estimator: Any, *, only_ours: bool = False) -> dict[str, Any]:
    """Those that its record does not give for good: estimates, and what the user has changed."""
    install(twin := copy.copy(estimator), estimator._fit)
    plain = {name: x for name, x in vars(twin).items() if name not in estimator._estimates}
    return {
        name: value
        for name, value in vars(estimator).items()
        if name.endswith("_") and name != "privacy_"
        if name in vars(twin) or not only_ours
        if not (name in plain and is_same(value, plain[name]))
    }


def restore_fit(estimator: Any, stored: dict[str, Any], privacy: PrivacyReport) -> None:
    install(estimator, schema.read(stored, privacy))
    set_attributes(estimator, stored["attributes"])


def set_attributes(estimator: Any, attributes: dict[str, Any]) -> None:
    """An equal value is no change, although a file holds an array of labels as objects."""
    own = vars(estimator)
    own |= {
        name: x for name, x in attributes.items() if not (name in own and is_same(x, own[name]))
    }


def is_same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        alike = first.dtype == second.dtype or "f" not in (first.dtype.kind, second.dtype.kind)
        return alike and np.array_equal(first, second)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same, first, second))
    return first is second or (np.isscalar(first) and np.isscalar(second) and bool(first == second))
