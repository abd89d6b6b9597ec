"""A private LogisticRegression."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from skdppca._estimators.base import Plan
from skdppca._estimators.knowledge import listed_levels
from skdppca._estimators.own_values import to_store
from skdppca._estimators.parameters import least_rows
from skdppca._estimators.regression import Regression
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.common.levels import MOST_FOUND_LEVELS
from skdppca._mechanisms.predictors.logistic import ClassWeights, private_logistic
from skdppca._results import Fit, Layout
from skdppca._statistics.predicting import class_logits
from skdppca._support.checks import LONGEST, SHORTEST, is_number, is_one_of, listed, refuse
from skdppca._support.typing import Array, Seed
from skdppca._tables import Level, as_level, by_name, with_labels
from skdppca._tables.targets import class_places
from skdppca.privacy import BudgetAccountant


class PrivateLogisticRegression(ClassifierMixin, Regression):
    """Differentially private logistic regression for two or more classes.

    It needs no bounds, no scaled input and no learning rate, and takes gaps and text columns. A gap
    counts as its column's mean. A row whose label is missing, or is not a class, is left out.
    With too few people for the noise, the chances fade toward the classes' shares.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person, target included. ``inf`` turns
        privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    classes : sequence or None, default=None
        The public list of classes. Do not read it from ``y``, as a rare label would show its
        person. None spends a little on finding the frequent ones; a boolean dtype needs neither.
        Classes are text, numbers or booleans, so convert dates, intervals and the like to text.
    class_weight : None, "balanced" or dict, default=None
        How much each class counts: alike, in inverse proportion to its released share, or as a
        dict from labels gives it. With noise, a weight is applied by adding its logarithm to the
        class's log odds. That is what weighting does to a model that fits, and it adds no noise.
    bounds, categories, public_rows : optional
        What is public of the columns of X, as in `PrivatePCA`. None is needed.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted. If none was frequent enough, it is ``[-1]``. If only 0 or only 1 was, it has both.
    coef_ : ndarray of shape (1, n_encoded_features) or (n_classes, n_encoded_features)
        In the table's own units. Two classes have one row, which is for the second.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    encoded_feature_names_ : ndarray of str
        The columns of `coef_`: the numeric ones, then the levels.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateLogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> model = PrivateLogisticRegression(eps=1.0).fit(X, X[:, 0] > X[:, 1])
    >>> model.predict([[2, 0, 0], [0, 2, 0]])
    array([ True, False])
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        classes: Any = None,
        class_weight: Any = None,
        bounds: Any = None,
        categories: Any = None,
        public_rows: Any = None,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.classes = classes
        self.class_weight = class_weight
        self.bounds = bounds
        self.categories = categories
        self.public_rows = public_rows
        self.accountant = accountant
        self.random_state = random_state

    def decision_function(self, X: Any) -> Any:
        """Return each row's logits, or for two classes that of the second."""
        single = fit_of(self).values.slopes.shape[0] == 1
        return self._map(X, lambda logits: logits[:, 0] if single else logits)

    def predict_proba(self, X: Any) -> Any:
        """Return each row's chance of each class. On sensitive rows this is not private."""
        k = len(fit_of(self).values.classes)
        return self._map(X, lambda logits: softmax(class_logits(logits, k), axis=1))

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest class. On sensitive rows this is not private."""
        if isinstance(places := self._likeliest(X), np.ndarray):
            return self.classes_[places]
        return places.map_blocks(self.classes_.take, dtype=self.classes_.dtype)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the rows that have a label, matched as in `fit`. Not private."""
        predicted = np.asarray(self._likeliest(X))
        places = class_places(y, self.classes_, len(predicted))
        weights = (places >= 0) * np.asarray(1.0 if sample_weight is None else sample_weight)
        return float(accuracy_score(places, predicted, sample_weight=weights))

    def _likeliest(self, X: Any) -> Any:
        k = len(fit_of(self).values.classes)
        return self._map(X, lambda logits: class_logits(logits, k).argmax(axis=1)).astype(int)

    def _plan(self, layout: Layout) -> Plan:
        classes = (0, 1) if self.classes is None and layout.boolean_target else self._listed()
        release = partial(
            private_logistic,
            known=self._known(layout),
            classes=classes,
            class_weight=self._class_weight(classes),
        )
        prepare = partial(with_labels, listed=classes is not None)
        return Plan(release, prepare=prepare, least_rows=least_rows(layout.d + 1))

    def _class_weight(self, classes: tuple[Level, ...] | None) -> ClassWeights:
        if is_one_of(given := self.class_weight, [None, "balanced"]):
            return given
        is_dict = isinstance(given, Mapping)
        if not (is_dict and all(is_number(x) and SHORTEST < x < LONGEST for x in given.values())):
            refuse(
                "class_weight", "a dict from labels to positive numbers", given, [None, "balanced"]
            )
        weights = {as_level(label): float(weight) for label, weight in given.items()}
        if classes and (unknown := [label for label in weights if label not in classes]):
            raise ValueError(f"class_weight names labels that are no class: {listed(unknown)}.")
        return weights

    def _listed(self) -> tuple[Level, ...] | None:
        if (given := to_store(self.classes)) is None:
            return None
        levels = listed_levels(given)
        if not 2 <= len(levels) == len(set(levels) - {None}) <= MOST_FOUND_LEVELS:
            refuse(
                "classes", f"a list of 2 to {MOST_FOUND_LEVELS:,} distinct labels", given, [None]
            )
        # A saved model could give no other label back. NumPy counts a duration as an integer.
        if any(
            isinstance(x, np.timedelta64) or not isinstance(x, str | Real | np.bool_) for x in given
        ):
            refuse("classes", "text, numbers or booleans; convert other labels to text", given)
        return tuple(by_name(levels))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        given = to_store(self.classes)
        given = (False, True) if given is None and fit.layout.boolean_target else given
        labels = dict(zip(levels, given, strict=True)) if (levels := listed_levels(given)) else {}
        classes = [labels.get(level, level) for level in fit.values.classes or [-1]]
        return super()._attributes(fit) | {"classes_": _as_array(classes)}


def _as_array(labels: list[Any]) -> Array:
    """NumPy would turn numbers among text into text, and integers from 2**63 into floats."""
    array = np.array(labels)
    if array.dtype.kind == "f" and all(isinstance(label, Integral) for label in labels):
        return np.array(labels, np.uint64 if min(labels) >= 0 else object)
    return array if array.tolist() == labels else np.array(labels, object)
