"""PrivatePCA's routes for wide tables and for long ones."""

import itertools
import math
import re
import tracemalloc
import warnings
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD

from benchmarks.wide import spiked, topic_counts
from skdppca import BudgetAccountant, PrivatePCA, UtilityWarning
from skdppca._analysis import whitening
from skdppca._analysis.columns import Columns
from skdppca._mechanisms.classical import low_rank, wide_columns, wide_scales
from skdppca._mechanisms.common import columns
from skdppca.metrics import sin_theta
from tests.support.oracles import FEWEST_DRAWS, has_unit_scale
from tests.support.rates import UNCOVERED, assert_rate_at_most, has_warned
from tests.support.replay import assert_neighbours, fit_and_listen


@pytest.fixture(autouse=True)
def _low_rank_from_256_columns(monkeypatch):
    """These tables are small and their budgets large, for which the dense route would be chosen."""
    monkeypatch.setattr(low_rank, "_ALWAYS_FROM", 255)


@pytest.fixture(scope="module")
def wide():
    X = spiked(12_000, 260)
    return X, PCA(2).fit(X)


def is_low_rank(pca):
    return "scores clip" in [each.name for each in pca.privacy_.releases]


@pytest.mark.usually
@pytest.mark.parametrize("how", ["plain", "far", "tiny", "persons", "dask"])
def test_spikes(how, wide):
    (X, exact), scale, shift = wide, 1e-9 if how == "tiny" else 1, 1e6 * (how == "far")
    table = da.from_array(X, (5000, -1)) if how == "dask" else X * scale + shift
    given = {"persons": np.arange(12_000) % 11_000, "weights": np.ones(12_000)}
    pca = PrivatePCA(2, eps=4, random_state=0).fit(table, **given if how == "persons" else {})
    if how == "persons":  # Those with two rows count once.
        exact = PrivatePCA(2, eps=math.inf).fit(X, **given)
    error = sin_theta(pca.components_, exact.components_)
    assert is_low_rank(pca)
    assert error < 0.2
    assert 0.5 < pca.subspace_error() / error < 2
    np.testing.assert_allclose(
        pca.explained_variance_ / scale**2, exact.explained_variance_, rtol=0.15
    )
    assert pca.noise_variance_ / scale**2 == pytest.approx(1, rel=0.1)
    # Far from 0, the budget must also find where each column is: the error is about 0.14, not 0.02.
    assert np.sqrt(np.mean((pca.mean_ - shift) ** 2)) / scale < (0.3 if shift else 0.1)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_intervals_cover_the_loadings(shift, wide):
    (X, exact), missed = wide, []
    for _ in range(12):
        pca = PrivatePCA(2, eps=4).fit(X + shift)
        low, high = pca.component_intervals()
        signs = np.sign(np.sum(exact.components_ * pca.components_, axis=1, keepdims=True))
        missed.append(
            np.mean((exact.components_ * signs - (low + high) / 2) ** 2 > (high - low) ** 2 / 4)
        )
    assert np.mean(missed) < UNCOVERED


def test_bars_cover_the_standardized_variance(rng):
    X = rng.normal(size=(8000, 3)) @ rng.normal(size=(3, 260)) + rng.normal(size=(8000, 260))
    exact = np.linalg.eigvalsh(np.corrcoef(X.T))[-1]

    def is_missed():
        pca = PrivatePCA(3, eps=3, standardize=True).fit(X)
        return abs(pca.explained_variance_[0] - exact) > 2 * pca.explained_variance_std_[0]

    assert_rate_at_most((is_missed() for _ in range(70)), UNCOVERED)


