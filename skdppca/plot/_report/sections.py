"""The sections of a report: for each result, its words, pictures and tables."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from skdppca._analysis.loadings import knows_columns
from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import (
    Columns,
    columns_of,
    earlier_pcas,
    only_measures,
    sees_whole_table,
)
from skdppca._fitted.composition import opened
from skdppca._support.extras import needs_extra
from skdppca.plot._arrows import CorrelationCircleDisplay, arrows_of
from skdppca.plot._common import shortened
from skdppca.plot._loadings import LoadingsDisplay
from skdppca.plot._report import explorer, tables, wording
from skdppca.plot._scores import ScoreDisplay
from skdppca.plot._scree import ScreeDisplay, scree_of

_WIDTH = 5.2  # inches: pictures are narrow, so that their text can be read on a phone
_COMPONENTS_DRAWN = 4
_FEATURES_DRAWN = 20
_MOST_VECTOR_CELLS = 2500  # each takes 300 bytes
_MOST_UNFOLDED = 30  # lines of loadings


class Section(NamedTuple):
    title: str
    text: str
    tables: list[tables.Table]
    picture: str = ""  # a data URL
    widget: dict[str, Any] | None = None  # the data of what an interactive page has instead
    folded: bool = False  # whether its tables are hidden until asked for


def sections(fitted: Any, steps: list[Any], *, interactive: bool) -> Iterator[Section]:
    of_columns, is_alone = [], True
    for step in opened(steps):
        if hasattr(step, "counts_"):
            yield _scores(step, interactive)
            continue
        columns = columns_of(step, fitted)
        names = zip(columns.names, columns.too_rare, strict=True)
        # Their zeros must not pass for measurements.
        columns = columns._replace(
            names=[name + " (too rare)" * bool(rare) for name, rare in names]
        )
        of_columns += tables.of_columns(step, columns)
        results = list(_results(step, fitted, columns, interactive))
        is_alone &= not results
        yield from results
    if of_columns:
        text = "What was estimated of the columns themselves." + wording.on_clipping(steps)
        yield Section("Columns", text, of_columns, folded=not is_alone)


def _results(step: Any, fitted: Any, columns: Columns, interactive: bool) -> Iterator[Section]:
    if getattr(step, "n_components_", 0) and earlier_pcas(step, fitted):
        yield from _components_of_scores(step, fitted, columns)
    elif hasattr(step, "components_"):
        yield from _components(step, columns, interactive)
    if hasattr(step, "coef_"):
        table = tables.coefficients(step, columns)
        yield Section("Coefficients", wording.on_coefficients(step), [table])
    if hasattr(step, "cluster_centers_"):
        text = "Each row belongs to the cluster with the nearest centre. The sizes are noisy."
        yield Section("Clusters", text, [tables.clusters(step, columns.names)])


def _components(pca: Any, columns: Columns, interactive: bool) -> Iterator[Section]:
    if not pca.n_components_:
        yield Section("Components", "No component was kept.", [])
    elif not fit_of(pca).values.variances:
        yield _loadings(pca, columns, drawn=True)
    else:
        yield _scree(scree_of(pca), pca, interactive)
        if interactive:
            yield Section(
                "Explore the components", wording.EXPLORE, [], "", explorer.arrows(pca, columns)
            )
        yield _loadings(pca, columns, drawn=not interactive)
        if knows_columns(pca._subspace()):
            yield _variables(pca, columns, drawn=not interactive and pca.n_components_ > 1)


def _components_of_scores(pca: Any, fitted: Any, columns: Columns) -> Iterator[Section]:
    if fit_of(pca).values.variances:
        display = scree_of(pca, of_scores=not sees_whole_table(pca, fitted))
        yield _scree(display, pca, interactive=False)._replace(title="Scree of the scores")
    if not only_measures(pca, fitted):
        yield _loadings(pca, columns, drawn=True)._replace(title="Loadings on the earlier scores")


def _scree(display: ScreeDisplay, pca: Any, interactive: bool) -> Section:
    text = wording.on_scree(display) + wording.on_clipping([pca])
    section = Section("Scree", text, [tables.variances(display)])
    if interactive:
        return section._replace(widget=explorer.scree(display))
    return section._replace(picture=_picture(3.2, display.plot))


def _loadings(pca: Any, columns: Columns, *, drawn: bool) -> Section:
    labels = list(map(shortened, columns.shown_names))
    display = LoadingsDisplay(pca.components_[:, columns.shown], labels)

    def draw(ax: Any) -> None:
        display.plot(ax, max_components=_COMPONENTS_DRAWN, max_features=_FEATURES_DRAWN)

    return Section(
        "Loadings",
        wording.LOADINGS + wording.on_levels(pca) + wording.on_turned_components(pca),
        [tables.loadings(pca, columns)],
        _picture(1.2 + 0.25 * min(len(labels), _FEATURES_DRAWN), draw) if drawn else "",
        folded=not drawn or len(labels) > _MOST_UNFOLDED,
    )


def _variables(pca: Any, columns: Columns, *, drawn: bool) -> Section:
    def draw(ax: Any) -> None:
        tips, names, intervals, axes = arrows_of(pca, columns, (0, 1), as_correlations=True)
        circle = CorrelationCircleDisplay(tips, names, intervals=intervals, axis_labels=axes)
        circle.plot(ax, max_features=_FEATURES_DRAWN)

    return Section(
        "Columns and components",
        wording.CIRCLE * drawn + wording.VARIABLES,
        [tables.variables(pca, columns)],
        _picture(_WIDTH, draw) if drawn else "",
        folded=True,
    )


def _scores(histogram: Any, interactive: bool) -> Section:
    def draw(ax: Any) -> None:
        legend = ScoreDisplay(histogram).plot(ax).ax_.get_legend()
        for mesh in ax.collections:
            mesh.set_rasterized(histogram.counts_.size > _MOST_VECTOR_CELLS)
        for text in ax.xaxis.label, ax.yaxis.label, *(legend.get_texts() if legend else []):
            text.set_text(shortened(text.get_text()))

    widget = explorer.scores(histogram) if interactive else None
    return Section(
        "Score plot",
        wording.on_scores(histogram, interactive=bool(widget)),
        [tables.groups(histogram)] if hasattr(histogram, "group_sizes_") else [],
        "" if widget else _picture(4.0, draw),
        widget,
    )


def _picture(height: float, draw: Callable[[Any], Any]) -> str:
    """As an image, an SVG can run nothing. Its text stays text, for the browser's own fonts."""
    with needs_extra("plot"):
        from matplotlib import style
        from matplotlib.figure import Figure

    image = io.BytesIO()
    # The user's rcParams must not reach the page. With no salt, the ids in a picture are random.
    settings: Any = ["default", {"svg.fonttype": "none", "svg.hashsalt": "skdppca"}]
    with style.context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
