"""What `evaluate` returns. It is fitted on a model's outputs, and never sees the model."""

from functools import partial
from typing import Any

from skdppca._estimators.base import FitsPersons, Plan, PrivateEstimator
from skdppca._estimators.knowledge import listed_levels
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.predictors import scores
from skdppca._results import Fit, Layout
from skdppca._support.typing import Array, Seed
from skdppca._tables import Reading, with_labels, with_numeric_target
from skdppca.privacy import BudgetAccountant

_LEAST_ROWS = 10  # over mu: with fewer, the noise in a count is a good part of all the rows


class Evaluation(FitsPersons, PrivateEstimator):
    """A model's differentially private scores. `skdppca.evaluate` makes it, and lists its parts."""

    def __init__(
        self,
        task: str = "distances",
        *,
        classes: Any = None,
        eps: float = 1.0,
        delta: float = 1e-6,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.task = task
        self.classes = classes
        self.eps = eps
        self.delta = delta
        self.accountant = accountant
        self.random_state = random_state

    @property
    def scores(self) -> dict[str, float]:
        released = fit_of(self).values
        return dict(zip(released.names, released.values.tolist(), strict=True))

    @property
    def scores_std(self) -> dict[str, float]:
        return dict(zip(self.scores, fit_of(self).values.errors.tolist(), strict=True))

    @property
    def confusion_matrix(self) -> Array:
        if (counts := fit_of(self).values.confusion) is None:
            raise AttributeError("Only a classifier's evaluation has a confusion_matrix.")
        return counts

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if not self.__sklearn_is_fitted__():
            return super().__repr__(N_CHAR_MAX)
        shown = (f"{x}={self.scores[x]:.4g} ± {std:.2g}" for x, std in self.scores_std.items())
        return f"Evaluation({', '.join(shown)})"

    def _reading(self) -> Reading:
        return Reading(y=self.task != "distances")

    def _plan(self, layout: Layout) -> Plan:
        if self.task == "distances":
            return Plan(scores.distance_scores, least_rows=_LEAST_ROWS)
        if self.task == "regression":
            return Plan(scores.regression_scores, with_numeric_target, least_rows=_LEAST_ROWS)
        release = partial(scores.classifier_scores, classes=listed_levels(self.classes))
        return Plan(release, partial(with_labels, listed=True), least_rows=_LEAST_ROWS)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        return {"n_samples_": fit.layout.n}
