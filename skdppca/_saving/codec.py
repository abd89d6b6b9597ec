"""Between fitted models and documents. Reading builds no class but those listed here."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skdppca import baselines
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
from skdppca._estimators.pipelines import steps_of
from skdppca._estimators.quantile_transformer import PrivateQuantileTransformer
from skdppca._estimators.scaler import PrivateStandardScaler
from skdppca._estimators.scree import PrivateScree
from skdppca._estimators.state import install, own_attributes, set_attributes
from skdppca._format import schema
from skdppca._format.kinds import UnknownNameError, require
from skdppca._saving.checks import check_attributes, check_fitted
from skdppca._saving.tagged import Section, sections
from skdppca._support.checks import is_integer
from skdppca._tables import output_container
from skdppca.privacy import PrivacyReport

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
_NEVER_SAVED = ("random_state", "accountant", "public_rows")
_OF_THE_GRID = ("best_estimator_", "best_params_")


def written(model: Any) -> Section:
    """The "model" and the "guarantees" of a document."""
    reports: dict[int, PrivacyReport] = {}

    def node(value: Any) -> Any:
        if type(value) is Pipeline:
            return Section(pipeline=[[name, node(step)] for name, step in value.steps])
        if type(value) not in ESTIMATORS.values():
            return _within(value, node)
        data = Section(estimator=type(value).__name__, output=output_container(value))
        data["params"] = Section({name: node(x) for name, x in _saved_params(value).items()})
        if value.__sklearn_is_fitted__():  # The template of a search is not.
            reports.setdefault(id(value.privacy_), value.privacy_)
            data["fit"] = _written_fit(value)
            data["fit"]["guarantee"] = list(reports).index(id(value.privacy_))
        return data

    data = node(model)
    return Section(
        guarantees=sections([*map(schema.GUARANTEE.write, reports.values())]), model=data
    )


def _within(value: Any, function: Callable[[Any], Any]) -> Any:
    """A parameter, such as a grid, with the function applied to each entry."""
    if type(value) is dict:
        return {key: function(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.fromiter(map(function, value.flat), object, value.size).reshape(value.shape)
    return type(value)(map(function, value)) if type(value) in (list, tuple) else value


def _saved_params(estimator: Any) -> dict[str, Any]:
    params = to_store(estimator.get_params(deep=False))
    if grid := params.get("param_grid"):
        is_one = isinstance(grid, Mapping)
        params["param_grid"] = _without_rows(grid) if is_one else list(map(_without_rows, grid))
    return {name: value for name, value in params.items() if name not in _NEVER_SAVED}


def _without_rows(grid: Mapping[str, Any]) -> dict[str, Any]:
    return {key: [None] * len(x) if key.endswith("public_rows") else x for key, x in grid.items()}


def _written_fit(estimator: Any) -> Section:
    data = sections(schema.written(estimator._fit))
    data["attributes"] = _saved_attributes(estimator)
    if isinstance(estimator, PrivateGridSearch):
        # A step that the user has fitted again is no part of the search.
        steps, released = steps_of(estimator.best_estimator_), estimator._fit.values.refit.values
        data["step_attributes"] = [
            _saved_attributes(step) if step._fit.values is own else Section()
            for step, own in zip(steps, released, strict=True)
        ]
    return data


def _saved_attributes(estimator: Any) -> Section:
    own = own_attributes(estimator, only_ours=True)
    return Section({name: value for name, value in own.items() if name not in _OF_THE_GRID})


def built(document: Mapping[str, Any]) -> Any:
    """The model of a document, which is checked on the way."""
    for each in document["guarantees"]:
        schema.GUARANTEE.check(each, "a guarantee", {})
    reports = [schema.GUARANTEE.read(each) for each in document["guarantees"]]

    def value_of(node: Any) -> Any:
        match node:
            case Section({"pipeline": list(steps)}):
                for name, _ in steps:
                    schema.TEXT.check(name, "a step's name", {})
                return Pipeline([(name, value_of(step)) for name, step in steps])
            case Section({"estimator": str(name), "params": Section() as params}):
                estimator = _unfitted(name, {key: value_of(x) for key, x in params.items()}, node)
                if "fit" in node:
                    _restore(estimator, node["fit"], reports)
                return estimator
            case Section():
                raise ValueError(f"an object with the keys {list(node)[:4]} is not in the format")
        return _within(node, value_of)

    return value_of(document["model"])


def _unfitted(name: str, params: dict[str, Any], node: Section) -> Any:
    if name not in ESTIMATORS:
        raise UnknownNameError(f"the unknown class {name!r:.80}")
    if set(params) & set(_NEVER_SAVED):
        raise ValueError("it holds a seed or an accountant")
    estimator = ESTIMATORS[name](**params)
    schema.one_of(None, "pandas", "polars").check(node["output"], "output", {})
    return estimator.set_output(transform=node["output"]) if node["output"] else estimator


def _restore(estimator: Any, data: Any, reports: list[PrivacyReport]) -> None:
    schema.check(data)
    place = data["guarantee"]
    require(is_integer(place) and 0 <= place < len(reports), "guarantee", "one of the guarantees")
    install(estimator, schema.read(data, reports[place]))
    holders = [(estimator, data["attributes"])]
    if isinstance(estimator, PrivateGridSearch):
        holders += zip(steps_of(estimator.best_estimator_), data["step_attributes"], strict=True)
    for holder, attributes in holders:
        check_fitted(holder)
        check_attributes(holder, attributes)
        set_attributes(holder, attributes)
