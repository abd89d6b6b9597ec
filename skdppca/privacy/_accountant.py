"""A cap on everything that is fitted to a table. It never sees data."""

import copy
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

from skdppca._pickled import blank
from skdppca._support.checks import (
    check_between,
    check_delta,
    check_eps,
    check_option,
    finite_array,
    is_integer,
    refuse,
)
from skdppca._upgrades import VERSION, of_accountant
from skdppca.exceptions import BudgetExceededError
from skdppca.privacy._calibration import eps_from_mu, eps_within, mu_from_eps
from skdppca.privacy._ledgers import Charge, FileLedger, MemoryLedger
from skdppca.privacy._partitions import concerning, costliest, names_in, subpartition, total
from skdppca.privacy._report import PrivacyReport, Release


class Allowance(NamedTuple):
    """The ``(eps, delta)`` that one fit may ask for."""

    eps: float
    delta: float

    @property
    def mu(self) -> float:
        return mu_from_eps(self.eps, self.delta) if self.eps else 0.0


class BudgetAccountant:
    """A cap on the total privacy loss of all the fits that are charged to it.

    Pass it to estimators as ``accountant=``. A fit reserves its whole cost after its input is
    validated and before any statistic is computed, or raises `BudgetExceededError`. Nothing is
    refunded. Clones and threads share the accountant, and ``len`` counts the fits charged.

    The cap holds if one person's change alters only their own rows in each fit, and no fit has them
    twice. Stratified folds and bagging break that; see the manual's page on budgets.

    Parameters
    ----------
    eps, delta : float
        The cap.
    path : str or path-like, optional
        An SQLite ledger, created if there is none, which processes share and restarts keep.
        Without it, a copy of the accountant in another process refuses to spend.
    unit : {"row", "person"}, default="row"
        What the cap protects. With ``"person"``, a fit without ``persons`` is refused. A ledger
        keeps its unit, as it keeps its cap.

    Examples
    --------
    >>> from skdppca import GDPPCA, BudgetAccountant
    >>> from skdppca.datasets import make_spiked
    >>> accountant = BudgetAccountant(eps=2.0, delta=1e-6)
    >>> for _ in range(2):
    ...     _ = GDPPCA(eps=1.0, accountant=accountant).fit(make_spiked()[0])
    >>> len(accountant), round(accountant.spent().eps, 2), round(accountant.remaining().eps, 2)
    (2, 1.45, 1.28)
    """

    def __init__(
        self,
        eps: float,
        delta: float,
        path: str | os.PathLike[str] | None = None,
        *,
        unit: str = "row",
    ) -> None:
        check_between("eps", eps, 0, math.inf)
        check_between("delta", delta, 0, 1)
        check_option("unit", unit, ["row", "person"])
        self._cap, self._unit = Allowance(float(eps), float(delta)), unit
        self._path = None if path is None else os.path.abspath(os.path.expanduser(path))
        self._partition: str | None = None
        self._ledger: FileLedger | MemoryLedger = (
            FileLedger(Path(self._path), self._cap, unit) if self._path else MemoryLedger.new()
        )

    @property
    def unit(self) -> str:
        """What the cap protects: a "row" or a "person"."""
        return self._unit

    @property
    def eps(self) -> float:
        """The cap's eps."""
        return self._cap.eps

    @property
    def delta(self) -> float:
        """The cap's delta."""
        return self._cap.delta

    @property
    def path(self) -> str | None:
        """The absolute path of the ledger, if it is a file."""
        return self._path

    def partition(self, name: str | int) -> Self:
        """Return an accountant for one of several disjoint sets of people.

        By calling this you promise what cannot be checked: that nobody is in two sets, and that who
        is in which is public and independent of their values. Sets chosen by a private column, even
        through zero weights, are not disjoint: one person's change can move them from one set to
        another. Charge those to this accountant, where their costs add in squares.

        Each partition may spend what is left of the cap. This accountant counts its own charges,
        which concern everyone, and those of its costliest partition. All partitions of one
        accountant must be disjoint from each other, so do not partition it in two ways, as by site
        and by year; partition each site again instead.

        Parameters
        ----------
        name : str or int
            One name is one partition, in any process. It is stored in the ledger, as text.

        Returns
        -------
        BudgetAccountant
            With this one's cap, `unit` and ledger.

        Examples
        --------
        >>> from skdppca import GDPPCA
        >>> from skdppca.datasets import make_spiked
        >>> accountant = BudgetAccountant(eps=1.0, delta=1e-6)
        >>> for site in "north", "south":
        ...     _ = GDPPCA(eps=1.0, accountant=accountant.partition(site)).fit(make_spiked()[0])
        >>> len(accountant), round(accountant.spent().eps, 2)
        (2, 1.0)
        """
        if not (is_integer(name) or (isinstance(name, str) and name)):
            refuse("name", "some text or an integer", name)
        child = copy.copy(self)
        child._partition = subpartition(self._partition, str(name))
        return child

    def spent(self) -> PrivacyReport:
        """Return the composed cost so far, with one release for each fit that counts toward it.

        It is a guarantee if no fit's budget was chosen from earlier results. If one was, state the
        cap instead. A partition counts its own charges and its parent's.
        """
        charges = self._ledger.charges()
        counted = costliest(charges, self._partition)
        fits = tuple(Release(each.name, "whole fit", 1.0, 1 / each.mu, each.mu) for each in counted)
        eps = min(eps_from_mu(total(counted), self.delta), self.eps)
        seeded = any(each.seeded for each in concerning(charges, self._partition))
        return PrivacyReport(eps, self.delta, total(counted), seeded, fits, (), self.unit)

    def remaining(self) -> Allowance:
        """Return the largest ``(eps, delta)`` that one more fit may ask for."""
        return self._left_after(costliest(self._ledger.charges(), self._partition))

    def _left_after(self, charges: list[Charge]) -> Allowance:
        if not charges:
            return self._cap
        # The margin covers the rounding of this difference, and of the sum that admits a fit.
        left = self._cap.mu**2 * (1 - 1e-14) - total(charges) ** 2
        return Allowance(eps_within(math.sqrt(max(left, 0.0)), self.delta), self.delta)

    def _charge(self, name: str, cost: PrivacyReport) -> None:
        if self.unit == "person" and cost.unit != "person":
            raise ValueError(
                f'This accountant has unit="person", but {name} was fitted without persons, which '
                "protects single rows only. Pass persons= to every step. Nothing was spent."
            )
        charge, cap = Charge(name, cost.mu, cost.seeded, self._partition), self._cap.mu

        def gate(charges: list[Charge]) -> None:
            earlier = costliest(charges, self._partition)
            if not total([*earlier, charge]) <= cap:
                raise BudgetExceededError(
                    f"{name} needs eps={cost.eps:g} at delta={cost.delta:g}, but only "
                    f"eps={self._left_after(earlier).eps:.4g} at delta={self.delta:g} is left of "
                    f"the cap of {self.eps:g}, after {len(charges)} fit{'s' * (len(charges) != 1)} "
                    "in all. Nothing was spent."
                )

        self._ledger.append(charge, gate)

    def __len__(self) -> int:
        return len(concerning(self._ledger.charges(), self._partition))

    def __bool__(self) -> bool:
        return True

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is not BudgetAccountant:
            return super().__reduce_ex__(protocol)
        return blank, ("skdppca:BudgetAccountant",), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        identity, charges = self._ledger.known()
        ours = "_cap", "_unit", "_partition", "_path", "_ledger"
        return {
            "stored_version": VERSION,
            **self._cap._asdict(),
            **{"unit": self._unit, "partition": self._partition, "path": self._path},
            "ledger": {"identity": identity, "charges": list(map(tuple, charges))},
            "added": {name: value for name, value in vars(self).items() if name not in ours},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = of_accountant(state)
        vars(self).update(state["added"])  # by a subclass
        self._cap, self._unit = Allowance(state["eps"], state["delta"]), state["unit"]
        self._partition, self._path = state["partition"], state["path"]
        known = state["ledger"]["identity"], [Charge(*x) for x in state["ledger"]["charges"]]
        self._ledger = (
            FileLedger(Path(self._path), self._cap, self._unit, known)
            if self._path
            else MemoryLedger.revived(*known)
        )

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: Any) -> Self:
        # scikit-learn's clone deep-copies parameters, and a copy would be a second budget.
        return self

    def __repr__(self) -> str:
        path = f", path={self._path!r}" if self._path else ""
        unit = f", unit={self.unit!r}" if self.unit != "row" else ""
        parts = "".join(f".partition({name!r})" for name in names_in(self._partition))
        return f"BudgetAccountant(eps={self.eps!r}, delta={self.delta!r}{path}{unit}){parts}"


