"""The fit of PrivatePCA: one of two routes, chosen from the table's shape and the budget."""

from skdppca._analysis.components import Analysis, principal_components
from skdppca._analysis.known import Known
from skdppca._mechanisms.classical import low_rank
from skdppca._mechanisms.classical.covariance import private_covariance
from skdppca._mechanisms.classical.rounds import Target
from skdppca._results import Outcome
from skdppca._tables import Rows
from skdppca._tables.threads import BLAS
from skdppca.privacy import Budget


def private_pca(rows: Rows, budget: Budget, *, known: Known, settings: Analysis) -> Outcome:
    k, few = settings.rank, settings.keep is None and not known.labelled
    if few and low_rank.is_better(rows.weight, rows.d, settings, budget.mu):
        with BLAS.held_at(1):  # Its own matrices are small, and idle threads would spin.
            return low_rank.low_rank_pca(rows, budget, known=known, settings=settings)
    standardized = settings.standardized
    target = Target(k, standardized, is_capped=standardized, is_winsorized=settings.winsorized)
    released = private_covariance(rows, budget, known=known, target=target)
    effective = rows.weighing.effective_persons
    subspace, shortfalls = principal_components(released.values, rows.n, settings, effective)
    return Outcome(subspace, released.shortfalls + shortfalls)
