"""What a budget will buy, found on public data before any is spent."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import Bunch

from skdppca._estimators.base import is_ours
from skdppca._estimators.grid_search import PrivateGridSearch
from skdppca._estimators.pipelines import asked_mu
from skdppca._estimators.projection import Projection, analysed_rows
from skdppca._estimators.walk import final, leaves, steps_of
from skdppca._fitted.resampling import Sample, public_table
from skdppca._support.checks import check_eps, check_integer, refuse
from skdppca._support.typing import Array, Seed
from skdppca.exceptions import PrivacyWarning, UtilityWarning
from skdppca.metrics import sin_theta
from skdppca.privacy import Randomness, eps_within, mu_from_eps
from skdppca.privacy._samplers.randomness import check_seed

_HELD_OUT = 0.25  # of the public persons, on whom a predictor is scored


class _Reference(NamedTuple):
    """The fit with no privacy: its components, its columns, and its weighted, centred rows."""

    components: Array
    names: Any
    rows: Array


def utility_curve(
    estimator: Any,
    X_public: Any,
    eps_values: Iterable[float],
    *,
    y: Any = None,
    persons: Any = None,
    weights: Any = None,
    n_samples: int | None = None,
    n_repeats: int = 20,
    random_state: Seed = None,
) -> Bunch:
    """Measure the accuracy of a private analysis at several budgets, on a public table.

    Each repeat draws persons with replacement, and compares fits at each eps with the fit at
    ``eps=inf`` on the same rows. No accountant is charged, and the result is **not private**.

    Parameters
    ----------
    estimator : a PCA estimator or a predictor of this library, or a search or Pipeline with one
        Each total eps is dealt out to a pipeline's steps in the proportions that they have now.
    X_public : array-like of shape (n_rows, n_features)
        A public or synthetic table like the sensitive one, in memory.
    eps_values : sequence of float
    y : array-like of shape (n_rows,), optional
        The target, if the last step is a predictor. Each repeat then holds out a quarter of the
        persons, and draws from the others.
    persons, weights : array-like of shape (n_rows,), optional
        As in `fit`. Each of our steps is given them.
    n_samples : int or None, default=None
        The number of persons to plan for. None takes that of `X_public`.
    n_repeats : int, default=20
    random_state : int, RandomState, Generator or None, default=None

    Returns
    -------
    Bunch
        With ``eps``, and arrays that have a row for each eps and a column for each repeat.
        ``variance_kept`` is the variance along the private components over that along the exact
        ones, and ``sin_theta`` the sine of the largest angle between their spans; both need a PCA
        that leaves some component out. With `y`, ``score`` is the predictor's own, such as R² or
        accuracy, on the held-out rows. Put ``inf`` in `eps_values` to see it with no privacy.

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
    predicts = y is not None and _predicts(estimator)
    if not (predicts or any(isinstance(step, Projection) for step in _opened(estimator))):
        takes = "one of this library's PCA estimators, a predictor with y, or a Pipeline with one"
        refuse("estimator", takes, estimator)
    table, rng = (
        public_table(X_public, y, persons, weights),
        Randomness(random_state, "utility_curve").shuffler(),
    )
    results = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UtilityWarning)
        warnings.simplefilter("ignore", PrivacyWarning)
        for _ in range(n_repeats):
            order = rng.permutation(table.n)
            held_out, pool = np.split(order, [math.ceil(_HELD_OUT * table.n) * predicts])
            sample = table.of_persons(rng.choice(pool, n_samples or table.n))
            test = table.of_persons(held_out, with_target=True) if predicts else None
            results += _one_repeat(estimator, sample, test, budgets, rng)
    measures = {
        name: np.reshape([each[name] for each in results], (n_repeats, len(budgets))).T
        for name in results[0]
    }
    return Bunch(eps=np.array(budgets, dtype=float), **measures)


