"""What one noisy histogram of lengths finds."""

import numpy as np
import pytest

from skdppca._mechanisms.common.clips import length_sizes
from skdppca._tables.array import ArrayRows
from skdppca.privacy import Budget, Randomness
from tests.support.rates import assert_rate_at_most, is_off


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4])
def test_the_thinly_spread_beside_a_tie_are_found_in_any_unit(unit, rng):
    def is_missed(seed, n=1000):
        lengths = unit * np.where(rng.random(n) < 0.6, 1, np.abs(rng.normal(0, 6, n)))
        budget = Budget(60 / n, Randomness(seed, "test"))
        sizes = length_sizes("length", ArrayRows.of(lengths[:, None]), budget, None)
        return is_off(sizes.mean, lengths.mean(), 2)

    assert_rate_at_most(map(is_missed, rng.integers(2**31, size=150).tolist()), 0.1)
