"""The warning that clipping has left out the variance of rows far from the others."""

import warnings

import numpy as np
import pytest

from benchmarks.trust import with_a_far_group
from benchmarks.wide import spiked
from skdppca import PrivateCovariance, PrivatePCA, PrivateScree
from skdppca._mechanisms.scree import hidden
from tests.support.rates import (
    SILENTLY_WRONG,
    assert_holds_for,
    assert_rate_at_most,
    assert_right_or_warned,
    has_warned,
    is_off,
    scores_are_off,
)
from tests.support.replay import assert_neighbours, fit_and_listen


def warns_of_far_rows(estimator, X, seed=0, **given):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator.set_params(random_state=seed).fit(X, **given)
    return any("Rows far from the others" in str(each.message) for each in caught)


def test_a_lost_first_component_is_warned_of_in_a_long_table():
    X, direction = with_a_far_group(200_000, 50, 1400)
    pca = PrivatePCA(2)
    assert warns_of_far_rows(pca, X) or abs(pca.components_[0] @ direction) > 0.9


@pytest.mark.parametrize(
    ("n", "d", "size"), [(60_000, 50, 800), (30_000, 100, 800), (30_000, 300, 200)]
)
def test_a_far_group_that_the_clip_shortens_is_kept_or_warned_of(n, d, size, rng):
    def is_silently_off():
        X, _ = with_a_far_group(n, d, size, rng)
        fit, exact = PrivatePCA(1).fit(X), np.linalg.eigvalsh(np.cov(X.T))[-1]
        return is_off(fit.explained_variance_, exact, 1.2) and not has_warned(fit)

    assert_rate_at_most((is_silently_off() for _ in range(30)), SILENTLY_WRONG)


def test_a_far_group_in_a_short_table_is_kept_or_warned_of(rng):
    assert_holds_for(
        (with_a_far_group(15_000, 50, 150, rng)[0] for _ in range(30)),
        PrivatePCA(1),
        lambda fit, X: is_off(fit.explained_variance_, np.linalg.eigvalsh(np.cov(X.T))[-1]),
    )


def test_rare_flags_that_coincide_are_kept_or_warned_of(rng):
    def table():
        numbers = rng.uniform(size=(6000, 4)) + rng.uniform(size=(6000, 1))
        return np.hstack([numbers, rng.random((6000, 1)) < [0.02, 0.03]])

    pca = PrivatePCA(2, standardize=True)
    assert_holds_for((table() for _ in range(40)), pca, scores_are_off)
    assert_rate_at_most((scores_are_off(pca.fit(X := table()), X) for _ in range(250)), 0.2)


def test_in_any_units_with_gaps_and_persons():
    X = with_a_far_group(20_000, 20, 200)[0] * np.logspace(-3, 3, 20) + 50
    exact, persons = X.var(axis=0), np.arange(20_000) // 2
    X[::9, 0] = np.nan
    fits = (PrivateCovariance().fit(X, persons=persons) for _ in range(30))
    assert_right_or_warned(fits, lambda fit: is_off(np.diag(fit.covariance_), exact))


@pytest.mark.usually
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("d", [10, 300])
def test_no_warning_where_little_is_lost(standardize, d):
    X = spiked(20_000, d) / np.sqrt(np.random.default_rng(1).chisquare(8, (20_000, 1)) / 8)
    assert not warns_of_far_rows(PrivatePCA(2, standardize=standardize), X)


@pytest.mark.usually
def test_no_warning_of_a_group_that_the_fit_has_kept():
    X, direction = with_a_far_group(20_000, 10, 3000)
    pca = PrivatePCA(2)
    assert not warns_of_far_rows(pca, X)
    assert abs(pca.components_[0] @ direction) > 0.99


@pytest.mark.usually
def test_no_warning_of_heavy_weights():
    weights = np.where(np.arange(20_000) % 10, 1.0, 9.0)
    assert not warns_of_far_rows(
        PrivatePCA(2, standardize=True), spiked(20_000, 60), weights=weights
    )


@pytest.mark.parametrize(("again", "warns"), [(2.5, True), (0.8, False), (0.5, False)])
def test_a_rough_count_that_is_in_doubt_is_averaged_with_another(again, warns, rng, monkeypatch):
    counts = iter([0.5, again])
    monkeypatch.setattr(hidden, "far_count", lambda *_, **__: next(counts))
    scree = PrivateScree(n_components=1, directions="identity", center=False)
    _, _, messages = fit_and_listen(scree, rng.normal(size=(150, 2)))
    assert any("come out low" in each for each in messages) == warns


@pytest.mark.parametrize(("clip", "counts"), [("auto", 2), (9.0, 1)])
def test_only_an_automatic_clip_pays_for_a_count_farther_out(clip, counts, rng, monkeypatch):
    calls = []
    monkeypatch.setattr(hidden, "far_count", lambda *_, **__: calls.append(1) or 1.0)
    monkeypatch.setattr("skdppca._mechanisms.scree.variances.confirmed", lambda *args: args[1])
    PrivateScree(method="clipped", clip=clip, n_components=2).fit(rng.normal(size=(5000, 3)))
    assert len(calls) == counts


def test_a_replaced_row_where_a_scree_counts_farther_out(rng, monkeypatch):
    monkeypatch.setattr(hidden, "_LIKELY", -np.inf)
    monkeypatch.setattr(hidden, "_MUCH", np.inf)
    X, scree = rng.normal(size=(2000, 3)), PrivateScree(n_components=2)
    run = fit_and_listen(scree, X)
    assert sum(call.name == "closing check" for call in run.calls) >= 2
    for own in [0, 0, 0], [4, 0, 0], [0, 8, 0], [1e308, -1e9, 0]:
        assert_neighbours(run, fit_and_listen(scree, np.vstack([own, X[1:]]), run.calls))
    assert sum(call.mu**2 for call in run.calls) <= run.fitted.privacy_.mu**2
