"""Choosing among candidate models by how well they fit held-out persons."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri

from skdppca._analysis.shortfalls import Code
from skdppca._results import Choice, Outcome, Steps
from skdppca._statistics.votes import row_scores, score_advantages
from skdppca._tables import Rows
from skdppca.privacy import Budget, Noisy

_FALSE_WINNERS = 0.05  # the chance that noise alone makes like candidates seem unlike
NO_COLUMNS = (
    "A PCA in this search keeps no component, so the next step has no columns. "
    "Give it an n_components of at least 1."
)


class NoColumnsError(ValueError):
    """A step's released values left the next one nothing to fit."""


class Candidate(NamedTuple):
    release: Callable[[Rows, Budget], Outcome]  # of `Steps`
    last_input: Callable[[Rows, Steps], Rows]  # what its earlier steps make of other rows


def private_choice(
    rows: Rows,
    budget: Budget,
    *,
    candidates: Sequence[Candidate],
    n_training: int,
    search_share: float,
    score_bound: float,
    safest: int,
) -> Outcome:
    sides = budget.part(search_share).split(rows, [n_training], "candidates")
    (training, for_training), (held_out, for_selection) = sides
    fits = {}
    for place, part in enumerate(for_training.parts(len(candidates))):
        with suppress(NoColumnsError):  # That candidate loses.
            fits[place] = candidates[place].release(training, part).values
    if not fits:
        raise NoColumnsError(NO_COLUMNS)
    unit = float(np.median([_unit(fit.values[-1]) for fit in fits.values()])) or 1.0
    scores = [
        row_scores(candidates[place].last_input(held_out, fit), fit.values[-1], unit)
        for place, fit in fits.items()
    ]
    advantages = score_advantages(held_out.beside(scores), score_bound)
    places = list(fits)
    totals = for_selection.release("selection", advantages)
    at, is_undecided = _winner(totals, places.index(safest) if safest in fits else 0)
    best = places[at]
    refit_mu = budget.mu
    refit = candidates[best].release(rows, budget)
    return Outcome(
        Choice(best, refit.values, refit_mu),
        refit.shortfalls + Code.SEARCH_UNDECIDED.when(is_undecided),
    )


def _winner(totals: Noisy, safest: int) -> tuple[int, bool]:
    """The `safest` unless another clearly beats it, and whether noise explains all differences."""
    values, std = totals
    spread = np.sum((values - values.mean()) ** 2)
    if len(values) > 1 and spread < chdtri(len(values) - 1, _FALSE_WINNERS) * std**2:
        return safest, True
    return (int(values.argmax()) if values.max() - values[safest] > std else safest), False


def _unit(model: Any) -> float:
    """The size of a predictor's errors, if it knew nothing."""
    return getattr(model, "target_scale", getattr(model, "spread", 1.0))
