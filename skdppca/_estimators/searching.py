"""The fit of a search: the steps that all candidates share, and then the choice among the rest."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skdppca._analysis.shortfalls import Shortfalls
from skdppca._estimators.base import with_python_scalars
from skdppca._estimators.knowledge import known_of, levels_by_column
from skdppca._estimators.pipelines import Stage, after_all, costs, fitted_steps
from skdppca._estimators.projection import Projection
from skdppca._estimators.scree import PrivateScree
from skdppca._mechanisms.common.levels import frequent_levels
from skdppca._mechanisms.common.selection import Candidate, private_choice
from skdppca._mechanisms.robust.projection import tuned_projection
from skdppca._results import Choice, Layout, Outcome, Steps
from skdppca._tables import Rows
from skdppca.privacy import Budget

_LEVELS_SHARE = 0.15  # for finding levels once, if the candidates are compared by likelihood


def private_search(
    rows: Rows,
    budget: Budget,
    *,
    layout: Layout,
    candidates: Sequence[list[Any]],
    shared: int,
    **settings: Any,
) -> Outcome:
    """Each candidate is a list of steps, of which the first `shared` are the same in all."""
    stage, first = Stage(rows, layout), candidates[0]
    start = Outcome(Steps((), ()))
    if shared:
        share = sum(costs(first[:shared])) / sum(costs(first))
        start = fitted_steps(first[:shared], stage, budget.part(share))
        stage = after_all(first[:shared], start.values.values, stage)
    tails = [steps[shared:] for steps in candidates]
    if _differ_only_in_scree(tails):
        choice, shortfalls = _tuned([scree for (scree,) in tails], stage, budget)
    else:
        choice, shortfalls = _compared(tails, stage, budget, settings)
    head, tail = start.values, choice.refit
    whole = Steps(head.layouts + tail.layouts, head.values + tail.values)
    return Outcome(replace(choice, refit=whole), start.shortfalls + shortfalls)


def _differ_only_in_scree(tails: list[list[Any]]) -> bool:
    if not all(len(steps) == 1 and isinstance(steps[0], PrivateScree) for steps in tails):
        return False
    first = tails[0][0]
    return all(
        np.array_equal(getattr(scree, name), getattr(first, name))
        for (scree,) in tails
        for name in ("n_components", "directions", "center")
    )


def _tuned(screes: list[Any], stage: Stage, budget: Budget) -> Outcome:
    """One fit with the whole budget, which chooses its constants on the way."""
    settings, mu = [with_python_scalars(x)._projector(stage.layout) for x in screes], budget.mu
    place, fit = tuned_projection(stage.rows, budget, settings[0], [x.scree for x in settings])
    return Outcome(Choice(place, Steps((stage.layout,), (fit.values,)), mu), fit.shortfalls)


def _compared(tails: list[list[Any]], stage: Stage, budget: Budget, settings: Any) -> Outcome:
    pooled: Shortfalls = ()
    if stage.layout.labelled and isinstance(tails[0][-1], Projection):
        tails, pooled = _with_levels(tails, stage, budget.part(_LEVELS_SHARE))
    own = [
        Candidate(partial(_release, steps, stage.layout), partial(_last_input, steps, stage.layout))
        for steps in tails
    ]
    choice, shortfalls = private_choice(stage.rows, budget, candidates=own, **settings)
    return Outcome(choice, pooled + shortfalls)


def _release(steps: list[Any], layout: Layout, rows: Rows, budget: Budget) -> Outcome:
    return fitted_steps(steps, Stage(rows, layout), budget)


def _last_input(steps: list[Any], layout: Layout, rows: Rows, fit: Steps) -> Rows:
    return after_all(steps[:-1], fit.values[:-1], Stage(rows, layout)).rows


def _with_levels(tails: list[list[Any]], stage: Stage, budget: Budget) -> Outcome:
    """Candidates with other levels would have likelihoods that cannot be compared."""
    layout = stage.layout
    known = known_of(layout, levels=levels_by_column(tails[0][0].categories, layout))
    (levels, _), shortfalls = frequent_levels(stage.rows, known, budget)
    # No list may be empty, so a column with no frequent level lists the missing one.
    categories = {layout.columns[place]: kept or (None,) for place, kept in levels.items()}
    tails = [[copy.copy(pca).set_params(categories=categories)] for (pca,) in tails]
    return Outcome(tails, shortfalls)
