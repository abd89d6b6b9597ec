"""Frozen records of what a fit released."""

import html
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from skdppca._pickled import blank

_HEADER = ("release", "mechanism", "sensitivity", "noise scale", "mu", "share")


@dataclass(frozen=True)
class Release:
    """One noisy statistic, or several steps of one search composed.

    Attributes
    ----------
    name : str
        What was released.
    mechanism : str
        How the noise was drawn.
    sensitivity : float
        The most that replacing one person can move the statistic, in the L2 norm, with an
        allowance for rounding.
    noise_scale : float
        The scale of the noise; for Gaussian noise, its standard deviation.
    mu : float
        The cost in Gaussian differential privacy. Costs add in squares. Where the rows were split
        into disjoint sides, one side pays for all, and the releases of the others add 0.
    """

    name: str
    mechanism: str
    sensitivity: float
    noise_scale: float
    mu: float

    def __reduce__(self) -> Any:
        return blank, ("skdppca:Release",), vars(self)


@dataclass(frozen=True, repr=False)
class PrivacyReport:
    """The guarantee of a fit, a pipeline or a ledger. It prints as a table.

    Attributes
    ----------
    eps, delta : float
        The guarantee, for tables that differ by replacing one `unit`.
    mu : float
        The same guarantee in Gaussian differential privacy.
    seeded : bool
        Whether any noise came from a seed. Whoever knows the seed can remove that noise.
    releases : tuple of Release
        Their ``mu`` squared sum to at most ``mu`` squared.
    unprotected : tuple of str
        The steps with no guarantee. If there are any, ``eps`` and ``mu`` are infinite.
    unit : {"row", "person"}
        What is protected: one row, or all of a person's rows. The second includes the first.
    """

    eps: float
    delta: float
    mu: float
    seeded: bool
    releases: tuple[Release, ...]
    unprotected: tuple[str, ...] = ()
    unit: str = "row"

    def __reduce__(self) -> Any:
        return blank, ("skdppca:PrivacyReport",), vars(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the report as strict JSON data, in which an infinite value is ``"inf"``."""
        fields = _spell_infinity(asdict(self))
        fields["releases"] = [_spell_infinity(asdict(release)) for release in self.releases]
        fields["unprotected"] = list(self.unprotected)
        return fields

    def _summary(self) -> list[str]:
        cost = f"eps={self.eps:.6g}, delta={self.delta:.6g}, mu={self.mu:.6g}"
        lines = [f"PrivacyReport: {cost}, for each {self.unit}"]
        if self.seeded:
            lines.append("Seeded: no guarantee against anyone who knows the seed.")
        return lines + [f"Not private: {step}" for step in self.unprotected]

    def _cells(self) -> list[tuple[str, ...]]:
        return [
            (
                release.name,
                release.mechanism,
                f"{release.sensitivity:.4g}",
                f"{release.noise_scale:.4g}",
                f"{release.mu:.4g}",
                f"{(release.mu / self.mu) ** 2:.1%}" if 0 < self.mu < math.inf else "",
            )
            for release in self.releases
        ]

    def __repr__(self) -> str:
        rows = [_HEADER, *self._cells()] if self.releases else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [
            "  ".join(
                f"{cell:{side}{width}}"
                for cell, side, width in zip(row, "<<>>>>", widths, strict=True)
            )
            for row in rows
        ]
        return "\n".join(self._summary() + table)

    def _repr_html_(self) -> str:
        def wrap(tag: str, texts: Any) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        body = "".join(f"<tr>{wrap('td', row)}</tr>" for row in self._cells())
        return f"{wrap('p', self._summary())}<table><tr>{wrap('th', _HEADER)}</tr>{body}</table>"


def paid_elsewhere(release: Release) -> Release:
    """The release as listed beside costlier ones on disjoint rows."""
    mechanism = f"{release.mechanism}, where its mu of {release.mu:.4g} adds nothing"
    return replace(release, mechanism=mechanism, mu=0.0) if release.mu else release


def _spell_infinity(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: "inf" if value == math.inf else value for key, value in fields.items()}
