"""The noise layer: it takes a statistic and a share of the budget, draws, and records."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from skdppca._typing import Array
from skdppca.privacy._bingham import draw_bingham
from skdppca.privacy._calibration import pure_from_mu
from skdppca.privacy._randomness import Randomness
from skdppca.privacy._report import Release

# The chance that noise alone makes a bin of one tier look full.
_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Statistic:
    """An exact value, which must not leave the fit, and its public L2 sensitivity."""

    value: Any
    sensitivity: float


class Budget:
    """An allowance of mu squared. Each release spends all that its Budget has left.

    `part` makes a smaller allowance. What a part spends is also taken from its parents, and what
    it leaves stays with them, so releases chosen from earlier ones never pass the total fixed at
    the start. That is the condition of fully adaptive composition (Smith and Thakurta 2022).
    """

    def __init__(self, mu: float, randomness: Randomness) -> None:
        self.randomness = randomness
        # The margin absorbs the rounding of all later subtractions.
        self._left = mu * mu * (1 - 1e-11)
        self._parent: Budget | None = None
        self._remark = ""
        self._log: dict[tuple[str, str], Release] = {}

    @property
    def mu(self) -> float:
        """What is left."""
        own = math.sqrt(max(self._left, 0.0))
        return own if self._parent is None else min(own, self._parent.mu)

    @property
    def exact(self) -> bool:
        """Whether this is the non-private mode."""
        return math.isinf(self._left)

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(self._log.values())

    def part(self, share: float = 1.0, *, enough: float = math.inf) -> "Budget":
        """Allow `share` of the mu squared that is left, or mu = `enough` if that is less."""
        mu = self.mu if self.exact else min(self.mu * math.sqrt(share), enough)
        child = Budget(mu, self.randomness)
        child._parent, child._log = self, self._log
        return child

    def parts(self, count: int) -> list["Budget"]:
        """Deal out all that is left in equal shares."""
        return [self.part(1 / count) for _ in range(count)]

    def on_other_rows(self, what: str) -> "Budget":
        """A second copy of what is left, for rows that this Budget will not see from now on.

        The rows must be split independently of their values. A replaced row is then on one side,
        and only that side's releases can tell of it, so the two sides cost the larger of their
        costs. This Budget must be spent in full: its releases stand for both in the report.
        """
        self._remark = f"; {what} on disjoint rows"
        return Budget(self.mu, self.randomness)

    def noise_scale(self, statistic: Statistic) -> float:
        """The deviation of the Gaussian noise that releasing `statistic` now would add."""
        return 0.0 if self.exact else statistic.sensitivity / self.mu

    def gaussian(self, name: str, statistic: Statistic) -> Array:
        """Release an array with independent noise on each entry."""
        value = np.asarray(statistic.value, dtype=np.float64)
        scale = self._spend_gaussian(name, "gaussian", statistic)
        noise = self.randomness.normal(value.size).reshape(value.shape)
        return _snap(value + scale * noise, scale)

    def symmetric_gaussian(self, name: str, statistic: Statistic) -> Array:
        """Release a symmetric matrix whose sensitivity is in the Frobenius norm.

        That norm counts each entry above the diagonal twice, so those need half the variance.
        """
        scale = self._spend_gaussian(name, "gaussian", statistic)
        noisy = np.array(statistic.value, dtype=np.float64)
        for row in range(len(noisy)):
            noise = scale * self.randomness.normal(len(noisy) - row)
            noise[1:] /= math.sqrt(2)
            noisy[row:, row] = noisy[row, row:] = _snap(noisy[row, row:] + noise, scale)
        return noisy

    def fullest_bins(self, name: str, statistic: Statistic) -> tuple[Array, Array]:
        """Release each histogram's fullest bin, and whether it stands clear of the noise.

        The value is a CSR array with one histogram a row. The result has the law of noise on every
        bin, empty ones too, followed by post-processing. Bins come in tiers of growing size; a bin
        must clear the level that noise alone is unlikely to reach anywhere in its tier.
        """
        counts = statistic.value
        scale = self._spend_gaussian(name, "gaussian, fullest bin", statistic)
        edges = [0, 2**3, 2**14, 2**34, counts.shape[1]]
        winners = []
        for first, last in pairwise(counts.indptr):
            bins = counts.indices[first:last]
            noisy = counts.data[first:last] + scale * self.randomness.normal(len(bins))
            tiers = []
            for low, high in pairwise(edges):
                inside = (low <= bins) & (bins < high)
                count, position = self._largest(bins[inside], noisy[inside], low, high, scale)
                tiers.append((count + scale * ndtri(_FALSE_ALARM / (high - low)), position))
            winners.append(max(tiers))
        clearances, positions = zip(*winners, strict=True)
        return np.array(positions, dtype=np.int64), np.array(clearances) > 0

    def first_above(self, name: str, statistic: Statistic, target: float) -> int:
        """Release the position of the first count to pass a noisy target, or their number.

        Replacing a row must move all the counts the same way, each by at most the sensitivity.
        Proof (Durfee 2023): the neighbour stops at the same place if the stopping count's noise is
        raised by the sensitivity and, when its counts are higher, the target's noise too. Each
        shift costs eps/2.
        """
        counts = statistic.value
        scale = 2 * statistic.sensitivity / pure_from_mu(self.mu)
        self._spend(name, "above threshold", statistic.sensitivity, scale)
        target += scale * self.randomness.exponential(1)[0]
        for start in range(0, len(counts), 4096):
            batch = counts[start : start + 4096]
            passed = batch + scale * self.randomness.exponential(len(batch)) > target
            if passed.any():
                return start + int(passed.argmax())
        return len(counts)

    def bingham(self, name: str, statistic: Statistic) -> Array:
        """Release a unit vector v by the exponential mechanism, with the utility v'Av.

        The sensitivity bounds the change in v'Av for every unit v.
        Proof: the density and its normalizer each change by at most a factor e**(eps/2).
        """
        scale = 2 * statistic.sensitivity / pure_from_mu(self.mu)
        self._spend(name, "exponential", statistic.sensitivity, scale)
        if self.exact:
            return np.linalg.eigh(statistic.value)[1][:, -1]
        # The low bits would tell of the exact eigenvectors in which the draw is made.
        vector = _snap(draw_bingham(statistic.value / scale, self.randomness), 2.0**-10)
        return vector / np.linalg.norm(vector)

    def _largest(
        self, occupied: Array, noisy: Array, low: int, high: int, scale: float
    ) -> tuple[float, int]:
        """The largest noisy count in range(low, high), and its bin. `occupied` is sorted."""
        entries = [(float(noisy.max()), int(occupied[noisy.argmax()]))] if len(noisy) else []
        empty = high - low - len(occupied)
        if empty:
            # The largest of N normals has the CDF Phi**N, and is equally likely to be any of them.
            tail = -math.expm1(math.log1p(-self.randomness.uniform(1)[0] * (1 - 2**-53)) / empty)
            rank = low + self.randomness.integer(empty)
            skipped = np.searchsorted(occupied - np.arange(len(occupied)), rank, side="right")
            entries.append((-scale * float(ndtri(max(tail, 1e-300))), rank + int(skipped)))
        return max(entries)

    def _spend_gaussian(self, name: str, mechanism: str, statistic: Statistic) -> float:
        """Spend what is left on Gaussian noise, and return its standard deviation."""
        scale = self.noise_scale(statistic)
        self._spend(name, mechanism, statistic.sensitivity, scale)
        return scale

    def _spend(self, name: str, mechanism: str, sensitivity: float, scale: float) -> None:
        if self.exact:
            self._log[name, "exact"] = Release(name, "exact", float(sensitivity), 0.0, math.inf)
            return
        if not 0 < scale < math.inf:
            raise ValueError(f"The noise scale for {name!r} is out of float64's range: {scale}.")
        release = Release(name, mechanism + self._remark, float(sensitivity), float(scale), self.mu)
        budget: Budget | None = self
        while budget is not None:
            budget._left -= release.mu**2
            budget = budget._parent
        # Steps with one name and one scale are, together, one release of a longer vector.
        key = (name, f"{mechanism} {scale:.9e}")
        if earlier := self._log.get(key):
            release = replace(
                release,
                sensitivity=math.hypot(earlier.sensitivity, sensitivity),
                mu=math.hypot(earlier.mu, release.mu),
            )
        self._log[key] = release


def _snap(noisy: Array, scale: float) -> Array:
    """Round to a power-of-two grid near scale / 2**20, hiding the low bits (Mironov 2012)."""
    if scale == 0:
        return noisy
    grid = math.ldexp(1.0, max(math.frexp(scale)[1] - 21, -1074))
    # Adding zero turns -0.0, whose sign would tell which side it came from, into 0.0.
    return np.where(np.abs(noisy) < grid * 2.0**53, np.round(noisy / grid) * grid + 0.0, noisy)
