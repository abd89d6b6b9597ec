"""A private SimpleImputer."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator
from skdppca._estimators.knowledge import known_of, one_for_each_column
from skdppca._estimators.parameters import least_rows
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.common.moments import private_moments
from skdppca._results import Fit, Layout, Moments, Outcome
from skdppca._support.typing import Array, RowMap, Seed
from skdppca._tables import Levels, Reading, map_rows, saturate, with_index
from skdppca.privacy import BudgetAccountant


class PrivateImputer(FitsPersons, OneToOneFeatureMixin, TransformerMixin, PrivateEstimator):
    """Fill missing cells with differentially private means, or with public constants.

    It brings a table with gaps to `GDPPCA`. Filling shrinks variances and correlations, so give
    `PrivatePCA` and `PrivateCovariance` the gaps themselves.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    fill_value : float, array-like of shape (n_features,) or None, default=None
        Public values to fill with. If given, the fit spends nothing.
    accountant, random_state
        As in `GDPPCA`.

    Attributes
    ----------
    statistics_ : ndarray of shape (n_features,)
        What each column is filled with.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_features_in_, feature_names_in_
        As in scikit-learn's SimpleImputer.

    Examples
    --------
    >>> from skdppca import PrivateImputer
    >>> PrivateImputer(fill_value=[0, 5]).fit_transform([[1, None], [None, 2]])
    array([[1., 5.],
           [0., 2.]])
    """

    statistics_: Array

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        fill_value: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.fill_value = fill_value
        self.accountant = accountant
        self.random_state = random_state

    def transform(self, X: Any) -> Any:
        """Fill each row's gaps. The output for sensitive rows is not private."""
        filled = self._row_map()[1]
        return with_index(self, X, map_rows(self, X, filled, self._reading(), keep_sparse=True))

    def _row_map(self) -> tuple[Levels, RowMap]:
        fit_of(self)
        fills = self.statistics_
        return {}, lambda values: np.where(np.isnan(values), fills, values)

    @property
    def _spends(self) -> bool:  # type: ignore[override]
        return self.fill_value is None

    def _reading(self) -> Reading:
        return Reading(missing=True, text="refuse")

    def _plan(self, layout: Layout) -> Plan:
        if self.fill_value is not None:
            fills = one_for_each_column("fill_value", self.fill_value, layout)
            moments = Moments(fills, None)
            return Plan(lambda rows, budget: Outcome(moments))
        known = known_of(layout)
        release = partial(private_moments, known=known, with_means=True, with_variances=False)
        return Plan(release, least_rows=least_rows(layout.d))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        return {"statistics_": saturate(fit.values.means, np.float64)}
