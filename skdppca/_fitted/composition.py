"""One guarantee for a fitted pipeline.

Steps compose because each maps every row on its own, from released values: given the earlier
releases, neighbouring tables stay so. Any step not known to do that voids the guarantee.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, Normalizer
from sklearn.utils.validation import check_is_fitted

from skdppca._estimators.base import final, is_ours
from skdppca._estimators.pipelines import steps_of
from skdppca._estimators.state import fit_of
from skdppca._support.checks import check_between, is_one_of
from skdppca.privacy import PrivacyReport
from skdppca.privacy._combining import composed, prefixed


def privacy_spent(fitted: Any, delta: float | None = None) -> PrivacyReport:
    """Compose the guarantees of everything in a fitted estimator or pipeline.

    Parameters
    ----------
    fitted : estimator, Pipeline, ColumnTransformer, FeatureUnion, FrozenEstimator or list
        They may be nested. Steps may be this library's estimators, ``"passthrough"``, ``"drop"``,
        ``Normalizer``, ``Binarizer``, ``FunctionTransformer`` with no function, or
        ``SimpleImputer(strategy="constant", keep_empty_features=True)``. Any other step makes
        ``eps`` infinite, and is named in the report. So does a Pipeline's ``memory``.
    delta : float, optional
        The delta at which to state eps. None takes the largest among the steps.

    Returns
    -------
    PrivacyReport
        It covers this one fit, and is void if a step was fitted again elsewhere, as when two
        pipelines share it. A `BudgetAccountant` also counts the fits that were thrown away.
        Its ``unit`` is ``"person"`` only if every step that spends was given ``persons``; you
        must give them all the same ids, as that is not checked.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from skdppca import GDPPCA, PrivateStandardScaler
    >>> from skdppca.datasets import make_spiked
    >>> pipeline = make_pipeline(PrivateStandardScaler(1.0), GDPPCA(1.0)).fit(make_spiked()[0])
    >>> round(privacy_spent(pipeline).eps, 2)
    1.45
    """
    check_between("delta", delta, 0, 1, also=[None], closed=True)
    return composed(_reports(fitted), delta)


def our_steps(fitted: Any) -> list[Any]:
    """This library's estimators in any containers, in order."""
    return [step for _, step in _leaves(fitted, "") if is_ours(step)]


def nested(fitted: Any) -> Iterator[Any]:
    """The estimator and, if it is a Pipeline, all that it holds, in order."""
    yield fitted
    if type(fitted) is Pipeline:
        for _, step in fitted.steps:
            yield from nested(step)


def opened(steps: Iterable[Any]) -> list[Any]:
    """With each search replaced by the steps of its best estimator."""
    return [leaf for step in steps for leaf in steps_of(final(step))]


def _leaves(step: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Each step that is no container, with its path, and a void report for each unsafe setting."""
    # Types must match exactly: a subclass can do anything.
    kind = type(step)
    if kind is Pipeline:
        children = step.steps
    elif kind is FeatureUnion:
        children = step.transformer_list
    elif kind is FrozenEstimator:
        children = [("frozen", step.estimator)]
    elif kind in (list, tuple):
        children = [x if _is_named(x) else (place, x) for place, x in enumerate(step)]
    elif kind is ColumnTransformer:
        check_is_fitted(step)
        children = [
            (name, child)
            for name, child, columns in step.transformers_
            if name == "remainder" or not _selects_nothing(columns)
        ]
    else:
        yield prefix, step
        return
    leaves = [leaf for name, child in children for leaf in _leaves(child, f"{prefix}{name}: ")]
    yield from leaves
    for cause in _unsafe_settings(step, [leaf for _, leaf in leaves]):
        yield prefix, _void(f"{kind.__name__}, {cause}")


def _is_named(entry: Any) -> bool:
    """Whether it is an entry of a Pipeline's ``steps``."""
    return type(entry) is tuple and len(entry) == 2 and isinstance(entry[0], str)


def _selects_nothing(columns: Any) -> bool:
    chosen = np.asarray(columns)
    return chosen.size == 0 or (chosen.dtype == bool and not chosen.any())


def has_cache(container: Any) -> bool:
    memory = getattr(container, "memory", None)
    return getattr(memory, "location", memory) is not None  # joblib's Memory(None) keeps nothing.


def _unsafe_settings(container: Any, leaves: list[Any]) -> Iterator[str]:
    if type(container) is FrozenEstimator:  # It has the attributes of what it holds.
        return
    if has_cache(container):
        yield "whose memory writes the rows and their hash to disk, and skips fits"
    weights = getattr(container, "transformer_weights", None) or {}
    if any(np.abs(weight).max() > 1 for weight in weights.values()):
        yield "whose transformer_weights above 1 let one row overflow"
    if type(container) is not ColumnTransformer:
        return
    for _, _, columns in container.transformers:
        if callable(columns) and type(columns) is not make_column_selector:
            yield "in which a function that sees the table chooses its columns"
    sparse = container.sparse_output_ or any(fit_of(x).layout.sparse for x in leaves if is_ours(x))
    if sparse and container.sparse_threshold > 0:
        yield "whose sparse_output_ tells the table's density; set sparse_threshold=0"


def _reports(fitted: Any) -> Iterator[PrivacyReport]:
    seen = set()
    for prefix, step in _leaves(fitted, ""):
        if is_ours(step):
            check_is_fitted(step)
            report = step.privacy_
            if report.mu and id(step) in seen:
                report = _void(f"{type(step).__name__}, whose second fit replaced its first")
            elif id(report) in seen:  # The steps of a search's best Pipeline share one report.
                continue
            seen |= {id(step), id(step.privacy_)}
        elif _is_row_wise(step):
            continue
        else:
            report = step if type(step) is PrivacyReport else _void(type(step).__name__)
        yield prefixed(report, prefix)


def _is_row_wise(step: Any) -> bool:
    if type(step) is FunctionTransformer:
        return step.func is None
    if type(step) is SimpleImputer:
        return step.strategy == "constant" and step.keep_empty_features and not step.add_indicator
    return type(step) in (Normalizer, Binarizer) or is_one_of(step, ["passthrough", "drop", None])


def _void(cause: str) -> PrivacyReport:
    return PrivacyReport(math.inf, 0.0, math.inf, False, (), (cause,))
