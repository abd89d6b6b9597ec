"""What users stored with a release must open, whole, in every later one."""

import functools
import html
import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.random import PCG64, Generator
from sklearn.base import clone

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    BudgetExceededError,
    LedgerError,
    load,
    privacy_spent,
    save,
    write_report,
)
from tests.support.samples import results

STORED = Path(__file__).parents[1] / "stored"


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
    ("name", "count"),
    [("estimators_v1", 11), ("estimators_v2", 7), ("classical_v2", 5), ("combined_v2", 2)],
)
def test_stored_pickles_give_the_results_they_gave(name, count, X, monkeypatch):
    monkeypatch.setattr(np.random, "default_rng", lambda seed: Generator(PCG64(seed)))  # unsalted
    rows, cases = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    assert len(cases) == count
    for fitted, report, outputs in cases:
        fitted = pickle.loads(pickle.dumps(fitted))
        assert fitted.privacy_.to_dict() == {"unit": "row"} | report
        for method, (arguments, expected) in outputs.items():
            actual = getattr(fitted, method)(
                *(rows if each == "rows" else each for each in arguments)
            )
            np.testing.assert_allclose(actual, expected, atol=1e-9)
        assert clone(fitted).set_params(accountant=None).fit(X, X[:, 0] > 0).privacy_.releases
    assert len(cases[0][0].accountant) == 1


def test_a_stored_ledger_keeps_its_partitions(tmp_path):
    parent = BudgetAccountant(2, 1e-6, shutil.copy(STORED / "ledger_v2_partitions.db", tmp_path))
    names = [["north"], ["south/east"], ["south/east", 7], ["south/east", 8], ["south"]]
    counts = [len(functools.reduce(BudgetAccountant.partition, path, parent)) for path in names]
    assert (len(parent), counts) == (3, [2, 2, 2, 1, 1])
    assert parent.spent().eps == pytest.approx(1.4547, abs=1e-4)


SAVED_RESULTS = json.loads((STORED / "saved_v1_results.json").read_text())


@pytest.mark.parametrize("name", SAVED_RESULTS)
def test_a_saved_model_gives_the_results_it_gave(name):
    path, case = STORED / "saved_v1" / f"{name}.json", SAVED_RESULTS[name]
    model = load(path)
    assert privacy_spent(model).to_dict() == json.loads(path.read_text())["privacy"]
    result = getattr(model, case["method"])
    result = result(pd.DataFrame(case["rows"])) if case["rows"] else result
    np.testing.assert_allclose(result, case["result"], atol=1e-9)


def test_a_pickle_of_format_1_can_be_saved(tmp_path):
    rows, cases = pickle.loads((STORED / "estimators_v1.pickle").read_bytes())
    for fitted, _, _ in cases:
        save(fitted, tmp_path / "model.json")
        loaded = load(tmp_path / "model.json")
        assert loaded.privacy_ == fitted.privacy_
        if hasattr(fitted, "transform"):
            np.testing.assert_allclose(loaded.transform(rows), fitted.transform(rows), atol=1e-12)
        write_report(loaded, tmp_path / "report.html")


RELEASED = STORED / "66ac50d"
RELEASED_RESULTS = json.loads((RELEASED / "results.json").read_text())


@pytest.mark.parametrize("form", ["json", "pickle"])
@pytest.mark.parametrize("name", RELEASED_RESULTS)
def test_what_the_release_at_66ac50d_stored(name, form, tmp_path):
    path, case = RELEASED / f"{name}.{form}", RELEASED_RESULTS[name]
    model = load(path) if form == "json" else pickle.loads(path.read_bytes())
    stated = json.loads(path.with_suffix(".json").read_text())["privacy"]
    assert privacy_spent(model).to_dict() == stated
    assert getattr(model, "best_estimator_", model) is model or (
        model.best_estimator_.privacy_ == model.privacy_
    )
    rows, result = case["rows"], getattr(model, case["method"])
    if isinstance(rows, dict):
        rows = pd.DataFrame(rows)
        if "age" in rows:  # A gap among the ages once spelled their levels as floats.
            rows["age"] = pd.cut(rows["age"], [0, 18, 65, 100])
    np.testing.assert_allclose(result if rows is None else result(rows), case["result"], atol=1e-9)
    write_report(model, tmp_path / "report.html")
    page = html.unescape((tmp_path / "report.html").read_text("utf-8"))
    assert [message for message in case["warnings"] if message not in page] == []


WITH_RESULTS = {
    f"{folder}/{name}": case
    for folder in ("saved_v2", "saved_v3")
    for name, case in json.loads((STORED / folder / "results.json").read_text()).items()
}


@pytest.mark.parametrize("form", ["json", "pickle"])
@pytest.mark.parametrize("name", WITH_RESULTS)
def test_saved_models_from_version_2_and_their_pickles(name, form, tmp_path):
    path, case = STORED / f"{name}.{form}", WITH_RESULTS[name]
    model = load(path) if form == "json" else pickle.loads(path.read_bytes())
    assert (
        privacy_spent(model).to_dict()
        == json.loads(path.with_suffix(".json").read_text())["privacy"]
    )
    result = getattr(model, case["method"])(pd.DataFrame(case["rows"]))
    np.testing.assert_allclose(result, case["result"], atol=1e-9)
    write_report(model, tmp_path / "report.html")


SAMPLES = {
    f"{folder}/{name}": case
    for folder in ("7e02b5d", "saved_v4", "saved_v4_limits", "saved_v4_groups")
    for name, case in json.loads((STORED / folder / "results.json").read_text()).items()
}


def assert_same_results(actual, expected):
    assert actual.keys() >= expected.keys()
    for name, value in expected.items():
        if isinstance(np.asarray(value, object).flat[0], float):
            largest = np.nanmax(np.abs(value))
            np.testing.assert_allclose(actual[name], value, 1e-6, 1e-12 * largest, err_msg=name)
        else:
            assert actual[name] == value, name


@pytest.mark.parametrize("name", SAMPLES)
def test_every_estimator_gives_all_the_results_that_it_gave(name, tmp_path):
    path, case = STORED / f"{name}.json", SAMPLES[name]
    loaded, unpickled = load(path), pickle.loads(path.with_suffix(".pickle").read_bytes())
    save(unpickled, tmp_path / "again.json")
    crossed = load(tmp_path / "again.json"), pickle.loads(pickle.dumps(loaded))
    for copy in loaded, unpickled, *crossed:
        assert privacy_spent(copy).to_dict() == json.loads(path.read_text())["privacy"]
        assert_same_results(results(copy, case["rows"]), case["results"])
    write_report(crossed[0], tmp_path / "report.html")


@pytest.mark.parametrize("folder", ["7e02b5d", "saved_v4"])
def test_stored_accountants_keep_their_charges(folder, tmp_path, X):
    path = shutil.copy(STORED / folder / "ledger.db", tmp_path)
    escaped = path.replace("\\", "\\u005c").encode("raw_unicode_escape")
    text = (STORED / folder / "accountants.pickle").read_bytes().replace(b"LEDGER", escaped)
    in_memory, on_file, report = pickle.loads(pickle.dumps(pickle.loads(text)))
    for accountant in in_memory, on_file:
        assert accountant.spent() == report
        assert repr(accountant).endswith("unit='person').partition('north')")
    assert report.eps == pytest.approx(1)
    GDPPCA(accountant=on_file).fit(X, persons=range(len(X)))
    assert len(on_file) == 2
    with pytest.raises(LedgerError, match="is a copy"):
        GDPPCA(accountant=in_memory).fit(X, persons=range(len(X)))
