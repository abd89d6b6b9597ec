"""A private StandardScaler."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator
from skdppca._estimators.knowledge import known_of
from skdppca._mechanisms.common.moments import private_moments
from skdppca._results import Fit, Layout
from skdppca._support.checks import check_flag
from skdppca._support.typing import RowMap, Seed
from skdppca._tables import Levels, Reading, map_rows, saturate, with_index
from skdppca.privacy import BudgetAccountant


class PrivateStandardScaler(FitsPersons, OneToOneFeatureMixin, TransformerMixin, PrivateEstimator):
    """Standardize columns by differentially private means and standard deviations.

    It replaces ``StandardScaler``, whose exact means would undo the privacy of a pipeline. A
    `UtilityWarning` names any column whose scale could not be found within the budget; without
    bounds, that includes constant columns, which are left in their own units. Missing cells are
    ignored in `fit` and kept in `transform`.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    with_mean : bool, default=True
        Whether to centre. Sparse input gives sparse output only without centring.
    with_std : bool, default=True
        Whether to scale.
    bounds : (low, high), dict or None, default=None
        As in `PrivatePCA`.
    copy : bool, default=True
        Accepted as in scikit-learn's StandardScaler, and without effect. X is never changed.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,) or None
        None if neither centring nor scaling.
    var_, scale_ : ndarray of shape (n_features,) or None
        The variance and its root. They are 1 for a column that seems to have one value, and None
        if not scaling.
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
        copy: bool = True,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.with_mean = with_mean
        self.with_std = with_std
        self.bounds = bounds
        self.copy = copy
        self.accountant = accountant
        self.random_state = random_state

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Centre and scale each row, keeping its gaps. On sensitive rows this is not private."""
        return with_index(self, X, self._map(X, self._row_map()[1]))

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Undo `transform`."""
        shift, scale = self._affine()
        return self._map(X, lambda values: values * scale + shift, self.n_features_in_)

    def _row_map(self) -> tuple[Levels, RowMap]:
        shift, scale = self._affine()
        return {}, lambda values: (values - shift) / scale

    def _map(self, X: Any, function: RowMap, width: int | None = None) -> Any:
        reading, sparse = self._reading(), not self.with_mean
        return map_rows(
            self, X, function, reading, width=width, cell_by_cell=True, keep_sparse=sparse
        )

    def _reading(self) -> Reading:
        return Reading(missing=True)

    def _affine(self) -> tuple[Any, Any]:
        check_is_fitted(self)
        return self.mean_ if self.with_mean else 0.0, self.scale_ if self.with_std else 1.0

    def _plan(self, layout: Layout) -> Plan:
        check_flag("with_mean", self.with_mean)
        check_flag("with_std", self.with_std)
        check_flag("copy", self.copy)
        release = partial(
            private_moments,
            known=known_of(layout, self.bounds),
            with_means=self.with_mean,
            with_variances=self.with_std,
        )
        return Plan(release)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        means, variances = (
            x if x is None else saturate(x, np.float64)
            for x in (fit.values.means, fit.values.variances)
        )
        return {
            "n_samples_seen_": fit.layout.n,
            "mean_": means,
            "var_": variances,
            "scale_": None if variances is None else np.where(variances > 0, variances**0.5, 1.0),
        }
