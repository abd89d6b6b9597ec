"""Choosing among candidate models by how well they fit held-out persons."""

from collections.abc import Callable, Sequence

from skdppca._records import Choice, Outcome
from skdppca._statistics.votes import score_advantages
from skdppca._tables import Rows
from skdppca.privacy import Budget

Mechanism = Callable[[Rows, Budget], Outcome]


def private_choice(
    rows: Rows,
    budget: Budget,
    *,
    candidates: Sequence[Mechanism],
    n_training: int,
    search_share: float,
    score_bound: float,
) -> Outcome:
    sides = budget.part(search_share).split(rows, [n_training], "candidates")
    (training, for_training), (held_out, for_selection) = sides
    models = [
        candidate(training, part).values
        for candidate, part in zip(candidates, for_training.parts(len(candidates)), strict=True)
    ]
    votes = for_selection.gaussian("selection", score_advantages(held_out, models, score_bound))
    best, refit_mu = int(votes.argmax()), budget.mu
    refit = candidates[best](rows, budget)
    return Outcome(Choice(best, Outcome(refit.values), refit_mu), refit.shortfalls)
