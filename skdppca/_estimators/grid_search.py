"""Parameter search whose choice is inside the guarantee."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import (
    FitsPersons,
    HandlesUnknown,
    Plan,
    PrivateEstimator,
    is_ours,
    plan_for,
)
from skdppca._estimators.branches import (
    assemble,
    branches_of,
    is_split,
    reading_of,
    with_columns_listed,
)
from skdppca._estimators.kmeans import PrivateKMeans
from skdppca._estimators.knowledge import widest_encoding
from skdppca._estimators.logistic import PrivateLogisticRegression
from skdppca._estimators.own_values import to_show, to_store
from skdppca._estimators.pca import PrivatePCA
from skdppca._estimators.pipelines import costs, install_steps, of_numbers
from skdppca._estimators.projection import Projection
from skdppca._estimators.regression import Regression
from skdppca._estimators.searching import private_search
from skdppca._estimators.walk import is_idle, leaves, steps_of, walk
from skdppca._mechanisms.common.levels import MOST_ENCODED_COLUMNS
from skdppca._mechanisms.common.selection import NO_COLUMNS
from skdppca._results import Fit, Layout
from skdppca._statistics.model import no_variances
from skdppca._support.checks import (
    check_between,
    check_eps,
    is_integer,
    is_one_of,
    refuse,
)
from skdppca._support.typing import Seed
from skdppca._tables import Reading, shell_of, with_index
from skdppca.privacy import BudgetAccountant, eps_from_mu

_SET_BY_THE_SEARCH = {"eps", "delta", "accountant", "random_state"}
_TAKES = (
    "one of this library's PCA or scree estimators with a worst-case guarantee, one of its "
    "predictors, or a Pipeline of its transformers, or of ColumnTransformers of them, that ends in "
    "one of these. No step may hold a fit of its own, as a rotation or a FrozenEstimator does"
)


def _delegated(name: str, like: Any = PrivatePCA) -> Any:
    """A method that calls the best estimator's, and exists if the estimator has it."""

    def method(self: "PrivateGridSearch", *args: Any, **options: Any) -> Any:
        return getattr(self._best(), name)(*args, **options)

    method = wraps(getattr(like, name), assigned=["__name__"], updated=[])(
        method
    )  # for its signature
    method.__doc__ = f"Call the best estimator's `{name}`."
    return available_if(lambda search: hasattr(search.estimator, name))(method)


def _transforms(search: "PrivateGridSearch") -> bool:
    return hasattr(search.estimator, "transform")


