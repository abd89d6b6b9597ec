"""One HTML page of a fitted model, for a reader with no Python."""

import base64
import io
import math
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import resources
from typing import Any, NamedTuple

from skdppca._estimators.base import fit_of
from skdppca._fitted.composition import opened, our_steps, privacy_spent
from skdppca._support.checks import refuse
from skdppca._support.extras import needs_extra
from skdppca._support.files import check_path, write_whole
from skdppca._version import __version__
from skdppca.plot import _tables, _wording
from skdppca.plot._common import budget_text, column_names
from skdppca.plot._loadings import LoadingsDisplay
from skdppca.plot._scores import ScoreDisplay
from skdppca.plot._scree import ScreeDisplay

# Pictures are narrow, so that their text can be read on a phone.
_WIDTH, _COMPONENTS_DRAWN, _FEATURES_DRAWN, _LONGEST_LABEL = 5.2, 4, 20, 27


class _Section(NamedTuple):
    title: str
    text: str
    tables: list[_tables.Table]
    picture: str = ""  # a data URL


def write_report(fitted: Any, path: str | os.PathLike[str]) -> None:
    """Write one HTML page that a co-author or an ethics board can read without Python.

    It has the guarantee in plain words, any warnings, the scree, the loadings with their intervals,
    the score plot, coefficients or clusters if there are any, and a methods paragraph. It shows
    released values only, has no script, and loads nothing from the network. It needs the ``plot``
    extra, and costs no budget.

    Parameters
    ----------
    fitted : one of this library's estimators, or a Pipeline with some
        The guarantee is `privacy_spent` of all of it, so leave out any step that is not private.
    path : str or path-like
        The file appears whole or not at all.

    Examples
    --------
    >>> from skdppca import PrivatePCA
    >>> from skdppca.datasets import make_spiked
    >>> write_report(PrivatePCA(2).fit(make_spiked(5000, random_state=0)[0]), "report.html")
    """
    with needs_extra("plot"):
        import jinja2

    check_path(path)
    if not (steps := our_steps(fitted)):
        refuse("fitted", "one of this library's estimators, or a Pipeline with one", fitted)
    privacy, layouts = privacy_spent(fitted), [fit_of(step).layout for step in steps]
    layout = next((each for each in layouts if each.n), layouts[0])
    layout = replace(layout, d=getattr(fitted, "n_features_in_", layout.d))
    private = privacy.eps < math.inf
    source = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        source
    )
    page = template.render(
        privacy=privacy,
        private=private,
        disjoint=any(each.disjoint for each in layouts),
        size=_wording.table_size(layout),
        budget=budget_text(privacy) if private else "",
        detection_rate=_wording.detection_rate(privacy),
        cautions=_wording.cautions(steps, privacy),
        sections=list(_sections(fitted, steps)),
        methods=_wording.methods(steps, layout, privacy, __version__),
        spending=_tables.spending(privacy) if private and privacy.releases else None,
    )
    write_whole(path, page)


def _sections(fitted: Any, steps: list[Any]) -> Iterator[_Section]:
    columns = []
    for step in opened(steps):
        if hasattr(step, "counts_"):
            yield _scores(step)
            continue
        names = column_names(step, fitted)
        columns += _tables.of_columns(step, names)
        if hasattr(step, "components_"):
            yield from _components(step, names)
        if hasattr(step, "coef_"):
            yield _Section(
                "Coefficients", _wording.on_coefficients(step), [_tables.coefficients(step, names)]
            )
        if hasattr(step, "cluster_centers_"):
            text = "Each row belongs to the cluster with the nearest centre. The sizes are noisy."
            yield _Section("Clusters", text, [_tables.clusters(step, names)])
    if columns:
        text = "What was estimated of the columns themselves." + _wording.on_clipping(steps)
        yield _Section("Columns", text, columns)


def _components(pca: Any, names: list[str]) -> Iterator[_Section]:
    if not pca.n_components_:
        yield _Section("Components", "No component was kept.", [])
        return
    if fit_of(pca).values.variances:
        yield _Section(
            "Scree",
            "A component is a weighted sum of the columns. The scree shows how much of the table's "
            "variation each one holds, and the bars how far the added noise may have moved that."
            + _wording.on_clipping([pca]),
            [_tables.variances(pca)],
            _picture(3.2, lambda ax: ScreeDisplay.from_estimator(pca, ax, show_privacy=False)),
        )
    labels = list(map(_label, names))
    limits: dict[str, Any] = {"max_components": _COMPONENTS_DRAWN, "max_features": _FEATURES_DRAWN}
    yield _Section(
        "Loadings",
        "A loading is the weight of a column in a component. Columns with large loadings of one "
        "sign rise and fall together. The sign of a whole component is arbitrary."
        + _wording.on_levels(pca)
        + _wording.on_turned_components(pca),
        [_tables.loadings(pca, names)],
        _picture(
            1.2 + 0.25 * min(len(names), _FEATURES_DRAWN),
            lambda ax: LoadingsDisplay(pca.components_, labels).plot(ax, **limits),
        ),
    )


def _scores(histogram: Any) -> _Section:
    def draw(ax: Any) -> None:
        legend = ScoreDisplay(histogram).plot(ax).ax_.get_legend()
        for text in ax.xaxis.label, ax.yaxis.label, *(legend.get_texts() if legend else []):
            text.set_text(_label(text.get_text()))

    return _Section(
        "Score plot",
        "A score is a row's place along a component. Each cell shows a noisy count of the scores "
        "in it, so no single row is drawn."
        + " A cell has the colour of its largest group."
        * bool(histogram.groups_),
        [_tables.groups(histogram)] if hasattr(histogram, "group_sizes_") else [],
        _picture(4.0, draw),
    )


def _label(name: str) -> str:
    """Short enough for a picture, and with no character that would break an SVG."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    half = _LONGEST_LABEL // 2  # The end may name a level.
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}"


def _picture(height: float, draw: Callable[[Any], Any]) -> str:
    """As an image, an SVG can run nothing. Its text stays text, for the browser's own fonts."""
    with needs_extra("plot"):
        from matplotlib import rc_context
        from matplotlib.figure import Figure

    image = io.BytesIO()
    # With no salt, the ids in a picture are random.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "skdppca"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
