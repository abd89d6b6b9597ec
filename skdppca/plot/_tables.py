"""The tables of a report, as text that a template escapes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skdppca._estimators.base import fit_of
from skdppca.plot._common import axis_names
from skdppca.privacy import PrivacyReport

# A page stays readable, and a wide table's stays small. `save` keeps everything.
MOST_COMPONENTS, MOST_ROWS, _MOST_CORRELATIONS = 10, 100, 30
# A group's mean is mostly noise unless its size is this many deviations of the sum of its cells.
_LEAST_GROUP = 2


class Cell(NamedTuple):
    text: str
    note: str = ""
    strong: bool = False


class Table(NamedTuple):
    """Each row starts with its name."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def _table(caption: str, header: Sequence[str], columns: Sequence[Sequence[Any]], of: int) -> Table:
    rows = [
        [cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row]
        for row in zip(*columns, strict=False)
    ][:MOST_ROWS]
    return Table(caption + f" ({len(rows)} of {of:,} are shown)" * (len(rows) < of), header, rows)


def _numbers(values: Any) -> list[str]:
    return [
        f"{value:z,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"
        for value in values[:MOST_ROWS]
    ]


def _with_bar(value: float, bar: float) -> Cell:
    """The bar has two digits, and the value ends at the same place."""
    if not 1e-5 < bar < 1e9:
        return Cell(f"{value:z.4g}", f"± {bar:.2g}")
    places = max(1 - math.floor(math.log10(bar)), 0)
    return Cell(f"{value:z,.{places}f}", f"± {bar:,.{places}f}")


def variances(pca: Any) -> Table:
    values, noise = pca.explained_variance_, 2 * pca.explained_variance_std_
    shares = pca.explained_variance_ratio_
    columns: list[list[Any]] = [
        [f"PC{place + 1}" for place in range(len(values))],
        list(map(_with_bar, values[:MOST_ROWS], noise)),
        *([f"{share:.1%}" for share in each] for each in (shares, shares.cumsum())),
    ]
    header = ["PC", "Variance", "Share", "Cumulative"]
    return _table("Variances, ± two standard deviations of the noise", header, columns, len(values))


def loadings(pca: Any, names: Sequence[Any]) -> Table:
    components = pca.components_[:MOST_COMPONENTS]
    shown = np.sort(np.argsort(-(components**2).sum(axis=0), kind="stable")[:MOST_ROWS])
    caption, cells = "Loadings", [[Cell(f"{x:z.2f}") for x in each[shown]] for each in components]
    if hasattr(pca, "component_intervals") and pca.privacy_.mu < np.inf:
        caption += ", with 95% intervals; bold ones exclude 0"
        cells = [
            [
                Cell(f"{x:z.2f}", f"{a:z.2f} to {b:z.2f}", a * b > 0)
                for x, a, b in np.transpose(each)[shown]
            ]
            for each in zip(components, *pca.component_intervals(), strict=False)
        ]
    if len(components) < pca.n_components_:
        caption += f"; the first {len(components)} of {pca.n_components_} components"
    header = ["Column", *(f"PC{place + 1}" for place in range(len(components)))]
    return _table(caption, header, [[names[at] for at in shown], *cells], len(names))


def of_columns(step: Any, names: list[str]) -> list[Table]:
    """What a step released of single columns, and of their correlations."""
    if hasattr(step, "categories_"):
        levels = [
            ", ".join("missing" if x is None else str(x) for x in each[:MOST_ROWS])
            + ", …" * (len(each) > MOST_ROWS)
            for each in step.categories_
        ]
        return [_table("Named levels", ["Column", "Levels"], [names, levels], len(names))]
    known = {
        "Mean": getattr(step, "mean_", getattr(step, "location_", None)),
        "Scale": getattr(step, "scale_", None),
        "Fill for gaps": getattr(step, "statistics_", None),
    }
    if hasattr(step, "covariance_"):
        known["Scale"] = np.sqrt(np.diag(step.covariance_))
    columns = {name: _numbers(values) for name, values in known.items() if values is not None}
    caption = f"Estimates by {type(step).__name__}"
    if getattr(fit_of(step).values, "levels", None):
        caption += (
            "; a level's mean is its share of the rows, and its scale the root of that, or 1 if it "
            "is too rare to be analysed"
        )
    tables = [_table(caption, ["Column", *columns], [names, *columns.values()], len(names))]
    return tables * bool(columns) + (
        [_correlations(step, names)] if hasattr(step, "covariance_") else []
    )


