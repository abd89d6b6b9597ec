"""The tables of a report, as text that a template escapes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import Columns, component_names
from skdppca._fitted.summary import summarized
from skdppca._support.typing import Array
from skdppca.plot._common import axis_names
from skdppca.plot._scree import ScreeDisplay
from skdppca.privacy import PrivacyReport

# A page stays readable, and a wide table's stays small. `save` keeps everything.
MOST_COMPONENTS = 10
MOST_ROWS = 100
_MOST_CORRELATIONS = 30
_DROPPED_LISTED = 3  # variances after the kept ones, to show how far the next ones fall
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
    note: str = "interval"  # what the cells' notes are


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


def variances(scree: ScreeDisplay) -> Table:
    kept = len(scree.variances)
    values, shares, noise = (each[: kept + _DROPPED_LISTED] for each in scree._released())
    columns: list[list[Any]] = [
        [x + " (not kept)" * (at >= kept) for at, x in enumerate(component_names(len(values)))],
        list(map(_with_bar, values[:MOST_ROWS], 2 * noise)),
        *([f"{share:.1%}" for share in each] for each in (shares, shares.cumsum())),
    ]
    shown = slice(2 if scree.of_scores else None)
    header = ["PC", "Variance", "Share", "Cumulative"][shown]
    caption = "Variances, ± two standard deviations of the noise"
    return _table(caption, header, columns[shown], len(values))


def variables(pca: Any, columns: Columns) -> Table:
    summary, first = summarized(pca._subspace(), columns), slice(MOST_COMPONENTS)
    shown = _heaviest(summary.contributions[:, first].sum(axis=1))
    cells = [
        [Cell(f"{share:.1%}", f"{cos2:.2f}") for share, cos2 in zip(*each, strict=True)]
        for each in zip(summary.contributions[shown].T[first], summary.cos2[shown].T, strict=False)
    ]
    header, caption = (
        ["Column", *component_names(len(cells))],
        "Contributions, with cos² under each",
    )
    table = _table(caption, header, [summary.names[shown], *cells], len(summary.names))
    return table._replace(note="cos²")


def _heaviest(weights: Array) -> Array:
    return np.sort(np.argsort(-weights, kind="stable")[:MOST_ROWS])


def loadings(pca: Any, columns: Columns) -> Table:
    components, names = pca.components_[:MOST_COMPONENTS], columns.names
    shown = columns.shown[_heaviest((components[:, columns.shown] ** 2).sum(axis=0))]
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
    header = ["Column", *component_names(len(components))]
    return _table(caption, header, [[names[at] for at in shown], *cells], len(columns.shown))


def of_columns(step: Any, analysed: Columns) -> list[Table]:
    """What a step released of single columns, and of their correlations."""
    names, shown = analysed.shown_names, analysed.shown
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
    columns = {name: _numbers(x[shown]) for name, x in known.items() if x is not None}
    caption = f"Estimates by {type(step).__name__}"
    if getattr(fit_of(step).values, "levels", None):
        caption += (
            "; a level's mean is its share of the rows, and its scale the root of that, or 1 if it "
            "is too rare to be analysed"
        )
    tables = [_table(caption, ["Column", *columns], [names, *columns.values()], len(names))]
    return tables * bool(columns) + (
        [_correlations(step, analysed)] if hasattr(step, "covariance_") else []
    )


def correlation_bars(fitted: Any, places: Array) -> Array:
    scales = np.sqrt(np.diag(fitted.covariance_)[places])
    noise = fitted.covariance_std_[np.ix_(places, places)] * (1 - np.eye(len(places)))
    return 2 * noise / np.maximum(np.outer(scales, scales), 1e-300)


def _correlations(fitted: Any, columns: Columns) -> Table:
    shown, names = columns.shown[:_MOST_CORRELATIONS], columns.shown_names[:_MOST_CORRELATIONS]
    values, bars = fitted.correlation_[np.ix_(shown, shown)], correlation_bars(fitted, shown)
    cells = [
        [Cell(f"{x:z.2f}", f"± {bar:.2f}" * bool(bar)) for x, bar in zip(*column, strict=True)]
        for column in zip(values, bars, strict=True)
    ]
    caption = "Correlations, ± about two standard deviations of the noise"
    return _table(caption, ["Column", *names], [names, *cells], len(columns.shown))


def clear_groups(histogram: Any) -> Array:
    noise = histogram.counts_std_ * math.sqrt(histogram.counts_[0].size)
    return histogram.group_sizes_ > _LEAST_GROUP * noise


def groups(histogram: Any) -> Table:
    sizes, is_clear = histogram.group_sizes_, clear_groups(histogram)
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


def coefficients(model: Any, analysed: Columns) -> Table:
    rows, slopes = (
        ["Intercept", *analysed.shown_names],
        np.atleast_2d(model.coef_)[:, analysed.shown],
    )
    columns = [rows, *map(_numbers, np.column_stack([model.intercept_, slopes])[:MOST_COMPONENTS])]
    if hasattr(model, "classes_"):
        classes = model.classes_[-len(model.coef_) :][:MOST_COMPONENTS]
        return _table("Coefficients by class", ["Column", *map(str, classes)], columns, len(rows))
    ends = (_numbers(end[analysed.shown]) for end in model.coef_intervals())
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
