import json
import math
import os
from unittest import mock

import numpy as np
import pytest
from scipy import sparse, stats

from skdppca import GDPPCA, BudgetExceededError, PrivacyReport, Release
from skdppca._tables.array import ArrayRows
from skdppca.privacy import Budget, Randomness, Statistic, mu_from_pure
from skdppca.privacy._samplers import randomness
from tests.support.oracles import FEWEST_DRAWS, has_unit_scale


def budget_of(mu, seed=0):
    return Budget(mu, Randomness(seed, "test"))


@pytest.mark.parametrize("seed", [0, None])
def test_noise_is_gaussian(seed):
    draws = budget_of(0.5, seed).gaussian("x", Statistic(np.zeros(50_000), 3.0)) / 6
    assert stats.kstest(draws, "norm").pvalue > 1e-9
    assert stats.kstest(draws * 1.05, "norm").pvalue < 1e-4


def test_the_scale_check_rejects_a_scale_20_percent_off():
    draws = Randomness(0, "test").normal(FEWEST_DRAWS)
    assert has_unit_scale(draws)
    assert not has_unit_scale(draws * 0.8)
    assert not has_unit_scale(draws * 1.2)


def test_unseeded_noise_comes_from_the_operating_system(X, monkeypatch):
    monkeypatch.setattr(randomness, "os", os)  # Other tests get a seeded stand-in.
    with mock.patch.object(os, "urandom", side_effect=OSError("no entropy")):
        GDPPCA(random_state=0).fit(X)
        with pytest.raises(OSError, match="no entropy"):
            GDPPCA().fit(X)


def test_one_seed_gives_classes_different_noise():
    assert abs(np.corrcoef([Randomness(0, name).normal(5000) for name in "ab"])[0, 1]) < 0.07


def test_releases_lie_on_a_grid():
    noisy = budget_of(1.0).gaussian("x", Statistic(np.full(1000, math.pi), 1.5))
    assert (noisy * 2**20 % 1 == 0).all()
    assert (noisy * 2**19 % 1 != 0).any()


def test_parts_return_what_they_leave_and_cannot_overspend():
    budget, one = budget_of(1.0), Statistic(0.0, 1.0)
    first, greedy = budget.part(0.5), budget.part(0.9)
    first.part(0.5).gaussian("a", one)
    greedy.gaussian("b", one)
    assert [release.mu**2 for release in budget.releases] == pytest.approx([0.25, 0.75])
    assert sum(release.mu**2 for release in budget.releases) <= 1


def test_a_spent_budget_refuses_more(X):
    one = Statistic(0.0, 1.0)
    for spend in (
        lambda budget: budget.gaussian("a", one),
        lambda budget: budget.part().gaussian("a", one),
        lambda budget: budget.split(ArrayRows.of(X), [9], "a"),
    ):
        budget = budget_of(1.0)
        early = budget.part(0.5)
        spend(budget)
        for spent in budget, early, budget.part(0.5):
            with pytest.raises(BudgetExceededError, match="spent"):
                spent.gaussian("b", one)


def test_fullest_bin_has_the_law_of_noise_on_every_bin():
    counts = np.zeros(2**14 + 1)
    counts[[2, 9, 5000]] = 2, 3, 3
    tiers = [0, 2**3, 2**14, 2**34, 2**62]
    row = sparse.csr_array(counts[None])
    table = sparse.vstack(
        [sparse.csr_array((row.data, row.indices, row.indptr), (1, 2**62))] * 4000
    )
    bins, cleared = budget_of(1.0).fullest_bins("x", Statistic(sparse.csr_array(table), 1.0))

    # The two small tiers are simulated bin by bin, and the two vast ones by scipy's quantiles.
    rng, winners = np.random.default_rng(0), []
    levels = stats.norm.isf(1e-3 / np.diff(tiers))
    for _ in range(4000):
        near = counts[:-1] + rng.normal(size=2**14) - np.repeat(levels[:2], np.diff(tiers[:3]))
        far = stats.norm.isf(rng.exponential(size=2) / np.diff(tiers[2:])) - levels[2:]
        winners.append(near.argmax() if near.max() > far.max() else 2**20)
    for event in (lambda b: b == 2, lambda b: b == 9, lambda b: b < 8, lambda b: b >= 2**14):
        assert event(bins).mean() == pytest.approx(event(np.array(winners)).mean(), abs=0.05)
    none_clears = stats.norm.cdf(levels[[0, 1, 1]] - [2, 3, 3]).prod() * (1 - 1e-3) ** 4
    assert cleared.mean() == pytest.approx(1 - none_clears, abs=0.02)


def test_above_threshold_draws_both_noises_at_the_reported_scale():
    """With equal counts one scale below the target, the chance of no stop has a closed form."""
    for counts, never in [
        (np.zeros(1), 1 - math.exp(-1) / 2),
        (np.zeros(2), 1 - math.exp(-1) + math.exp(-2) / 3),
    ]:
        stops, randomness = [], Randomness(0, "test")
        for _ in range(10_000):
            budget = Budget(mu_from_pure(1.0), randomness)
            stops.append(budget.first_above("x", Statistic(counts, 1.0), 2.0))
        assert budget.releases[0].noise_scale == pytest.approx(2.0)
        # A scale 20% off moves these by 0.03 or more.
        assert np.mean(np.equal(stops, len(counts))) == pytest.approx(never, abs=0.02)


def test_report_prints_escapes_and_serializes():
    report = PrivacyReport(
        math.inf, 1e-6, math.inf, True, (Release("<b>", "gaussian", 1, 2, 0.5),), ("<i>",)
    )
    assert "noise scale" in str(report)
    assert "Seeded" in str(report)
    assert "&lt;b&gt;" in report._repr_html_()
    assert "<i>" not in report._repr_html_()
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (float(data["eps"]), data["releases"][0]["mu"]) == (math.inf, 0.5)
    with pytest.raises(AttributeError):
        report.eps = 1


def test_a_statistic_does_not_show_its_value():
    assert "271828" not in f"{Statistic(np.array([271828.0]), 1.0)!r} {Statistic(271828, 1.0)}"
