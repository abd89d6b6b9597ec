"""One guarantee for a fitted pipeline.

Steps compose because each maps every row on its own, from released values: given the earlier
releases, tables that differ in one row stay so. Any step not known to do that voids the guarantee.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, Normalizer
from sklearn.utils.validation import check_is_fitted

from skdppca._checks import check_between, is_one_of
from skdppca._estimators.base import is_ours
from skdppca.privacy import PrivacyReport, eps_from_mu


def privacy_spent(fitted: Any, delta: float | None = None) -> PrivacyReport:
    """Compose the guarantees of everything in a fitted estimator or pipeline.

    Parameters
    ----------
    fitted : estimator, Pipeline, ColumnTransformer or FeatureUnion
        They may be nested. Steps may be this library's estimators, ``"passthrough"``, ``"drop"``,
        ``Normalizer``, ``Binarizer``, ``FunctionTransformer`` with no function, or
        ``SimpleImputer(strategy="constant", keep_empty_features=True)``. Any other step makes
        ``eps`` infinite, and is named in the report.
    delta : float, optional
        The delta at which to state eps. None takes the largest among the steps.

    Returns
    -------
    PrivacyReport
        It covers this one fit. A `BudgetAccountant` also counts the fits that were thrown away.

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
    reports = list(_reports(fitted, ""))
    delta = max((each.delta for each in reports), default=0.0) if delta is None else float(delta)
    mu = math.hypot(*(each.mu for each in reports))
    eps = eps_from_mu(mu, delta)
    if all(each.delta == 0 for each in reports):
        eps = min(eps, math.fsum(each.eps for each in reports))
    elif len(reports) == 1 and reports[0].delta == delta:
        eps = reports[0].eps
    return PrivacyReport(
        eps,
        delta,
        mu,
        any(each.seeded for each in reports),
        tuple(release for each in reports for release in each.releases),
        tuple(step for each in reports for step in each.unprotected),
    )


def _reports(step: Any, prefix: str) -> Iterator[PrivacyReport]:
    # Types must match exactly: a subclass can do anything.
    kind = type(step)
    if is_ours(step):
        check_is_fitted(step)
        report = step.privacy_
        yield replace(
            report,
            releases=tuple(replace(each, name=prefix + each.name) for each in report.releases),
            unprotected=tuple(prefix + each for each in report.unprotected),
        )
    elif kind is Pipeline or kind is FeatureUnion:
        for name, child in step.steps if kind is Pipeline else step.transformer_list:
            yield from _reports(child, f"{prefix}{name}: ")
    elif kind is ColumnTransformer:
        yield from _column_reports(step, prefix)
    elif not _is_row_wise(step):
        yield _void(prefix + kind.__name__)


def _column_reports(step: ColumnTransformer, prefix: str) -> Iterator[PrivacyReport]:
    check_is_fitted(step)
    for name, _, columns in step.transformers:
        if callable(columns) and type(columns) is not make_column_selector:
            yield _void(f"{prefix}{name}: a function that sees the table chooses its columns")
    if step.sparse_output_ and step.sparse_threshold < 1:
        yield _void(f"{prefix}ColumnTransformer, whose sparse_output_ tells the table's density")
    for name, child in step.named_transformers_.items():
        output = step.output_indices_[name]
        was_skipped = output.start == output.stop == 0 and not hasattr(child, "n_features_in_")
        if not was_skipped:
            yield from _reports(child, f"{prefix}{name}: ")


def _is_row_wise(step: Any) -> bool:
    if type(step) is FunctionTransformer:
        return step.func is None
    if type(step) is SimpleImputer:
        return step.strategy == "constant" and step.keep_empty_features and not step.add_indicator
    return type(step) in (Normalizer, Binarizer) or is_one_of(step, ["passthrough", "drop", None])


def _void(cause: str) -> PrivacyReport:
    return PrivacyReport(math.inf, 0.0, math.inf, False, (), (cause,))
