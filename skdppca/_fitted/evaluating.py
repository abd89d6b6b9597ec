"""A model's score on sensitive rows, in a form that can be published.

The model maps each row on its own, by values that are fixed before these rows are read. So tables
that differ in one person still do afterwards, as between the steps of a pipeline.
"""

from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from skdppca._estimators.base import fit_privately, is_ours, pooling
from skdppca._estimators.branches import is_split
from skdppca._estimators.evaluation import Evaluation
from skdppca._estimators.kmeans import PrivateKMeans
from skdppca._estimators.linear import PrivateLinearRegression
from skdppca._estimators.logistic import PrivateLogisticRegression
from skdppca._estimators.projection import Projection
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import copied, opened, with_last_opened, with_winners
from skdppca._fitted.composition import foreign_causes, privacy_spent
from skdppca._statistics.model import lengths_along_and_across
from skdppca._statistics.predicting import distance_to_nearest
from skdppca._support.checks import refuse
from skdppca._support.typing import Seed
from skdppca._tables.output import output_library
from skdppca._tables.widening import has_objects, widened
from skdppca.privacy import BudgetAccountant


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    eps: float = 1.0,
    delta: float = 1e-6,
    persons: Any = None,
    weights: Any = None,
    accountant: BudgetAccountant | None = None,
    random_state: Seed = None,
) -> Evaluation:
    """Measure how well a fitted model does on sensitive rows, spending ``(eps, delta)``.

    Unlike ``model.score``, the result can be published. Use people whom the fit did not see.

    Parameters
    ----------
    model : a fitted predictor or PCA of this library, or a search or Pipeline that ends in one
        Any other step must be one that `privacy_spent` knows to map each row on its own.
    X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), optional
        The targets, for a classifier or a regression. A row whose target is missing is left out.
        One whose label is none of the model's classes counts as wrong.
    eps, delta, accountant, random_state
        As in `GDPPCA`. They are for this call alone, and owe nothing to the model's.
    persons, weights : array-like of shape (n_samples,), optional
        As in `fit`.

    Returns
    -------
    Evaluation
        It does not hold the model. `privacy_spent`, `save` and `write_report` take it.

        - ``scores`` is a dict. A classifier gets ``"accuracy"``, ``"log_loss"`` and, for two
          classes, ``"roc_auc"``. A regression gets ``"r2"`` and ``"rmse"``. k-means gets
          ``"inertia"``, the mean squared distance to the nearest centre. A PCA gets
          ``"explained_variance_ratio"``, the share of the variance about its own mean that all
          its components hold.
        - ``scores_std`` says how far privacy may have moved each, as a standard deviation. It
          leaves out sampling error.
        - ``confusion_matrix``, for a classifier, has noisy numbers of people. Its rows are the
          true classes and its columns the predicted ones, in the order of the model's
          ``classes_``.
        - ``privacy_`` is the guarantee.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateLogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(10_000, 3))
    >>> model = PrivateLogisticRegression().fit(X[:6000], X[:6000, 0] > 0)
    >>> evaluate(model, X[6000:], X[6000:, 0] > 0).scores["accuracy"] > 0.9
    True
    """
    if causes := foreign_causes(model):
        raise ValueError(
            "evaluate takes only this library's models, as others may not map each row on its own. "
            f"These are in the way: {causes}"
        )
    privacy_spent(model)  # It refuses what is not fitted.
    *earlier, last = with_last_opened(pooling(model))
    task, classes = _task(last, model)
    if task != "distances" and y is None:
        raise ValueError(f"evaluate needs y, the targets, for a {type(last).__name__}.")
    with np.errstate(all="ignore"):  # A floating-point warning would tell of a row.
        table = X
        for step in earlier:
            table = copied(step, _widen_input).transform(table)
        outputs = _outputs(last, table)
    outputs = outputs[:, None] if outputs.ndim == 1 else outputs
    if is_pandas_dataframe(X) and isinstance(outputs, np.ndarray):  # to compare y's index with it
        outputs = type(X)(outputs, X.index)
    settings: Any = {"accountant": accountant, "random_state": random_state}
    result = Evaluation(task, classes=classes, eps=eps, delta=delta, **settings)
    fit_privately(result, outputs, y, persons, weights)
    return result.set_params(classes=None)  # They are the model's, and under its guarantee.


def _widen_input(step: Any) -> None:
    """Our own steps read each cell on its own, and must see levels as they were given."""
    is_safe = any(is_ours(first) or is_split(first) for first in opened(step)[:1])
    if is_safe or not (transform := getattr(step, "transform", None)):
        return
    infers_types = output_library(step) == "polars"

    def of_widened(X: Any, **params: Any) -> Any:
        if has_objects(X := widened(X)) and infers_types:
            raise ValueError(
                f"{type(step).__name__} gives polars frames, so one cell of text, of categories or "
                "of a list could decide how the others are read. Pass X as a polars frame."
            )
        return transform(X, **params)

    step.transform = of_widened


def check_is_of(evaluation: Evaluation, fitted: Any) -> None:
    """It does not hold its model, so only its kind, its classes and its target can be compared."""
    scores = fit_of(evaluation)
    kind = {"classification": PrivateLogisticRegression, "regression": PrivateLinearRegression}.get(
        evaluation.task, PrivateKMeans if "inertia" in evaluation.scores else Projection
    )
    for step in with_winners(fitted):
        if isinstance(step, kind):
            counts, targets = scores.values.confusion, (scores.layout, fit_of(step).layout)
            is_alike = counts is None or len(counts) == len(fit_of(step).values.classes)
            if is_alike and len({each.target for each in targets} - {None}) < 2:
                return
    raise ValueError(
        "evaluation is not of this model: its kind, its number of classes or the name of its "
        "target differs."
    )


def _task(last: Any, model: Any) -> tuple[str, list[Any] | None]:
    if isinstance(last, PrivateLogisticRegression):
        if len(last.classes_) < 2:
            raise ValueError(
                "The classifier knows under two classes, so there is nothing to score."
            )
        return "classification", last.classes_.tolist()
    if isinstance(last, PrivateLinearRegression):
        return "regression", None
    if not isinstance(last, PrivateKMeans | Projection):
        refuse("model", "a predictor or a PCA, or a search or Pipeline that ends in one", model)
    return "distances", None


def _outputs(last: Any, X: Any) -> Any:
    if isinstance(last, PrivateKMeans):
        return last._map(X, distance_to_nearest)
    if isinstance(last, Projection):
        return last._map(X, lengths_along_and_across(last._subspace(), last._limits()))
    return getattr(last, "decision_function", last.predict)(X)
