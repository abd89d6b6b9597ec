"""The sections on components and rotated factors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skdppca._analysis.loadings import knows_columns
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import opened
from skdppca._fitted.columns import Columns, earlier_pcas, only_measures, sees_whole_table
from skdppca._fitted.rotating import FAIR_CONGRUENCE
from skdppca.plot._arrows import CorrelationCircleDisplay, arrows_of
from skdppca.plot._common import short_labels
from skdppca.plot._loadings import LoadingsDisplay
from skdppca.plot._report import explorer, tables
from skdppca.plot._report.section import (
    MOST_SENTENCES,
    WIDTH,
    Page,
    Section,
    picture,
    rises_and_falls,
    unclear_rivals,
)
from skdppca.plot._report.table import MOST_ACROSS
from skdppca.plot._scree import ScreeDisplay, scree_of

_COMPONENTS_DRAWN = 4
_FEATURES_DRAWN = 20
_MOST_UNFOLDED = 30  # lines of loadings
_TURNED_FAR = 0.35  # the sine of 20 degrees

_LOADINGS = (
    "A loading is the weight of a column in a component. Columns with large loadings of one sign "
    "rise and fall together. The sign of a whole component is arbitrary."
)
_LEVELS = (
    " A column of categories has one line for each of its values, or levels. Levels too rare "
    "to name safely are pooled as “infrequent”, which can raise the components' shares. "
    "That line is left out where it is only noise. A level marked “too rare” was not analysed."
)
_CIRCLE = (
    "Each arrow shows a column's correlations with the first two components, and the shade at its "
    "tip how far the added noise may have moved it. Long arrows that point the same way are "
    "columns that go together. "
)
_VARIABLES = (
    "A column's contribution is its share of a component. Its cos² is the share of its own "
    "variance that the component holds or, for a category, the share of the component's variance "
    "that lies between its levels."
)
_ROTATION = (
    "A rotation turns the components so that each has a few large loadings, which makes them "
    "easier to name. RC stands for rotated component. Varimax keeps them uncorrelated, while "
    "promax and oblimin let them be correlated."
)
_EXPLORE = (
    "A scaled loading is a column's weight in a component, times the component's standard "
    "deviation. The 30 longest are drawn as arrows, and the shade at a tip shows how far the added "
    f"noise may have moved it. {_ROTATION} Intervals after a rotation take its angles as given. "
    "Nothing here fits again, or costs any privacy."
)
_CONGRUENCE = (
    " A factor's congruence says how like its loadings are expected to be to those without the "
    f"added noise. From 0.95 they count as equal, and under {FAIR_CONGRUENCE} as unlike."
)


def of_pca(pca: Any, page: Page) -> Iterator[Section]:
    columns, has_variances = page.columns(pca), bool(fit_of(pca).values.variances)
    if not pca.n_components_:
        yield Section("Components", "No component was kept.")
    elif earlier_pcas(pca, page.fitted):
        if has_variances:
            display = scree_of(pca, of_scores=not sees_whole_table(pca, page.fitted))
            yield _scree(display, interactive=False)._replace(title="Scree of the scores")
        if not only_measures(pca, page.fitted):
            section = _loadings(pca, page, columns, drawn=True)
            yield section._replace(title="Loadings on the earlier scores")
    elif not has_variances:
        yield _loadings(pca, page, columns, drawn=True)
    else:
        yield _scree(scree_of(pca), page.interactive)
        if page.interactive:
            yield Section("Explore the components", _EXPLORE, widget=explorer.arrows(pca, columns))
        yield _loadings(pca, page, columns, drawn=not page.interactive)
        if knows_columns(pca._subspace()):
            yield _variables(pca, columns, drawn=not page.interactive and pca.n_components_ > 1)


def _scree(display: ScreeDisplay, interactive: bool) -> Section:
    text = (
        "A component, or PC, is a weighted sum of the columns. The scree shows how much of the "
        "table's variation each one holds, and the bars how far the noise may have moved that."
        + " Filled markers are the components that were kept."
        * bool(display.dropped and len(display.dropped[0]))
        + " The dashed line is the mean of all other directions." * (display.rest is not None)
    )
    section = Section("Scree", text, [tables.variances(display)])
    if interactive:
        return section._replace(widget=explorer.scree(display))
    return section._replace(picture=picture(3.2, display.plot))


def _loadings(pca: Any, page: Page, columns: Columns, *, drawn: bool) -> Section:
    display = LoadingsDisplay(pca.components_[:, columns.shown], short_labels(columns.shown_names))
    errors = pca.component_errors()[:MOST_ACROSS] if hasattr(pca, "component_errors") else []
    turned = [f"PC{place + 1}" for place, error in enumerate(errors) if error > _TURNED_FAR]
    caveat = (
        f" Do not interpret {', '.join(turned)} in detail: the noise may have turned "
        f"{'them' if turned[1:] else 'it'} far. Components of nearly equal variance turn easily "
        "into each other."
    )

    def draw(ax: Any) -> None:
        display.plot(ax, max_components=_COMPONENTS_DRAWN, max_features=_FEATURES_DRAWN)

    return Section(
        "Loadings",
        _LOADINGS + _LEVELS * bool(fit_of(pca).values.levels) + caveat * bool(turned),
        [tables.loadings(pca, columns)],
        list(_findings(pca, columns, turned, with_shares=sees_whole_table(pca, page.fitted))),
        picture(1.2 + 0.25 * min(len(columns.shown), _FEATURES_DRAWN), draw) if drawn else "",
        folded=not drawn or len(columns.shown) > _MOST_UNFOLDED,
    )


def _findings(pca: Any, columns: Columns, turned: list[str], *, with_shares: bool) -> Iterator[str]:
    k, weights = pca.n_components_, pca.components_
    shares = getattr(pca, "explained_variance_ratio_", None) if with_shares else None
    if shares is not None and k > 1:
        yield f"The {k} components that were kept hold {shares.sum():.0%} of the variance."
    low, high = pca.component_intervals() if hasattr(pca, "component_intervals") else [weights] * 2
    weights, reaches = weights * (low * high > 0), np.maximum(-low, high)
    for place, own in enumerate(weights[:MOST_SENTENCES]):
        share = "" if shares is None else f" ({shares[place]:.0%})"
        caveat = " The noise may have turned it far." * (f"PC{place + 1}" in turned)
        caveat += unclear_rivals(own, reaches[place], columns)
        yield f"PC{place + 1}{share} {rises_and_falls(own, columns)}.{caveat}"


def _variables(pca: Any, columns: Columns, *, drawn: bool) -> Section:
    def draw(ax: Any) -> None:
        tips, names, intervals, axes = arrows_of(pca, columns, (0, 1), as_correlations=True)
        circle = CorrelationCircleDisplay(tips, names, intervals=intervals, axis_labels=axes)
        circle.plot(ax, max_features=_FEATURES_DRAWN)

    return Section(
        "Columns and components",
        _CIRCLE * drawn + _VARIABLES,
        [tables.variables(pca, columns)],
        picture=picture(WIDTH, draw) if drawn else "",
        folded=True,
    )


def of_rotation(factors: Any, page: Page) -> Iterator[Section]:
    columns = page.columns(opened(factors.source_)[-1])
    each = zip(
        factors.get_feature_names_out(), factors.loadings_.T, factors.congruence_, strict=True
    )
    findings = [
        f"After rotation, {name} {rises_and_falls(own, columns)}."
        if congruence >= FAIR_CONGRUENCE
        else f"After rotation, {name} is too uncertain to be interpreted."
        for name, own, congruence in each
    ]
    found = tables.rotated(factors, columns)
    yield Section("Rotated factors", _ROTATION + _CONGRUENCE, found, findings[:MOST_SENTENCES])
