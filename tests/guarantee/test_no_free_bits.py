"""Nothing reaches a fit but paid releases: not even one bit, which a neighbour would rarely flip.

Each fit is run again with its own releases replayed, and every exact sum over the rows replaced
by a wild one. Any branch, warning or attribute that saw such a sum without noise then changes.
"""

import math
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

from skdppca._estimators import base
from skdppca._tables.array import ArrayRows
from tests.support.cases import CASES, N
from tests.support.estimators import assert_same_fit
from tests.support.replay import fit_and_listen


@contextmanager
def sums_times(factor):
    """From the charge on. Validation comes before it, and is outside the guarantee."""
    charged, budget = [], base.Budget

    def wild(method):
        return lambda *args: method(*args) * factor if charged else method(*args)

    sums = {name: wild(getattr(ArrayRows, name)) for name in ("sum", "sum_over_pairs")}
    with (
        mock.patch.multiple(ArrayRows, **sums),
        mock.patch.object(base, "Budget", lambda *args: charged.append(1) or budget(*args)),
    ):
        yield


@pytest.mark.parametrize("case", [case for case in CASES if case != "InputPerturbationPCA"])
def test_wild_sums_change_nothing_once_the_releases_are_fixed(case):
    estimator, given = CASES[case]
    # More rows than the audit has, so that the later checks of a fit run too.
    given = {
        name: np.concatenate([column] * max(8 * N // len(column), 1))
        for name, column in given.items()
    }
    run = fit_and_listen(estimator, **given)
    report = run.fitted.privacy_
    assert {call.name for call in run.calls} == {release.name for release in report.releases}
    assert all(call.mu < math.inf for call in run.calls)
    for factor in 0.0, 1e-3, 1e6:
        with sums_times(factor):
            other = fit_and_listen(estimator, replay=run.calls, **given)
        assert (other.messages, other.fitted.privacy_) == (run.messages, report)
        assert_same_fit(run.fitted, other.fitted)
