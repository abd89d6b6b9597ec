"""Baselines on the differences of disjoint pairs of rows."""

from dataclasses import replace
from functools import partial
from typing import Any

from skdppca._estimators.base import Plan
from skdppca._estimators.parameters import named_scree, projection_plan
from skdppca._estimators.projection import ErrorEstimates
from skdppca._mechanisms.robust.baselines import geodesic_descent, spiked_covariance
from skdppca._mechanisms.robust.projection import Shares
from skdppca._results import Layout
from skdppca._support.checks import (
    LONGEST,
    SHORTEST,
    check_between,
    check_integer,
    finite_array,
    refuse,
)
from skdppca._support.typing import Seed
from skdppca.baselines._base import Baseline
from skdppca.privacy import BudgetAccountant


class GeodesicDescentPCA(Baseline):
    """Noisy descent on the least absolute deviations from a subspace (Maunu, Yu and Lerman 2022).

    Parameters
    ----------
    eps, delta, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    n_components : int or None, default=None
    n_steps : int, default=10
        Full-batch steps. They share half of the directions' budget; the start gets the other half.
    step_size : float, default=0.3

    Attributes
    ----------
    components_, explained_variance_, mean_, privacy_
        These and the other attributes are those of `GDPPCA`, without `scatter_`.
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        n_components: int | None = None,
        n_steps: int = 10,
        step_size: float = 0.3,
        center: Any = True,
        scree: str | None = "adaptive",
        whiten: bool = False,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.n_components = n_components
        self.n_steps = n_steps
        self.step_size = step_size
        self.center = center
        self.scree = scree
        self.whiten = whiten
        self.accountant = accountant
        self.random_state = random_state

    def _plan(self, layout: Layout) -> Plan:
        check_integer("n_components", self.n_components, 0, also=[None])
        check_integer("n_steps", self.n_steps, 1, 10_000)
        check_between("step_size", self.step_size, 0, 1e6)
        method = partial(geodesic_descent, steps=self.n_steps, step_size=self.step_size)
        return projection_plan(self, layout, method, Shares(), named_scree(self.scree))


class SpikedCovariancePCA(ErrorEstimates, Baseline):
    """Noise on the top projector of a spiked covariance (Cai, Xia and Zha 2024). Not for release.

    Its sensitivity holds only with high probability, for Gaussian rows with the given eigenvalues.
    So it has no worst-case guarantee: it warns, its report has infinite eps, and accountants refuse
    it. It finds a subspace, in which the components are in no particular rotation.

    Parameters
    ----------
    eps, delta, center, scree, whiten, accountant, random_state
        As in `GDPPCA`. `eps` and `delta` size the noise.
    n_components : int or None, default=None
        The number of spikes.
    eigenvalues : (largest, smallest)
        Of the covariance matrix. They are required, and must be public.

    Attributes
    ----------
    components_, explained_variance_, mean_, privacy_
        These and the other attributes are those of `GDPPCA`.
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        n_components: int | None = None,
        eigenvalues: tuple[float, float] | None = None,
        center: Any = True,
        scree: str | None = "adaptive",
        whiten: bool = False,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.n_components = n_components
        self.eigenvalues = eigenvalues
        self.center = center
        self.scree = scree
        self.whiten = whiten
        self.accountant = accountant
        self.random_state = random_state

    def _plan(self, layout: Layout) -> Plan:
        check_integer("n_components", self.n_components, 0, also=[None])
        takes = "(largest, smallest), both positive and finite"
        pair = finite_array("eigenvalues", takes, self.eigenvalues)
        if pair.shape != (2,) or not SHORTEST < pair[1] <= pair[0] < LONGEST:
            refuse("eigenvalues", takes, self.eigenvalues)
        method = partial(spiked_covariance, largest=float(pair[0]), smallest=float(pair[1]))
        plan = projection_plan(self, layout, method, Shares(), named_scree(self.scree))
        return replace(plan, guaranteed=False)
