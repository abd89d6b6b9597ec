"""The order of every fit: check, read, charge, release, and only then change the estimator."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skdppca._analysis.shortfalls import Code, Shortfalls
from skdppca._estimators.own_values import to_show, to_store
from skdppca._estimators.state import (
    default_params,
    install,
    our_class,
    restore_fit,
    settings_of,
    stored_fit,
)
from skdppca._estimators.walk import copied, is_written_here, leaves
from skdppca._mechanisms.common.weights import weigh
from skdppca._pickled import blank
from skdppca._results import Fit, Layout, Outcome
from skdppca._support.checks import (
    check_delta,
    check_eps,
    check_integer,
    check_option,
    check_threads,
    refuse,
)
from skdppca._support.typing import Seed
from skdppca._tables import Reading, Rows, open_table, shares_memory
from skdppca._tables.threads import BLAS, Threads
from skdppca._upgrades import VERSION, of_pickle
from skdppca.exceptions import PrivacyWarning, UtilityWarning
from skdppca.privacy import Budget, BudgetAccountant, PrivacyReport, Randomness, mu_from_eps
from skdppca.privacy._samplers.randomness import check_seed

LARGEST_USUAL_EPS = 10
_MOST_FOR_ONE_BLAS_THREAD = 1000  # columns; a wider table's own matrices repay more threads


@dataclass(frozen=True)
class Plan:
    """What an estimator's checked parameters will do to a table of a known layout."""

    release: Callable[[Rows, Budget], Outcome]
    prepare: Callable[[Rows, Any], Rows] | None = None  # of the plain rows and y
    pure_mu: float | None = None  # the cost if delta is 0, where that is possible
    guaranteed: bool = True
    least_rows: float = 0.0  # times 1 / mu: with fewer, no table gives a useful result
    accountant: Any = None  # if the estimator has none
    mimics_pca: bool = False  # so that code written for PCA may pass it a seed unawares


class PrivateEstimator(BaseEstimator):
    """An estimator turns its parameters into a `Plan`, and the resulting `Fit` into attributes."""

    accountant: BudgetAccountant | None
    eps: float
    delta: float
    random_state: Seed
    _fit: Fit
    _spends = True
    _estimates: tuple[str, ...] = ()  # attributes that are stored, lest a later method change them

    # With routing on, Pipeline.score fails unless its last step knows of this argument.
    __metadata_request__score: ClassVar = {"sample_weight": None}

    def _reading(self) -> Reading:
        return Reading()

    def _for_table(self, X: Any) -> tuple[Self, Reading]:
        """With any parameter that chooses columns by their names and dtypes settled."""
        return self, self._reading()

    def _plan(self, layout: Layout) -> Plan:
        """Raise for any parameter that is wrong, or does not suit the table."""
        raise NotImplementedError

    def _attributes(self, fit: Fit) -> dict[str, Any]:
        raise NotImplementedError

    def _doubts(self, fit: Fit) -> Shortfalls:
        """The shortfalls that show in the released values themselves."""
        return ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, without any earlier fit or unused level that they came with.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add the parameters of an estimator that this one holds.

        Returns
        -------
        dict
        """
        # scikit-learn prints these, also from within a Pipeline, where no __repr__ is asked.
        twin = copy.copy(self)
        twin.__dict__.update(to_show(_own_params(self)))
        return super(PrivateEstimator, twin).get_params(deep)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not is_ours(self):
            return super().__reduce_ex__(protocol)
        home = "skdppca.baselines" if ".baselines." in type(self).__module__ else "skdppca"
        return blank, (f"{home}:{type(self).__name__}",), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        """What a file holds, with the parameters that it leaves out."""
        state = {
            "stored_version": VERSION,
            "params": settings_of(self) | to_store(_own_params(self)),
        }
        if self.__sklearn_is_fitted__():
            state |= {"guarantee": vars(self)["privacy_"], "fit": stored_fit(self)}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = of_pickle(state)
        self.__dict__ = default_params(our_class(self)) | state["params"]
        if "fit" in state:
            restore_fit(self, state["fit"], state["guarantee"])

    def __sklearn_is_fitted__(self) -> bool:
        return "privacy_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._reading().missing
        if tags.transformer_tags is not None:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _own_params(estimator: PrivateEstimator) -> dict[str, Any]:
    """As they were given. Those that a user's subclass adds are its own affair."""
    names = default_params(our_class(estimator))
    return {name: value for name, value in vars(estimator).items() if name in names}


