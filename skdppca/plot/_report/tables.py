"""The tables of components, and of single columns."""

from typing import Any

import numpy as np

from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import Columns
from skdppca._fitted.inputs import component_names
from skdppca._fitted.summary import summarized
from skdppca._support.typing import Array
from skdppca.plot._report.table import MOST_ACROSS, MOST_ROWS, Series, Table
from skdppca.plot._scree import ScreeDisplay
from skdppca.privacy import PrivacyReport

_MOST_CORRELATIONS = 30
_DROPPED_LISTED = 3  # variances after the kept ones, to show how far the next ones fall


def with_kinds(columns: Columns) -> list[str]:
    """The shown names, for figures in the columns' units. Any other unit is named."""
    inputs = (columns.inputs[place] for place in columns.shown)
    return [each.name + f" ({each.kind})" * bool(each.kind) for each in inputs]


def variances(scree: ScreeDisplay) -> Table:
    kept = len(scree.variances)
    values, shares, noise = (each[: kept + _DROPPED_LISTED] for each in scree._released())
    names = [x + " (not kept)" * (at >= kept) for at, x in enumerate(component_names(len(values)))]
    series = [Series("Variance", values, bars=2 * noise)]
    if not scree.of_scores:
        series += [Series("Share", shares, ".1%"), Series("Cumulative", shares.cumsum(), ".1%")]
    return Table("scree", "Variances, ± two standard deviations of the noise", "PC", names, series)


def _by_component(name: str, title: str, names: Any, series: list[Series], sizes: Array) -> Table:
    """`sizes` has a row for each name and a column for each component."""
    series = [each._replace(weight=-place) for place, each in enumerate(series)]
    weights = sizes[:, :MOST_ACROSS].sum(axis=1)
    return Table(name, title, "Column", list(names), series, weights, "components")


def variables(pca: Any, columns: Columns) -> Table:
    summary = summarized(pca._subspace(), columns)
    each = zip(
        component_names(pca.n_components_), summary.contributions.T, summary.cos2.T, strict=True
    )
    series = [Series(name, shares, ".1%", beside=("cos²", cos2)) for name, shares, cos2 in each]
    title = "Contributions, with cos² under each"
    return _by_component("contributions", title, summary.names, series, summary.contributions)


def loadings(pca: Any, columns: Columns) -> Table:
    components, title = pca.components_[:, columns.shown], "Loadings"
    ends: Any = [None] * len(components)
    if hasattr(pca, "component_intervals") and pca.privacy_.mu < np.inf:
        title += ", with 95% intervals; bold ones exclude 0"
        ends = np.stack(pca.component_intervals(), axis=1)[..., columns.shown]
    each = zip(component_names(len(components)), components, ends, strict=True)
    series = [Series(name, values, "z.2f", ends=own) for name, values, own in each]
    return _by_component(
        "loadings, not rotated", title, columns.shown_names, series, components.T**2
    )


def rotated(factors: Any, columns: Columns) -> list[Table]:
    names, pattern = list(factors.get_feature_names_out()), factors.loadings_[columns.shown]
    how = factors.rotation_ + ", Kaiser normalized" * factors._rotation.normalize

    def by_factor(matrix: Array) -> list[Series]:
        each = enumerate(zip(names, matrix.T, strict=True))
        return [Series(name, values, "z.2f", weight=-place) for place, (name, values) in each]

    title, series = "Congruence", [Series("Congruence", factors.congruence_, ".2f")]
    if factors.rotation_ != "varimax":
        title += ", and the factors' correlations"
        series += by_factor(factors.factor_correlations_)
    return [
        _by_component(
            f"loadings, {how}",
            f"Loadings after {how}",
            columns.shown_names,
            by_factor(pattern),
            pattern**2,
        ),
        Table(f"factors, {how}", title, "Factor", names, series, across="components"),
    ]


