"""What one noisy histogram of lengths finds."""

import numpy as np
import pytest

from skdppca._mechanisms.common.clips import length_sizes, private_clip, typical_length
from skdppca._tables.array import ArrayRows
from skdppca.privacy import Budget, Noisy, Randomness
from tests.support.rates import assert_rate_at_most, is_off


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4])
def test_the_thinly_spread_beside_a_tie_are_found_in_any_unit(unit, rng):
    def is_missed(seed, n=1000):
        lengths = unit * np.where(rng.random(n) < 0.6, 1, np.abs(rng.normal(0, 6, n)))
        budget = Budget(60 / n, Randomness(seed, "test"))
        sizes = length_sizes("length", ArrayRows.of(lengths[:, None]), budget, None)
        return is_off(sizes.mean, lengths.mean(), 2)

    assert_rate_at_most(map(is_missed, rng.integers(2**31, size=150).tolist()), 0.1)


def test_far_bins_that_only_noise_has_filled_do_not_set_a_typical_length(monkeypatch, rng):
    def unlucky(budget, name, statistic):
        shares, std = statistic.value.copy(), statistic.sensitivity / budget.mu
        shares[:, -700:-698] += 4.5 * std
        return Noisy(shares, std)

    monkeypatch.setattr(Budget, "release", unlucky)
    lengths = ArrayRows.of(rng.lognormal(0, 0.3, (1000, 1)))
    length, found = typical_length("length", lengths, Budget(0.04, Randomness(0, "test")))
    assert (length, found) == (pytest.approx(1, rel=0.1), True)


@pytest.mark.parametrize(("z", "is_followed"), [(5, False), (7, True)])
def test_a_far_bin_must_stand_well_clear_to_set_a_clip(z, is_followed, monkeypatch, rng):
    def with_a_far_bin(budget, name, statistic):
        shares, std = statistic.value.copy(), statistic.sensitivity / budget.mu
        shares[:, -4] += z * std
        return Noisy(shares, std)

    monkeypatch.setattr(Budget, "release", with_a_far_bin)
    norms, budget = ArrayRows.of(rng.chisquare(10, (2000, 1))), Budget(0.2, Randomness(0, "test"))
    clip = private_clip("clip", norms, budget, guess=12, noise_factor=10, n=2000)
    assert (clip.radius > 100) == is_followed
