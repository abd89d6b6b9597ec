"""The parts from which every section of a report is made."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import Columns, columns_of
from skdppca._fitted.inputs import Labels
from skdppca._support.extras import needs_extra
from skdppca._support.typing import Array
from skdppca.plot._report.table import Table

WIDTH = 5.2  # inches: pictures are narrow, so that their text can be read on a phone
MOST_SENTENCES = 5  # on components, classes or columns
MOST_NAMED = 4  # columns of each sign in one sentence
_LEAST_NAMED = 0.5  # of the largest weight


class Section(NamedTuple):
    title: str
    text: str
    tables: Sequence[Table] = ()
    findings: Sequence[str] = ()  # what stands clear of the noise, for the top of the page
    picture: str = ""  # a data URL
    widget: dict[str, Any] | None = None  # the data of what an interactive page has instead
    folded: bool = False  # whether its tables are hidden until asked for


class Page(NamedTuple):
    """What a report is of, and how it is wanted."""

    fitted: Any
    labels: Labels
    interactive: bool

    def columns(self, step: Any) -> Columns:
        """The zeros of a level that was left out must not pass for measurements."""
        columns = columns_of(step, self.fitted, self.labels)
        marked = zip(columns.inputs, columns.too_rare, strict=True)
        inputs = [x._replace(name=x.name + " (too rare)" * bool(rare)) for x, rare in marked]
        return columns._replace(inputs=inputs)

    def target(self, step: Any) -> str | None:
        name = fit_of(step).layout.target
        return name and (self.labels or {}).get(name, name)


def rises_and_falls(weights: Array, columns: Columns) -> str:
    weights, names = weights[columns.shown], columns.shown_names
    least, parts = _LEAST_NAMED * np.abs(weights).max(initial=0.0), []
    for verb, own in ("rises", weights), ("falls", -weights):
        largest = np.argsort(-own, kind="stable")[:MOST_NAMED]
        if named := [names[place] for place in largest if own[place] > least]:
            parts.append(f"{verb} most with {in_words(named)}")
    return ", and ".join(parts) or "has no column that stands clear of the noise"


def in_words(names: Sequence[str]) -> str:
    return " and ".join([", ".join(names[:-1]), names[-1]] if names[1:] else names)


def picture(height: float, draw: Callable[[Any], Any]) -> str:
    """As an image, an SVG can run nothing. Its text stays text, for the browser's own fonts."""
    with needs_extra("plot"):
        from matplotlib import style
        from matplotlib.figure import Figure

    image = io.BytesIO()
    # The user's rcParams must not reach the page. With no salt, the ids in a picture are random.
    settings: Any = ["default", {"svg.fonttype": "none", "svg.hashsalt": "skdppca"}]
    with style.context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        figure = Figure((WIDTH, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def unclear_rivals(clear: Array, reaches: Array, columns: Columns) -> str:
    """A caveat, if a column whose weight is 0 in `clear` may reach past all that are named."""
    top, rival = (x[columns.shown].max(initial=0) for x in (np.abs(clear), reaches * (clear == 0)))
    return " Others may matter more, as their intervals are wide." * bool(0 < top < rival)