@pytest.mark.usually
def test_the_error_of_the_centre_is_no_component():
    spikes = np.eye(2, 600) * np.sqrt([[20], [10]])
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2)) @ spikes + rng.normal(30, size=(20_000, 600))
    pca = PrivatePCA(2, random_state=0).fit(X)
    assert is_low_rank(pca)
    assert sin_theta(pca.components_, np.eye(2, 600)) < 0.45
    assert np.abs(pca.transform(X).mean(axis=0)).max() < 1.5
    np.testing.assert_allclose(pca.explained_variance_, [21, 11], rtol=0.25)


@pytest.mark.usually
def test_the_error_of_the_centre_is_no_variance_outside_the_components():
    X = spiked(20_000, 600) + 6000
    fits = (PrivatePCA(2, random_state=seed).fit(X) for seed in range(8))
    fits = [each for each in fits if not has_warned(each)]  # Some say that they found no centre.
    assert len(fits) >= 4
    assert np.mean([(each.mean_ - 6000) ** 2 for each in fits]) > 0.07
    assert np.mean([each.noise_variance_ for each in fits]) == pytest.approx(1, abs=0.05)


def test_a_scale_that_is_only_noise_does_not_move_the_centre(monkeypatch):
    def with_a_false_scale(*args):
        found = searched(*args)
        return found.updated([7], Columns.of(np.array([3e19]), 1e20, 1e20, 1.0))

    searched, X = columns.searched, spiked(20_000, 300)
    monkeypatch.setattr(columns, "searched", with_a_false_scale)
    pca = PrivatePCA(2, eps=2).fit(X)
    assert is_low_rank(pca)
    np.testing.assert_allclose(pca.explained_variance_, [21, 11], rtol=0.25)


@pytest.mark.usually
def test_a_centre_that_is_mostly_noise_leaves_variance_outside_the_components():
    X = np.random.default_rng(0).normal(size=(1500, 300))
    fits = [PrivatePCA(2, standardize=True, random_state=seed).fit(X) for seed in range(5)]
    assert np.median([each.explained_variance_ratio_.sum() for each in fits]) < 0.7


@pytest.mark.usually
@pytest.mark.parametrize("shape", [(3000, 300), (4000, 700)], ids=["described", "walked"])
def test_a_table_too_far_for_the_first_try_is_reached_by_a_second(shape):
    X = spiked(*shape)
    pca = PrivatePCA(2, eps=3).fit(X + 1e4)
    assert is_low_rank(pca)
    assert np.sqrt(np.mean((pca.mean_ - 1e4) ** 2)) < 0.3
    np.testing.assert_allclose(pca.explained_variance_, [21, 11], rtol=0.4)


@pytest.mark.usually
@pytest.mark.parametrize(("share_far", "gaps"), [(0.9, 0), (1, 0), (1, 0.2)])
def test_so_are_standardized_columns_in_any_units(share_far, gaps):
    X, units = spiked(3000, 300), np.logspace(-1, 1, 300)
    X[:, : round(300 * share_far)] += 1e6
    is_missing = np.random.default_rng(0).random(X.shape) < gaps
    pca = PrivatePCA(2, eps=3 if gaps else 2, standardize=True)
    pca.fit(np.where(is_missing, np.nan, X * units))
    assert is_low_rank(pca)
    assert np.quantile(np.abs(pca.mean_ / units - X.mean(axis=0)), 0.95) < 0.6
    assert np.quantile(np.abs(np.log(pca.scale_ / units / X.std(axis=0))), 0.95) < 0.4


def test_a_second_description_does_not_close_in_on_a_common_answer(rng):
    X = 1e6 + rng.choice([-1, 0, 1], (3000, 300), p=[0.26, 0.48, 0.26])

    def share_too_narrow():
        scales = PrivatePCA(1, eps=3, standardize=True).fit(X).scale_
        return np.mean(scales < X.std() / 3)

    assert np.mean([share_too_narrow() for _ in range(6)]) < 0.02


