"""What users stored with a release must open, whole, in every later one."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.random import PCG64, Generator
from sklearn.base import clone

from skdppca import GDPPCA, BudgetAccountant

STORED = Path(__file__).parent / "stored"


def test_a_version_1_ledger_keeps_its_charges(tmp_path, X):
    accountant = BudgetAccountant(2, 1e-6, shutil.copy(STORED / "ledger_v1.db", tmp_path))
    assert [fit.name for fit in accountant.spent().releases] == ["GDPPCA", "PrivateScree"]
    assert accountant.spent().eps == pytest.approx(1.4547, abs=1e-4)
    GDPPCA(accountant=accountant).fit(X)
    assert len(accountant) == 3


def test_version_1_pickles_give_the_results_they_gave(X, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda seed: Generator(PCG64(seed)))  # unsalted
    rows, cases = pickle.loads((STORED / "estimators_v1.pickle").read_bytes())
    assert len(cases) == 11
    for fitted, report, results in cases:
        assert fitted.privacy_.to_dict() == report
        for method, (arguments, expected) in results.items():
            actual = getattr(fitted, method)(
                *(rows if each == "rows" else each for each in arguments)
            )
            np.testing.assert_allclose(actual, expected, atol=1e-9)
        assert clone(fitted).set_params(accountant=None).fit(X).privacy_.releases
    assert len(cases[0][0].accountant) == 1
