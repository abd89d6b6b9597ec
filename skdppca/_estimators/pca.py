"""Classical PCA, a little noisier."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from skdppca._analysis import synthetic
from skdppca._analysis.components import Analysis, principal_components
from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import (
    FitsPersons,
    HandlesUnknown,
    Plan,
    adopt,
    check_handle_unknown,
    sampler,
    warn,
)
from skdppca._estimators.covariance import PrivateCovariance, released_covariance
from skdppca._estimators.knowledge import (
    doubts_of_categories,
    known_of,
    levels_by_column,
    names_after_encoding,
    reading_levels,
    widest_encoding,
)
from skdppca._estimators.parameters import (
    check_memory,
    check_solver_parameters,
    check_width,
    checked_rank,
    is_private,
    least_rows,
    public_centre,
)
from skdppca._estimators.projection import ErrorEstimates, Projection
from skdppca._estimators.state import fit_of
from skdppca._mechanisms.classical import low_rank
from skdppca._mechanisms.classical.pca import private_pca
from skdppca._results import Fit, Layout
from skdppca._support.checks import check_flag, is_integer, is_one_of, refuse
from skdppca._support.typing import Array, Seed
from skdppca._tables import Reading, encoded_width, saturate
from skdppca.privacy import BudgetAccountant

_FOR_CATEGORIES = "Pass standardize=True to analyse categories with the numbers, or drop them."


class PrivatePCA(FitsPersons, HandlesUnknown, ErrorEstimates, Projection):
    """A differentially private estimate of what scikit-learn's ``PCA`` computes.

    It takes a raw table, with no bounds, scaler or budget split, and its error goes to zero as
    the budget grows. Like ``PCA``, it follows outliers that are many enough to show through the
    noise; `GDPPCA` does not. The first argument is `n_components`, while that of `GDPPCA` is `eps`.

    Cells may be missing: each moment is then estimated from the rows that have both of its columns,
    and `transform` fills a row's gaps with their conditional means. With `standardize`, a frame may
    have text, categorical or enum columns, and the result is factor analysis of mixed data.

    Parameters
    ----------
    n_components : int, float, "mle", "parallel" or None, default=None
        A count, the share of the variance to keep, or ``"mle"`` to keep the components that stand
        clear of the noise. ``"parallel"``, which needs `standardize`, is Horn's parallel analysis.
        It keeps those above what independent columns would give with the same sampling error and
        privacy noise. None keeps ``min(n_samples, n_features)``. A small count is the most
        accurate, as the budget is aimed at those directions. Past 10,000 columns, and up to
        1,000,000, it must be such a count.
    eps : float, default=1.0
        The privacy loss, for tables that differ in one person. ``inf`` turns privacy off.
    delta : float, default=1e-6
        In (0, 1), and well below ``1 / n_samples``.
    standardize : bool, default=False
        Whether to estimate ``make_pipeline(StandardScaler(), PCA())``. The components and the
        variances are then in standardized units, and `transform` still takes raw rows.
    winsorize : bool, default=True
        With `standardize`, whether `transform` caps each cell at `limits_`, as the fit did, so that
        the scores vary as the model says. False makes it linear. `score_samples` never caps.
    center : bool or array-like of shape (n_features,), default=True
        The private mean, the origin, or a public centre. About the origin, the components are
        those of ``TruncatedSVD``, and the variances are second moments.
    bounds : (low, high), dict or None, default=None
        Public bounds, to which `fit` clips: each one number or one for each column, or a dict from
        some columns to ``(low, high)``. Tight ones help a small table a little, and loose ones
        do no harm. Boolean columns need none. The fit warns if many cells lie outside them.
    categories : dict or None, default=None
        From some columns to their public levels, with None for a missing cell. It also marks
        integer codes as categories. The levels of other text columns are found privately, as by
        `PrivateOneHotEncoder`.
    handle_unknown : {"infrequent", "error"}, default="infrequent"
        Whether `transform` and the scores pool a level that the fit did not name, or refuse it, as
        in `PrivateOneHotEncoder`. `fit` and `fit_transform` always pool it.
    public_rows : array-like of shape (n_rows, n_features) or None, default=None
        Rows that need **no protection**, on your word, with the columns of X: a public-use file, a
        simulation, or the `sample` of an earlier release. They give the fit its first centre and
        scales, which saves much of a small table's budget. The result is still of X alone, and the
        guarantee holds however wrong they are. X itself is refused, but a copy of its rows is not
        noticed, and gets no protection.
    whiten : bool, default=False
        Whether `transform` scales the scores to unit variance.
    n_jobs : int or None, default=None
        Threads. None uses as many as BLAS may.
    verbose : int, default=0
        Whether to show progress bars.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer
        Accepted as in scikit-learn's PCA, and without effect.
    accountant : BudgetAccountant or None, default=None
        Charged for each fit.
    random_state : int, RandomState, Generator or None, default=None
        None draws cryptographic noise. Whoever knows a seed can remove the noise, so any seed
        gives a `PrivacyWarning`.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        As in scikit-learn's PCA. With categories, rare levels are pooled into one column. That
        lowers the total variance, so the ratios can be far higher than without privacy.
    explained_variance_std_ : ndarray of shape (n_components,)
        How far privacy may have moved each variance from that of these rows, as a standard
        deviation: the noise, and an allowance for what was clipped. It leaves out sampling error.
    mean_ : ndarray of shape (n_features,)
        The centre, in the table's own units.
    scale_ : ndarray of shape (n_features,)
        Each column's standard deviation. Only with `standardize`. For a level, it is the root of
        the level's share.
    limits_ : ndarray of shape (2, n_features)
        The low and the high value at which the fit capped each column, in the table's own units.
        Only with `standardize`. The other attributes describe the capped table. The limits lie
        within any `bounds`, and otherwise several standard deviations out. They are infinite at
        ``eps=inf`` and after `from_covariance`.
    encoded_feature_names_ : ndarray of str
        The columns of the arrays above: the numeric ones, then the levels.
    privacy_ : PrivacyReport
        The guarantee, and each release.
    noise_variance_, n_components_, n_samples_, n_features_in_, feature_names_in_
        As in scikit-learn's PCA. `n_samples_` counts persons.

    Examples
    --------
    >>> from skdppca import PrivatePCA as PCA
    >>> from skdppca.datasets import make_spiked
    >>> X, _ = make_spiked(100_000, 10, random_state=0)
    >>> PCA(2).fit(X).explained_variance_.round()
    array([10.,  5.])
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        eps: float = 1.0,
        delta: float = 1e-6,
        standardize: bool = False,
        winsorize: bool = True,
        center: Any = True,
        bounds: Any = None,
        categories: Mapping[Any, Any] | None = None,
        handle_unknown: str = "infrequent",
        public_rows: Any = None,
        whiten: bool = False,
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
        self.n_components = n_components
        self.eps = eps
        self.delta = delta
        self.standardize = standardize
        self.winsorize = winsorize
        self.center = center
        self.bounds = bounds
        self.categories = categories
        self.handle_unknown = handle_unknown
        self.public_rows = public_rows
        self.whiten = whiten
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

    @classmethod
    def from_covariance(
        cls,
        fitted: PrivateCovariance,
        n_components: int | float | str | None = None,
        *,
        standardize: bool = False,
        whiten: bool = False,
        columns: Any = None,
    ) -> Self:
        """Return the PCA of a fitted `PrivateCovariance`. This costs no budget.

        Parameters
        ----------
        fitted : PrivateCovariance
        n_components, standardize, whiten
            As in the constructor.
        columns : sequence or None, default=None
            The names or positions of the columns to analyse. The result then takes a table with
            just those, in that order. None takes them all.

        Returns
        -------
        PrivatePCA
            Fitted, with the `privacy_` of its source.
        """
        source = released_covariance(fitted, columns)
        pca = cls(
            n_components,
            eps=source.privacy.eps,
            delta=source.privacy.delta,
            standardize=standardize,
            center=source.values.centred,
            whiten=whiten,
            accountant=fitted.accountant,
        )
        layout, levels = source.layout, source.values.levels
        if levels and not standardize:
            raise ValueError(f"The covariance has category levels. {_FOR_CATEGORIES}")
        settings = pca._analysis(layout, min(layout.n, len(source.values.mean)))
        with np.errstate(all="ignore"):
            found = principal_components(source.values, layout.n, settings, layout.effective)
        warn(adopt(pca, replace(source, values=found.values), found.shortfalls), stacklevel=2)
        return pca

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Any:
        """Draw synthetic rows from the released Gaussian model. This costs no budget.

        They have the released means and covariances, in the table's own units, and can be
        published. They are Gaussian, whatever shape the real columns have.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None
            A seed here takes nothing from the guarantee.

        Returns
        -------
        ndarray or pandas DataFrame of shape (n_samples, n_features)
            A frame if the fit was on one. A category holds its levels, or ``"infrequent"``.
        """
        rng, subspace = sampler("n_samples", n_samples, random_state), self._subspace()
        with np.errstate(all="ignore"):
            draw = synthetic.from_subspace(subspace, rng)
            layout, levels = fit_of(self).layout, subspace.levels or {}
            return synthetic.synthetic_table(draw, n_samples, subspace.mean, layout, levels)

    def _reading(self) -> Reading:
        if self.standardize is True or self.standardize is np.True_:
            known_only = is_one_of(self.handle_unknown, ["error"])
            return reading_levels(self.categories)._replace(known_only=known_only)
        return Reading(missing=True, text="refuse", advice=_FOR_CATEGORIES)

    def _plan(self, layout: Layout) -> Plan:
        k: Any = self.n_components
        if layout.labelled or not (is_integer(k) and low_rank.is_possible(layout.d, k)):
            check_width(self, layout)
        check_solver_parameters(self)
        check_handle_unknown(self.handle_unknown)
        levels = levels_by_column(self.categories, layout)
        if levels and not layout.labelled:
            raise ValueError(f"categories is given, but X is read as numbers. {_FOR_CATEGORIES}")
        if layout.labelled and not is_private(self.center):
            refuse("center", "True for a table with categories", self.center)
        settings = self._analysis(layout, min(layout.n, widest_encoding(layout, levels)))
        known = known_of(layout, self.bounds, levels, self.public_rows)
        release = partial(private_pca, known=known, settings=settings)
        width = encoded_width(layout.d, levels)
        if layout.labelled or not low_rank.is_possible(width, settings.rank):
            check_memory(width)
        return Plan(release, mimics_pca=True, least_rows=least_rows(width))

    def _analysis(self, layout: Layout, most_components: int | None = None) -> Analysis:
        check_flag("standardize", self.standardize)
        check_flag("winsorize", self.winsorize)
        check_flag("whiten", self.whiten)
        is_parallel = is_one_of(self.n_components, ["parallel"])
        if is_parallel and not self.standardize:
            raise ValueError('n_components="parallel" needs standardize=True.')
        rank, keep = checked_rank(
            None if is_parallel else self.n_components, layout, most_components
        )
        keep = "parallel" if is_parallel else keep
        centre = public_centre(self.center, layout)
        return Analysis(rank, keep, self.standardize, centre, self.standardize and self.winsorize)

    def _limits(self) -> Array | None:
        limits = getattr(self, "limits_", np.inf)
        return np.asarray(limits, float) if self.winsorize and np.isfinite(limits).any() else None

    def _doubts(self, fit: Fit) -> Shortfalls:
        return doubts_of_categories(self.categories, fit) + super()._doubts(fit)

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        attributes = super()._attributes(fit)
        del attributes["scatter_"]
        if fit.values.scales is not None:
            attributes["scale_"] = saturate(fit.values.scales, fit.layout.dtype)
            limits = np.tile([[-np.inf], [np.inf]], len(fit.values.mean))
            limits = limits if fit.values.limits is None else fit.values.limits
            attributes["limits_"] = limits.astype(fit.layout.dtype)
        names = names_after_encoding(fit.layout, fit.values.levels)
        return attributes | {"encoded_feature_names_": names}