def _correlations(fitted: Any, names: list[Any]) -> Table:
    shown = slice(_MOST_CORRELATIONS)
    scales = np.sqrt(np.diag(fitted.covariance_)[shown])
    bars = 2 * fitted.covariance_std_[shown, shown] / np.maximum(np.outer(scales, scales), 1e-300)
    np.fill_diagonal(bars, 0)
    cells = [
        [Cell(f"{x:z.2f}", f"± {bar:.2f}" * bool(bar)) for x, bar in zip(*column, strict=True)]
        for column in zip(fitted.correlation_[shown, shown], bars, strict=True)
    ]
    caption = "Correlations, ± about two standard deviations of the noise"
    return _table(caption, ["Column", *map(str, names[shown])], [names[shown], *cells], len(names))


def groups(histogram: Any) -> Table:
    sizes = histogram.group_sizes_
    is_clear = sizes > _LEAST_GROUP * histogram.counts_std_ * math.sqrt(histogram.counts_[0].size)
    means = [
        [
            Cell(f"{mean:z.3g}", f"± {2 * std:.2g}") if clear else "too few"
            for mean, std, clear in zip(*each, is_clear, strict=True)
        ]
        for each in zip(histogram.group_means_.T, histogram.group_means_std_.T, strict=True)
    ]
    header = ["Group", "Noisy size", *(f"Mean of {name}" for name in axis_names(histogram))]
    columns = [histogram.groups_, _numbers(sizes.round()), *means]
    return _table("Groups", header, columns, len(sizes))


def coefficients(model: Any, names: list[str]) -> Table:
    rows = ["Intercept", *names]
    values = np.column_stack([model.intercept_, np.atleast_2d(model.coef_)])[:MOST_COMPONENTS]
    columns = [rows, *map(_numbers, values)]
    if hasattr(model, "classes_"):
        classes = model.classes_[-len(model.coef_) :][:MOST_COMPONENTS]
        return _table("Coefficients by class", ["Column", *map(str, classes)], columns, len(rows))
    ends = map(_numbers, model.coef_intervals())
    intervals = ["", *(f"{low} to {high}" for low, high in zip(*ends, strict=True))]
    header = ["Column", "Coefficient", "95% interval"]
    return _table("Coefficients", header, [*columns, intervals], len(rows))


def clusters(model: Any, names: list[str]) -> Table:
    sizes, shown = model.cluster_sizes_, slice(MOST_COMPONENTS)
    header = ["Cluster", "Noisy size", *names[shown]]
    columns = [
        range(len(sizes)),
        _numbers(sizes.round()),
        *map(_numbers, model.cluster_centers_.T[shown]),
    ]
    return _table("Sizes and centres", header, columns, len(sizes))


def spending(privacy: PrivacyReport) -> Table:
    shares: dict[str, float] = {}
    for release in privacy.releases:
        shares[release.name] = shares.get(release.name, 0.0) + (release.mu / privacy.mu) ** 2
    columns = [list(shares), [f"{share:.1%}" if share else "none" for share in shares.values()]]
    caption = "Shares of the budget" + (
        "; where sets of people do not overlap, only the costliest set counts, and the others have "
        "none" * (0 in shares.values())
    )
    return _table(caption, ["Noisy statistic", "Share"], columns, len(shares))
