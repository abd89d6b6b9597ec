import math

import numpy as np
import pytest
from scipy.stats import ks_2samp, spearmanr
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from skdppca import (
    BudgetAccountant,
    PrivatePCA,
    PrivateQuantileTransformer,
    UtilityWarning,
    load,
    save,
)


def skewed(rng, n):
    return np.exp(1.5 * (rng.normal(size=(n, 1)) + rng.normal(size=(n, 5))) / math.sqrt(2))


def test_without_noise_it_is_scikit_learns(rng):
    X = skewed(rng, 500)
    X[::7, 0] = np.nan
    ours = PrivateQuantileTransformer(math.inf).fit(X)
    theirs = QuantileTransformer(n_quantiles=101).fit(X)
    np.testing.assert_allclose(ours.quantiles_, np.nanpercentile(X, range(101), axis=0))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=0.003)


def test_faint_bins_at_the_ends_of_a_small_table_keep_their_people(rng):
    def error():
        X = rng.normal(size=(600, 4))
        ranks = PrivateQuantileTransformer().fit_transform(X)
        return np.sqrt(np.mean((ranks - X.argsort(axis=0).argsort(axis=0) / 600) ** 2))

    assert np.mean([error() for _ in range(60)]) < 0.07


@pytest.mark.usually
def test_quintiles_of_a_skewed_column_are_close_in_rank(rng):
    errors = []
    for _ in range(21):
        X = rng.lognormal(10, 1, size=(8000, 1))
        cuts = PrivateQuantileTransformer(0.5, n_quantiles=6).fit(X).quantiles_[1:-1, 0]
        errors.append(np.abs((cuts >= X).mean(axis=0) - [0.2, 0.4, 0.6, 0.8]).max())
    assert np.median(errors) < 0.012


@pytest.mark.usually
@pytest.mark.parametrize("tie", [0.0, 40.0, math.pi / 7, -math.e * 1e5])
def test_a_tied_value_goes_to_the_middle_of_its_ranks_and_comes_back(rng, tie):
    X = tie + np.where(rng.random((20_000, 1)) < 0.8, 0, rng.gamma(2, 50, (20_000, 1)))
    fitted = PrivateQuantileTransformer().fit(X)
    rank = fitted.transform([[tie]])
    assert rank == pytest.approx(0.4, abs=0.02)
    assert fitted.inverse_transform(rank) == tie


def test_one_persons_value_is_not_shown(rng):
    X = np.r_[rng.normal(size=20_000), 123_456.0][:, None]
    assert PrivateQuantileTransformer().fit(X).quantiles_.max() < 100


def test_gaps_stay_gaps_and_do_not_move_the_quantiles(rng):
    X = rng.normal(100, 10, size=(20_000, 2))
    X[rng.random(20_000) < 0.7, 0] = np.nan
    fitted = PrivateQuantileTransformer(output_distribution="normal").fit(X)
    np.testing.assert_allclose(fitted.quantiles_[[16, 50, 84], 0], [90, 100, 110], atol=1.5)
    back = fitted.inverse_transform(fitted.transform(X))
    np.testing.assert_array_equal(np.isnan(back), np.isnan(X))


@pytest.mark.usually
def test_weights_count(rng):
    X = rng.random((20_000, 1))
    weights = np.where(X[:, 0] < 0.5, 1, 3)
    fits = [PrivateQuantileTransformer().fit(X, weights=weights) for _ in range(7)]
    assert np.median([each.quantiles_[25, 0] for each in fits]) == pytest.approx(0.5, abs=0.04)


def test_quantiles_keep_within_bounds(rng):
    fitted = PrivateQuantileTransformer(bounds=(-1, 0.123)).fit(rng.normal(size=(20_000, 1)))
    assert fitted.quantiles_[[0, 10, 60, 100], 0].tolist() == [-1, -1, 0.123, 0.123]


def test_it_makes_long_tails_safe_for_pca(rng):
    X = skewed(rng, 6000)
    steps = PrivateQuantileTransformer(0.7, output_distribution="normal"), PrivatePCA(3, eps=0.7)
    pipeline = make_pipeline(*steps).fit(X)
    ratios = pipeline.transform(X).var(axis=0) / pipeline[-1].explained_variance_
    assert np.abs(np.log(ratios)).max() < math.log(1.3)


@pytest.mark.usually
def test_synthetic_rows_have_the_marginals_and_the_rank_correlations(rng):
    X = skewed(rng, 20_000)
    pipeline = make_pipeline(PrivateQuantileTransformer(output_distribution="normal"), PrivatePCA())
    rows = pipeline.fit(X)[:-1].inverse_transform(pipeline[-1].sample(20_000))
    assert np.median(ks_2samp(rows, X).statistic) < 0.04
    assert np.abs(spearmanr(rows).statistic - spearmanr(X).statistic).max() < 0.1


@pytest.mark.usually
def test_too_few_people_give_a_warning(rng):
    with pytest.warns(UtilityWarning, match="quantiles of columns"):
        PrivateQuantileTransformer(0.3).fit(rng.normal(size=(300, 5)))


@pytest.mark.parametrize(
    "wrong", [{"n_quantiles": 1}, {"n_quantiles": 10**9}, {"output_distribution": "flat"}]
)
def test_a_wrong_parameter_costs_nothing(rng, wrong):
    accountant = BudgetAccountant(1, 1e-6)
    with pytest.raises(ValueError, match=next(iter(wrong))):
        PrivateQuantileTransformer(accountant=accountant, **wrong).fit(rng.normal(size=(900, 2)))
    PrivateQuantileTransformer(accountant=accountant).fit(rng.normal(size=(9000, 2)))


def test_it_can_be_saved(rng, tmp_path):
    X = skewed(rng, 5000)
    fitted = PrivateQuantileTransformer().fit(X)
    save(fitted, tmp_path / "model.json")
    np.testing.assert_array_equal(load(tmp_path / "model.json").transform(X), fitted.transform(X))


def test_too_many_columns_are_refused_before_the_charge():
    accountant = BudgetAccountant(1, 1e-6)
    with pytest.raises(ValueError, match="at most 10,000"):
        PrivateQuantileTransformer(accountant=accountant).fit(np.zeros((3, 10_001)))
    assert len(accountant) == 0