class FitsPersons:
    """The `fit` of every estimator but the baselines."""

    # A step that missed the ids would silently protect rows only.
    __metadata_request__fit: ClassVar = {"persons": True}

    def fit(
        self, X: Any, y: Any = None, *, persons: Any = None, weights: Any = None, **unknown: Any
    ) -> Self:
        """Fit on X, spending ``(eps, delta)``. Bad input leaves the estimator as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The sensitive table. It is not changed.
        y : array-like of shape (n_samples,), optional
            The target of a regression, or the group labels of `PrivateScoreHistogram`. The other
            estimators ignore it.
        persons : array-like of shape (n_samples,) or (n_samples, n_id_columns), optional
            Each row's person, as an id of any dtype. The guarantee then covers all of a person's
            rows, the number of persons is public, and the number of rows is private. Without it,
            each row is a person.
        weights : array-like of shape (n_samples,), optional
            Survey weights: finite, at least 0, and private like the rows. Only their ratios
            matter, and 0 leaves a row out. Unlike ``sample_weight``, they do not repeat rows.
        **unknown : dict
            Refused, with advice. ``sample_weight`` is one of them.

        Returns
        -------
        self
        """
        if unknown:
            raise TypeError(
                f"{type(self).__name__}.fit takes persons and weights, not {', '.join(unknown)}. "
                "Pass survey weights, or a sample_weight, as weights=: only their ratios matter."
            )
        fit_privately(self, X, y, persons, weights)
        return self


class HandlesUnknown:
    """For transformers that have a `handle_unknown`, or whose steps may."""

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit on X, and transform it. The output for sensitive rows is not private.

        None of X's own levels is unknown, so its rare ones are pooled whatever ``handle_unknown``
        says. The arguments are those of `fit`.
        """
        return pooling(self.fit(X, y, **fit_params)).transform(X)


def pooling(fitted: Any) -> Any:
    """A copy in which no step refuses a level, as that would tell of one person's."""

    def pool(step: Any) -> None:
        if hasattr(step, "handle_unknown"):
            step.handle_unknown = "infrequent"

    return copied(fitted, pool)


def check_handle_unknown(value: Any) -> None:
    check_option("handle_unknown", value, ["infrequent", "error"])


def fit_privately(estimator: Any, X: Any, y: Any, persons: Any, weights: Any) -> None:
    name, settings = type(estimator).__name__, with_python_scalars(estimator)
    check_eps(settings.eps)
    check_seed(settings.random_state)
    n_jobs, verbose = getattr(settings, "n_jobs", None), getattr(settings, "verbose", 0)
    check_threads(n_jobs, verbose)

    _check_not_public(estimator, X)
    settings, reading = settings._for_table(X)
    beside = {"persons": persons, "weights": weights, "y": y if reading.y else None}
    table = open_table(X, beside, reading, Threads.of(n_jobs, bool(verbose)))
    layout, plan = table.layout, settings._plan(table.layout)
    check_delta(settings.delta, settings.eps, pure_allowed=plan.pure_mu is not None)
    accountant = plan.accountant if settings.accountant is None else settings.accountant
    if not isinstance(accountant, BudgetAccountant | None):
        refuse("accountant", "a BudgetAccountant", accountant, [None])
    rows = table.checked_rows(missing_allowed=reading.missing)
    rows = (plan.prepare(rows, table.y) if plan.prepare else rows).arranged(table.persons)
    if not settings._spends:
        # Without persons n counts rows, which a later step by person must keep private.
        values = plan.release(rows, Budget(0.0, Randomness(None, name))).values
        nothing = PrivacyReport(0.0, 0.0, 0.0, False, (), (), layout.unit)
        adopt(estimator, Fit(replace(layout, n=0), values, nothing))
        return

    mu, cost = _cost(name, settings, plan, layout)
    for message in _cautions(name, settings, plan, layout, charged=bool(accountant)):
        warnings.warn(message, PrivacyWarning, stacklevel=3)
    too_few = layout.n * mu < plan.least_rows
    warn(Code.TOO_FEW_PEOPLE.when(too_few, n=layout.n, d=layout.d, eps=settings.eps), stacklevel=3)
    ordered = [place in table.ordered for place in range(layout.d)] if table.ordered else []
    warn(Code.ORDER_IGNORED.of_columns(ordered, layout.columns), stacklevel=3)
    if accountant:
        accountant._charge(name, cost)

    budget = Budget(mu, Randomness(settings.random_state, name))
    # After each small product, idle BLAS threads would spin, and slow the next pass over the rows.
    narrow = layout.d < _MOST_FOR_ONE_BLAS_THREAD and not layout.labelled
    # A floating-point warning would tell of a row.
    with np.errstate(all="ignore"), BLAS.held_at(1) if narrow else nullcontext():
        weighed = weigh(rows, layout, budget)
        outcome = plan.release(weighed.values, budget)
    privacy = replace(cost, releases=budget.releases)
    # What was paid for is kept, even if warnings are errors.
    effective = weighed.values.weighing.effective_persons
    fit = Fit(replace(layout, effective=effective), outcome.values, privacy)
    warn(adopt(estimator, fit, weighed.shortfalls + outcome.shortfalls), stacklevel=3)