def _one_repeat(
    estimator: Any,
    sample: Sample,
    test: Sample | None,
    budgets: list[float],
    rng: np.random.Generator,
) -> list[dict[str, float]]:
    reference = None
    if any(isinstance(step, Projection) for step in _opened(estimator)):
        reference = _reference(_fitted(estimator, sample, math.inf, rng), sample)
    if reference is None and test is None:
        raise ValueError(
            "This estimator keeps every component, and so all the variance at any eps. "
            "Set n_components to the number that you will use."
        )
    results = []
    for eps in budgets:
        steps = _fitted(estimator, sample, eps, rng, whole=test is not None)
        measures = {} if reference is None else _compared(steps, reference)
        results.append(measures | ({} if test is None else {"score": _score(steps, test)}))
    return results


def _fitted(
    estimator: Any, sample: Sample, eps: float, rng: np.random.Generator, *, whole: bool = False
) -> list[Any]:
    """The steps of a copy with this total eps. Unless `whole`, they end with the last PCA's."""
    copy = clone(estimator)
    _deal_out(copy, eps, rng)
    steps = _steps(copy)
    while not (whole or any(isinstance(each, Projection) for each in _opened(steps[-1]))):
        steps.pop()
    X = sample.X
    for place, step in enumerate(steps):
        X = steps[place - 1].transform(X) if place else X
        step.fit(X, sample.y, **(sample.beside if is_ours(step) else {}))
    return [leaf for step in steps for leaf in _steps(final(step))]


def _last_pca(steps: list[Any]) -> tuple[list[Any], Any, Any]:
    """The steps before it, itself, and the names of its columns."""
    place = max(at for at, step in enumerate(steps) if isinstance(step, Projection))
    names = None
    for step in steps[:place]:
        named = hasattr(step, "get_feature_names_out")
        names = step.get_feature_names_out(names) if named else None
    own = getattr(steps[place], "encoded_feature_names_", None)
    has_levels = bool(steps[place]._subspace().levels)
    return steps[:place], steps[place], own if names is None or has_levels else names


def _reference(steps: list[Any], sample: Sample) -> _Reference | None:
    earlier, pca, names = _last_pca(steps)
    if pca.n_components_ == pca.components_.shape[1] > 1:
        return None
    rows, weights = analysed_rows(pca, _through(earlier, sample.X)), sample.beside.get("weights")
    rows -= np.average(rows, axis=0, weights=weights) * bool(pca.mean_.any())
    return _Reference(
        pca.components_, names, rows if weights is None else rows * np.sqrt(weights)[:, None]
    )


def _compared(steps: list[Any], reference: _Reference) -> dict[str, float]:
    best, names, rows = reference
    found = _aligned(*_last_pca(steps)[1:], names)
    return {
        "variance_kept": np.sum((rows @ found.T) ** 2) / (np.sum((rows @ best.T) ** 2) or 1.0),
        "sin_theta": sin_theta(found, best) if found.any() else 1.0,
    }


def _score(steps: list[Any], test: Sample) -> float:
    weights = test.beside.get("weights")
    options = {} if weights is None else {"sample_weight": weights}
    return steps[-1].score(_through(steps[:-1], test.X), test.y, **options)


def _through(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def _predicts(estimator: Any) -> bool:
    steps = _opened(estimator)
    return (
        bool(steps) and is_ours(steps[-1]) and (is_regressor(steps[-1]) or is_classifier(steps[-1]))
    )


def _opened(estimator: Any) -> list[Any]:
    """The steps, with those of each search in its place."""
    return [
        leaf
        for step in _steps(estimator)
        for leaf in (_steps(step.estimator) if isinstance(step, PrivateGridSearch) else [step])
    ]


def _steps(estimator: Any) -> list[Any]:
    return steps_of(estimator, subclasses=True)  # No guarantee rests on these fits.


def _deal_out(estimator: Any, eps: float, rng: np.random.Generator) -> None:
    ours = [each for each in [estimator, *estimator.get_params().values()] if is_ours(each)]
    for step in ours:
        step.set_params(accountant=None, random_state=int(rng.integers(2**63)))
    searched = leaves([_opened(step) for step in ours if isinstance(step, PrivateGridSearch)])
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
