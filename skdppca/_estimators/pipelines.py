"""Fitting a Pipeline of our estimators within one budget, as a search must.

Each step's output is a map of the rows, by released values, so no transformed table is stored.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import clone

from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import plan_for
from skdppca._estimators.branches import Branch, assemble, branches_of, is_split
from skdppca._estimators.state import install
from skdppca._estimators.walk import leaves, steps_of
from skdppca._format.kinds import require
from skdppca._mechanisms.common.selection import NO_COLUMNS, NoColumnsError
from skdppca._results import Branches, Fit, Layout, Outcome, Steps
from skdppca._statistics import transforms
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

    def at(self, places: Sequence[int]) -> "Stage":
        return Stage(self.rows.columns(list(places)), replace(self.layout.at(places), sparse=False))


def asked_mu(step: Any) -> float:
    """What a step's own eps is worth. One with no finite eps counts as 1."""
    return mu_from_eps(step.eps, step.delta or 1e-6) if step.eps < math.inf else 1.0


def costs(steps: Sequence[Any]) -> list[float]:
    """The mu squared that each step asks for, in proportion to which they share a budget."""
    return [sum(x._spends * asked_mu(x) ** 2 for x in leaves(step)) for step in steps]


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
        part = budget.part(asked[place] / sum(asked[place:])) if asked[place] else budget
        outcome = (_fitted_branches if is_split(step) else _fitted_step)(step, stage, part)
        layouts.append(stage.layout)
        values.append(outcome.values)
        shortfalls += outcome.shortfalls
    return Outcome(Steps(tuple(layouts), tuple(values)), shortfalls)


def _fitted_step(step: Any, stage: Stage, budget: Budget) -> Outcome:
    spared = stage.has_target and not step._reading().y
    rows = stage.rows.columns(slice(-1)) if spared else stage.rows
    return plan_for(step, stage.layout).release(rows, budget)


def _fitted_branches(split: Any, stage: Stage, budget: Budget) -> Outcome:
    branches = branches_of(split, stage.layout.columns)
    chains = [steps_of(branch.transformer) * branch.is_used for branch in branches]
    asked, outcomes = costs(chains), []
    for place, (branch, steps) in enumerate(zip(branches, chains, strict=True)):
        part = budget.part(asked[place] / sum(asked[place:])) if asked[place] else budget
        outcomes.append(fitted_steps(steps, stage.at(branch.places), part))
    values = Branches(tuple(x.places for x in branches), tuple(x.values for x in outcomes))
    return Outcome(values, tuple(x for each in outcomes for x in each.shortfalls))


def install_steps(steps: Sequence[Any], released: Steps, fit: Fit) -> None:
    """Give each step its own values, with the guarantee and the shortfalls of the whole `fit`."""
    for step, layout, values in zip(steps, released.layouts, released.values, strict=True):
        if not is_split(step):
            layout = replace(layout, effective=fit.layout.effective)
            install(step, replace(fit, layout=layout, values=values))
            continue
        branches = [
            each._replace(transformer=clone(each.transformer, safe=False))
            for each in _with_places(step, values)
        ]
        for branch, own in zip(branches, values.steps, strict=True):
            fits = all(first.d == len(branch.places) for first in own.layouts[:1])
            require(fits, "a branch's columns", "those of its first step")
            install_steps(steps_of(branch.transformer) * branch.is_used, own, fit)
        assemble(step, layout.names, layout.d, branches)


def _with_places(split: Any, values: Branches) -> list[Branch]:
    named = [*(each[:2] for each in split.transformers), ("remainder", split.remainder)]
    return [Branch(name, x, places) for (name, x), places in zip(named, values.places, strict=True)]


def after(step: Any, values: Any, stage: Stage) -> Stage:
    """The output of a transformer with these released values."""
    fitted, released = copy.copy(step), Steps((stage.layout,), (values,))
    install_steps([fitted], released, Fit(stage.layout, released, _NOT_YET))
    if is_split(step):
        branches = zip(_with_places(step, values), values.steps, strict=True)
        outputs = [
            after_all(steps_of(branch.transformer), own.values, stage.at(branch.places)).rows
            for branch, own in branches
            if branch.is_used
        ]
        rows = transforms.side_by_side(stage.rows, outputs, target=stage.has_target)
    else:
        options = {"target": stage.has_target, "gaps": step._reading().missing}
        (levels, function), width = fitted._row_map(), len(fitted.get_feature_names_out())
        rows = transforms.through(stage.rows, levels, function, width, **options)
    names = tuple(fitted.get_feature_names_out()) if output_container(step) else None
    return Stage(rows, replace(of_numbers(stage.layout, rows.d - stage.has_target), names=names))


def after_all(steps: Sequence[Any], values: Sequence[Any], stage: Stage) -> Stage:
    for step, own in zip(steps, values, strict=True):
        stage = after(step, own, stage)
    return stage


def of_numbers(layout: Layout, d: int) -> Layout:
    """That of a transformer's output."""
    plain: dict[str, Any] = {"names": None, "keys": None, "flags": (), "labelled": ()}
    return replace(layout, d=d, sparse=False, frame=False, complete=False, **plain)
