"""Baselines on the differences of disjoint pairs of rows."""

from typing import Any

from skdppca._checks import LONGEST, SHORTEST, check_between, check_integer, finite_array, refuse
from skdppca._estimators.from_scatter import ScatterProjection
from skdppca._estimators.projection import Directions, Projection
from skdppca._mechanisms.centre import Centre
from skdppca._mechanisms.rivals import geodesic_descent, spiked_covariance
from skdppca._rows import Rows
from skdppca._spectrum import fix_signs, top_eigenpairs
from skdppca._typing import Seed
from skdppca.privacy import Budget, BudgetAccountant


class GeodesicDescentPCA(Projection):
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

    _can_choose_rank = False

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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_steps", self.n_steps, 1, 10_000)
        check_between("step_size", self.step_size, 0, 1e6)

    def _directions(self, rows: Rows, centre: Centre, k: int, budget: Budget) -> Directions:
        basis, start = geodesic_descent(rows, k, self.n_steps, self.step_size, budget)
        mostly_noise = start.is_mostly_noise(top_eigenpairs(start.matrix, 1)[0][0])
        return Directions.without_spectrum(fix_signs(basis), mostly_noise)


class SpikedCovariancePCA(ScatterProjection):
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

    _can_choose_rank = False
    _has_guarantee = False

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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._extreme_eigenvalues()

    def _extreme_eigenvalues(self) -> tuple[float, float]:
        takes = "(largest, smallest), both positive and finite"
        pair = finite_array("eigenvalues", takes, self.eigenvalues)
        if pair.shape != (2,) or not SHORTEST < pair[1] <= pair[0] < LONGEST:
            refuse("eigenvalues", takes, self.eigenvalues)
        return float(pair[0]), float(pair[1])

    def _directions(self, rows: Rows, centre: Centre, k: int, budget: Budget) -> Directions:
        found = self._decompose(spiked_covariance(rows, k, *self._extreme_eigenvalues(), budget), k)
        # The projector on the whole space is the identity, which says nothing of directions.
        return Directions.without_spectrum(found.components, found.mostly_noise or 1 < k == rows.d)
