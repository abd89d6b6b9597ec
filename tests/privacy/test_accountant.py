import math
import pickle
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import dp_accounting
import joblib
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    BudgetExceededError,
    LedgerError,
    PrivacyWarning,
    split_budget,
)
from skdppca.privacy import _ledgers
from tests.support.estimators import ESTIMATORS, configured, each
from tests.support.ledgers import TABLE, edit, spend
from tests.support.tap import tapped


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd name?#%.db"


def no_score(estimator, X, y=None):
    """On so few rows a fit now and then fails, with a score that overflows the search's sums."""
    return 0.0


def grid_search(accountant, backend):
    estimator = GDPPCA(accountant=accountant)
    search = GridSearchCV(estimator, {"g": ["sph", "wins"]}, scoring=no_score, cv=3)
    with joblib.parallel_config(backend, n_jobs=2):
        search.fit(TABLE)


@pytest.mark.parametrize(
    ("backend", "on_disk"),
    [
        ("sequential", False),
        ("threading", False),
        ("threading", True),
        pytest.param("loky", True, marks=pytest.mark.processes),
    ],
)
def test_a_grid_search_is_charged_for_every_fit(backend, on_disk, path):
    accountant = BudgetAccountant(5, 1e-6, path if on_disk else None)
    grid_search(accountant, backend)
    reference = dp_accounting.pld.PLDAccountant()
    reference.compose(dp_accounting.GaussianDpEvent(dp_accounting.get_sigma_gaussian(1, 1e-6)), 7)
    assert len(accountant) == 7
    assert accountant.spent().eps == pytest.approx(reference.get_epsilon(1e-6), abs=0.01)


@pytest.mark.processes
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_processes_without_a_path_fail_and_say_what_to_do(backend):
    with pytest.raises(ValueError, match="path="):
        grid_search(BudgetAccountant(5, 1e-6), backend)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_racing_fits_fill_the_cap_exactly(backend, path):
    accountant = BudgetAccountant(2, 1e-6, path if backend == "loky" else None)
    eps = split_budget(2, 1e-6, [1] * 17)[0].eps
    race = joblib.Parallel(4, backend=backend)
    admitted = race(joblib.delayed(spend)(accountant, eps) for _ in range(40))
    assert sum(admitted) == len(accountant) == 17
    assert 1.999 < accountant.spent().eps <= 2


def open_and_spend(path):
    return spend(BudgetAccountant(9, 1e-6, path))


def test_racing_to_create_gives_one_ledger(path):
    joblib.Parallel(4)(joblib.delayed(open_and_spend)(path) for _ in range(8))
    assert len(BudgetAccountant(9, 1e-6, path)) == 8
    assert list(path.parent.iterdir()) == [path]


@each(ESTIMATORS)
def test_every_estimator_is_charged_once_and_before_any_statistic(estimator, X):
    accountant = BudgetAccountant(1, 1e-6)
    with pytest.warns(PrivacyWarning, match="seeded"):
        fitted = configured(estimator, accountant=accountant).fit(X)
    spent = accountant.spent()
    assert (len(accountant), spent.mu, spent.seeded) == (1, fitted.privacy_.mu, True)
    with tapped() as calls, pytest.raises(BudgetExceededError):
        clone(fitted).fit(X)
    assert (calls, len(accountant)) == ([], 1)


def test_what_remains_can_be_spent_and_no_more():
    accountant = BudgetAccountant(2, 1e-6)
    assert (accountant.spent().eps, accountant.remaining()) == (0, (2, 1e-6))
    assert not spend(accountant, math.inf)
    assert spend(accountant)
    assert not spend(accountant, accountant.remaining().eps * 1.0001)
    assert spend(accountant, accountant.remaining().eps)
    assert accountant.remaining().eps < 1e-4


def test_a_pickled_memory_accountant_is_never_a_second_budget():
    accountant = BudgetAccountant(2, 1e-6)
    spend(pickle.loads(pickle.dumps(accountant)))
    assert len(accountant) == 1
    stored = pickle.dumps(accountant)
    del accountant
    orphan = pickle.loads(stored)
    assert len(orphan) == 1
    with pytest.raises(LedgerError, match="path="):
        spend(orphan)


