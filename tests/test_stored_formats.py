"""What users stored with a release must open, whole, in every later one."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.random import PCG64, Generator
from sklearn.base import clone

from skdppca import GDPPCA, BudgetAccountant, BudgetExceededError, LedgerError

STORED = Path(__file__).parent / "stored"


def version_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize(("version", "eps", "unit"), [(1, 2, "row"), (2, 3, "person")])
def test_a_stored_ledger_keeps_its_charges(version, eps, unit, tmp_path, X):
    path = shutil.copy(STORED / f"ledger_v{version}.db", tmp_path)
    accountant = BudgetAccountant(eps, 1e-6, path, unit=unit)
    before = accountant.spent()
    assert [fit.name for fit in before.releases] == ["GDPPCA", "PrivateScree"]
    assert (before.eps, before.unit) == (pytest.approx(1.4547, abs=1e-4), unit)
    with pytest.raises(BudgetExceededError):
        GDPPCA(9, accountant=accountant).fit(X, persons=range(len(X)))
    assert Path(path).read_bytes() == (STORED / f"ledger_v{version}.db").read_bytes()
    GDPPCA(accountant=accountant).fit(X, persons=range(len(X)))
    after = BudgetAccountant(eps, 1e-6, path, unit=unit).spent()
    assert (after.releases[:2], len(after.releases), version_of(path)) == (before.releases, 3, 2)


def test_a_version_1_ledger_cannot_pass_for_one_of_persons(tmp_path):
    with pytest.raises(LedgerError, match="has unit='row'"):
        BudgetAccountant(2, 1e-6, shutil.copy(STORED / "ledger_v1.db", tmp_path), unit="person")


@pytest.mark.parametrize(
    ("name", "count"), [("estimators_v1", 11), ("estimators_v2", 7), ("classical_v2", 5)]
)
def test_stored_pickles_give_the_results_they_gave(name, count, X, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda seed: Generator(PCG64(seed)))  # unsalted
    rows, cases = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    assert len(cases) == count
    for fitted, report, results in cases:
        fitted = pickle.loads(pickle.dumps(fitted))
        assert fitted.privacy_.to_dict() == report
        assert fitted.privacy_.unit == report.get("unit", "row")
        for method, (arguments, expected) in results.items():
            actual = getattr(fitted, method)(
                *(rows if each == "rows" else each for each in arguments)
            )
            np.testing.assert_allclose(actual, expected, atol=1e-9)
        assert clone(fitted).set_params(accountant=None).fit(X, X[:, 0] > 0).privacy_.releases
    assert len(cases[0][0].accountant) == 1
