"""Choosing among candidate projections by their likelihood on held-out units."""

from collections.abc import Callable, Sequence

from skdppca._records import Choice, Outcome
from skdppca._statistics.model import log_likelihood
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
    scorers = [
        log_likelihood(candidate(training, part).values, of_raw_rows=True)
        for candidate, part in zip(candidates, for_training.parts(len(candidates)), strict=True)
    ]
    votes = for_selection.gaussian("selection", score_advantages(held_out, scorers, score_bound))
    index, mu, first_release = int(votes.argmax()), budget.mu, len(budget.releases)
    refit = candidates[index](rows, budget)
    return Outcome(Choice(index, refit, mu, first_release), refit.shortfalls)