def sampler(name: str, count: Any, random_state: Seed) -> np.random.Generator:
    """The generator for synthetic rows, once the arguments of a `sample` method are checked."""
    check_integer(name, count, 0)
    check_seed(random_state)
    return Randomness(random_state, "sample").shuffler()


def warn(shortfalls: Shortfalls, stacklevel: int) -> None:
    for shortfall in shortfalls:
        warnings.warn(shortfall.text, UtilityWarning, stacklevel=stacklevel + 1)


def plan_for(estimator: PrivateEstimator, layout: Layout) -> Plan:
    return with_python_scalars(estimator)._plan(layout)


def adopt(estimator: PrivateEstimator, fit: Fit, shortfalls: Shortfalls = ()) -> Shortfalls:
    """Install a new fit with these shortfalls and those that its values show, and return all."""
    with np.errstate(all="ignore"):
        shortfalls += estimator._doubts(fit)
    install(estimator, replace(fit, shortfalls=fit.shortfalls + shortfalls))
    return shortfalls


def is_ours(estimator: Any) -> bool:
    """Whether this library wrote the estimator's class. A user's subclass can do anything."""
    return is_written_here(estimator) and isinstance(estimator, PrivateEstimator)


def _check_not_public(estimator: Any, X: Any) -> None:
    if any(rows is not None and shares_memory(rows, X) for rows in _public_rows(estimator)):
        raise ValueError(
            "public_rows is X itself, or a view of it. Those rows would get no protection. "
            "Pass rows that are public, such as a sample() of an earlier release."
        )


def _public_rows(value: Any) -> Iterator[Any]:
    """All that were given to an estimator, to its steps, or in a grid."""
    for leaf in leaves(value):
        if isinstance(leaf, PrivateEstimator):
            yield getattr(leaf, "public_rows", None)
            yield from _public_rows([getattr(leaf, x, None) for x in ("estimator", "param_grid")])
        for key, entries in leaf.items() if isinstance(leaf, dict) else ():
            offered = str(key).endswith("public_rows") and isinstance(entries, list | tuple)
            yield from entries if offered else _public_rows(entries)


def with_python_scalars(estimator: Any) -> Any:
    """A copy without numpy scalars, whose narrow types would leak into sizes and scales."""
    twin = copy.copy(estimator)
    for name, value in _own_params(estimator).items():
        setattr(twin, name, value.item() if isinstance(value, np.generic) else value)
    return twin


def _cost(name: str, settings: Any, plan: Plan, layout: Layout) -> tuple[float, PrivacyReport]:
    """The mu that sizes the noise, and the guarantee. Neither depends on any row."""
    eps, delta, seeded = (
        float(settings.eps),
        float(settings.delta),
        settings.random_state is not None,
    )
    mu = plan.pure_mu if delta == 0 and plan.pure_mu else mu_from_eps(eps, delta)
    if plan.guaranteed and eps < math.inf:
        return mu, PrivacyReport(eps, delta, mu, seeded, (), (), layout.unit)
    cause = f"{name} with eps=inf" if plan.guaranteed else f"{name} has no worst-case guarantee"
    return mu, PrivacyReport(math.inf, delta, math.inf, seeded, (), (cause,), layout.unit)


def _cautions(name: str, settings: Any, plan: Plan, layout: Layout, *, charged: bool) -> list[str]:
    eps, delta, n = settings.eps, settings.delta, layout.n
    hint = "" if plan.mimics_pca else " The first argument is eps, not n_components."
    seeded = settings.random_state is not None
    applies = {
        f"eps={eps:g} gives little privacy.{hint}": LARGEST_USUAL_EPS < eps < math.inf,
        f"delta={delta:g} is at least 1/n = {1 / n:.3g}, which would allow a mechanism to publish "
        "whole rows. Choose a delta well below 1/n.": delta >= 1 / n and eps < math.inf,
        f"{name} has no worst-case privacy guarantee.": not plan.guaranteed,
        "A seeded fit has no guarantee against anyone who knows the seed, and fits that share a "
        "seed share their noise. Use random_state=None for results that will be published.": (
            seeded and (charged or (plan.mimics_pca and eps < math.inf))
        ),
    }
    return [message for message, holds in applies.items() if holds]
