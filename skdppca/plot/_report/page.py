"""One HTML page of a fitted model, for a reader with no Python."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skdppca._estimators.evaluation import Evaluation
from skdppca._estimators.state import fit_of
from skdppca._fitted.composition import our_steps, privacy_spent
from skdppca._fitted.evaluating import check_is_of
from skdppca._results import column_name
from skdppca._support.checks import check_flag, refuse
from skdppca._support.extras import needs_extra
from skdppca._support.files import check_path, write_whole
from skdppca._version import __version__
from skdppca.plot._common import budget_text, guarantee_text
from skdppca.plot._report import tables, wording
from skdppca.plot._report.section import Page
from skdppca.plot._report.sections import sections


def write_report(
    fitted: Any,
    path: str | os.PathLike[str],
    *,
    interactive: bool = False,
    title: str | None = None,
    labels: Mapping[Any, Any] | None = None,
    evaluation: Any = None,
) -> None:
    """Write one HTML page that a co-author or an ethics board can read without Python.

    It starts with what was found and any warnings. Then come the scree, the loadings with their
    intervals, and whatever else the model holds, such as rotated factors, coefficients or means by
    group. It ends with the guarantee in plain words, and a methods paragraph. It holds released
    values only, and loads nothing from the network. It needs the ``plot`` extra, and costs no
    budget.

    Parameters
    ----------
    fitted : one of this library's estimators, or a Pipeline with some
        The guarantee is `privacy_spent` of all of it, so leave out any step that is not private.
    path : str or path-like
        The file appears whole or not at all.
    interactive : bool, default=False
        Whether the reader can choose the axes, the number of components and the rotation, search
        and sort the loadings, switch groups, and download tables and figures. That page needs the
        ``interactive`` extra, and takes 5 to 8 MB. The default page has no script.
    title : str or None, default=None
        The page's heading.
    labels : dict or None, default=None
        From the names of some columns, or of y, to the words that readers should see.
    evaluation : the result of `evaluate`, or None, default=None
        Its scores get a section. Its cost is added to the page's guarantee.

    Examples
    --------
    >>> from skdppca import PrivatePCA
    >>> from skdppca.datasets import make_spiked
    >>> write_report(PrivatePCA(2).fit(make_spiked(5000, random_state=0)[0]), "report.html")
    """
    check_flag("interactive", interactive)
    with needs_extra("interactive" if interactive else "plot"):
        import jinja2

        if interactive:
            from plotly.offline import get_plotlyjs

    check_path(path)
    if not our_steps(fitted):
        refuse("fitted", "one of this library's estimators, or a Pipeline with one", fitted)
    if not isinstance(title, str | None):
        refuse("title", "text", title, [None])
    if not (evaluation is None or type(evaluation) is Evaluation):
        refuse("evaluation", "the result of evaluate", evaluation, [None])
    whole = fitted
    if evaluation is not None and not any(step is evaluation for step in our_steps(fitted)):
        check_is_of(evaluation, fitted)
        whole = [("model", fitted), ("evaluation", evaluation)]
    steps, privacy = our_steps(whole), privacy_spent(whole)
    layouts = [fit_of(step).layout for step in steps]
    layout = next((each for each in layouts if each.n), layouts[0])
    # An evaluation's own columns are the model's outputs.
    width = 0 if type(fitted) is Evaluation else getattr(fitted, "n_features_in_", layout.d)
    layout, warned = replace(layout, d=width), wording.shortfalls(whole)
    private = privacy.eps < math.inf
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    render = np.errstate(all="ignore")(templates.get_template("report.html").render)
    with np.errstate(all="ignore"):  # A variance or its bar may have overflowed.
        body = sections(Page(whole, _checked_labels(labels), interactive))
    page = render(
        privacy=privacy,
        private=private,
        disjoint=any(each.disjoint for each in layouts),
        size=wording.table_size(layout),
        title=title or ("Private analysis" if private else "Analysis, not private"),
        findings=[finding for section in body for finding in section.findings],
        budget=budget_text(privacy) if private else "",
        caption=guarantee_text(privacy),
        detection_rate=wording.detection_rate(privacy),
        cautions=wording.cautions(steps, privacy, warned),
        notes=[shortfall.text for shortfall in warned],
        sections=body,
        methods=wording.methods(whole, layout, privacy, __version__),
        spending=tables.spending(privacy) if private and privacy.releases else None,
        charting=get_plotlyjs() if interactive else "",
    )
    write_whole(path, page)


def _checked_labels(labels: Any) -> dict[str, str]:
    """A codebook may name more columns than the model has."""
    if not (labels is None or hasattr(labels, "items")):
        refuse("labels", "a dict from column names to words", labels, [None])
    return {
        column_name(name): str(words) for name, words in ({} if labels is None else labels).items()
    }
