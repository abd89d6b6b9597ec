"""The reliability of a scale."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from skdppca._analysis import covariance as analysis
from skdppca._analysis.consistency import consistency
from skdppca._estimators.covariance import PrivateCovariance, chosen_places
from skdppca._estimators.pca import PrivatePCA
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import is_continuation, opened
from skdppca._fitted.inputs import inputs_of
from skdppca._results import Covariance, Scatter
from skdppca._support.checks import listed
from skdppca._support.typing import Array

MOST_ITEMS = 1000


def reliability(fitted: Any, items: Any = None, *, reverse: Any = ()) -> Bunch:
    """Say how well some items measure one thing, from their released covariance. This is free.

    Parameters
    ----------
    fitted : PrivateCovariance or PrivatePCA, or a Pipeline that ends in one
        A PCA must have released its whole matrix, as it does except on wide tables.
    items : sequence or None, default=None
        The names or positions of 2 to 1,000 numeric columns. None takes all the numeric ones.
    reverse : sequence, default=()
        The items that are keyed the other way.

    Returns
    -------
    Bunch
        ``alpha`` is Cronbach's, for the plain sum of the items. ``omega`` is McDonald's, from one
        factor that is fitted to their correlations by least squares. ``kmo`` is the measure of
        sampling adequacy of Kaiser, Meyer and Olkin. ``item_total`` has each item's correlation
        with the sum of the others, in the order of ``item_names``. Each of the four has a
        ``_std``: how far privacy may have moved it, as a standard deviation. That leaves out
        sampling error.

    Examples
    --------
    >>> import numpy as np
    >>> from skdppca import PrivateCovariance
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 4))
    >>> round(reliability(PrivateCovariance().fit(X)).alpha, 1)
    0.8
    """
    steps = [step for step in opened(fitted) if not is_continuation(step)]
    if not (steps and has_covariance(step := steps[-1])):
        raise ValueError(
            "reliability needs a released covariance, which "
            f"{type(steps[-1] if steps else fitted).__name__} does not hold. Fit "
            "PrivateCovariance, or PrivatePCA with center=True on a table that is not wide."
        )
    fit, names = fit_of(step), [each.name for each in inputs_of(step, fitted)]
    layout, levels = fit.layout, fit.values.levels or {}
    if not layout.keys and names != layout.display_names:  # An earlier step gave it an array.
        layout = replace(layout, names=tuple(names))
    numeric = [place for place in range(layout.d) if place not in levels]
    places = numeric if items is None else chosen_places("items", items, layout)
    is_empty = isinstance(reverse, list | tuple | np.ndarray) and not len(reverse)
    flipped = [] if reverse is None or is_empty else chosen_places("reverse", reverse, layout)
    varies = dict(zip(numeric, np.diag(_covariance(fit.values).matrix) > 0, strict=False))
    for faulty, cause in [
        (set(places) & set(levels), "are categories, and a scale needs numbers"),
        (set(flipped) - set(places), "are in reverse, but not among the items"),
        ({x for x in places if not varies.get(x, True)}, "showed no variance in the fit"),
    ]:
        if faulty:
            raise ValueError(f"Columns {listed([names[at] for at in sorted(faulty)])} {cause}.")
    if not 2 <= len(places) <= MOST_ITEMS:
        raise ValueError(f"A scale needs 2 to {MOST_ITEMS:,} numeric items, not {len(places):,}.")
    signs = np.where(np.isin(places, flipped), -1.0, 1.0)
    found = of_items(step, np.searchsorted(numeric, places), signs)
    return Bunch(**found, item_names=np.array([names[at] for at in places], dtype=object))


def has_covariance(step: Any) -> bool:
    if not isinstance(step, PrivatePCA):
        return isinstance(step, PrivateCovariance)
    return fit_of(step).values.basis is None and step.center is True


def _covariance(values: Any) -> Scatter:
    """In units of the largest deviation."""
    is_covariance = isinstance(values, Covariance)
    scatter, scales = (
        (values.correlation, values.deviations)
        if is_covariance
        else (values.scatter, values.scales)
    )
    return scatter if scales is None else analysis.rescaled(scatter, scales / (scales.max() or 1.0))


def of_items(step: Any, places: Sequence[int] | Array, signs: Array) -> dict[str, Any]:
    """`places` are among the encoded columns."""
    values = fit_of(step).values
    with np.errstate(all="ignore"):
        scatter = analysis.restricted(_covariance(values), np.asarray(places))
        scatter = analysis.rescaled(scatter, signs)
        estimates, errors = consistency(scatter, values.kept, values.trimming_error)
    found: dict[str, Any] = {"item_total": estimates[3:], "item_total_std": errors[3:]}
    for name, estimate, error in zip(("alpha", "omega", "kmo"), estimates, errors, strict=False):
        found |= {name: float(estimate), f"{name}_std": float(error)}
    return found
