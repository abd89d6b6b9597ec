"""Pooling the fits of sites that cannot pool their rows."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from skdppca._analysis.pooling import pooled_covariance
from skdppca._analysis.shortfalls import Code, never_together, of_site
from skdppca._estimators.base import adopt, is_ours, warn
from skdppca._estimators.covariance import PrivateCovariance, released_covariance
from skdppca._results import Covariance, Fit, Layout
from skdppca._support.checks import check_flag, listed, refuse
from skdppca._tables import encoded_names
from skdppca.privacy._combining import composed, prefixed


def merge(fitted: Iterable[PrivateCovariance], *, disjoint: bool = False) -> PrivateCovariance:
    """Pool the covariances of several sites or cohorts into that of all their people.

    With ``disjoint=True`` you promise what cannot be checked: that nobody is at two sites, and that
    who is at which is public and independent of their values. Sites chosen by a private column,
    even through zero weights, are not disjoint: one person's change can move them to another site.

    Merging sees no rows and costs no budget. Each site counts by its number of people, whatever its
    weights, and the sites may differ in size, mean, spread and budget.

    Parameters
    ----------
    fitted : list of fitted or loaded PrivateCovariance
        With the same columns, in the same order and units, and the same ``categories``: no site may
        scale its own. No release
        may be given twice.
    disjoint : bool, default=False
        Whether the guarantee is that of the costliest site. Otherwise the sites' mu add in squares.

    Returns
    -------
    PrivateCovariance
        Pass it to `PrivatePCA.from_covariance` for the pooled components.

    Examples
    --------
    >>> from skdppca.datasets import make_spiked
    >>> sites = [PrivateCovariance().fit(make_spiked(n, random_state=0)[0]) for n in (4000, 6000)]
    >>> pooled = merge(sites, disjoint=True)
    >>> pooled.n_samples_, pooled.privacy_.eps, round(merge(sites).privacy_.eps, 2)
    (10000, 1.0, 1.45)
    """
    check_flag("disjoint", disjoint)
    is_list = isinstance(fitted, Iterable) and not isinstance(fitted, str | BaseEstimator)
    if not (sites := list(fitted) if is_list else []):
        refuse("fitted", "a list of one or more PrivateCovariance, one for each site", fitted)
    fits = [released_covariance(site) for site in sites]
    if not all(map(is_ours, sites)):
        raise ValueError("A subclass of PrivateCovariance has no guarantee, and cannot be merged.")
    layout, sources = _pooled_layout(fits, disjoint), _distinct_sources(fits)
    with np.errstate(all="ignore"):
        values = pooled_covariance([fit.values for fit in fits], [fit.layout.n for fit in fits])
    numbered = list(enumerate(fits, 1))
    reports = [prefixed(fit.privacy, f"site {number}: ") for number, fit in numbered]
    privacy = composed(reports, disjoint=disjoint)
    # A site's noise may average out, and others may have its pairs, so these are judged again.
    shortfalls = tuple(
        of_site(number, shortfall)
        for number, fit in numbered
        for shortfall in fit.shortfalls
        if shortfall.code not in (Code.NOISY_CORRELATIONS.name, Code.NEVER_TOGETHER.name)
    )
    names = (
        encoded_names(layout.columns, values.levels).tolist() if values.levels else layout.columns
    )
    shortfalls += never_together(values.together, names)
    pooled = PrivateCovariance(privacy.eps, privacy.delta, assume_centered=not values.centred)
    fit = Fit(layout, replace(values, sources=sources), privacy)
    warn(adopt(pooled, fit, shortfalls), stacklevel=2)
    return pooled


def _pooled_layout(fits: list[Fit], disjoint: bool) -> Layout:
    first, layouts = fits[0], [fit.layout for fit in fits]
    for number, fit in enumerate(fits, 1):
        ours, theirs = list(first.layout.columns), list(fit.layout.columns)
        if ours != theirs:
            unshared = [name for name in ours + theirs if (name in ours) != (name in theirs)]
            difference = f"only one has {listed(unshared)}" if unshared else "their order differs"
            raise ValueError(f"Sites 1 and {number} have different columns: {difference}.")
        own, other = first.values.levels or {}, fit.values.levels or {}
        if unlike := [ours[at] for at in sorted({*own, *other}) if own.get(at) != other.get(at)]:
            raise ValueError(
                f"Sites 1 and {number} have different levels in columns {listed(unlike)}. Give "
                "every site the same categories, in the same order."
            )
        if fit.values.centred != first.values.centred:
            raise ValueError(f"Sites 1 and {number} differ in assume_centered.")
    return replace(
        first.layout,
        n=sum(layout.n for layout in layouts),
        dtype=np.result_type(*(layout.dtype for layout in layouts)).type,
        unit="person" if all(layout.unit == "person" for layout in layouts) else "row",
        weighted=any(layout.weighted for layout in layouts),
        effective=_effective(layouts),
        sites=sum(layout.sites for layout in layouts),
        disjoint=disjoint or any(layout.disjoint for layout in layouts),
    )


def _effective(layouts: list[Layout]) -> float | None:
    """Kish's number, where each site counts by its people."""
    if not any(x.effective for x in layouts) or any(
        x.weighted and not x.effective for x in layouts
    ):
        return None
    return sum(x.n for x in layouts) ** 2 / sum(x.n**2 / x.sample_size() for x in layouts)


def _distinct_sources(fits: list[Fit]) -> tuple[str, ...]:
    holders: dict[str, int] = {}
    for number, fit in enumerate(fits, 1):
        for source in fit.values.sources or [_fingerprint(fit.values)]:
            if holders.setdefault(source, number) != number:
                raise ValueError(
                    f"Sites {holders[source]} and {number} hold the same release. Giving one twice "
                    "would count its people twice, and understate the noise."
                )
    return tuple(holders)


def _fingerprint(released: Covariance) -> str:
    """Of the released values alone, so a copy or a loaded file has that of its original."""
    arrays = released.mean, released.deviations, released.correlation.matrix
    return hashlib.sha256(b"".join(each.astype("<f8").tobytes() for each in arrays)).hexdigest()
