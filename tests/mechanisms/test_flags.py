"""Flags and the indicators of levels, in a standardized PCA on the dense route."""

import warnings

import numpy as np
import pandas as pd
import pytest

from skdppca import PrivatePCA
from skdppca._analysis import covariance
from skdppca._mechanisms.classical import rounds
from tests.support.rates import assert_holds_for, assert_rate_at_most, scores_are_off


def even_and_rare_flags(n, rng):
    """Twenty even flags that go together, and twenty rare ones that do too."""
    latent = rng.normal(size=(n, 2)).repeat(20, axis=1) + rng.normal(size=(n, 40))
    return latent > np.repeat([0.0, 2.4], 20)


@pytest.mark.usually
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_what_the_clip_took_from_rare_flags_is_not_put_on_even_ones(gaps, rng):
    X = pd.DataFrame(even_and_rare_flags(4000, rng), dtype="boolean")
    pca = PrivatePCA(2, standardize=True).fit(X.mask(rng.random(X.shape) < gaps) if gaps else X)
    assert pca.scale_[:20] == pytest.approx(0.5, rel=0.04)


def test_scores_vary_as_reported_where_some_answers_are_a_small_minority(rng):
    def answers():
        latent = rng.normal(size=(2500, 1)) + rng.normal(size=(2500, 6))
        return pd.DataFrame(np.where(latent > np.repeat([0.0, 2.2], 3), "yes", "no"))

    tables = (answers() for _ in range(40))
    assert_holds_for(tables, PrivatePCA(2, standardize=True), scores_are_off, quietly=True)


def test_constant_flags_that_seemed_to_vary_are_not_named(rng):
    def is_named():
        X = rng.random((10_000, 60)) < 0.3 * (np.arange(60) >= 30)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            PrivatePCA(2, standardize=True).fit(X)
        return any("scale of columns" in str(each.message) for each in caught)

    assert_rate_at_most((is_named() for _ in range(30)), 0.02)


def test_the_whitening_aims_at_the_matrix_whose_components_are_wanted(rng, monkeypatch):
    """Two levels have an eigenvalue of 2 as correlations, but of 1 as the PCA scales them."""
    whitening_of, traces = rounds.whitening_of, []

    def listening(moments, least, to_target, rank):
        traces.append(np.trace(covariance.rescaled(moments, to_target).matrix))
        return whitening_of(moments, least, to_target, rank)

    monkeypatch.setattr(rounds, "whitening_of", listening)
    X = pd.DataFrame(np.where(rng.random((20_000, 6)) < 0.2, "yes", "no"))
    pca = PrivatePCA(2, eps=4, standardize=True).fit(X)
    total = pca.explained_variance_[0] / pca.explained_variance_ratio_[0]
    assert traces[0] == pytest.approx(total, rel=0.1)


@pytest.mark.usually
def test_a_flag_that_its_bounds_clip_has_the_scale_of_its_clipped_values(rng):
    X = rng.random((20_000, 4)) < [0.5, 0.5, 0.9, 0.9]
    pca = PrivatePCA(2, eps=2, standardize=True, bounds=(0, 0.5)).fit(X)
    assert pca.scale_ == pytest.approx(X.std(axis=0) / 2, rel=0.1)
