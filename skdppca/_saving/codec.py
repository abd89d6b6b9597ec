"""Between fitted models and documents. Reading builds no class but those listed here."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from skdppca import baselines
from skdppca._estimators.branches import Branch, assemble, fitted_branches, is_split
from skdppca._estimators.covariance import PrivateCovariance
from skdppca._estimators.encoder import PrivateOneHotEncoder
from skdppca._estimators.evaluation import Evaluation
from skdppca._estimators.gdppca import GDPPCA
from skdppca._estimators.grid_search import PrivateGridSearch
from skdppca._estimators.group_means import PrivateGroupMeans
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
from skdppca._estimators.state import install, own_attributes, set_attributes
from skdppca._estimators.walk import leaves, steps_of
from skdppca._fitted.rotating import RotatedPCA
from skdppca._format import schema
from skdppca._format.kinds import ListOf, UnknownNameError, require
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
        *(PrivateLinearRegression, PrivateLogisticRegression, PrivateGroupMeans, Evaluation),
        *(getattr(baselines, name) for name in baselines.__all__),
    )
}
CONTAINERS = Pipeline, ColumnTransformer, RotatedPCA
_OF_A_SPLIT = (
    *("transformers", "remainder", "sparse_threshold", "transformer_weights"),
    "verbose_feature_names_out",
)
_NEVER_SAVED = ("random_state", "accountant", "public_rows")
_WIDEST = 10**7
_OF_THE_GRID = ("best_estimator_", "best_params_")


def written(model: Any) -> Section:
    """The "model" and the "guarantees" of a document."""
    reports: dict[int, PrivacyReport] = {}

    def node(value: Any) -> Any:
        if type(value) is Pipeline:
            return Section(pipeline=[[name, node(step)] for name, step in value.steps])
        if is_split(value):
            return _written_split(value, node)
        if type(value) is RotatedPCA:
            rotation = sections(value._stored())
            return Section(rotated=node(value.source_), output=output_container(value), **rotation)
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


def _written_split(split: Any, node: Callable[[Any], Any]) -> Section:
    if callable(split.verbose_feature_names_out):
        raise ValueError("A function is not saved, so give verbose_feature_names_out another form.")
    params = {name: node(to_store(getattr(split, name))) for name in _OF_A_SPLIT}
    data = Section(column_transformer=Section(params), output=output_container(split))
    if hasattr(split, "transformers_"):
        data["width"], data["names"] = (
            split.n_features_in_,
            [*getattr(split, "feature_names_in_", [])],
        )
        data["branches"] = [
            [name, node(x if places else "drop"), list(places)]
            for name, x, places in fitted_branches(split)
        ]
    return data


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
        data["step_attributes"] = [
            _saved_attributes(step) if step.privacy_ is estimator.privacy_ else Section()
            for step in leaves(estimator.best_estimator_)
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
            case Section({"column_transformer": Section() as params}):
                split = ColumnTransformer(**{key: value_of(params[key]) for key in _OF_A_SPLIT})
                if "branches" in node:
                    fitted = [Branch(x, value_of(y), tuple(z)) for x, y, z in node["branches"]]
                    _restore_split(split, node, fitted)
                return _with_output(split, node)
            case Section({"rotated": source}):
                rotated = RotatedPCA._restored(value_of(source), node["rotation"])
                return _with_output(rotated, node)
            case Section():
                raise ValueError(f"an object with the keys {list(node)[:4]} is not in the format")
        return _within(node, value_of)

    return value_of(document["model"])


def _unfitted(name: str, params: dict[str, Any], node: Section) -> Any:
    if name not in ESTIMATORS:
        raise UnknownNameError(f"the unknown class {name!r:.80}")
    if set(params) & set(_NEVER_SAVED):
        raise ValueError("it holds a seed or an accountant")
    return _with_output(ESTIMATORS[name](**params), node)


def _with_output(estimator: Any, node: Section) -> Any:
    schema.one_of(None, "pandas", "polars").check(node["output"], "output", {})
    return estimator.set_output(transform=node["output"]) if node["output"] else estimator


def _restore_split(split: Any, node: Section, branches: list[Branch]) -> None:
    width, names = node["width"], node["names"]
    ListOf(schema.TEXT).check(names, "names", {})
    require(is_integer(width) and 0 < width <= _WIDEST, "width", "a number of columns")
    require(len(set(names)) in (0, width) and len(names) <= width, "names", "one for each column")
    for _, transformer, places in branches:
        ListOf(schema.COUNT).check(list(places), "a branch's columns", {})
        for step in steps_of(transformer)[:1]:
            own = [*getattr(step, "feature_names_in_", [])]
            fits = step.n_features_in_ == len(places) and own in (
                [],
                [names and names[x] for x in places],
            )
            require(fits, "a branch's columns", "those of its first step")
    assemble(split, names, width, branches)
    slices = split.output_indices_.values()
    require(sum(x.stop - x.start for x in slices), "branches", "of the table's columns")


def _restore(estimator: Any, data: Any, reports: list[PrivacyReport]) -> None:
    schema.check(data)
    place = data["guarantee"]
    require(is_integer(place) and 0 <= place < len(reports), "guarantee", "one of the guarantees")
    install(estimator, schema.read(data, reports[place]))
    holders = [(estimator, data["attributes"])]
    if isinstance(estimator, PrivateGridSearch):
        holders += zip(leaves(estimator.best_estimator_), data["step_attributes"], strict=True)
    for holder, attributes in holders:
        check_fitted(holder)
        check_attributes(holder, attributes)
        set_attributes(holder, attributes)
