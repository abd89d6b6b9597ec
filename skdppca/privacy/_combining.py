"""One report from several."""

import math
from collections.abc import Iterable
from dataclasses import replace

from skdppca.privacy._calibration import eps_from_mu
from skdppca.privacy._report import PrivacyReport, paid_elsewhere


def composed(
    reports: Iterable[PrivacyReport], delta: float | None = None, *, disjoint: bool = False
) -> PrivacyReport:
    """Costs add in squares; or, if the reports are of `disjoint` people, the largest counts.

    A `delta` of None is the largest among the reports.
    """
    spending = [each for each in reports if each.mu]
    counted = [max(spending, key=lambda each: each.mu)] if disjoint else spending
    delta = max((each.delta for each in spending), default=0.0) if delta is None else float(delta)
    mu = math.hypot(*(each.mu for each in counted))
    eps = eps_from_mu(mu, delta)
    if all(each.delta == 0 for each in spending):
        eps = min(eps, math.fsum(each.eps for each in spending))
    elif len(counted) == 1 and counted[0].delta == delta:
        eps = counted[0].eps
    releases = [
        release
        if each in counted
        else paid_elsewhere(replace(release, mechanism=f"{release.mechanism}; on disjoint people"))
        for each in spending
        for release in each.releases
    ]
    return PrivacyReport(
        eps,
        delta,
        mu,
        any(each.seeded for each in spending),
        tuple(releases),
        tuple(step for each in spending for step in each.unprotected),
        "person" if {each.unit for each in spending} == {"person"} else "row",
    )


def prefixed(report: PrivacyReport, prefix: str) -> PrivacyReport:
    return replace(
        report,
        releases=tuple(replace(each, name=prefix + each.name) for each in report.releases),
        unprotected=tuple(prefix + each for each in report.unprotected),
    )
