"""Checks of the parameters that several projections have, which return them as settings."""

import math
from functools import partial
from typing import Any

import numpy as np

from skdppca._estimators.base import Plan
from skdppca._estimators.knowledge import by_column
from skdppca._mechanisms.classical import low_rank
from skdppca._mechanisms.classical.low_rank import MOST_COLUMNS_FOR_A_MATRIX
from skdppca._mechanisms.robust.projection import (
    DirectionMethod,
    Projector,
    Shares,
    private_projection,
)
from skdppca._mechanisms.scree.settings import METHODS, Scree
from skdppca._results import Layout
from skdppca._statistics.model import no_variances
from skdppca._support.checks import (
    check_between,
    check_flag,
    check_integer,
    check_option,
    finite_array,
    is_integer,
    is_number,
    refuse,
)
from skdppca._support.typing import Array


def projection_plan(
    estimator: Any, layout: Layout, method: DirectionMethod, shares: Shares, scree: Scree | None
) -> Plan:
    settings = projector(estimator, layout, method, shares, scree)
    return Plan(partial(private_projection, settings=settings), least_rows=least_rows(layout.d))


def projector(
    estimator: Any,
    layout: Layout,
    method: DirectionMethod,
    shares: Shares,
    scree: Scree | None,
    most_components: int | None = None,
) -> Projector:
    """The settings of an estimator with `n_components`, `center` and `whiten`."""
    check_width(estimator, layout)
    check_flag("whiten", estimator.whiten)
    rank, keep = checked_rank(estimator.n_components, layout, most_components)
    if scree is None and (estimator.whiten or keep):
        raise no_variances("whiten=True" if estimator.whiten else f"n_components={keep!r}")
    centre = public_centre(estimator.center, layout)
    return Projector(method, rank, keep, centre, scree, shares, layout.lazy)


_MATRICES_AT_ONCE = 12  # about the peak of a fit on the dense route


def least_rows(d: int) -> float:
    """A fit needs about this many people, divided by mu. With fewer, the noise swamps a matrix."""
    return 19 * math.sqrt(d)


def check_memory(width: int) -> None:
    """Raise a MemoryError now, and not after the charge, if d x d matrices will not fit."""
    np.empty(
        (_MATRICES_AT_ONCE, width, width)
    )  # Reserving pages costs nothing until they are used.


def check_width(estimator: Any, layout: Layout) -> None:
    if layout.d > MOST_COLUMNS_FOR_A_MATRIX:
        raise ValueError(
            f"X has {layout.d:,} columns, and {type(estimator).__name__} takes at most "
            f"{MOST_COLUMNS_FOR_A_MATRIX:,}: it works on a matrix of columns by columns. "
            f"PrivatePCA takes {low_rank.MOST_COLUMNS:,} with an integer n_components, if the two "
            f"multiply to a little under {low_rank.MOST_ENTRIES:,}."
        )


def checked_rank(k: Any, layout: Layout, most: int | None = None) -> tuple[int, Any]:
    """How many directions to find, and the share or "mle" by which to keep fewer, if any."""
    n, d = layout.n, layout.d
    most = min(n, d) if most is None else most
    if is_integer(k) and k >= 0:
        if k > most:
            refuse("n_components", f"at most {most} here, with n_samples={n} and n_features={d}", k)
        return k, None
    if not (k is None or (is_number(k) and 0 < k < 1) or (isinstance(k, str) and k == "mle")):
        refuse("n_components", "an integer from 0 or a share in (0, 1)", k, [None, "mle"])
    if k == "mle" and n < d:
        raise ValueError("n_components='mle' needs n_samples >= n_features.")
    return most, k


def is_private(center: Any) -> bool:
    return isinstance(center, bool | np.bool_) and bool(center)


def public_centre(center: Any, layout: Layout) -> Array | None:
    if isinstance(center, bool | np.bool_):
        return None if center else np.zeros(layout.d)
    takes = f"True, False or an array of {layout.d} finite numbers"
    centre = finite_array("center", takes, by_column("center", center, layout))
    if centre.shape != (layout.d,):
        refuse("center", takes, center)
    return centre


def named_scree(name: Any) -> Scree | None:
    check_option("scree", name, [*METHODS, None])
    return Scree(name) if name else None


def check_solver_parameters(estimator: Any) -> None:
    """Those of scikit-learn's PCA, which are accepted and have no effect."""
    check_flag("copy", estimator.copy)
    solvers = ["auto", "full", "covariance_eigh", "arpack", "randomized"]
    check_option("svd_solver", estimator.svd_solver, solvers)
    check_between("tol", estimator.tol, 0, math.inf, closed=True)
    check_integer("iterated_power", estimator.iterated_power, 0, also=["auto"])
    check_integer("n_oversamples", estimator.n_oversamples, 1)
    normalizers = ["auto", "QR", "LU", "none"]
    check_option("power_iteration_normalizer", estimator.power_iteration_normalizer, normalizers)
