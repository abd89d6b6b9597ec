import math

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateGridSearch,
    PrivateImputer,
    PrivateLinearRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateScree,
    PrivateStandardScaler,
    load,
    privacy_spent,
    save,
    write_report,
)
from skdppca.datasets import make_spiked
from tests.support.tap import tapped

SCREE, GRID = PrivateScree(method="clipped", n_components=2), {"clip": [0.05, 80, 1e6]}


def test_picks_the_sensible_clip():
    for seed in range(10):
        X, _ = make_spiked(4000, 6, random_state=seed)
        search = PrivateGridSearch(SCREE, GRID, 2, 1e-6, random_state=seed).fit(X)
        assert search.best_params_ == {"clip": 80}
    np.testing.assert_array_equal(search.transform(X), search.best_estimator_.transform(X))


def test_each_side_of_the_split_stays_within_the_reported_budget(X):
    with tapped() as calls:
        report = PrivateGridSearch(SCREE, {"n_components": [1, 2, 3]}, 2, 1e-6).fit(X).privacy_
    at = [call.name for call in calls].index("selection")
    candidates, refit = (sum(c.mu**2 for c in part) for part in (calls[:at], calls[at + 1 :]))
    (selection,) = (each for each in report.releases if each.name == "selection")
    assert {call.name for call in calls} == {each.name for each in report.releases}
    assert (selection.name, selection.sensitivity) == ("selection", pytest.approx(8 * 3**0.5))
    assert 0.99 * selection.mu**2 < candidates <= selection.mu**2
    assert 0.99 * report.mu**2 < selection.mu**2 + refit <= report.mu**2
    assert sum(release.mu**2 for release in report.releases) == pytest.approx(report.mu**2)


def test_the_search_owns_the_seed_and_never_bypasses_an_accountant(X):
    accountant = BudgetAccountant(5, 1e-6)
    inner = GDPPCA(9, accountant=accountant, random_state=0)
    search = PrivateGridSearch(inner, {"g": ["sph", "wins"]}, 1, 1e-6).fit(X)
    assert search.best_estimator_.random_state is None
    assert accountant.spent().eps == pytest.approx(1)


@pytest.mark.parametrize(
    ("estimator", "grid", "cause"),
    [
        (GDPPCA(), {"eps": [1, 2]}, "param_grid"),
        (GDPPCA(), [{"g": ["sph"]}, {"random_state": [0]}], "param_grid"),
        (GDPPCA(), [], "param_grid"),
        (GDPPCA(), {"g": ["sph", "unknown"]}, "g must be"),
        (GDPPCA(), {"n_components": [2, 9]}, "n_components"),
        (GDPPCA(scree=None), {"g": ["sph"]}, "scree=None"),
        (PCA(), {"n_components": [2]}, "estimator must be"),
    ],
)
def test_a_bad_search_spends_nothing(estimator, grid, cause, X):
    accountant = BudgetAccountant(5, 1e-6)
    with pytest.raises(ValueError, match=cause):
        PrivateGridSearch(estimator, grid, accountant=accountant).fit(X)
    assert len(accountant) == 0


def test_an_exact_search_reports_its_refit(X):
    search = PrivateGridSearch(SCREE, GRID, float("inf")).fit(X)
    assert "directions" in [each.name for each in search.best_estimator_.privacy_.releases]


def test_the_best_estimator_states_what_the_whole_search_cost(X, tmp_path):
    search = PrivateGridSearch(SCREE, GRID).fit(X)
    best = search.best_estimator_
    save(best, tmp_path / "best.json")
    write_report(best, tmp_path / "best.html")
    assert privacy_spent(best) == privacy_spent(load(tmp_path / "best.json")) == search.privacy_
    assert "ε = 1," in (tmp_path / "best.html").read_text("utf-8")


def then_regression(*steps):
    return Pipeline([*zip("pqr", steps, strict=False), ("last", PrivateLinearRegression())])


@pytest.mark.parametrize(
    "other",
    [GDPPCA(n_components=1), PrivateStandardScaler(), PrivateImputer(), PrivateOneHotEncoder()],
)
def test_no_candidate_takes_the_codes_of_levels_for_numbers(other, X):
    """One person's text can shift everyone's code."""
    frame = pd.DataFrame({"a": X[:, 0], "text": np.resize(["m", "n"], len(X))})
    accountant, first = BudgetAccountant(5, 1e-6), PrivatePCA(1, standardize=True)
    search = PrivateGridSearch(then_regression(first), {"p": [first, other]}, accountant=accountant)
    with pytest.raises(ValueError, match="same columns for categories"):
        search.fit(frame, X[:, 1])
    assert len(accountant) == 0


@pytest.mark.parametrize("row", [[np.nan, 0, 0, 0], [1e308, -1e308, 1e308, 0], [0, 0, 0, np.nan]])
@pytest.mark.parametrize(
    "robust", [GDPPCA(n_components=2), GDPPCA(n_components=2, center=False, scree=None)]
)
def test_no_row_makes_a_step_in_the_middle_raise(row, robust, X):
    X[5] = row
    steps = then_regression(PrivateStandardScaler(), robust)
    search = PrivateGridSearch(steps, [{}, {}]).fit(X[:, :3] / 10, X[:, 3])
    assert np.isfinite(search.predict(X[:3, :3])).all()


def test_the_steps_in_a_grid_are_checked_and_charged_like_any(X):
    accountant, steps = BudgetAccountant(5, 1e-6), then_regression(PrivatePCA(1))
    PrivateGridSearch(steps, {"p": [PrivatePCA(2, accountant=accountant)]}).fit(X, X[:, 0])
    for step, cause in [
        (PrivatePCA(1, public_rows=X), "X itself"),
        (GDPPCA(math.inf, g="identity", n_components=1), "identity"),
    ]:
        with pytest.raises(ValueError, match=cause):
            PrivateGridSearch(steps, {"p": [step]}, accountant=accountant).fit(X, X[:, 0])
    assert len(accountant) == 1
