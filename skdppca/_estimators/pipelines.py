"""Fitting a Pipeline of our estimators within one budget, as a search must.

Each step's output is a map of the rows, by released values, so no transformed table is stored.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import plan_for
from skdppca._estimators.state import install
from skdppca._mechanisms.common.selection import NO_COLUMNS, NoColumnsError
from skdppca._results import Fit, Layout, Outcome, Steps
from skdppca._statistics import transforms
from skdppca._support.checks import is_one_of
from skdppca._tables import Rows, output_container
from skdppca.privacy import Budget, PrivacyReport, mu_from_eps

_NOT_YET = PrivacyReport(math.inf, 0.0, math.inf, False, (), ())  # of a step within a search


class Stage(NamedTuple):
    """The input of a step. The rows may end with a target, which the layout does not count."""

    rows: Rows
    layout: Layout

    @property
    def has_target(self) -> bool:
        return self.rows.d > self.layout.d


def steps_of(estimator: Any) -> list[Any]:
    """Those that do something, of nested Pipelines. Any other estimator is its own only step."""
    if type(estimator) is not Pipeline:
        return [] if is_one_of(estimator, ["passthrough", None]) else [estimator]
    return [leaf for _, step in estimator.steps for leaf in steps_of(step)]


def asked_mu(step: Any) -> float:
    """What a step's own eps is worth. One with no finite eps counts as 1."""
    return mu_from_eps(step.eps, step.delta or 1e-6) if step.eps < math.inf else 1.0


def costs(steps: Sequence[Any]) -> list[float]:
    """The mu squared that each step asks for, in proportion to which they share a budget."""
    return [step._spends * asked_mu(step) ** 2 for step in steps]


def fitted_steps(steps: Sequence[Any], stage: Stage, budget: Budget) -> Outcome:
    """Release each step's values, on the output of those before it, unless that is empty."""
    asked, layouts = costs(steps), []
    values: list[Any] = []
    shortfalls: Shortfalls = ()
    for place, step in enumerate(steps):
        if place:
            stage = after(steps[place - 1], values[-1], stage)
        if not stage.layout.d:
            raise NoColumnsError(NO_COLUMNS)
        spared = stage.has_target and not step._reading().y
        rows = stage.rows.columns(slice(-1)) if spared else stage.rows
        part = budget.part(asked[place] / sum(asked[place:])) if asked[place] else budget
        outcome = plan_for(step, stage.layout).release(rows, part)
        layouts.append(stage.layout)
        values.append(outcome.values)
        shortfalls += outcome.shortfalls
    return Outcome(Steps(tuple(layouts), tuple(values)), shortfalls)


def after(step: Any, values: Any, stage: Stage) -> Stage:
    """The output of a transformer with these released values."""
    fitted = copy.copy(step)
    install(fitted, Fit(stage.layout, values, _NOT_YET))
    names, (levels, function) = fitted.get_feature_names_out(), fitted._row_map()
    options = {"target": stage.has_target, "gaps": step._reading().missing}
    rows = transforms.through(stage.rows, levels, function, len(names), **options)
    layout = of_numbers(stage.layout, len(names))
    return Stage(rows, replace(layout, names=tuple(names) if output_container(step) else None))


def after_all(steps: Sequence[Any], values: Sequence[Any], stage: Stage) -> Stage:
    for step, own in zip(steps, values, strict=True):
        stage = after(step, own, stage)
    return stage


def of_numbers(layout: Layout, d: int) -> Layout:
    """That of a transformer's output."""
    plain: dict[str, Any] = {"names": None, "keys": None, "flags": (), "labelled": ()}
    return replace(layout, d=d, sparse=False, frame=False, complete=False, **plain)
