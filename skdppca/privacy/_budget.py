"""The gate to the noise: it takes a statistic and a share of the budget, charges, and records."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from skdppca._support.typing import Array
from skdppca.exceptions import BudgetExceededError
from skdppca.privacy._calibration import pure_from_mu
from skdppca.privacy._report import Release, paid_elsewhere
from skdppca.privacy._samplers.bingham import draw_bingham
from skdppca.privacy._samplers.gaussian import add_noise, add_symmetric_noise
from skdppca.privacy._samplers.randomness import Randomness
from skdppca.privacy._samplers.selection import draw_first_above, draw_frequent, draw_fullest_bins

# These bear on the guarantee. This share of mu squared absorbs the rounding of all later
# arithmetic.
_MARGIN = 1e-11
# Added to a sensitivity, this covers underflow, which the statistics' relative allowances do not.
_UNDERFLOW = 2.0**-1022
# With less than this share left, only margins remain.
_SPENT = 1e-9


@dataclass(frozen=True)
class Statistic:
    """An exact value, which must not leave the fit, and its public L2 sensitivity."""

    value: Any = field(repr=False)
    sensitivity: float


class Noisy(NamedTuple):
    """A released value, and the standard deviation of the noise in each of its entries."""

    estimate: Any
    std: Any

    def pooled(self, other: "Noisy") -> "Noisy":
        """With another release of the same value, each weighted by its precision."""
        weight = self.std**2 / (self.std**2 + other.std**2)
        estimate = self.estimate + weight * (other.estimate - self.estimate)
        return Noisy(estimate, other.std * np.sqrt(weight))


class Splittable(Protocol):
    def split(self, sizes: Sequence[int], rng: np.random.Generator) -> list[Self]: ...


Table = TypeVar("Table", bound=Splittable)


class _Side(NamedTuple):
    """Where a Budget stands after splits."""

    place: tuple[int, ...] = ()  # empty, unless another side pays for this one
    what: str = ""  # what was put on disjoint rows


class Budget:
    """An allowance of mu squared. Each release spends all that its Budget has left.

    `part` makes a smaller allowance. What a part spends is also taken from its parents, and what
    it leaves stays with them, so releases chosen from earlier ones never pass the total fixed at
    the start. That is the condition of fully adaptive composition (Smith and Thakurta 2022).
    A Budget that is spent raises `BudgetExceededError`.
    """

    def __init__(self, mu: float, randomness: Randomness) -> None:
        self.randomness = randomness
        self._left = self._given = mu * mu * (1 - _MARGIN)
        self._parent: Budget | None = None
        self._log: dict[tuple[Any, ...], Release] = {}
        self._side = _Side()

    @property
    def mu(self) -> float:
        """What is left."""
        return math.sqrt(max(min(budget._left for budget in self._lineage()), 0.0))

    @property
    def exact(self) -> bool:
        """Whether this is the non-private mode."""
        return math.isinf(self._left)

    @property
    def releases(self) -> tuple[Release, ...]:
        listed = (paid_elsewhere(each) if side else each for (side, *_), each in self._log.items())
        return tuple(dict.fromkeys(listed))

    def part(self, share: float = 1.0, *, enough: float = math.inf) -> "Budget":
        """Allow `share` of the mu squared that is left, or mu = `enough` if that is less."""
        mu = self.mu if self.exact else min(self.mu * math.sqrt(share), enough)
        child = self._logging_here(mu, self._side)
        child._parent = self
        return child

    def parts(self, count: int, growth: float = 1.0) -> list["Budget"]:
        """Deal out all that is left, with each share `growth` times the one before."""
        sizes = growth ** np.arange(count)
        return [self.part(share) for share in (sizes / sizes.sum()).tolist()]

    def split(self, rows: Table, sizes: Sequence[int], what: str) -> list[tuple[Table, "Budget"]]:
        """Spend all that is left on random, disjoint sets of persons, each with that whole amount.

        Proof: the split ignores the values, so a replaced person is on one side. The other sides'
        releases are then post-processing, and together they cost the largest of their costs.
        The report lists every side, saying `what` is apart, and counts the last.
        """
        mu = self._available()
        self._deduct(mu)
        tables, own = rows.split(sizes, self.randomness.shuffler()), self._side.place
        places = [(*own, len(self._log), index) for index in range(len(tables) - 1)]
        budgets = [self._logging_here(mu, _Side(place, what)) for place in [*places, own]]
        return list(zip(tables, budgets, strict=True))

    def noise_scale(self, statistic: Statistic) -> float:
        """The deviation of the Gaussian noise that releasing `statistic` now would add."""
        sensitivity = statistic.sensitivity and statistic.sensitivity + _UNDERFLOW
        return 0.0 if self.exact else sensitivity / self._available()

    def release(self, name: str, statistic: Statistic) -> Noisy:
        """`gaussian`, with its noise."""
        std = self.noise_scale(statistic)
        return Noisy(self.gaussian(name, statistic), std)

    def release_symmetric(self, name: str, statistic: Statistic) -> Noisy:
        """`symmetric_gaussian`, with the noise on its diagonal."""
        std = self.noise_scale(statistic)
        return Noisy(self.symmetric_gaussian(name, statistic), std)

    def gaussian(self, name: str, statistic: Statistic) -> Array:
        """Release an array with independent noise on each entry."""
        scale = self._spend(name, "gaussian", statistic, self.noise_scale(statistic))
        return add_noise(np.asarray(statistic.value, np.float64), scale, self.randomness)

    def symmetric_gaussian(self, name: str, statistic: Statistic) -> Array:
        """Release a symmetric matrix whose sensitivity is in the Frobenius norm."""
        scale = self._spend(name, "gaussian", statistic, self.noise_scale(statistic))
        return add_symmetric_noise(np.asarray(statistic.value, np.float64), scale, self.randomness)

    def fullest_bins(self, name: str, statistic: Statistic) -> tuple[Array, Array]:
        """Release each histogram's fullest bin, and whether it stands clear of the noise.

        The value is a CSR array with one histogram a row.
        """
        scale = self._spend(name, "gaussian, fullest bin", statistic, self.noise_scale(statistic))
        return draw_fullest_bins(statistic.value, scale, self.randomness)

    def frequent_levels(self, name: str, statistic: Statistic) -> list[dict[Any, float]]:
        """Release the levels whose noisy counts stand far above 1, with those counts.

        The value is a list of dicts of counts. A level that only one neighbour has must have a
        count of 1, and the sensitivity is that of the others.
        Proof: such a level passes with a chance below 2e-28, which adds that much to delta for
        each dict. On the others, this is the Gaussian mechanism and post-processing.
        """
        scale = self._spend(name, "gaussian, threshold", statistic, self.noise_scale(statistic))
        return [draw_frequent(counts, scale, self.randomness) for counts in statistic.value]

    def first_above(self, name: str, statistic: Statistic, target: float) -> int:
        """Release the position of the first count to pass a noisy target, or their number.

        Replacing a person must move all the counts the same way, each by at most the sensitivity.
        Proof (Durfee 2023): the neighbour stops at the same place if the stopping count's noise is
        raised by the sensitivity and, when its counts are higher, the target's noise too. Each
        shift costs eps/2.
        """
        scale = self._spend(name, "above threshold", statistic, self._pure_scale(statistic))
        return draw_first_above(statistic.value, target, scale, self.randomness)

    def bingham(self, name: str, statistic: Statistic) -> Array:
        """Release a unit vector v by the exponential mechanism, with the utility v'Av.

        The sensitivity bounds the change in v'Av for every unit v.
        Proof: the density and its normalizer each change by at most a factor e**(eps/2). This law
        alone is drawn in floating point, so the proof holds only up to its rounding.
        """
        scale = self._spend(name, "exponential", statistic, self._pure_scale(statistic))
        if self.exact:
            return np.linalg.eigh(statistic.value)[1][:, -1]
        return draw_bingham(statistic.value / scale, self.randomness)

    def _logging_here(self, mu: float, side: _Side) -> "Budget":
        budget = Budget(mu, self.randomness)
        budget._log, budget._side = self._log, side
        return budget

    def _lineage(self) -> Iterator["Budget"]:
        budget: Budget | None = self
        while budget is not None:
            yield budget
            budget = budget._parent

    def _available(self) -> float:
        if not self.exact and any(each._left <= _SPENT * each._given for each in self._lineage()):
            raise BudgetExceededError("This Budget is spent, and allows no further release.")
        return self.mu

    def _pure_scale(self, statistic: Statistic) -> float:
        return 2 * statistic.sensitivity / pure_from_mu(self._available())

    def _deduct(self, mu: float) -> None:
        if not self.exact:
            for budget in self._lineage():
                budget._left -= mu**2

    def _spend(self, name: str, mechanism: str, statistic: Statistic, scale: float) -> float:
        """Spend what is left on noise of this scale, record it, and return the scale."""
        sensitivity = float(statistic.sensitivity)
        if self.exact:
            if not self._side.place:
                self._log[(), name] = Release(name, "exact", sensitivity, 0.0, math.inf)
            return scale
        if not 0 < scale < math.inf:
            raise ValueError(f"The noise scale for {name!r} is out of float64's range: {scale}.")
        apart = f"; {self._side.what} on disjoint rows" if self._side.what else ""
        release = Release(name, mechanism + apart, sensitivity, float(scale), self.mu)
        self._deduct(release.mu)
        # Steps with one name and one scale are, together, one release of a longer vector.
        key = (self._side.place, name, mechanism, f"{scale:.9e}")
        if earlier := self._log.get(key):
            release = replace(
                release,
                sensitivity=math.hypot(earlier.sensitivity, sensitivity),
                mu=math.hypot(earlier.mu, release.mu),
            )
        self._log[key] = release
        return scale
