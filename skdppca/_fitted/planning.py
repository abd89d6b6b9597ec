"""What a budget will buy, found on public data before any is spent."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, resample

from skdppca._estimators.base import final, is_ours
from skdppca._estimators.grid_search import PrivateGridSearch
from skdppca._estimators.pipelines import asked_mu
from skdppca._estimators.projection import Projection, analysed_rows
from skdppca._support.checks import check_eps, check_integer, refuse
from skdppca._support.typing import Array, Seed
from skdppca.exceptions import PrivacyWarning, UtilityWarning
from skdppca.metrics import sin_theta
from skdppca.privacy import Randomness, eps_within, mu_from_eps
from skdppca.privacy._samplers.randomness import check_seed


def utility_curve(
    estimator: Any,
    X_public: Any,
    eps_values: Iterable[float],
    *,
    n_samples: int | None = None,
    n_repeats: int = 20,
    random_state: Seed = None,
) -> Bunch:
    """Measure the accuracy of a private PCA at several budgets, on a public or synthetic table.

    Each repeat draws rows with replacement, and compares fits at each eps with the fit at
    ``eps=inf`` on those rows. No accountant is charged, and the result is **not private**.

    Parameters
    ----------
    estimator : a PCA estimator of this library, or a Pipeline with one
        Each total eps is dealt out to a pipeline's steps in the proportions that they have now.
    X_public : array-like of shape (n_rows, n_features)
        A table like the sensitive one, in memory.
    eps_values : sequence of float
    n_samples : int or None, default=None
        The number of rows to plan for. None takes that of `X_public`.
    n_repeats : int, default=20
    random_state : int, RandomState, Generator or None, default=None

    Returns
    -------
    Bunch
        With ``eps``, and ``variance_kept`` and ``sin_theta``, which have a row for each eps and a
        column for each repeat. The first is the variance along the private components over that
        along the exact ones; the second, the sine of the largest angle between their spans.

    Examples
    --------
    >>> from skdppca import PrivatePCA
    >>> from skdppca.datasets import make_spiked
    >>> curve = utility_curve(PrivatePCA(2), make_spiked(5000)[0], [0.5, 2], n_repeats=3)
    >>> curve.variance_kept.shape
    (2, 3)
    """
    budgets = list(eps_values) if isinstance(eps_values, Iterable) else []
    if not budgets:
        refuse("eps_values", "a sequence of at least one eps", eps_values)
    for eps in budgets:
        check_eps(eps)
    check_integer("n_samples", n_samples, 2, also=[None])
    check_integer("n_repeats", n_repeats, 1)
    check_seed(random_state)
    rng, results = Randomness(random_state, "utility_curve").shuffler(), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UtilityWarning)
        warnings.simplefilter("ignore", PrivacyWarning)
        for _ in range(n_repeats):
            X = resample(X_public, n_samples=n_samples, random_state=int(rng.integers(2**32)))
            exact, names, rows = _fitted(estimator, X, math.inf, rng)
            if exact.n_components_ == exact.components_.shape[1] > 1:
                raise ValueError(
                    "This estimator keeps every component, and so all the variance at any eps. "
                    "Set n_components to the number that you will use."
                )
            scored = analysed_rows(exact, rows)
            scored, best = scored - scored.mean(axis=0) * bool(exact.mean_.any()), exact.components_
            for eps in budgets:
                found = _aligned(*_fitted(estimator, X, eps, rng)[:2], names)
                kept = np.sum((scored @ found.T) ** 2) / (np.sum((scored @ best.T) ** 2) or 1.0)
                results.append([kept, sin_theta(found, best) if found.any() else 1.0])
    kept, sines = np.reshape(results, (n_repeats, len(budgets), 2)).T
    return Bunch(eps=np.array(budgets, dtype=float), variance_kept=kept, sin_theta=sines)


def _fitted(estimator: Any, X: Any, eps: float, rng: np.random.Generator) -> tuple[Any, Any, Any]:
    """The last PCA of a copy with this total eps, the names of its columns, and its input."""
    copy = clone(estimator)
    _deal_out(copy, eps, rng)
    steps = _steps(copy)
    ends = [at for at, step in enumerate(steps) if isinstance(step, Projection | PrivateGridSearch)]
    if not ends:
        refuse(
            "estimator", "one of this library's PCA estimators, or a Pipeline with one", estimator
        )
    names = None
    for step in steps[: ends[-1]]:
        X = step.fit_transform(X)
        names = (
            step.get_feature_names_out(names) if hasattr(step, "get_feature_names_out") else None
        )
    pca = final(steps[ends[-1]].fit(X))
    return pca, getattr(pca, "encoded_feature_names_", None) if names is None else names, X


def _steps(estimator: Any) -> list[Any]:
    """Unlike `pipelines.steps_of`, this opens subclasses too: no guarantee rests on it."""
    if not isinstance(estimator, Pipeline):
        return [] if estimator is None or isinstance(estimator, str) else [estimator]
    return [leaf for _, step in estimator.steps for leaf in _steps(step)]


def _deal_out(estimator: Any, eps: float, rng: np.random.Generator) -> None:
    ours = [each for each in [estimator, *estimator.get_params().values()] if is_ours(each)]
    for step in ours:
        step.set_params(accountant=None, random_state=int(rng.integers(2**63)))
    searched = [step.estimator for step in ours if isinstance(step, PrivateGridSearch)]
    spending = [step for step in ours if step._spends and not any(step is x for x in searched)]
    costs = [asked_mu(step) for step in spending]
    delta = max((step.delta for step in spending), default=0.0)
    for step, cost in zip(spending, costs, strict=True):
        if eps == math.inf or len(spending) == 1:
            step.set_params(eps=eps)
        else:
            step.set_params(
                eps=eps_within(mu_from_eps(eps, delta) * cost / math.hypot(*costs), step.delta)
            )


def _aligned(pca: Any, own: Any, names: Any) -> Array:
    """The components in the exact fit's columns, of which a private one may lack rare levels."""
    if own is None or list(own) == list(names):
        return pca.components_
    columns = dict(zip(own, pca.components_.T, strict=True))
    return np.column_stack([columns.get(name, np.zeros(pca.n_components_)) for name in names])
