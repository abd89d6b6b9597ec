"""One guarantee for a fitted pipeline.

Steps compose because each maps every row on its own, from released values: given the earlier
releases, neighbouring tables stay so. Any step not known to do that voids the guarantee.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import Binarizer, FunctionTransformer, Normalizer
from sklearn.utils.validation import check_is_fitted

from skdppca._estimators.base import is_ours
from skdppca._estimators.branches import names_levels
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import children, is_idle, leaves, walk
from skdppca._support.checks import check_between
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
    return [step for step in leaves(fitted) if is_ours(step)]


def foreign_causes(fitted: Any) -> list[str]:
    """Why it may not map each row on its own, by released values: unknown steps and settings."""
    return [path + cause for path, node in walk(fitted) for cause in _causes(node)]


def repeated_steps(fitted: Any) -> list[str]:
    """Those that spend and are in it twice, so that the first fit's cost is lost."""
    causes, seen = [], set()
    for path, node in walk(fitted):
        if is_ours(node) and fit_of(node).privacy.mu and id(node) in seen:
            causes.append(f"{path}{type(node).__name__}, whose second fit replaced its first")
        seen.add(id(node))
    return causes


def has_cache(container: Any) -> bool:
    memory = getattr(container, "memory", None)
    return getattr(memory, "location", memory) is not None  # joblib's Memory(None) keeps nothing.


def _causes(node: Any) -> list[str]:
    name = type(node).__name__
    if children(node) is not None:
        return [f"{name}, {cause}" for cause in _unsafe_settings(node)]
    return [] if is_ours(node) or _is_row_wise(node) else [name]


def _unsafe_settings(container: Any) -> Iterator[str]:
    if type(container) is FrozenEstimator:  # It has the attributes of what it holds.
        return
    if has_cache(container):
        yield "whose memory writes the rows and their hash to disk, and skips fits"
    weights = getattr(container, "transformer_weights", None) or {}
    if any(np.abs(weight).max() > 1 for weight in weights.values()):
        yield "whose transformer_weights above 1 let one row overflow"
    if type(container) is not ColumnTransformer:
        return
    check_is_fitted(container)
    for _, _, columns in container.transformers:
        if callable(columns) and type(columns) is not make_column_selector:
            yield "in which a function that sees the table chooses its columns"
        elif callable(columns) and names_levels(columns):
            yield 'whose selector chooses columns by their levels; give it "category" instead'
    sparse = container.sparse_output_ or any(fit_of(x).layout.sparse for x in our_steps(container))
    if sparse and container.sparse_threshold > 0:
        yield "whose sparse_output_ tells the table's density; set sparse_threshold=0"


def _reports(fitted: Any) -> Iterator[PrivacyReport]:
    repeated = repeated_steps(fitted)  # It also refuses any step that is not fitted.
    seen = set()  # The steps of a search's best Pipeline share one report.
    for path, node in walk(fitted):
        if type(node) is PrivacyReport:
            yield prefixed(node, path)
        elif not is_ours(node):
            yield from (_void(path + cause) for cause in _causes(node))
        elif id(node.privacy_) not in seen:
            seen.add(id(node.privacy_))
            yield prefixed(node.privacy_, path)
    yield from map(_void, repeated)


def _is_row_wise(step: Any) -> bool:
    if type(step) is FunctionTransformer:
        return step.func is None
    if type(step) is SimpleImputer:
        return step.strategy == "constant" and step.keep_empty_features and not step.add_indicator
    return type(step) in (Normalizer, Binarizer) or is_idle(step)


def _void(cause: str) -> PrivacyReport:
    return PrivacyReport(math.inf, 0.0, math.inf, False, (), (cause,))
