"""Which sections each of a model's steps gets."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from skdppca._estimators.base import is_ours
from skdppca._estimators.covariance import PrivateCovariance
from skdppca._estimators.evaluation import Evaluation
from skdppca._estimators.group_means import PrivateGroupMeans
from skdppca._estimators.histogram import PrivateScoreHistogram
from skdppca._estimators.kmeans import PrivateKMeans
from skdppca._estimators.projection import Projection
from skdppca._estimators.regression import Regression
from skdppca._estimators.walk import is_continuation, with_winners
from skdppca._fitted.rotating import RotatedPCA
from skdppca.plot._report import components, groups, predictors, scales, tables
from skdppca.plot._report.section import Page, Section
from skdppca.plot._report.table import Table

Part = TypeVar("Part", Section, Table)

_OF_RESULTS: list[tuple[type, Callable[[Any, Page], Iterator[Section]]]] = [
    (Projection, components.of_pca),
    (RotatedPCA, components.of_rotation),
    (RotatedPCA, scales.of_rotation),
    (PrivateCovariance, scales.of_covariance),
    (Regression, predictors.of_regression),
    (PrivateKMeans, predictors.of_clusters),
    (Evaluation, predictors.of_evaluation),
    (PrivateScoreHistogram, groups.of_histogram),
    (PrivateGroupMeans, groups.of_group_means),
]
_CAPS = (
    "A few people with extreme values cannot be followed privately. So in these columns, a value "
    "beyond a limit counted as that limit, and the results describe the table capped in that way. "
    "How many values that touched is not known."
)
_CLIPPED = (
    " Extreme values were pulled in to protect their owners. Where a column has a long tail, that "
    "can lower its mean and its scale."
)


def shown_steps(fitted: Any) -> list[Any]:
    return [step for step in with_winners(fitted) if is_ours(step) or is_continuation(step)]


def sections(page: Page) -> list[Section]:
    steps = shown_steps(page.fitted)
    by_step = [
        [x for kind, of_step in _OF_RESULTS if isinstance(step, kind) for x in of_step(step, page)]
        for step in steps
    ]
    results = _told_apart(by_step, lambda section: section.title, _section_of_step)
    described = {at: (x, page.columns(x)) for at, x in enumerate(steps) if is_ours(x)}
    of_columns = [
        tables.of_columns(*described[at]) if at in described else [] for at in range(len(steps))
    ]
    if found := _told_apart(of_columns, lambda table: table.name, _table_of_step):
        text = "What was estimated of the columns themselves."
        text += _CLIPPED * any(0 < step.privacy_.mu < np.inf for step in steps)
        whole = [each for each in described.values() if isinstance(each[0], PrivateCovariance)]
        findings = [x for each in whole for x in scales.clearest_correlations(*each)]
        section = Section("Columns", text, found, findings, folded=bool(results) and not whole)
        results.insert(0 if whole else len(results), section)
    pcas = [each for each in described.values() if isinstance(each[0], Projection)]
    if capped := [table for each in pcas if (table := tables.caps(*each))]:
        results.append(Section("Capped columns", _CAPS, capped, folded=True))
    return results


def _told_apart(
    by_step: list[list[Part]], name_of: Callable[[Part], str], marked: Callable[[Part, str], Part]
) -> list[Part]:
    """Where two steps have a part of one name, each says whose it is."""
    counts = Counter(name for own in by_step for name in set(map(name_of, own)))
    return [
        marked(part, f"Step {number}") if counts[name_of(part)] > 1 else part
        for number, own in enumerate(by_step, 1)
        for part in own
    ]


def _table_of_step(table: Table, step: str) -> Table:
    return replace(table, name=f"{step}, {table.name}", title=f"{step}: {table.title}")


def _section_of_step(section: Section, step: str) -> Section:
    return section._replace(
        title=f"{step}: {section.title}",
        tables=[replace(table, name=f"{step}, {table.name}") for table in section.tables],
        findings=[f"{step}: {finding}" for finding in section.findings],
    )