def test_the_error_from_trimmed_weights_adds_to_the_bars(wide, monkeypatch):
    (X, _), fit = wide, low_rank.low_rank_pca

    def relative_bar(error):
        def trimmed(rows, *args, **settings):
            rows = rows.weighed(replace(rows.weighing, trimming_error=error))
            return fit(rows, *args, **settings)

        monkeypatch.setattr(low_rank, "low_rank_pca", trimmed)
        pca = PrivatePCA(1, eps=8, random_state=0).fit(X)
        return pca.explained_variance_std_[0] / pca.explained_variance_[0]

    # A variance's sampling error is sqrt(2) times that of a mean in standard deviations.
    assert relative_bar(0.1) ** 2 - relative_bar(0.0) ** 2 == pytest.approx(2 * 0.1**2)


def columns_without_a_scale(X):
    with pytest.warns(UtilityWarning) as caught:
        PrivatePCA(2, eps=2, standardize=True).fit(X)
    (message,) = (str(each.message) for each in caught if "scale of columns" in str(each.message))
    return int(re.search(r"(\d+) more", message)[1])


def test_columns_too_narrow_to_measure_do_not_pass_for_constant():
    assert columns_without_a_scale(spiked(2000, 300) + 1e12) > 250


@pytest.mark.parametrize("lost", [{"observed": 0.0}, {"scale": 1e6, "scale_error": math.inf}])
def test_far_columns_that_the_second_description_loses_are_named(lost, monkeypatch):
    describe, calls = wide_columns.describe_columns, itertools.count()

    def astray(rows, *args):
        described = describe(rows, *args)
        fields = {name: np.full(rows.d, value) for name, value in lost.items()}
        columns = replace(described.columns, **fields)
        return described._replace(columns=columns) if next(calls) else described

    monkeypatch.setattr(wide_columns, "describe_columns", astray)
    assert columns_without_a_scale(spiked(3000, 300) + 1e6) > 200


@pytest.mark.usually
def test_false_scales_whose_variances_are_lost_in_noise_are_described_again(monkeypatch):
    describe, calls, X = columns.searched, itertools.count(), spiked(2400, 300)

    def astray(*args):
        found, false = describe(*args), Columns.of(np.full(20, 300.0), 300.0, 3000.0, 0.4)
        return found if next(calls) else found.updated(np.arange(20), false)

    monkeypatch.setattr(columns, "searched", astray)
    pca = PrivatePCA(2, eps=2, standardize=True).fit(X)
    is_right = np.abs(np.log(pca.scale_ / X.std(axis=0))) < np.log(2)
    is_right &= np.abs(pca.mean_ - X.mean(axis=0)) < X.std(axis=0)
    assert is_right[:20].sum() >= 14


