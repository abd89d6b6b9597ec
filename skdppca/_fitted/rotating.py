"""Scores after a rotation."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from skdppca._analysis import loadings
from skdppca._analysis.rotation import ROTATIONS, congruences, rotation_matrix
from skdppca._analysis.shortfalls import Code, Shortfalls, in_runs
from skdppca._estimators.base import is_ours, pooling, warn
from skdppca._estimators.branches import is_split
from skdppca._estimators.own_values import to_show
from skdppca._estimators.projection import Projection
from skdppca._estimators.state import settings_of
from skdppca._estimators.walk import Continuation, copied, opened, selects_nothing
from skdppca._fitted.composition import privacy_spent, repeated_steps
from skdppca._fitted.inputs import component_names
from skdppca._format import schema
from skdppca._format.kinds import require
from skdppca._pickled import blank
from skdppca._results import Rotation
from skdppca._statistics.model import floored_variances
from skdppca._support.checks import check_flag, check_option, refuse
from skdppca._support.typing import Array
from skdppca._tables import Reading, map_rows, row_products, with_index
from skdppca.privacy import PrivacyReport

FAIR_CONGRUENCE = 0.85  # below this, two factors are not taken to be alike
_MOST_FACTORS = 100


class RotatedPCA(Continuation, TransformerMixin, BaseEstimator):
    """A fitted PCA after a rotation. `skdppca.rotate` makes it, and lists its attributes."""

    _rotation: Rotation

    def fit(self, X: Any = None, y: Any = None, **ignored: Any) -> Self:
        """Do nothing and spend nothing, so that it can stand in a pipeline that is then fitted."""
        return self

    def transform(self, X: Any) -> Any:
        """Return each row's factor scores, which have variance 1. They are not private."""
        weights, scores = self._weights, self.source_.transform(X)
        rotated = map_rows(
            self, scores, lambda x: row_products(x, weights), Reading(), width=len(weights)
        )
        return with_index(self, X, rotated)

    def fit_transform(self, X: Any, y: Any = None, **ignored: Any) -> Any:
        """As `transform`. Like any fit, it refuses no level, as that would tell of one person."""
        return pooling(self).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return "RC1", "RC2", and so on, for the rotated components."""
        return np.array(component_names(self.n_components_, "RC"), dtype=object)

    @property
    def privacy_(self) -> PrivacyReport:
        return getattr(self.source_, "privacy_", None) or privacy_spent(self.source_)

    def _shortfalls(self) -> Shortfalls:
        unstable = np.flatnonzero(self.congruence_ < FAIR_CONGRUENCE)
        return Code.UNSTABLE_FACTORS.when(len(unstable), components=in_runs(unstable + 1))

    def _install(self, source: Any, rotation: Rotation) -> Self:
        pca, inverse = opened(source)[-1], np.linalg.pinv(rotation.matrix)
        subspace = pca._subspace()
        self.source_, self._rotation, self.rotation_ = source, rotation, rotation.method
        self.loadings_ = loadings.scaled(subspace) @ rotation.matrix
        self.factor_correlations_ = (inverse @ inverse.T).clip(-1, 1)
        self.congruence_, self.n_components_ = rotation.congruences, len(inverse)
        deviations = np.sqrt(floored_variances(subspace, "rotate")[0]) / pca._whitening(subspace)
        self._weights = inverse.T / deviations[:, None]
        for name, holder in (
            ("n_features_in_", source),
            ("feature_names_in_", source),
            ("encoded_feature_names_", pca),
        ):
            self.__dict__.update({name: getattr(holder, name)} if hasattr(holder, name) else {})
        return self

    def _stored(self) -> dict[str, Any]:
        return {"rotation": schema.ROTATION.write(self._rotation)}

    @classmethod
    def _restored(cls, source: Any, stored: Any) -> Self:
        pca = opened(source)[-1]
        require(isinstance(pca, Projection), "what was rotated", "a PCA")
        schema.ROTATION.check(stored, "rotation", {"k": pca.n_components_})
        return cls()._install(source, schema.ROTATION.read(stored))

    def __reduce_ex__(self, protocol: Any) -> Any:
        settings = {
            x: y for x, y in settings_of(self).items() if x not in ("_rotation", "_weights")
        }
        state = {"source": self.source_, "settings": settings, **self._stored()}
        return blank, ("skdppca:RotatedPCA",), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state["settings"])
        self._install(state["source"], schema.ROTATION.read(state["rotation"]))

    def __sklearn_clone__(self) -> Self:
        """It stays fitted, and shares its source."""
        twin = type(self)()
        twin.__dict__ = vars(self) | copy.deepcopy(settings_of(self))
        return twin

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"rotate({self.source_!r}, {self.rotation_!r}, normalize={self._rotation.normalize})"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = opened(self.source_)[0].__sklearn_tags__().input_tags
        return tags


def rotate(fitted: Any, rotation: str = "varimax", *, normalize: bool = True) -> RotatedPCA:
    """Rotate a fitted PCA, and return a transformer to the factors' scores. This costs no budget.

    Parameters
    ----------
    fitted : one of this library's PCA estimators, or a search or Pipeline that ends in one
        It may have up to 100 components. The result holds a copy, which a later fit leaves alone.
    rotation : {"varimax", "promax", "oblimin"}, default="varimax"
        The last two let the factors be correlated.
    normalize : bool, default=True
        Kaiser's normalization, which gives every column an equal say, as in SPSS and in R's
        ``varimax``. Note that `scaled_loadings` does not normalize unless it is asked to.

    Returns
    -------
    RotatedPCA
        It can be saved and reported. In a pipeline, its ``fit`` does nothing.

        - ``transform`` takes the rows that `fitted` takes, and gives scores of variance 1.
        - ``loadings_``, of shape (n_features, n_factors), is the pattern matrix.
        - ``factor_correlations_`` are those of the scores.
        - ``congruence_`` has, for each factor, Tucker's coefficient to expect between its loadings
          and those without privacy noise. From 0.95 they count as equal. A `UtilityWarning` names
          any under 0.85. It is 1 for a baseline that releases no matrix, of which nothing is known.
        - ``privacy_`` is the guarantee of `fitted`.

    Examples
    --------
    >>> from skdppca import PrivatePCA
    >>> from skdppca.datasets import make_spiked
    >>> X, _ = make_spiked(20_000, 6, random_state=0)
    >>> rotate(PrivatePCA(2).fit(X), "oblimin").transform(X).std(axis=0).round()
    array([1., 1.])
    """
    check_option("rotation", rotation, ROTATIONS)
    check_flag("normalize", normalize)
    steps = opened(fitted)
    if not (steps and is_ours(pca := steps[-1]) and isinstance(pca, Projection)):
        if hasattr(fitted, "param_grid") and not hasattr(fitted, "best_estimator_"):
            raise NotFittedError("Fit the search before you rotate it.")
        takes = "a PCA of this library, or a search or Pipeline that ends in one"
        refuse("fitted", takes + "; for a covariance, use PrivatePCA.from_covariance", fitted)
    if causes := repeated_steps(fitted):
        raise ValueError(f"A copy would hide why this is not private: {causes}")
    subspace = pca._subspace()
    if not 0 < pca.n_components_ <= _MOST_FACTORS:
        raise ValueError(
            f"A rotation takes 1 to {_MOST_FACTORS} components, not {pca.n_components_}."
        )
    with np.errstate(all="ignore"):
        matrix = rotation_matrix(loadings.scaled(subspace), rotation, normalize=normalize)
        expected = np.nan_to_num(congruences(subspace, rotation, normalize=normalize))
    result = RotatedPCA()._install(
        copied(fitted, _drop_earlier_fits), Rotation(rotation, bool(normalize), matrix, expected)
    )
    warn(result._shortfalls(), stacklevel=2)
    return result


def _drop_earlier_fits(step: Any) -> None:
    if is_split(step):  # It fitted copies of these, which may have had fits of their own.
        vars(step).update({x: to_show(y) for x, y in vars(step).items() if not x.endswith("_")})
        step.transformers_ = [
            (name, to_show(each) if selects_nothing(columns) else each, columns)
            for name, each, columns in step.transformers_
        ]