def of_columns(step: Any, columns: Columns) -> list[Table]:
    """What a step released of single columns, and of their correlations."""
    if hasattr(step, "categories_"):
        levels = [
            ", ".join("missing" if x is None else str(x) for x in each[:MOST_ROWS])
            + f", and {len(each) - MOST_ROWS:,} more" * (len(each) > MOST_ROWS)
            for each in step.categories_
        ]
        counts = np.array(list(map(len, step.categories_)))
        return [
            Table(
                "levels",
                "Named levels",
                "Column",
                columns.names,
                [Series("Levels", levels)],
                counts,
            )
        ]
    covariance = getattr(step, "covariance_", None)
    scales = getattr(step, "scale_", None) if covariance is None else np.sqrt(np.diag(covariance))
    places = {
        "Mean": getattr(step, "mean_", getattr(step, "location_", None)),
        "Fill for gaps": getattr(step, "statistics_", None),
    }
    known = {name: columns.in_own_units(x) for name, x in places.items() if x is not None}
    known |= {} if scales is None else {"Scale": scales * columns.units}
    if not known:
        return []
    title = "Means and scales" if len(known) > 1 else {"Mean": "Means"}.get(*known, *known)
    if getattr(fit_of(step).values, "levels", None):
        title += (
            "; a level's mean is its share of the rows, and its scale the root of that, or 1 if it "
            "is too rare to be analysed"
        )
    series = [Series(name, values[columns.shown]) for name, values in known.items()]
    weights = _weights(step, columns) if hasattr(step, "components_") else np.abs(series[-1].values)
    table = Table("columns", title, "Column", with_kinds(columns), series, weights)
    return [table] if covariance is None else [table, _correlations(step, columns)]


def _weights(pca: Any, columns: Columns) -> Array:
    return np.sum(pca.components_[:MOST_ACROSS, columns.shown] ** 2, axis=0)


def caps(pca: Any, columns: Columns) -> Table | None:
    """Of the numeric columns that could have values beyond their limits."""
    limits, fit = getattr(pca, "limits_", np.full((2, 1), np.inf)), fit_of(pca)
    numeric = [place for place in range(fit.layout.d) if place not in (fit.values.levels or {})]
    places = [at for at, place in enumerate(numeric) if place not in fit.layout.flags]
    if not (places and np.isfinite(limits).all()):
        return None
    columns = columns._replace(shown=np.array(places))
    ends = columns.in_own_units(limits)[:, places]
    series = [Series(name, end) for name, end in zip(("Lowest", "Highest"), ends, strict=True)]
    return Table(
        "caps",
        "The values that count in full",
        "Column",
        with_kinds(columns),
        series,
        _weights(pca, columns),
    )


def correlation_bars(fitted: Any, places: Array) -> Array:
    scales = np.sqrt(np.diag(fitted.covariance_)[places])
    noise = fitted.covariance_std_[np.ix_(places, places)] * (1 - np.eye(len(places)))
    return 2 * noise / np.maximum(np.outer(scales, scales), 1e-300)


def _correlations(fitted: Any, columns: Columns) -> Table:
    shown, names = columns.shown, columns.shown_names
    values, bars = fitted.correlation_[np.ix_(shown, shown)], correlation_bars(fitted, shown)
    weights = np.sum(values**2, axis=0)
    each = zip(names, values, bars, weights, strict=True)
    series = [Series(name, own, "z.2f", bar, weight=weight) for name, own, bar, weight in each]
    title = "Correlations, ± about two standard deviations of the noise"
    most = {"most_across": _MOST_CORRELATIONS, "most_rows": _MOST_CORRELATIONS}
    return Table("correlations", title, "Column", names, series, weights, "columns", **most)


def spending(privacy: PrivacyReport) -> Table:
    shares: dict[str, float] = {}
    for release in privacy.releases:
        shares[release.name] = shares.get(release.name, 0.0) + (release.mu / privacy.mu) ** 2
    title = "Shares of the budget" + (
        "; where sets of people do not overlap, only the costliest set counts, and the others have "
        "none" * (0 in shares.values())
    )
    values = np.array(list(shares.values()))
    series = [Series("Share", np.where(values > 0, values, np.nan), ".1%", blank="none")]
    return Table("releases", title, "Noisy statistic", list(shares), series, values)