def scales_and_names(X):
    """A standardized fit's scales, and whether a warning names any as not found."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pca = PrivatePCA(2, eps=2, standardize=True).fit(X)
    return pca.scale_, any("scale of columns" in str(each.message) for each in caught)


@pytest.mark.usually
@pytest.mark.parametrize("dtype", [bool, int])
def test_rare_flags_do_not_pass_for_constant(dtype, rng):
    X = (rng.random((6000, 300)) < np.geomspace(0.005, 0.15, 300)).astype(dtype)
    scales, is_named = scales_and_names(X)
    assert np.mean(np.abs(np.log(scales / X.std(axis=0))) > np.log(3)) < 0.01
    assert not is_named


@pytest.mark.usually
@pytest.mark.parametrize("dtype", [bool, int])
def test_constant_columns_among_common_flags_keep_a_scale_of_about_one(dtype, rng):
    X = (rng.random((6000, 300)) < 0.3 * (np.arange(300) >= 60)).astype(dtype)
    scales, is_named = scales_and_names(X)
    assert np.median(scales[:60]) == pytest.approx(1, abs=0.05)
    assert not is_named


@pytest.mark.usually
@pytest.mark.parametrize("scale_error", [1.0, 0.4], ids=["lost", "false"])
def test_sparse_columns_whose_zoom_went_astray_are_described_again_from_zero(
    scale_error, monkeypatch
):
    """From any other origin, their zeros would be ties that take many zooms to find."""
    describe, calls, X = columns.searched, itertools.count(), spiked(4000, 300)
    X[:, :40] = np.maximum(X[:, :40], 0)

    def astray(*args):
        found, lost = describe(*args), Columns.of(np.zeros(40), 0.002, 0.01, scale_error)
        return found if next(calls) else found.updated(np.arange(40), lost)

    monkeypatch.setattr(columns, "searched", astray)
    scales, _ = scales_and_names(X)
    assert np.sum(np.abs(np.log(scales / X.std(axis=0)))[:40] > np.log(2)) <= 1


def test_half_zero_columns_do_not_pass_for_far_ones(rng):
    """Their mean is about their deviation. From beside it, a zoom would close in on the zeros."""

    def has_a_tiny_scale(seed):
        X = rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 300)) + rng.normal(size=(3000, 300))
        X = np.maximum(X + 1e4 * (np.arange(300) < 100), 0)
        pca = PrivatePCA(2, eps=2, standardize=True, random_state=seed).fit(X)
        return (pca.scale_ < X.std(axis=0) / 5).any()

    assert_rate_at_most(map(has_a_tiny_scale, rng.integers(2**31, size=40).tolist()), 0.02)


def test_an_error_of_the_centre_along_the_components_is_taken_back(wide, monkeypatch):
    (X, exact), searched = wide, wide_scales.described_raw

    def astray(*args):
        scales, *others = searched(*args)
        return replace(scales, centre=scales.centre + [4, -3] @ exact.components_), *others

    monkeypatch.setattr(wide_scales, "described_raw", astray)
    pca = PrivatePCA(2, eps=8, random_state=0).fit(X)
    assert is_low_rank(pca)
    assert np.abs(exact.transform([pca.mean_])).max() < 0.7
    np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, rtol=0.15)


@pytest.mark.usually
@pytest.mark.parametrize(("d", "share", "distance"), [(600, 0.3, 30), (300, 0.1, 8)])
def test_a_far_group_leaves_the_first_score_centred_and_its_variance_right(d, share, distance, rng):
    X = rng.normal(size=(8000, 3)) @ rng.normal(size=(3, d)) + rng.normal(size=(8000, d))
    X += distance * (rng.random((8000, 1)) < share)
    pca = PrivatePCA(1, eps=2).fit(X)
    scores = pca.transform(X)
    assert is_low_rank(pca)
    assert np.abs(scores.mean(axis=0) / scores.std(axis=0)).max() < 0.1
    np.testing.assert_allclose(pca.explained_variance_, scores.var(axis=0), rtol=0.25)


@pytest.mark.usually
def test_standardized_in_mixed_units(wide):
    X = wide[0] * np.logspace(-1.5, 1.5, 260) + 20
    pca = PrivatePCA(2, eps=8, standardize=True, random_state=0).fit(X)
    exact = PCA(2).fit(X / X.std(axis=0))
    assert is_low_rank(pca)
    assert np.median(np.abs(pca.scale_ / X.std(axis=0) - 1)) < 0.1
    assert sin_theta(pca.components_, exact.components_) < 0.2
    np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, rtol=0.2)


@pytest.mark.usually
@pytest.mark.parametrize("how", ["centred", "uncentred", "exact", "dask"])
def test_sparse_counts_stay_sparse(how):
    X, center = topic_counts(40_000, 12_000), how != "uncentred"
    exact = (PCA(3, svd_solver="arpack") if center else TruncatedSVD(3, algorithm="arpack")).fit(X)
    table = da.from_array(sparse.csr_matrix(X), (15_000, -1), asarray=False) if how == "dask" else X
    pca = PrivatePCA(3, eps=math.inf if how == "exact" else 8, center=center, random_state=0)
    tracemalloc.start()
    scores = pca.fit(table).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2**20
    assert np.sum(scores**2) / np.sum(exact.transform(X) ** 2) > (0.9999 if how == "exact" else 0.9)
    np.testing.assert_allclose(scores[:9], pca.transform(X[:9].toarray()), atol=1e-10)


@pytest.mark.usually
@pytest.mark.parametrize("standardize", [False, True])
def test_missing_cells_and_noise(standardize, wide):
    X = np.where(np.random.default_rng(0).random((12_000, 260)) < 0.3, np.nan, wide[0])
    pca = PrivatePCA(2, eps=8, standardize=standardize, random_state=0).fit(sparse.csr_array(X))
    exact = PCA(2).fit(wide[0] / wide[0].std(axis=0) ** standardize)
    assert is_low_rank(pca)
    np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, rtol=0.15)
    assert pca.noise_variance_ == pytest.approx(exact.noise_variance_, rel=0.1)
    np.testing.assert_allclose(
        pca.transform(sparse.csr_array(X[:50])), pca.transform(X[:50]), atol=1e-10
    )
    with pytest.warns(UtilityWarning, match=r"Do not trust component\(s\) (1 to )?2"):
        PrivatePCA(2, random_state=0).fit(wide[0][:2000])


@pytest.mark.parametrize("X", [np.zeros((30, 300)), np.full((900, 300), 7.0), np.eye(300)[:5]])
@pytest.mark.parametrize("standardize", [False, True])
def test_degenerate_wide_tables(X, standardize):
    with pytest.warns(UtilityWarning):
        pca = PrivatePCA(2, standardize=standardize, whiten=True, random_state=0).fit(X)
    assert np.isfinite(pca.transform(X)).all()
    np.testing.assert_allclose(pca.components_ @ pca.components_.T, np.eye(2), atol=1e-9)


@pytest.mark.parametrize("X", [np.full((30, 10_001), 7.0), sparse.csr_array((30, 10_001))])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_wide_table_has_no_variance_in_the_non_private_mode(X, standardize):
    pca = PrivatePCA(2, eps=math.inf, standardize=standardize).fit(X)
    np.testing.assert_allclose(pca.explained_variance_, 0, atol=1e-20)
    np.testing.assert_allclose(pca.transform(X), 0, atol=1e-10)
    np.testing.assert_allclose(pca.components_ @ pca.components_.T, np.eye(2), atol=1e-9)


@pytest.mark.parametrize("distance", [1e100, 1e308])
def test_a_centre_too_far_for_a_wide_table_warns(distance, wide):
    centre = np.eye(260)[1] * distance
    with pytest.warns(UtilityWarning, match="centre is so far"):
        pca = PrivatePCA(2, eps=4, standardize=True, center=centre, random_state=0).fit(wide[0])
    assert is_low_rank(pca)
    np.testing.assert_allclose(pca.components_[0], np.eye(260)[1], atol=0.01)
    np.testing.assert_array_equal(pca.mean_, centre)
    assert np.isfinite(pca.explained_variance_).all()


@pytest.mark.parametrize(("d", "k"), [(1_000_001, 2), (500_000, 50), (20_000, 0.9)])
def test_past_the_limit(d, k):
    accountant = BudgetAccountant(5, 1e-6)
    with pytest.raises(ValueError, match="1,000,000"):
        PrivatePCA(k, accountant=accountant).fit(sparse.csr_array((10**6, d)))
    assert len(accountant) == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_replaced_person_in_a_wide_table(form, standardize, wide):
    X, pca = np.maximum(wide[0][:600], 0), PrivatePCA(1, standardize=standardize)

    def listen(own, replay=None):
        persons = np.r_[np.arange(600) // 2, [-1] * len(own)]
        return fit_and_listen(pca, form(np.vstack([X, own])), replay, persons=persons)

    run = listen(X[:1] * 40)
    for own in np.full((1, 260), np.nan), np.resize([1e308, -1e9, 0], (1500, 260)), -X[:9] * 40:
        assert_neighbours(run, listen(own, run.calls))
    assert sum(call.mu**2 for call in run.calls) <= run.fitted.privacy_.mu**2
    noise = [
        (c.output - c.value) * c.mu / c.sensitivity for c in run.calls if c.name == "directions"
    ]
    assert np.size(noise) > FEWEST_DRAWS
    assert has_unit_scale(noise)


@pytest.mark.parametrize("steep", [False, True])
@pytest.mark.parametrize("constant", [False, True])
def test_a_long_table_is_read_once_and_as_well(steep, constant):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 4)) * ([100, 9, 1, 1] if steep else [3, 2, 1, 1])
    X = X @ np.linalg.qr(rng.normal(size=(4, 4)))[0] + 1e3
    X[:, 3] = 7 if constant else X[:, 3]
    run, exact = fit_and_listen(PrivatePCA(3), X), PCA(3, svd_solver="full").fit(X)
    assert [call for call in run.calls if call.name == "covariance"][-1].value.shape == (5, 5)
    fits = [PrivatePCA(3, random_state=seed).fit(X) for seed in range(9)]
    variances = np.median([each.explained_variance_ for each in fits], axis=0)
    np.testing.assert_allclose(variances, exact.explained_variance_, rtol=0.08)
    errors = np.median([np.abs(each.mean_ - exact.mean_) for each in fits], axis=0)
    assert (errors <= 0.004 * X.std(axis=0) + 1e-9).all()
    X[0] = [1e308, np.nan, -1e9, 0]
    assert_neighbours(run, fit_and_listen(PrivatePCA(3), X, run.calls))


@pytest.mark.parametrize(
    ("route", "shape", "k"), [(low_rank, (3000, 700), 12), (whitening, (30_000, 64), 2)]
)
def test_products_in_float32_cost_no_accuracy(route, shape, k, rng, monkeypatch):
    X = (
        rng.normal(size=shape)
        + 5 * rng.normal(size=(shape[0], 2)) @ rng.normal(size=(2, shape[1])) / 8
    )
    fits = [PrivatePCA(k, eps=3, random_state=seed).fit(X) for seed in range(7)]
    monkeypatch.setattr(route, "_FLOAT32_FROM", math.inf)
    exact, changes = np.linalg.eigh(np.cov(X.T))[1].T[-2:], []
    for quick in fits:
        slow = PrivatePCA(**quick.get_params()).fit(X)
        turn = sin_theta(quick.components_[:2], slow.components_[:2]) / slow.component_errors()[0]
        errors = [sin_theta(each.components_[:2], exact) for each in (quick, slow)]
        moves = (
            quick.explained_variance_ - slow.explained_variance_
        ) / slow.explained_variance_std_
        changes.append([turn, errors[0] / errors[1], np.abs(moves[:2]).max()])
    turn, ratio, move = np.median(changes, axis=0)
    assert turn > 0
    # On the low-rank route, rounding can turn the spare directions, and the noise with them.
    assert route is low_rank or turn < 1 / 3
    assert ratio == pytest.approx(1, abs=0.1)
    assert move < 1


def test_a_replaced_row_where_far_columns_are_described_twice():
    X = spiked(3000, 300) + 1e6
    X[::7, ::3] = np.nan
    pca = PrivatePCA(1, eps=3, standardize=True, bounds=(0, 2e6))
    run = fit_and_listen(pca, X)
    assert any(call.name == "centre" for call in run.calls)
    for own in np.nan, np.resize([1e308, -1e9, 0], 300), 1e6 + 40:
        neighbour = np.vstack([np.broadcast_to(own, 300), X[1:]])
        assert_neighbours(run, fit_and_listen(pca, neighbour, run.calls))
    assert sum(call.mu**2 for call in run.calls) <= run.fitted.privacy_.mu**2
