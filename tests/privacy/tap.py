"""A tap on the noise layer, to see each statistic and what was released for it."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from skdppca.privacy import Budget

MECHANISMS = ["gaussian", "symmetric_gaussian", "fullest_bins", "first_above", "bingham"]


@dataclass
class Call:
    mechanism: str
    name: str
    value: Any
    sensitivity: float
    mu: float
    output: Any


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
            calls.append(Call(mechanism, name, statistic.value, statistic.sensitivity, mu, output))
            return output

        return release

    with mock.patch.multiple(Budget, **{name: wrap(name) for name in MECHANISMS}):
        yield calls
