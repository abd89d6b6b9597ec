"""Parameter search whose choice is inside the guarantee."""

from dataclasses import replace
from functools import partial, wraps
from typing import Any

from sklearn.base import MetaEstimatorMixin, TransformerMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator, install, is_ours, plan_for
from skdppca._estimators.pca import PrivatePCA
from skdppca._estimators.projection import Projection
from skdppca._mechanisms.common.selection import private_choice
from skdppca._records import Fit, Layout
from skdppca._statistics.model import no_variances
from skdppca._support.checks import check_between, refuse
from skdppca._support.typing import Seed
from skdppca._tables import Reading, with_index
from skdppca.privacy import BudgetAccountant, eps_from_mu

_SET_BY_THE_SEARCH = {"eps", "delta", "accountant", "random_state"}
_TAKES = "one of this library's PCA or scree estimators, with a worst-case guarantee"


def _delegated(name: str) -> Any:
    """A method that calls the best estimator's, and exists if the estimator has it."""

    def method(self: "PrivateGridSearch", *args: Any, **options: Any) -> Any:
        return getattr(self._best(), name)(*args, **options)

    like = getattr(PrivatePCA, name)
    method = wraps(like, assigned=["__name__"], updated=[])(method)  # for its signature
    method.__doc__ = f"Call the best estimator's `{name}`."
    return available_if(lambda search: hasattr(search.estimator, name))(method)


class PrivateGridSearch(FitsPersons, MetaEstimatorMixin, TransformerMixin, PrivateEstimator):
    """Choose parameters by held-out likelihood, with the choice inside ``(eps, delta)``.

    The candidates share a budget on a random part of the people. The others, being disjoint, spend
    that same budget on one noisy comparison. The winner is refitted on all rows.

    Parameters
    ----------
    estimator : PrivatePCA, GDPPCA, PrivateScree or a baseline with a worst-case guarantee
        Its ``eps``, ``delta``, ``accountant`` and ``random_state`` are set by the search.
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
        The refit. Its ``eps`` is the refit's share, and its ``privacy_`` is that of the search.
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

    def _reading(self) -> Reading:
        # Candidates with other levels would have likelihoods that cannot be compared.
        own = self.estimator._reading() if is_ours(self.estimator) else Reading()
        return Reading(own.missing, "parse" if own.text == "parse" else "refuse")

    def _plan(self, layout: Layout) -> Plan:
        check_between("holdout", self.holdout, 0, 1)
        check_between("search_share", self.search_share, 1e-6, 1 - 1e-6)
        check_between("score_bound", self.score_bound, 1e-100, 1e100)
        if not (is_ours(self.estimator) and isinstance(self.estimator, Projection)):
            refuse("estimator", _TAKES, self.estimator)
        by_person = layout.unit == "person" or layout.weighted
        if by_person and not isinstance(self.estimator, FitsPersons):
            raise ValueError(f"{type(self.estimator).__name__} takes neither persons nor weights.")
        training = max(min(round(layout.n * (1 - self.holdout)), layout.n - 1), 2)
        candidates = []
        for params in self._grid():
            candidate = self._candidate(params, self.eps)
            # A candidate must suit the training part too, which has fewer rows.
            if not plan_for(candidate, replace(layout, n=training)).guaranteed:
                refuse("estimator", _TAKES, self.estimator)
            if getattr(candidate, "scree", True) is None:
                raise no_variances("PrivateGridSearch")
            plan = plan_for(candidate, layout)
            candidates.append(plan.release)
        release = partial(
            private_choice,
            candidates=candidates,
            n_training=training,
            search_share=self.search_share,
            score_bound=self.score_bound,
        )
        return Plan(release, accountant=self.estimator.accountant, least_rows=plan.least_rows)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        choice, report = fit.values, fit.privacy
        params, eps = self._grid()[choice.index], eps_from_mu(choice.mu, report.delta)
        best = self._candidate(params, eps or report.eps)
        # Its parameters were chosen from the rows, so it cost all that the search did.
        install(best, replace(fit, values=choice.refit.values))
        return {"best_index_": choice.index, "best_params_": params, "best_estimator_": best}

    def _doubts(self, fit: Fit) -> Shortfalls:
        return self.estimator._doubts(replace(fit, values=fit.values.refit.values))

    def _grid(self) -> list[dict[str, Any]]:
        try:
            grid = list(ParameterGrid(self.param_grid))
        except (TypeError, ValueError) as error:
            raise ValueError(f"param_grid must be as in GridSearchCV: {error}") from error
        if not grid or any(_SET_BY_THE_SEARCH & set(params) for params in grid):
            takes = f"a grid with at least one candidate and none of {sorted(_SET_BY_THE_SEARCH)}"
            refuse("param_grid", takes, self.param_grid)
        return grid

    def _candidate(self, params: dict[str, Any], eps: float) -> Projection:
        fixed = {"eps": eps, "delta": self.delta, "random_state": self.random_state}
        return clone(self.estimator).set_params(
            **clone(params, safe=False), **fixed, accountant=None
        )

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def transform(self, X: Any) -> Any:
        """Call the best estimator's `transform`."""
        return with_index(self, X, self._best().transform(X))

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
