"""Parameter search whose choice is inside the guarantee."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.base import MetaEstimatorMixin, TransformerMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skdppca._checks import check_between, refuse
from skdppca._estimators.base import PrivateEstimator, is_ours
from skdppca._estimators.model import no_variances
from skdppca._estimators.projection import Projection
from skdppca._rows import Rows
from skdppca._statistics.votes import score_advantages
from skdppca._typing import Seed
from skdppca.privacy import Budget, BudgetAccountant, eps_within, mu_from_eps

_SET_BY_THE_SEARCH = {"eps", "delta", "accountant", "random_state"}
_KNOWN_OF_THE_TABLE = {"n_features_in_", "feature_names_in_", "_dtype", "_saw_sparse"}


def _best_has(method: str) -> Callable[[Any], bool]:
    return lambda search: hasattr(search.estimator, method)


class PrivateGridSearch(MetaEstimatorMixin, TransformerMixin, PrivateEstimator):
    """Choose parameters by held-out likelihood, with the choice inside ``(eps, delta)``.

    The candidates share a budget on a random part of the rows. The other rows, being disjoint,
    spend that same budget on one noisy comparison. The winner is refitted on all rows.

    Parameters
    ----------
    estimator : GDPPCA, PrivateScree or a baseline with a worst-case guarantee
        Its ``eps``, ``delta``, ``accountant`` and ``random_state`` are set by the search.
    param_grid : dict or list of dicts
        As in ``GridSearchCV``. Each extra candidate makes all of them noisier.
    eps : float, default=1.0
        The privacy loss of the whole search and the refit.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    holdout : float, default=0.3
        The share of the rows on which the candidates are compared.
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
        The refit. Its own report leaves out the search.
    privacy_ : PrivacyReport
        The guarantee for everything here, `best_estimator_` included.

    Examples
    --------
    >>> from skdppca import PrivateGridSearch, PrivateScree
    >>> from skdppca.datasets import make_spiked
    >>> scree = PrivateScree(method="clipped", n_components=2)
    >>> search = PrivateGridSearch(scree, {"clip": [0.05, 80, 1e6]}, eps=2.0, delta=1e-6)
    >>> search.fit(make_spiked(4000, 6)[0]).best_params_
    {'clip': 80}
    """

    _most_columns = Projection._most_columns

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

    def _payer(self) -> Any:
        return (
            getattr(self.estimator, "accountant", None)
            if self.accountant is None
            else self.accountant
        )

    def _grid(self) -> list[dict[str, Any]]:
        try:
            grid = list(ParameterGrid(self.param_grid))
        except (TypeError, ValueError) as error:
            raise ValueError(f"param_grid must be as in GridSearchCV: {error}") from error
        if not grid or any(_SET_BY_THE_SEARCH & set(params) for params in grid):
            takes = f"a grid with at least one candidate and none of {sorted(_SET_BY_THE_SEARCH)}"
            refuse("param_grid", takes, self.param_grid)
        return grid

    def _candidate(self, params: dict[str, Any], mu: float, seed: int | None = None) -> Projection:
        budget = {"eps": eps_within(mu, self.delta), "delta": self.delta, "accountant": None}
        params = clone(params, safe=False)
        candidate = clone(self.estimator).set_params(**params, **budget, random_state=seed)
        return candidate._with_python_scalars()

    def _candidates_to_check(self) -> list[Projection]:
        grid = self._grid()
        least = min(self.search_share / len(grid), 1 - self.search_share) / 2
        mu = mu_from_eps(self.eps, self.delta) * math.sqrt(least)
        return [self._candidate(params, mu) for params in grid]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_between("holdout", self.holdout, 0, 1)
        check_between("search_share", self.search_share, 1e-6, 1 - 1e-6)
        check_between("score_bound", self.score_bound, 1e-100, 1e100)
        ours = is_ours(self.estimator) and isinstance(self.estimator, Projection)
        if not (ours and self.estimator._has_guarantee):
            takes = "one of this library's PCA or scree estimators, with a worst-case guarantee"
            refuse("estimator", takes, self.estimator)
        for candidate in self._candidates_to_check():
            candidate._check_parameters()
            if candidate._scree() is None:
                raise no_variances("PrivateGridSearch")

    def _training_rows(self, n: int) -> int:
        return max(min(round(n * (1 - self.holdout)), n - 1), 2)

    def _check_shape(self, n: int, d: int) -> None:
        for candidate in self._candidates_to_check():
            candidate._check_shape(self._training_rows(n), d)

    def _release(self, rows: Rows, budget: Budget) -> list[str]:
        randomness, grid = budget.randomness, self._grid()

        def fitted(params: dict[str, Any], part: Rows, mu: float) -> tuple[Projection, list[str]]:
            # A candidate shows its seed, so an unseeded search must not derive any.
            seed = randomness.integer(2**128) if randomness.seeded else None
            candidate = self._candidate(params, mu, seed)
            for name in _KNOWN_OF_THE_TABLE & set(vars(self)):
                setattr(candidate, name, getattr(self, name))
            return candidate, candidate._fit_rows(part)

        training, held_out = rows.split(self._training_rows(rows.n), randomness.shuffler())
        selection = budget.part(self.search_share)
        shares = selection.on_other_rows("candidates").parts(len(grid))
        scorers = [
            fitted(params, training, share.mu)[0]._log_likelihood()
            for params, share in zip(grid, shares, strict=True)
        ]
        votes = selection.gaussian(
            "selection", score_advantages(held_out, scorers, self.score_bound)
        )
        self.best_index_ = int(votes.argmax())
        self.best_params_ = grid[self.best_index_]
        self.best_estimator_, shortfalls = fitted(self.best_params_, rows, budget.mu)
        return shortfalls

    def _fit_rows(self, rows: Rows) -> list[str]:
        shortfalls = super()._fit_rows(rows)
        releases = self.privacy_.releases + self.best_estimator_.privacy_.releases
        self.privacy_ = replace(self.privacy_, releases=releases)
        return shortfalls

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    def transform(self, X: Any) -> Any:
        """Call the best estimator's `transform`."""
        return self._best().transform(X)

    def inverse_transform(self, X: Any) -> Any:
        """Call the best estimator's `inverse_transform`."""
        return self._best().inverse_transform(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Call the best estimator's `score`."""
        return self._best().score(X)

    def score_samples(self, X: Any) -> Any:
        """Call the best estimator's `score_samples`."""
        return self._best().score_samples(X)

    def get_covariance(self) -> Any:
        """Call the best estimator's `get_covariance`."""
        return self._best().get_covariance()

    def get_precision(self) -> Any:
        """Call the best estimator's `get_precision`."""
        return self._best().get_precision()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Call the best estimator's `get_feature_names_out`."""
        return self._best().get_feature_names_out(input_features)

    @available_if(_best_has("subspace_error"))
    def subspace_error(self) -> float:
        """Call the best estimator's `subspace_error`."""
        return self._best().subspace_error()
