"""A tap on the noise layer, to see each statistic and what was released for it."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from skdppca.privacy import Budget, Statistic

MECHANISMS = [
    "gaussian",
    "symmetric_gaussian",
    "fullest_bins",
    "first_above",
    "frequent_levels",
    "bingham",
]


@dataclass
class Call:
    mechanism: str
    name: str
    value: Any
    sensitivity: float
    mu: float
    output: Any
    randomness: Any

    def again(self):
        """Another release of the same statistic, with as much budget as it had."""
        statistic = Statistic(self.value, self.sensitivity)
        return getattr(Budget(self.mu, self.randomness), self.mechanism)(self.name, statistic)


@contextmanager
def tapped(replay=None):
    """Record every release. With `replay`, answer each with that earlier run's output."""
    calls = []

    def wrap(mechanism):
        original = getattr(Budget, mechanism)

        def release(budget, name, statistic, *args):
            mu = budget.mu
            output = original(budget, name, statistic, *args)
            if replay is not None:
                output = replay[len(calls)].output
            calls.append(
                Call(
                    mechanism,
                    name,
                    statistic.value,
                    statistic.sensitivity,
                    mu,
                    output,
                    budget.randomness,
                )
            )
            return output

        return release

    with mock.patch.multiple(Budget, **{name: wrap(name) for name in MECHANISMS}):
        yield calls
