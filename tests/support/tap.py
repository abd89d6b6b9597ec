"""A tap on the noise layer, to see each statistic and what was released for it."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
from scipy import sparse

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

    def again(self, value, *args):
        """The same release, with as much budget as it had, of another value."""
        release = getattr(Budget(self.mu, self.randomness), self.mechanism)
        return release(self.name, Statistic(value, self.sensitivity), *args)


def movement(call, twin):
    """How far apart two neighbours' statistics are, in sensitivities."""
    if call.mechanism == "frequent_levels":
        pairs = list(zip(call.value, twin.value, strict=True))
        change = np.array([a.get(key, 0) - b.get(key, 0) for a, b in pairs for key in a | b])
        for first, second in pairs + [pair[::-1] for pair in pairs]:
            assert [first[key] for key in first if key not in second] in ([], [1])
    else:
        change = call.value - twin.value
    if call.mechanism == "first_above":
        assert change.min() * change.max() >= 0
        return np.abs(change).max() / call.sensitivity
    if call.mechanism == "bingham":
        return np.linalg.norm(change, 2) / call.sensitivity
    return np.linalg.norm((change.data if sparse.issparse(change) else change) / call.sensitivity)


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
                assert [call.name for call in replay[len(calls) :][:1]] == [name], "another branch"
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
