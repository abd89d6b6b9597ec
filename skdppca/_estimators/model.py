"""What a fitted projection can do. It uses released values, and maps each row on its own."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skdppca._estimators.base import PrivateEstimator
from skdppca._rows import map_rows, saturate
from skdppca._statistics.signs import squared_norms
from skdppca._typing import Array
from skdppca.exceptions import NoVariancesError

_NEED_VARIANCES = frozenset(
    {
        "explained_variance_",
        "explained_variance_ratio_",
        "explained_variance_std_",
        "noise_variance_",
        "singular_values_",
    }
)


def no_variances(what: str) -> NoVariancesError:
    return NoVariancesError(
        f'{what} needs variances, and scree=None releases none. Use scree="adaptive".'
    )


class ProjectionModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PrivateEstimator):
    """The methods of scikit-learn's PCA."""

    whiten: bool
    components_: Array
    mean_: Array
    n_components_: int
    # Floored float64 variances: one a component, then that of each remaining direction, if any.
    _variances: Array | None

    def transform(self, X: Any) -> Any:
        """Project the rows on the components. The scores of sensitive rows are not private.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)

        Returns
        -------
        scores : array of shape (n_samples, n_components_)
            A lazy Dask array if X is a Dask collection.
        """
        check_is_fitted(self)
        mean, basis = self.mean_, self.components_.T / self._whitening()
        return map_rows(self, X, lambda chunk: (chunk - mean) @ basis)

    def inverse_transform(self, X: Any) -> Any:
        """Map scores back to the original columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)

        Returns
        -------
        X_original : array of shape (n_samples, n_features)
        """
        check_is_fitted(self)
        mean, basis = self.mean_, self.components_ * self._whitening()[:, None]
        return map_rows(self, X, lambda chunk: chunk @ basis + mean, width=self.n_components_)

    def score_samples(self, X: Any) -> Any:
        """Return each row's Gaussian log-likelihood. On sensitive rows it is not private.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)

        Returns
        -------
        log_likelihood : array of shape (n_samples,)
        """
        check_is_fitted(self)
        return map_rows(self, X, self._log_likelihood())

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`. On sensitive rows it is not private."""
        scores = self.score_samples(X).astype(np.float64)
        with np.errstate(over="ignore"):
            return max(float(scores.mean()), -float(np.finfo(np.float64).max))

    def get_covariance(self) -> Array:
        """Return the model's covariance, in which no variance is below its noise level."""
        return self._power_of_covariance("get_covariance", 1)

    def get_precision(self) -> Array:
        """Return the inverse of `get_covariance`."""
        return self._power_of_covariance("get_precision", -1)

    def _model(self, what: str) -> tuple[Array, Array, float]:
        """The components, their variances, and the variance of each remaining direction."""
        check_is_fitted(self)
        if self._variances is None:
            raise no_variances(what)
        k = self.n_components_
        return self.components_.astype(np.float64), self._variances[:k], self._variances[-1]

    def _whitening(self) -> Array:
        return np.sqrt(self._model("whiten")[1]) if self.whiten else np.ones(self.n_components_)

    def _log_likelihood(self) -> Any:
        components, variances, rest = self._model("score")
        mean, (k, d) = self.mean_, components.shape
        constant = d * math.log(2 * math.pi) + np.log(variances).sum() + (d - k) * math.log(rest)

        def log_likelihood(chunk: Array) -> Array:
            offsets = chunk - mean
            scores = offsets @ components.T
            distances = squared_norms(scores / np.sqrt(variances))
            if k < d:
                distances += squared_norms(offsets - scores @ components) / rest
            return -(np.fmin(distances, np.inf) + constant) / 2

        return log_likelihood

    def _power_of_covariance(self, what: str, power: int) -> Array:
        components, variances, rest = self._model(what)
        k, d = components.shape
        matrix = (components.T * variances**power) @ components
        if k < d:
            matrix += (np.eye(d) - components.T @ components) * rest**power
        return saturate(matrix, self.components_.dtype)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _NEED_VARIANCES and self.__sklearn_is_fitted__():
                raise no_variances(name)
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
