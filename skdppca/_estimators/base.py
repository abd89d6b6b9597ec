"""The order of every fit: check, read, charge, release, and only then change the estimator."""

import copy
import math
import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skdppca._checks import check_budget, refuse
from skdppca._rows import Rows, read_rows
from skdppca._typing import Seed
from skdppca.exceptions import PrivacyWarning, UtilityWarning
from skdppca.privacy import Budget, BudgetAccountant, PrivacyReport, Randomness, mu_from_eps
from skdppca.privacy._randomness import check_seed


class PrivateEstimator(BaseEstimator):
    """Subclasses extend the two checks and implement `_release`."""

    _most_columns: ClassVar[float] = math.inf
    _has_guarantee: ClassVar[bool] = True
    _can_be_pure: ClassVar[bool] = False

    accountant: BudgetAccountant | None
    eps: float
    delta: float
    random_state: Seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on X, spending ``(eps, delta)``. A fit that raises leaves the estimator as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The sensitive table, with one row for each unit of privacy. It is not changed.
        y : array-like of shape (n_samples,), optional
            Ignored, except as the group labels of `PrivateScoreHistogram`.

        Returns
        -------
        self
        """
        draft = self._with_python_scalars()
        for name in [name for name in vars(draft) if name.endswith("_")]:
            delattr(draft, name)
        draft._check_parameters()
        rows = draft._read(X, y)
        draft._check_shape(rows.n, rows.d)
        for message in draft._privacy_cautions(rows.n):
            warnings.warn(message, PrivacyWarning, stacklevel=2)
        if accountant := draft._payer():
            accountant._charge(type(self).__name__, draft._cost(rows))
        for message in draft._fit_rows(rows):
            warnings.warn(message, UtilityWarning, stacklevel=2)
        self.__dict__ = vars(draft) | self.get_params(deep=False)
        return self

    def _with_python_scalars(self) -> Self:
        """A copy without numpy scalars, whose narrow types would leak into sizes and scales."""
        twin = copy.copy(self)
        for name, value in self.get_params(deep=False).items():
            setattr(twin, name, value.item() if isinstance(value, np.generic) else value)
        return twin

    def _check_parameters(self) -> None:
        """Raise for any parameter that is wrong whatever the table."""
        check_budget(self.eps, self.delta, pure_allowed=self._can_be_pure)
        check_seed(self.random_state)
        if not isinstance(self._payer(), BudgetAccountant | None):
            refuse("accountant", "a BudgetAccountant", self._payer(), [None])

    def _payer(self) -> Any:
        return self.accountant

    def _read(self, X: Any, y: Any) -> Rows:
        rows, self._dtype = read_rows(self, X, self._most_columns)
        self._saw_sparse = sparse.issparse(X)
        return rows

    def _check_shape(self, n: int, d: int) -> None:
        """Raise for any parameter that does not suit a table of this shape."""

    def _privacy_cautions(self, n: int) -> list[str]:
        cautions = []
        if 10 < self.eps < math.inf:
            cautions.append(
                f"eps={self.eps:g} gives little privacy. The first argument is eps, "
                "not n_components."
            )
        if self.delta >= 1 / n and self.eps < math.inf:
            cautions.append(
                f"delta={self.delta:g} is at least 1/n = {1 / n:.3g}, which would allow a "
                "mechanism to publish whole rows. Choose a delta well below 1/n."
            )
        if not self._has_guarantee:
            cautions.append(f"{type(self).__name__} has no worst-case privacy guarantee.")
        if self.random_state is not None and self._payer():
            cautions.append(
                "A seeded fit is charged to the accountant, but it has no guarantee against anyone "
                "who knows the seed, and fits that share a seed share their noise. "
                "Use random_state=None for results that will be published."
            )
        return cautions

    def _mu(self, rows: Rows) -> float:
        """What the fit may spend. It depends on the parameters and the table's shape alone."""
        return mu_from_eps(self.eps, self.delta)

    def _cost(self, rows: Rows) -> PrivacyReport:
        """The guarantee, which is known before any statistic is computed."""
        delta, seeded = float(self.delta), self.random_state is not None
        if self._has_guarantee and self.eps < math.inf:
            return PrivacyReport(float(self.eps), delta, self._mu(rows), seeded, ())
        cause = "with eps=inf" if self._has_guarantee else "has no worst-case guarantee"
        return PrivacyReport(
            math.inf, delta, math.inf, seeded, (), (f"{type(self).__name__} {cause}",)
        )

    def _fit_rows(self, rows: Rows) -> list[str]:
        budget = Budget(self._mu(rows), Randomness(self.random_state, type(self).__name__))
        # A floating-point warning would tell of a row.
        with np.errstate(all="ignore"):
            shortfalls = self._release(rows, budget)
        self.privacy_ = replace(self._cost(rows), releases=budget.releases)
        return shortfalls

    def _release(self, rows: Rows, budget: Budget) -> list[str]:
        """Set the fitted attributes, and return the messages of any utility warnings."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "privacy_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def is_ours(estimator: Any) -> bool:
    """Whether this library wrote the estimator's class. A user's subclass can do anything."""
    written_here = type(estimator).__module__.startswith("skdppca.")
    return written_here and isinstance(estimator, PrivateEstimator)
