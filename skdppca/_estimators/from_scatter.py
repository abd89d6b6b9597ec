"""Projections whose directions are the eigenvectors of a released matrix."""

from sklearn.utils.validation import check_is_fitted

from skdppca import _spectrum
from skdppca._estimators.projection import Directions, Projection
from skdppca._spectrum import Scatter


class ScatterProjection(Projection):
    def _decompose(self, scatter: Scatter, k: int) -> Directions:
        self.scatter_ = scatter.matrix
        self._scatter_noise, self._noise_gain = scatter.noise, scatter.gain
        values, vectors = _spectrum.top_eigenpairs(scatter.matrix, max(k, 1))
        shares = _spectrum.variance_shares(values[:k], scatter.matrix, scatter.noise)
        return Directions(
            _spectrum.fix_signs(vectors[:k]), shares, scatter.is_mostly_noise(values[0])
        )

    def subspace_error(self) -> float:
        """Estimate how far the privacy noise turned the components. This costs no budget.

        It leaves out sampling error and, for methods that use the centre, the centre's error.
        Values above about 0.5 say only that the subspace is poorly determined, as when the last
        component kept is nearly tied with the next.

        Returns
        -------
        float
            The expected sine of the largest angle between the span of `components_` and the span
            that the same method would find without noise in `scatter_`.
        """
        check_is_fitted(self)
        if not hasattr(self, "scatter_"):  # The directions were public.
            return 0.0
        return _spectrum.expected_sin_theta(
            self.scatter_, self._scatter_noise, self._noise_gain, self.n_components_
        )
