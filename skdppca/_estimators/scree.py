"""Private variances along private, public or given directions."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from skdppca._estimators.base import FitsPersons, Plan
from skdppca._estimators.parameters import check_width, least_rows, projector
from skdppca._estimators.projection import ErrorEstimates, Projection
from skdppca._mechanisms.robust.directions import SignSettings, given_directions, sign_directions
from skdppca._mechanisms.robust.projection import Projector, Shares, private_projection
from skdppca._mechanisms.scree.settings import Scree
from skdppca._results import Fit, Layout
from skdppca._statistics import model
from skdppca._support.checks import finite_array, is_one_of, refuse
from skdppca._support.typing import Array, Seed
from skdppca.privacy import BudgetAccountant

# These bear on accuracy only.
_SHARES = Shares(center=0.1, directions=0.3, scree=0.6)


class PrivateScree(FitsPersons, ErrorEstimates, Projection):
    """The differentially private variances of principal components.

    Each variance is a private mean of squared scores. ``(eps, delta)`` covers every fitted
    attribute. Every ``"auto"`` is chosen privately and scales with the data.

    Parameters
    ----------
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    method : {"adaptive", "clipped", "huber", "pmwm"}, default="adaptive"
        One joint release with whole rows clipped, or for each variance a clipped mean, a Huber
        mean (Yu, Ren and Zhou 2024) or a winsorized mean (Ramsay and Spicker 2025).
    n_components : int, float, "mle" or None, default=None
        As in `GDPPCA`. None keeps every direction.
    directions : "private", "identity" or array-like of shape (k, n_features), default="private"
        g-DPPCA within the same budget; the columns themselves, when they are scores already; or
        public orthonormal rows.
    center : bool or array-like of shape (n_features,), default=True
        A private centre, the origin, or a public centre.
    monotone : bool, default=True
        Whether to make the variances decrease, by pooling neighbours that are out of order.
    whiten : bool, default=False
        Whether `transform` scales the scores to unit variance.
    clip : float or "auto", default="auto"
        For "clipped": the largest squared score.
    tau : float or "auto", default="auto"
        For "huber": where the loss turns linear, in the units of a squared score.
    mu0, eta0 : float, default=0.0 and 1.0
        For "huber": the start and the step size of the descent.
    n_steps : int or "auto", default="auto"
        For "huber": the number of steps. "auto" is ``ln(n_samples)``, rounded down. The steps
        after the descent has arrived are averaged, unless both this and `tau` are given.
    n_blocks : int or "auto", default="auto"
        For an automatic `tau`: about how many groups vote on the second moment.
    k_min_m2, k_max_m2 : int, default=-40 and 40
        For an automatic `tau`: the powers of two voted on, in units of a private scale.
    m2_frac : float, default=0.05
        For an automatic `tau`: the share of the method's budget for that vote.
    bounds : (low, high) or "auto", default="auto"
        For "pmwm": where to look for the quantiles of the squared scores.
    beta : float, default=1.05
        For "pmwm": the growth of the steps of that search.
    trim_const : float, default=10.0
        For "pmwm": the least number of rows to winsorize in each tail.
    eta : float or "auto", default="auto"
        For "pmwm": the least share of them. "auto" is 0.01 if `bounds` are given, and else 0.
    split_mode : bool, default=False
        For "pmwm": whether to take the quantiles and the mean from separate halves of the rows.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. A seed is for tests: whoever knows it can remove the noise.

    Attributes
    ----------
    explained_variance_, explained_variance_std_ : ndarray of shape (n_components,)
        The variances, and how far the noise and the clipping may have moved each, as a standard
        deviation. A `UtilityWarning` names those of which much was clipped away.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Shares of the total variance of the table that was fitted.
    pve_ : ndarray of shape (n_components,)
        Shares of the kept variances alone, which sum to 1.
    components_, mean_, n_components_, noise_variance_, singular_values_, privacy_
        As in `GDPPCA`.

    Examples
    --------
    >>> from skdppca import PrivateScree
    >>> from skdppca.datasets import make_spiked
    >>> X, _ = make_spiked(50_000, 6, random_state=0)
    >>> PrivateScree(method="clipped", n_components=2).fit(X).explained_variance_.round()
    array([10.,  5.])
    """

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        method: str = "adaptive",
        *,
        n_components: int | float | str | None = None,
        directions: Any = "private",
        center: Any = True,
        monotone: bool = True,
        whiten: bool = False,
        clip: float | str = "auto",
        tau: float | str = "auto",
        mu0: float = 0.0,
        eta0: float = 1.0,
        n_steps: int | str = "auto",
        n_blocks: int | str = "auto",
        k_min_m2: int = -40,
        k_max_m2: int = 40,
        m2_frac: float = 0.05,
        bounds: Any = "auto",
        beta: float = 1.05,
        trim_const: float = 10.0,
        eta: float | str = "auto",
        split_mode: bool = False,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.method = method
        self.n_components = n_components
        self.directions = directions
        self.center = center
        self.monotone = monotone
        self.whiten = whiten
        self.clip = clip
        self.tau = tau
        self.mu0 = mu0
        self.eta0 = eta0
        self.n_steps = n_steps
        self.n_blocks = n_blocks
        self.k_min_m2 = k_min_m2
        self.k_max_m2 = k_max_m2
        self.m2_frac = m2_frac
        self.bounds = bounds
        self.beta = beta
        self.trim_const = trim_const
        self.eta = eta
        self.split_mode = split_mode
        self.accountant = accountant
        self.random_state = random_state

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return how well the variances match those of X's scores. It is not private.

        With r the ratio of the two for each component, it is minus the sum of ``r - 1 - ln(r)``,
        so 0 is best. Unlike a likelihood, it leaves out the noise in the directions, and so lets
        ``GridSearchCV`` tune `clip` and `tau`. It cannot choose `n_components`.
        """
        subspace = self._subspace()
        standardized, components = model.standardizer(subspace), subspace.components
        deviations = np.sqrt(model.floored_variances(subspace, "score")[0])
        scores = self._map(X, lambda values: standardized(values)[0] @ components.T / deviations)
        with np.errstate(all="ignore"):
            squares = np.asarray(scores, np.float64) ** 2
            ratios = np.nan_to_num(np.average(squares, axis=0, weights=sample_weight))
            return model.mean_score(np.array([np.sum(1 + np.log(ratios) - ratios)]))

    def _plan(self, layout: Layout) -> Plan:
        release = partial(private_projection, settings=self._projector(layout))
        width = layout.d if is_one_of(self.directions, ["private"]) else 1  # Others get no noise.
        return Plan(release, least_rows=least_rows(width))

    def _projector(self, layout: Layout) -> Projector:
        check_width(self, layout)
        scree = Scree(**{field.name: getattr(self, field.name) for field in fields(Scree)})
        if is_one_of(self.directions, ["private"]):
            signs = partial(sign_directions, settings=SignSettings())
            return projector(self, layout, signs, _SHARES, scree)
        components, shares = self._public_directions(layout.d), _SHARES._replace(directions=0)
        given = partial(given_directions, components=components)
        return projector(self, layout, given, shares, scree, len(components))

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        attributes = super()._attributes(fit)
        ratios = attributes["explained_variance_ratio_"]
        return attributes | {"pve_": ratios / (ratios.sum() or 1)}

    def _public_directions(self, d: int) -> Array:
        if is_one_of(self.directions, ["identity"]):
            return np.eye(d)
        takes = f'"private", "identity" or an array of orthonormal rows with {d} columns'
        rows = finite_array("directions", takes, self.directions)
        if rows.ndim != 2 or rows.shape[1] != d or not len(rows) or np.abs(rows).max() > 2:
            refuse("directions", takes, self.directions)
        if np.abs(rows @ rows.T - np.eye(len(rows))).max() > 1e-6:
            refuse("directions", takes, self.directions)
        return rows