def overwrite(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b""), "corrupt"),
        (lambda path: path.write_bytes(b"not a database" * 99), "corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "corrupt"),
        (overwrite(b"CREATE TABLE charges", b"CREATE \xff\xfeBLE charges"), "corrupt"),
        (overwrite(b"GDPPCA", b"GD\xff\xfeCA"), "corrupt"),
        (edit("UPDATE charges SET name = x'00'"), "corrupt"),
        (edit("DELETE FROM charges"), "corrupt"),
        (edit("UPDATE charges SET mu = 'x'"), "corrupt"),
        (edit("DROP TABLE ledger"), "corrupt"),
        (edit("PRAGMA user_version = 3"), "newer"),
        (edit("UPDATE ledger SET unit = 'person'"), "corrupt"),
        (edit("UPDATE charges SET partition = 'a'"), "corrupt"),
        (edit("UPDATE ledger SET eps = 3"), "cap"),
    ],
)
def test_a_damaged_ledger_is_refused_and_left_alone(damage, cause, path):
    accountant = BudgetAccountant(2, 1e-6, path)
    spend(accountant)
    damage(path)
    before = path.read_bytes()
    with pytest.raises(LedgerError, match=cause):
        spend(accountant)
    with pytest.raises(LedgerError, match=cause):
        BudgetAccountant(2, 1e-6, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("file/ledger.db", "Not a directory"),
        ("nowhere/ledger.db", "No such file"),
        (".", "is a folder"),
        ("x" * 300, "too long"),
        ("a\0b", "null"),
    ],
    ids=range(5),
)
def test_a_path_that_cannot_hold_a_ledger(name, cause, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LedgerError, match=cause):
        BudgetAccountant(2, 1e-6, f"{tmp_path}/{name}")
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


def test_a_ledger_that_cannot_be_reached_is_not_called_missing(path):
    path.symlink_to(path)
    with pytest.raises(LedgerError, match="cannot be reached"):
        BudgetAccountant(2, 1e-6, path)


def test_a_charge_is_committed_with_a_sync_of_the_folder(path, monkeypatch):
    accountant, upgrade, settings = BudgetAccountant(2, 1e-6, path), _ledgers._upgrade, []

    def listen(database):
        settings.extend(database.execute("PRAGMA synchronous").fetchone())
        upgrade(database)

    monkeypatch.setattr(_ledgers, "_upgrade", listen)
    spend(accountant)
    assert settings == [3]  # EXTRA


@contextmanager
def locked(path, by):
    with closing(sqlite3.connect(path, check_same_thread=False)) as database:
        database.execute("BEGIN EXCLUSIVE" if by == "writer" else "BEGIN")
        database.execute("SELECT * FROM ledger").fetchall()
        yield database


@pytest.mark.parametrize("by", ["writer", "reader"])
def test_a_locked_ledger_is_waited_for_and_then_named_as_locked(by, path, monkeypatch):
    accountant = BudgetAccountant(2, 1e-6, path)
    with locked(path, by) as database:
        threading.Timer(0.4, database.rollback).start()
        assert spend(accountant)
    monkeypatch.setattr(_ledgers, "_PATIENCE", 0.2)
    with locked(path, by), pytest.raises(LedgerError, match="is locked: another"):
        spend(accountant)
    assert len(accountant) == 1


def test_ctrl_c_ends_the_wait_for_a_lock(path, monkeypatch):
    accountant, waits, connect = BudgetAccountant(2, 1e-6, path), [], sqlite3.connect

    def interrupted(*args, timeout, **options):
        waits.append(timeout)
        if len(waits) == 3:
            raise KeyboardInterrupt  # as between two of SQLite's waits, which are deaf to it
        return connect(*args, timeout=timeout, **options)

    with locked(path, "writer"), monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", interrupted)
        with pytest.raises(KeyboardInterrupt):
            spend(accountant)
    assert (max(waits) < 0.5, len(accountant)) == (True, 0)


def test_a_copy_refuses_a_missing_or_replaced_ledger(path):
    stored = pickle.dumps(BudgetAccountant(2, 1e-6, path))
    path.unlink()
    with pytest.raises(LedgerError, match="missing"):
        spend(pickle.loads(stored))
    assert not path.exists()
    BudgetAccountant(2, 1e-6, path)
    with pytest.raises(LedgerError, match="replaced"):
        spend(pickle.loads(stored))


def test_an_older_copy_of_the_ledger_is_no_refund(path):
    accountant = BudgetAccountant(1, 1e-6, path)
    backup = path.read_bytes()
    spend(accountant)
    path.write_bytes(backup)
    with pytest.raises(LedgerError, match="older copy"):
        spend(accountant)


WRITER = """
import sys, time
import numpy as np
from skdppca import GDPPCA, BudgetAccountant
from skdppca._estimators import base
from skdppca.privacy import _ledgers

pca = GDPPCA(accountant=BudgetAccountant(9, 1e-6, sys.argv[1])).fit(np.eye(3))

def hang(*args):
    print("stuck", flush=True)
    time.sleep(60)

digest = _ledgers._digest
if sys.argv[2] == "fit":
    base.weigh = hang
else:  # between the two writes of the transaction
    _ledgers._digest = lambda *args: hang() if len(args[1]) == 2 else digest(*args)
pca.fit(np.eye(3))
"""


@pytest.mark.parametrize(("moment", "charged"), [("fit", 2), ("transaction", 1)])
@pytest.mark.processes
def test_a_ledger_is_whole_after_its_writer_is_killed(moment, charged, path):
    command = [sys.executable, "-W", "ignore", "-c", WRITER, path, moment]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline().strip() == b"stuck"
        writer.kill()
    accountant = BudgetAccountant(9, 1e-6, path)
    assert len(accountant) == charged
    assert spend(accountant)
