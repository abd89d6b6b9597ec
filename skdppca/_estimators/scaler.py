"""A private StandardScaler."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdppca._checks import LONGEST, SHORTEST, check_flag, finite_array, refuse
from skdppca._estimators.base import PrivateEstimator
from skdppca._mechanisms.columns import bounded_moments, exact_moments, unbounded_moments
from skdppca._rows import Rows, column_names, map_rows
from skdppca._typing import Array, Seed
from skdppca.privacy import Budget, BudgetAccountant


class PrivateStandardScaler(OneToOneFeatureMixin, TransformerMixin, PrivateEstimator):
    """Standardize columns by differentially private means and standard deviations.

    It replaces ``StandardScaler``, whose exact means would undo the privacy of a pipeline. A
    `UtilityWarning` names any column whose scale could not be found within the budget; without
    bounds, that includes constant columns, which are left in their own units.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ by replacing one row. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    with_mean : bool, default=True
        Whether to centre. Sparse input gives sparse output only without centring.
    with_std : bool, default=True
        Whether to scale.
    bounds : (low, high) or None, default=None
        Public bounds, each a number or one for each column; `fit` clips to them. Tight bounds
        save the budget of the search. Loose ones cost more than no bounds.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,) or None
        None if neither centring nor scaling.
    var_, scale_ : ndarray of shape (n_features,) or None
        The variance, never below its noise level, and its root. None if not scaling.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_samples_seen_, n_features_in_, feature_names_in_
        As in scikit-learn's StandardScaler.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateStandardScaler
    >>> X = np.random.default_rng(0).normal([0, 1e6], [1, 1000], size=(20_000, 2))
    >>> PrivateStandardScaler(eps=1.0).fit_transform(X).std(axis=0).round()
    array([1., 1.])
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        with_mean: bool = True,
        with_std: bool = True,
        bounds: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.with_mean = with_mean
        self.with_std = with_std
        self.bounds = bounds
        self.accountant = accountant
        self.random_state = random_state

    def transform(self, X: Any) -> Any:
        """Centre and scale each row. The output for sensitive rows is not private."""
        shift, scale = self._affine()
        keep_sparse = sparse.issparse(X) and not self.with_mean
        return map_rows(self, X, lambda chunk: (chunk - shift) / scale, keep_sparse=keep_sparse)

    def inverse_transform(self, X: Any) -> Any:
        """Undo `transform`."""
        shift, scale = self._affine()
        keep_sparse = sparse.issparse(X) and not self.with_mean
        return map_rows(
            self, X, lambda chunk: chunk * scale + shift, self.n_features_in_, keep_sparse
        )

    def _affine(self) -> tuple[Any, Any]:
        check_is_fitted(self)
        return self.mean_ if self.with_mean else 0.0, self.scale_ if self.with_std else 1.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("with_mean", self.with_mean)
        check_flag("with_std", self.with_std)

    def _check_shape(self, n: int, d: int) -> None:
        if self.bounds is not None:
            self._public_bounds(d)

    def _public_bounds(self, d: int) -> tuple[Array, Array]:
        takes = f"None or (low, high), each one finite number or {d}, with low < high"
        try:
            low, high = (np.broadcast_to(finite_array("bounds", takes, b), d) for b in self.bounds)
        except (TypeError, ValueError):
            refuse("bounds", takes, self.bounds)
        half_width = high / 2 - low / 2
        if not ((half_width > SHORTEST) & (half_width < LONGEST)).all():
            refuse("bounds", f"{takes} and a width from {SHORTEST:g} to {LONGEST:g}", self.bounds)
        return low, high

    def _release(self, rows: Rows, budget: Budget) -> list[str]:
        self.n_samples_seen_ = rows.n
        self.mean_: Array | None = None
        self.var_: Array | None = None
        self.scale_: Array | None = None
        if not (self.with_mean or self.with_std):
            return []
        if self.bounds is not None:
            moments = bounded_moments(rows, *self._public_bounds(rows.d), self.with_std, budget)
        elif math.isinf(self.eps):
            moments = exact_moments(rows, self.with_std, budget)
        else:
            moments = unbounded_moments(rows, self.with_std, budget)

        self.mean_, self.var_ = moments.means, moments.variances
        if self.var_ is not None:
            self.scale_ = np.where(self.var_ > 0, np.sqrt(self.var_), 1.0)
        lost = [name for name, ok in zip(column_names(self), moments.found, strict=True) if not ok]
        if not lost:
            return []
        return [
            f"The scale of columns {lost} could not be found within the budget. They may be "
            "constant or nearly so. Use more rows, fewer columns, a larger eps or tight bounds."
        ]
