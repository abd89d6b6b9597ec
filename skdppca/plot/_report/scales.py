"""The sections on correlations, and on the reliability of scales."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import opened
from skdppca._fitted.columns import Columns
from skdppca._fitted.reliability import has_covariance, of_items
from skdppca._fitted.rotating import FAIR_CONGRUENCE
from skdppca._support.typing import Array
from skdppca.plot._report import tables
from skdppca.plot._report.section import MOST_NAMED, Page, Section, in_words
from skdppca.plot._report.table import MOST_ACROSS, MOST_ROWS, Series, Table

_FEWEST_ITEMS = 3
_ONE_SCALE = 5  # columns whose deviations differ by more than this factor are not added up
_RELIABILITY = (
    "Reliability says how well the sum of some items measures one thing. Cronbach's alpha (α) and "
    "McDonald's omega (ω) reach 1 if it does so perfectly, and 0.7 is often asked for. KMO, from 0 "
    "to 1, says whether the items share enough for a factor analysis. "
)


class _Scale(NamedTuple):
    name: str
    places: Array
    signs: Array


def clearest_correlations(fitted: Any, columns: Columns) -> list[str]:
    shown = np.ix_(columns.shown, columns.shown)
    values, owners = fitted.correlation_[shown], columns.owners[columns.shown]
    # Two levels of one category always exclude each other, which is no finding.
    clear = np.abs(values) - tables.correlation_bars(fitted, columns.shown)
    clear *= owners[:, None] < owners
    largest, names = np.argsort(-clear, axis=None, kind="stable")[:MOST_NAMED], columns.shown_names
    pairs = [
        f"{names[i]} with {names[j]} ({values[i, j]:z.2f})"
        for i, j in zip(*np.unravel_index(largest, clear.shape), strict=True)
        if clear[i, j] > 0
    ]
    return [f"The clearest correlations are {in_words(pairs)}."] if pairs else []


def of_covariance(fitted: Any, page: Page) -> Iterator[Section]:
    deviations = fit_of(fitted).values.deviations[: _numeric_count(fitted)]
    if 0 < len(places := np.flatnonzero(deviations)) <= MOST_ROWS:
        first = np.linalg.eigh(fitted.correlation_[np.ix_(places, places)])[1][:, -1]
        scale = _Scale("All numeric columns", places, np.where(first * first.sum() < 0, -1.0, 1.0))
        text = "These measures have a meaning only if the columns are items of one scale."
        yield from _section(fitted, page, [scale], deviations, text)


def of_rotation(factors: Any, page: Page) -> Iterator[Section]:
    if not has_covariance(pca := opened(factors.source_)[-1]):
        return
    subspace, pattern = pca._subspace(), factors.loadings_[: _numeric_count(pca)]
    deviations = np.sqrt(np.diag(subspace.scatter.matrix).clip(0)) * getattr(pca, "scale_", 1.0)
    homes = np.where(deviations[: len(pattern)] > 0, np.abs(pattern).argmax(axis=1), -1)
    scales = [
        _Scale(name, np.flatnonzero(homes == at), np.where(pattern[homes == at, at] < 0, -1.0, 1.0))
        for at, name in enumerate(factors.get_feature_names_out()[:MOST_ACROSS])
        if factors.congruence_[at] >= FAIR_CONGRUENCE
    ]
    text = "Each item is counted with the factor on which it loads most."
    yield from _section(pca, page, scales, deviations, text)


def _numeric_count(step: Any) -> int:
    return fit_of(step).layout.d - len(fit_of(step).values.levels or {})


def _section(
    step: Any, page: Page, scales: list[_Scale], deviations: Array, text: str
) -> Iterator[Section]:
    scales = [
        scale
        for scale in scales
        if _FEWEST_ITEMS <= len(own := deviations[scale.places]) <= MOST_ROWS
        and own.max() < _ONE_SCALE * own.min()
    ]
    if not scales:
        return
    found, names = [of_items(step, x.places, x.signs) for x in scales], page.columns(step).names

    def series(heading: str, key: str) -> Series:
        values, errors = (np.hstack([x[name] for x in found]) for name in (key, f"{key}_std"))
        return Series(heading, values, "z.2f", 2 * errors)

    counts = Series("Items", [len(scale.places) for scale in scales])
    wholes = [counts, series("α", "alpha"), series("ω", "omega"), series("KMO", "kmo")]
    items = [
        (names[place] + " (reversed)" * bool(sign < 0), scale.name)
        for scale in scales
        for place, sign in zip(scale.places, scale.signs, strict=True)
    ]
    homes = [Series("Scale", [home for _, home in items])] * (len(scales) > 1)
    parts = [*homes, series("Correlation", "item_total")]
    title = "Reliability, ± two standard deviations of the noise"
    of_parts = "Each item's correlation with the sum of the others"
    yield Section(
        "Reliability",
        _RELIABILITY + text + " Items that run against the others are reversed.",
        [
            Table("reliability", title, "Scale", [scale.name for scale in scales], wholes),
            Table("items", of_parts, "Item", [name for name, _ in items], parts, parts[-1].values),
        ],
    )
