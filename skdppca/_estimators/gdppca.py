"""g-DPPCA as a drop-in for scikit-learn's PCA."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from skdppca._estimators.base import FitsPersons, Plan
from skdppca._estimators.parameters import (
    check_solver_parameters,
    is_private,
    named_scree,
    projection_plan,
)
from skdppca._estimators.projection import ErrorEstimates, Projection
from skdppca._mechanisms.robust.directions import (
    SignSettings,
    classical_directions,
    sign_directions,
)
from skdppca._mechanisms.robust.projection import DirectionMethod, Shares
from skdppca._results import Fit, Layout
from skdppca._statistics.signs import tabulate
from skdppca._support.checks import (
    check_integer,
    check_length,
    check_option,
    is_number,
    is_one_of,
    refuse,
)
from skdppca._support.typing import Seed
from skdppca.privacy import BudgetAccountant

# These bear on accuracy only. Spatial signs lean on the centre.
_SHARES = {"kendall": Shares(), "spatial_sign": Shares(0.14, 0.73, 0.13)}


class GDPPCA(FitsPersons, ErrorEstimates, Projection):
    """Differentially private PCA that is robust to heavy tails and needs no bounds.

    The directions are the eigenvectors of a noisy matrix of generalized spatial signs (Kim and
    Jung 2025). ``(eps, delta)`` covers every fitted attribute. For classical PCA's answer, use
    `PrivatePCA`; its first argument is `n_components`, while the first here is `eps`.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    g : {"sph", "wins", "identity"} or callable, default="sph"
        The length that a difference of length s is given: 1, ``min(s, radius)``, s itself
        (classical PCA, only with ``eps=inf``), or a function of s. A function is tabulated on a
        public grid and clamped to ``[0, radius]``.
    n_components : int, float, "mle" or None, default=None
        A count, the share of the variance to keep, or ``"mle"`` to keep the components that stand
        clear of the noise. None keeps ``min(n_samples, n_features)``.
    radius : float or "auto", default="auto"
        The bound for ``"wins"`` and callables. ``"auto"`` is a private typical length.
    statistic : {"kendall", "spatial_sign"}, default="kendall"
        Signs of the differences between rows, or of the rows about the centre. The second has
        half the noise, but the centre's error swamps columns in far smaller units, so scale the
        table first. It falls back to the first if the private centre cannot be found.
    block_size : int, "auto" or None, default="auto"
        None uses all pairs, in quadratic time. An int uses the pairs in random blocks of that
        many rows, with the same noise. ``"auto"`` uses all pairs up to 4,096 rows.
    n_rounds : int, default=1
        With more than 1, later rounds first shrink the large directions already found. Use 3 when
        the variances span orders of magnitude, as in unscaled tables. It needs the default `g`
        and `statistic`.
    center : bool or array-like of shape (n_features,), default=True
        A private centre, the origin, or a public centre. Kendall's directions need no centre, so
        False gives the centred directions with variances about the origin. For uncentred PCA, use
        ``PrivatePCA(center=False)``.
    scree : {"adaptive", "clipped", "huber", "pmwm"} or None, default="adaptive"
        How the variances are released; see `PrivateScree`. None releases none.
    whiten : bool, default=False
        Whether `transform` scales the scores to unit variance.
    budget_split : dict or None, default=None
        Shares of mu squared for ``"center"``, ``"directions"`` and ``"scree"``, summing to 1.
    n_jobs : int or None, default=None
        Threads. None uses as many as BLAS may.
    verbose : int, default=0
        Whether to show progress bars.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer
        Accepted as in scikit-learn's PCA, and without effect.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal directions, each with its largest entry positive. They are in the order of
        `scatter_`'s eigenvalues, except where the variances clearly have another.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        As in scikit-learn's PCA.
    explained_variance_std_ : ndarray of shape (n_components,)
        How far the noise and the clipping may have moved each variance from that of these rows'
        scores, as a standard deviation. It leaves out sampling error.
    mean_ : ndarray of shape (n_features,)
        The centre.
    noise_variance_ : float
        The mean variance of the directions that were not kept.
    scatter_ : ndarray of shape (n_features, n_features)
        The released matrix, noise included. After several rounds, it is mapped back from the
        shrunken rows.
    statistic_ : {"kendall", "spatial_sign", "covariance"}
        Which matrix that is.
    radius_ : float
        The bound on the length of a sign.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    n_components_, n_samples_, n_features_in_, feature_names_in_
        As in scikit-learn's PCA.

    Examples
    --------
    >>> from skdppca import GDPPCA
    >>> from skdppca.datasets import make_spiked
    >>> X, _ = make_spiked(5000, 10, random_state=0)
    >>> pca = GDPPCA(eps=1.0, delta=1e-6, n_components=2)
    >>> pca.fit_transform(X).shape
    (5000, 2)
    >>> pca.privacy_.eps
    1.0
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        g: str | Callable[[Any], Any] = "sph",
        *,
        n_components: int | float | str | None = None,
        radius: float | str = "auto",
        statistic: str = "kendall",
        block_size: int | str | None = "auto",
        n_rounds: int = 1,
        center: Any = True,
        scree: str | None = "adaptive",
        whiten: bool = False,
        budget_split: Mapping[str, float] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.g = g
        self.n_components = n_components
        self.radius = radius
        self.statistic = statistic
        self.block_size = block_size
        self.n_rounds = n_rounds
        self.center = center
        self.scree = scree
        self.whiten = whiten
        self.budget_split = budget_split
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.accountant = accountant
        self.random_state = random_state

    def _plan(self, layout: Layout) -> Plan:
        check_solver_parameters(self)
        method, scree = self._method(), named_scree(self.scree)
        return projection_plan(self, layout, method, self._shares(), scree)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        own = {"statistic_": fit.values.statistic, "radius_": fit.values.radius}
        return super()._attributes(fit) | own

    def _method(self) -> DirectionMethod:
        if not (callable(self.g) or is_one_of(self.g, ["sph", "wins", "identity"])):
            refuse("g", "a function of a length", self.g, ["sph", "wins", "identity"])
        check_length("radius", self.radius)
        check_option("statistic", self.statistic, list(_SHARES))
        check_integer("block_size", self.block_size, 2, also=["auto", None])
        check_integer("n_rounds", self.n_rounds, 1, 10)
        if self.n_rounds > 1 and (self.g, self.statistic) != ("sph", "kendall"):
            # Shrinking would outdate a radius, and magnify the error of a centre.
            refuse("n_rounds", '1 unless g="sph" and statistic="kendall"', self.n_rounds)
        if self.g == "identity":
            if math.isfinite(self.eps):
                raise ValueError(
                    'g="identity" is unbounded, so it needs eps=inf. Use "sph" or "wins".'
                )
            return partial(classical_directions, about_mean=is_private(self.center))
        g = tabulate(self.g) if callable(self.g) else self.g
        radius = None if self.radius == "auto" else float(self.radius)
        settings = SignSettings(g, radius, self.statistic, self.block_size, self.n_rounds)
        return partial(sign_directions, settings=settings)

    def _shares(self) -> Shares:
        split = self.budget_split
        if split is None:
            return _SHARES[self.statistic]
        runs = {"center": is_private(self.center), "directions": True, "scree": bool(self.scree)}
        if not (
            isinstance(split, Mapping)
            and set(split) <= set(runs)
            and all(is_number(share) and share >= 0 for share in split.values())
            and all(split.get(step, 0) >= 1e-6 for step in runs if runs[step])
            and math.isclose(sum(split.values()), 1, abs_tol=1e-6)
        ):
            needed = [step for step in runs if runs[step]]
            takes = f"a dict of shares that sum to 1, positive for {needed}"
            refuse("budget_split", takes, split, [None])
        return Shares(split.get("center", 0.0), split["directions"], split.get("scree", 0.0))
