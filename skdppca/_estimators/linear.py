"""A private LinearRegression."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from skdppca._analysis.least_squares import least_squares
from skdppca._estimators.base import Plan, adopt, warn
from skdppca._estimators.covariance import released_covariance
from skdppca._estimators.parameters import least_rows
from skdppca._estimators.regression import Regression
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.predictors.linear import private_linear
from skdppca._results import Fit, Layout
from skdppca._support.checks import check_between, column_places, is_number, is_one_of, refuse
from skdppca._support.typing import Array, Seed
from skdppca._tables import with_numeric_target
from skdppca.privacy import BudgetAccountant


class PrivateLinearRegression(RegressorMixin, Regression):
    """Least squares from a differentially private covariance of the columns and the target.

    It needs no bounds and no scaled input, and takes gaps and text columns. A row whose target is
    missing is left out. In `predict`, a gap gets its expected value given the row's other cells.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person, target included. ``inf`` turns
        privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    alpha : "auto" or float, default="auto"
        A ridge, which is added to the diagonal of the columns' correlation matrix. "auto" sizes
        it to the noise in each direction, so at ``eps=inf`` the fit is ``LinearRegression``'s.
    bounds, categories, public_rows : optional
        What is public of the columns of X, as in `PrivatePCA`. None is needed.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    coef_ : ndarray of shape (n_encoded_features,)
        In the table's own units. Only the differences between a category's levels have a meaning.
    intercept_ : float
    encoded_feature_names_ : ndarray of str
        The columns of `coef_`: the numeric ones, then the levels.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateLinearRegression
    >>> X = np.random.default_rng(0).normal(size=(20_000, 3))
    >>> y = 2 * X[:, 0] - X[:, 1] + X[:, 2]
    >>> PrivateLinearRegression(eps=1.0).fit(X[:, :2], y).coef_.round()
    array([ 2., -1.])
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        alpha: float | str = "auto",
        bounds: Any = None,
        categories: Any = None,
        public_rows: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.alpha = alpha
        self.bounds = bounds
        self.categories = categories
        self.public_rows = public_rows
        self.accountant = accountant
        self.random_state = random_state

    @classmethod
    def from_covariance(cls, fitted: Any, target: Any, *, alpha: float | str = "auto") -> Self:
        """Regress one column of a fitted `PrivateCovariance` on the others. This costs no budget.

        Parameters
        ----------
        fitted : PrivateCovariance
        target : str or int
            The name or position of a numeric column.
        alpha : "auto" or float, default="auto"

        Returns
        -------
        PrivateLinearRegression
            Fitted to the table without that column, with the `privacy_` of its source.
        """
        source = released_covariance(fitted)
        layout, levels = source.layout, source.values.levels or {}
        (place,) = column_places("target", [target], layout.columns)
        if place in levels or layout.d < 2:
            refuse("target", "a numeric column, with at least one other beside it", target)
        privacy = source.privacy
        model = cls(privacy.eps, privacy.delta, alpha=alpha, accountant=fitted.accountant)
        model._check_alpha()
        others = {at - (at > place): kept for at, kept in levels.items()}
        encoded_place = place - sum(at < place for at in levels)
        n = layout.effective or layout.n
        with np.errstate(all="ignore"):
            found = least_squares(source.values, encoded_place, others, alpha, n)
        rest = layout.at([at for at in range(layout.d) if at != place])
        fit = replace(source, layout=replace(rest, target=layout.display_names[place]))
        fit = replace(fit, values=found.values)
        warn(adopt(model, fit, found.shortfalls), stacklevel=2)
        return model

    def predict(self, X: Any) -> Any:
        """Predict each row's target. On sensitive rows this is not private."""
        return self._map(X, lambda values: values[:, 0])

    def coef_intervals(self, level: float = 0.95) -> tuple[Array, Array]:
        """Return intervals for the population's coefficients. This costs no budget.

        They cover the privacy noise, the ridge's bias and the sampling error together. They assume
        a linear model. Its errors may have unequal variances, except after `from_covariance`.

        Parameters
        ----------
        level : float, default=0.95

        Returns
        -------
        low, high : ndarray of shape (n_encoded_features,)
        """
        model = fit_of(self).values
        check_between("level", level, 0, 1)
        margins = ndtri((1 + level) / 2) * model.errors / model.scales
        return self.coef_ - margins, self.coef_ + margins

    def _check_alpha(self) -> None:
        alpha: Any = self.alpha
        if not (is_one_of(alpha, ["auto"]) or (is_number(alpha) and 0 <= alpha < math.inf)):
            refuse("alpha", "a finite number from 0", alpha, ["auto"])

    def _plan(self, layout: Layout) -> Plan:
        self._check_alpha()
        release = partial(private_linear, known=self._known(layout), alpha=self.alpha)
        return Plan(release, prepare=with_numeric_target, least_rows=least_rows(layout.d + 1))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        shared = super()._attributes(fit)
        return shared | {"coef_": shared["coef_"][0], "intercept_": float(shared["intercept_"][0])}
