"""Baselines on centred rows that are clipped to a norm."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from skdppca._estimators.base import Plan
from skdppca._estimators.parameters import checked_rank, is_private, named_scree, projection_plan
from skdppca._estimators.projection import ErrorEstimates
from skdppca._mechanisms.robust import baselines
from skdppca._mechanisms.robust.projection import Shares
from skdppca._results import Fit, Layout
from skdppca._support.checks import check_integer, check_length, refuse
from skdppca._support.typing import Seed
from skdppca.baselines._base import Baseline
from skdppca.privacy import BudgetAccountant, mu_from_pure

_MOST_WORK = 1e11  # Each of the exponential mechanism's draws decomposes a matrix.


class _Clipped(Baseline):
    """The parameters of the three."""

    def __init__(
        self,
        eps: float = 1.0,
        delta: float = 1e-6,
        *,
        n_components: int | float | str | None = None,
        row_norm: float | str = "auto",
        center: Any = True,
        scree: str | None = "adaptive",
        whiten: bool = False,
        accountant: BudgetAccountant | None = None,
        random_state: Seed = None,
    ) -> None:
        self.eps = eps
        self.delta = delta
        self.n_components = n_components
        self.row_norm = row_norm
        self.center = center
        self.scree = scree
        self.whiten = whiten
        self.accountant = accountant
        self.random_state = random_state

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        return super()._attributes(fit) | {"row_norm_": fit.values.radius}


def _clipped_plan(
    estimator: _Clipped,
    layout: Layout,
    method: baselines.ClippedMethod,
    times_median: float,
    shares: Shares,
) -> Plan:
    """`times_median` is low, as high quantiles cost more in noise than they save in bias."""
    check_length("row_norm", estimator.row_norm)
    row_norm = None if isinstance(estimator.row_norm, str) else float(estimator.row_norm)
    directions = partial(
        baselines.clipped_directions, method=method, row_norm=row_norm, times_median=times_median
    )
    return projection_plan(estimator, layout, directions, shares, named_scree(estimator.scree))


class AnalyzeGaussPCA(ErrorEstimates, _Clipped):
    """Gaussian noise on the second moments of clipped rows (Dwork et al. 2014).

    Parameters
    ----------
    eps, delta, n_components, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    row_norm : float or "auto", default="auto"
        Centred rows are shortened to this norm. ``"auto"`` is 1.5 times a private median.

    Attributes
    ----------
    row_norm_ : float
        The norm used. The other attributes are those of `GDPPCA`.
    """

    def _plan(self, layout: Layout) -> Plan:
        return _clipped_plan(
            self, layout, baselines.analyze_gauss, times_median=1.5, shares=Shares()
        )


class InputPerturbationPCA(ErrorEstimates, _Clipped):
    """Gaussian noise on every clipped row, then ordinary PCA. It takes no Dask input.

    Parameters
    ----------
    eps, delta, n_components, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    row_norm : float or "auto", default="auto"
        Centred rows are shortened to this norm. ``"auto"`` is 0.6 times a private median.

    Attributes
    ----------
    row_norm_ : float
        The norm used. The other attributes are those of `GDPPCA`.
    """

    def _plan(self, layout: Layout) -> Plan:
        if layout.lazy:
            raise ValueError(
                "InputPerturbationPCA would have to collect a Dask table to add noise to each row. "
                "Use AnalyzeGaussPCA, or compute the table first."
            )
        method, shares = baselines.input_perturbation, Shares(noisy_directions=True)
        return _clipped_plan(self, layout, method, times_median=0.6, shares=shares)


class ExponentialPCA(_Clipped):
    """Directions drawn by the exponential mechanism (Chaudhuri, Sarwate and Sinha 2013).

    With ``delta=0`` it gives pure eps-DP, and each direction gets ``eps / n_components``. With
    ``delta > 0`` it is paid for in Gaussian DP, which is noisier when there are few components.

    This is the one mechanism whose noise is drawn in floating point. Its guarantee holds up to that
    rounding, so ``delta=0`` is not literally pure, and it is meant for comparisons.

    Parameters
    ----------
    eps, center, scree, whiten, accountant, random_state
        As in `GDPPCA`.
    delta : float, default=1e-6
        It may be 0 if `center` and `row_norm` are public and ``scree=None``.
    n_components : int or None, default=None
        Each component takes a part of the budget, so ask for few. Times the cube of the number of
        columns, it may be about 1e11 at most.
    row_norm : float or "auto", default="auto"
        Centred rows are shortened to this norm. ``"auto"`` is 0.8 times a private median.

    Attributes
    ----------
    row_norm_ : float
        The norm used. The other attributes are those of `GDPPCA`, without `scatter_`.

    Examples
    --------
    >>> from skdppca.datasets import make_spiked
    >>> pca = ExponentialPCA(1.0, 0, n_components=2, center=False, row_norm=6, scree=None)
    >>> pca.fit(make_spiked(random_state=0)[0]).privacy_.delta
    0.0
    """

    def _plan(self, layout: Layout) -> Plan:
        check_integer("n_components", self.n_components, 0, also=[None])
        shares = Shares(noisy_directions=True)
        plan = _clipped_plan(self, layout, baselines.exponential, times_median=0.8, shares=shares)
        private = is_private(self.center) or isinstance(self.row_norm, str) or self.scree
        if self.delta == 0 and private and math.isfinite(self.eps):
            takes = (
                "above 0 unless center is False or an array, row_norm is a number and scree is "
                "None, since the private ones use Gaussian noise"
            )
            refuse("delta", takes, self.delta)
        k = max(checked_rank(self.n_components, layout)[0], 1)
        if sum((layout.d - done) ** 3 for done in range(k)) > _MOST_WORK:
            raise ValueError(
                f"n_components={k} with {layout.d:,} columns is past the limit of ExponentialPCA, "
                f"which is about n_components * n_features**3 = {_MOST_WORK:g}. Ask for fewer."
            )
        return replace(plan, pure_mu=math.sqrt(k) * mu_from_pure(self.eps / k))