class PrivateGridSearch(
    FitsPersons, HandlesUnknown, MetaEstimatorMixin, TransformerMixin, PrivateEstimator
):
    """Choose parameters on held-out people, with the choice inside ``(eps, delta)``.

    The candidates share a budget on a random part of the people. The others, being disjoint, spend
    that same budget on one noisy comparison. The winner is refitted on all rows.

    A regression is judged by its squared error, a classifier by its log loss, k-means by its
    inertia, and a PCA by its likelihood. The first steps of a Pipeline, up to the first that the
    grid names, are fitted once, before the search. The constants of a `PrivateScree`, such as
    `clip` and `tau`, need no held-out people: one fit with the whole budget chooses them.

    If noise could explain all differences, the search warns and takes the safest candidate: the
    first of those with the most ``"auto"`` values.

    Parameters
    ----------
    estimator : one of this library's PCA or scree estimators or predictors, or a Pipeline of them
        The search sets each step's ``eps``, ``delta``, ``accountant`` and ``random_state``. A
        Pipeline may have ColumnTransformers. Its steps share the budget in the proportions that
        they have now. If it ends in a PCA, the grid may name only that step. If it is fitted, only
        its parameters count: the earlier fit is left out of the search's file, pickle and display.
    param_grid : dict or list of dicts
        As in ``GridSearchCV``. Each extra candidate makes all of them noisier.
    eps : float, default=1.0
        The privacy loss of the whole search and the refit.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    holdout : float, default=0.3
        The share of the people on which the candidates are compared.
    search_share : float, default=0.5
        The share of mu squared for the search. The refit gets the rest.
    score_bound : float, default=4.0
        How far one row's log-likelihood may count for or against a candidate.
    accountant : BudgetAccountant or None, default=None
        Charged once for each fit. None uses that of `estimator`, if it has one.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    best_params_ : dict
    best_index_ : int
        The winner's place in ``ParameterGrid(param_grid)``.
    best_estimator_ : estimator
        The refit. Its ``eps`` is the refit's share, and its ``privacy_`` is that of the search; in
        a Pipeline, each step has both.
    privacy_ : PrivacyReport
        The guarantee for everything here, `best_estimator_` included.

    Examples
    --------
    >>> from skdppca import PrivateGridSearch, PrivateScree
    >>> from skdppca.datasets import make_spiked
    >>> scree = PrivateScree(method="clipped", n_components=2)
    >>> search = PrivateGridSearch(scree, {"clip": [0.05, 80, 1e6]}, eps=2.0, delta=1e-6)
    >>> search.fit(make_spiked(4000, 6, random_state=0)[0]).best_params_
    {'clip': 80}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        holdout: float = 0.3,
        search_share: float = 0.5,
        score_bound: float = 4.0,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.eps = eps
        self.delta = delta
        self.holdout = holdout
        self.search_share = search_share
        self.score_bound = score_bound
        self.accountant = accountant
        self.random_state = random_state

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one is set on an unfitted copy of a fitted `estimator`.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self
        """
        if any(name.startswith("estimator__") for name in params):
            self.estimator = to_show(self.estimator)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "fit" in state:
            state["fit"]["attributes"]["best_params_"] = to_store(vars(self)["best_params_"])
        return state

    def _for_table(self, X: Any) -> tuple[Self, Reading]:
        twin = copy.copy(self)
        twin.estimator, columns = with_columns_listed(self.estimator, shell_of(X))
        return twin, twin._reading(columns)

    def _reading(self, columns: Sequence[Any] = ()) -> Reading:
        steps = [step for step in steps_of(self.estimator) if is_ours(step) or is_split(step)]
        if not steps:
            return Reading()
        return reading_of(steps[0], columns)._replace(y=reading_of(steps[-1]).y)

    def _plan(self, layout: Layout) -> Plan:
        check_between("holdout", self.holdout, 0, 1)
        check_between("search_share", self.search_share, 1e-6, 1 - 1e-6)
        check_between("score_bound", self.score_bound, 1e-100, 1e100)
        template = self._checked_steps(self.estimator, layout)
        training = max(min(round(layout.n * (1 - self.holdout)), layout.n - 1), 2)
        for params in self._grid():
            self._checked_steps(self._with(params), layout)
        candidates = [steps_of(self._candidate(params)) for params in self._grid()]
        for steps in candidates:
            # A candidate must suit the training part too, which has fewer rows.
            self._last_plan(steps, replace(layout, n=training))
            plan = self._last_plan(steps, layout)
        if all(any(_keeps_nothing(step) for step in steps[:-1]) for steps in candidates):
            raise ValueError(NO_COLUMNS)
        shared = min(self._untouched_steps(), *(len(steps) - 1 for steps in candidates))
        if len({_kind(steps[-1]) for steps in [template, *candidates]}) > 1:
            refuse("param_grid", "a grid that keeps the kind of the last step", self.param_grid)
        if isinstance(template[-1], Projection) and max(map(len, candidates)) > shared + 1:
            takes = "a grid for the last step alone, as likelihoods of other inputs do not compare"
            refuse("param_grid", takes, self.param_grid)
        release = partial(
            private_search,
            layout=layout,
            candidates=candidates,
            shared=shared,
            n_training=training,
            search_share=self.search_share,
            score_bound=self.score_bound,
            safest=int(np.argmax([_automatic_count(params) for params in self._grid()])),
        )
        given = [x.accountant for x in leaves([*template, *map(self._with, self._grid())])]
        own = {id(each): each for each in given if each is not None}
        if len(own) > 1 and self.accountant is None:
            refuse("accountant", "given, as the steps have different ones", None)
        accountant = next(iter(own.values()), None)
        return Plan(release, plan.prepare, accountant=accountant, least_rows=plan.least_rows)

    def _checked_steps(self, estimator: Any, layout: Layout) -> list[Any]:
        steps = steps_of(estimator)
        last_kinds = Projection | Regression | PrivateKMeans
        others = {type(x) for _, x in walk(estimator) if not (is_ours(x) or is_idle(x))}
        if not (steps and isinstance(steps[-1], last_kinds)) or others - {
            Pipeline,
            ColumnTransformer,
        }:
            refuse("estimator", _TAKES, self.estimator)
        for step in leaves(steps):
            if (layout.unit == "person" or layout.weighted) and not isinstance(step, FitsPersons):
                raise ValueError(f"{type(step).__name__} takes neither persons nor weights.")
        return steps

    def _last_plan(self, steps: list[Any], layout: Layout) -> Plan:
        plan = self._checked_plan(steps[-1], self._widest_output(steps[:-1], layout))
        if getattr(steps[-1], "scree", True) is None:
            raise no_variances("PrivateGridSearch")
        return plan

    def _widest_output(self, transformers: list[Any], layout: Layout) -> Layout:
        """Each is checked on the widest input that it can get."""
        for step in transformers:
            if is_split(step):
                layout = of_numbers(layout, self._widest_of_branches(step, layout))
                continue
            if not (is_ours(step) and hasattr(step, "_row_map")):
                refuse("estimator", _TAKES, self.estimator)
            self._checked_plan(step, layout)
            k: Any = getattr(step, "n_components", None)
            layout = of_numbers(layout, max(k, 1) if is_integer(k) else widest_encoding(layout, {}))
        return layout

    def _widest_of_branches(self, split: Any, layout: Layout) -> int:
        if split.transformer_weights:
            refuse("transformer_weights", "None within a search", split.transformer_weights)
        if layout.lazy:
            raise ValueError(
                "A ColumnTransformer cannot take a Dask table. Call its compute() first."
            )
        used = [branch for branch in branches_of(split, layout.columns) if branch.is_used]
        outputs = [self._widest_output(steps_of(x.transformer), layout.at(x.places)) for x in used]
        if not used or any(each.labelled for each in outputs):
            raise ValueError(
                "A ColumnTransformer in a search must give numbers. Keep at least one column, and "
                "give text and categories to PrivateOneHotEncoder, not to 'passthrough'."
            )
        # Whatever scikit-learn has against its names or settings must show before the charge.
        idle = [x._replace(transformer="passthrough") for x in branches_of(split, layout.columns)]
        assemble(clone(split), layout.names, layout.d, idle)
        return min(sum(each.d for each in outputs), max(MOST_ENCODED_COLUMNS, layout.d))

    def _checked_plan(self, step: Any, layout: Layout) -> Plan:
        check_eps(step.eps)
        _check_levels(step, layout)
        if step.eps == math.inf > self.eps:  # Some settings are for eps=inf alone.
            plan_for(clone(step).set_params(eps=self.eps, delta=self.delta), layout)
        if not (plan := plan_for(step, layout)).guaranteed:
            refuse("estimator", _TAKES, self.estimator)
        return plan

    def _untouched_steps(self) -> int:
        """How many steps come before the first that the grid names."""
        keys = {key.partition("__")[0] for params in self._grid() for key in params}
        count = 0
        for name, step in [] if "steps" in keys else getattr(self.estimator, "steps", []):
            if name in keys:
                break
            count += len(steps_of(step))
        return count

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        choice, report, best = fit.values, fit.privacy, self._winner(fit)
        for step, cost in zip(leaves(best), asked := costs(leaves(best)), strict=True):
            eps = cost and eps_from_mu(choice.mu * math.sqrt(cost / sum(asked)), report.delta)
            step.set_params(eps=eps or report.eps, delta=self.delta)
        params = self._grid()[choice.index]
        return {"best_index_": choice.index, "best_params_": params, "best_estimator_": best}

    def _winner(self, fit: Fit) -> Any:
        """Its parameters were chosen from the rows, so each step cost all that the search did."""
        best = self._candidate(self._grid()[fit.values.index])
        install_steps(steps_of(best), fit.values.refit, fit)
        return best

    def _doubts(self, fit: Fit) -> Shortfalls:
        return tuple(x for step in leaves(self._winner(fit)) for x in step._doubts(step._fit))

    def _grid(self) -> list[dict[str, Any]]:
        try:
            grid = list(ParameterGrid(to_show(self.param_grid)))
        except (TypeError, ValueError) as error:
            raise ValueError(f"param_grid must be as in GridSearchCV: {error}") from error
        named = {key.rpartition("__")[2] for params in grid for key in params}
        if not grid or _SET_BY_THE_SEARCH & named:
            takes = f"a grid with at least one candidate and none of {sorted(_SET_BY_THE_SEARCH)}"
            refuse("param_grid", takes, self.param_grid)
        return grid

    def _with(self, params: dict[str, Any]) -> Any:
        return clone(to_show(self.estimator)).set_params(**clone(params, safe=False))

    def _candidate(self, params: dict[str, Any]) -> Any:
        candidate = self._with(params)
        for step in filter(is_ours, steps := leaves(candidate)):
            step.set_params(random_state=self.random_state, accountant=None)
            if len(steps) == 1:
                step.set_params(eps=self.eps, delta=self.delta)
        return candidate

    @property
    def classes_(self) -> Any:
        return self._best().classes_

    def __sklearn_tags__(self) -> Tags:
        tags, steps = super().__sklearn_tags__(), steps_of(self.estimator)
        if steps and isinstance(steps[-1], Regression):
            last = get_tags(steps[-1])
            tags.estimator_type, tags.target_tags = last.estimator_type, last.target_tags
            tags.classifier_tags, tags.regressor_tags = last.classifier_tags, last.regressor_tags
            tags.transformer_tags = None
        return tags

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def transform(self, X: Any) -> Any:
        """Call the best estimator's `transform`."""
        return with_index(self, X, self._best().transform(X))

    predict = _delegated("predict", PrivateLogisticRegression)
    predict_proba = _delegated("predict_proba", PrivateLogisticRegression)
    decision_function = _delegated("decision_function", PrivateLogisticRegression)
    inverse_transform = _delegated("inverse_transform")
    score = _delegated("score")
    score_samples = _delegated("score_samples")
    get_covariance = _delegated("get_covariance")
    get_precision = _delegated("get_precision")
    get_feature_names_out = _delegated("get_feature_names_out")
    subspace_error = _delegated("subspace_error")
    component_errors = _delegated("component_errors")
    component_intervals = _delegated("component_intervals")
    scaled_loadings = _delegated("scaled_loadings")


# Only now: set_output wraps these as the class is made, and would drop the condition.
for _name in "transform", "fit_transform":
    setattr(PrivateGridSearch, _name, available_if(_transforms)(getattr(PrivateGridSearch, _name)))


def _check_levels(step: Any, layout: Layout) -> None:
    """A column of levels holds places in a private vocabulary, all of which one person can shift.

    So a step must never take it for numbers. Nor can it find levels in a column that has none.
    """
    reading, labelled = step._reading(), set(layout.labelled)
    named = reading.named_places(layout.columns)
    if named - labelled or (labelled - named and reading.text != "levels"):
        raise ValueError(
            f"{type(step).__name__} would not take the same columns for categories as the search, "
            "which reads X as the first step of `estimator` does. Every candidate must start with "
            "a step that reads it alike, and no later step may take categories."
        )


def _automatic_count(params: dict[str, Any]) -> int:
    return sum(is_one_of(value, ["auto"]) for value in params.values())


def _keeps_nothing(step: Any) -> bool:
    return getattr(step, "n_components", None) == 0


def _kind(step: Any) -> type:
    return Projection if isinstance(step, Projection) else type(step)