def split_budget(eps: float, delta: float, weights: Iterable[float]) -> list[Allowance]:
    """Split a budget among steps so that they compose to exactly ``(eps, delta)``.

    The parts add up to more than `eps`, since Gaussian noise composes better than by addition. So
    they are for this library's estimators only.

    Parameters
    ----------
    eps, delta : float
        The total.
    weights : sequence of float
        Each step's share of mu squared, in any positive units.

    Returns
    -------
    list of (eps, delta)

    Examples
    --------
    >>> [round(eps, 3) for eps, delta in split_budget(1.0, 1e-6, [1, 3])]
    [0.475, 0.857]
    """
    check_eps(eps)
    check_delta(delta, eps)
    takes = "a sequence of positive, finite numbers"
    shares = finite_array("weights", takes, list(weights) if isinstance(weights, Iterable) else [])
    if shares.ndim != 1 or not len(shares) or shares.min() <= 0:
        refuse("weights", takes, weights)
    shares /= shares.max()
    mu = mu_from_eps(eps, delta)
    parts = [eps_within(mu * math.sqrt(share / shares.sum()), delta) for share in shares]
    if not all(parts):
        refuse(
            "weights", f"large enough to give each step an eps above 0 at delta={delta}", weights
        )
    return [Allowance(part, float(delta)) for part in parts]
