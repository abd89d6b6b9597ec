import math
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from skdppca import GDPPCA, BudgetAccountant, BudgetExceededError, LedgerError, PrivacyReport
from tests.support.ledgers import TABLE, edit, spend


def spend_at(path, site):
    return spend(BudgetAccountant(1, 1e-6, path).partition(site))


@pytest.mark.processes
def test_two_partitions_each_spend_the_whole_cap_across_processes(tmp_path):
    path = tmp_path / "ledger"
    admitted = joblib.Parallel(2)(joblib.delayed(spend_at)(path, site) for site in "abab")
    parent = BudgetAccountant(1, 1e-6, path)
    assert (admitted[0] + admitted[2], admitted[1] + admitted[3]) == (1, 1)
    assert (len(parent), parent.spent().eps) == (2, pytest.approx(1))
    for accountant in parent, parent.partition("a"), parent.partition("b").partition("c"):
        assert not spend(accountant, 0.01)
        assert accountant.remaining().eps < 1e-4
    assert spend(parent.partition("c"))


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_parents_charges_concern_every_partition(on_disk, tmp_path):
    parent = BudgetAccountant(2, 1e-6, tmp_path / "ledger" if on_disk else None)
    north, south = parent.partition("north"), parent.partition("south")
    assert [spend(parent), spend(north), spend(south, 0.5)] == [True] * 3
    assert (len(parent), len(north), len(south)) == (3, 2, 2)
    assert parent.spent() == north.spent()
    assert south.spent().eps < north.spent().eps == pytest.approx(1.4547, abs=1e-4)
    assert not spend(parent, south.remaining().eps)
    assert spend(south, south.remaining().eps)
    assert not spend(parent, 0.01)
    assert spend(north, north.remaining().eps)


def test_a_partition_keeps_its_name_unit_and_ledger(tmp_path):
    parent = BudgetAccountant(1, 1e-6, tmp_path / "ledger", unit="person")
    name = "O'Hare/é%\"; DROP TABLE charges; \0\ud800"
    pca = clone(pickle.loads(pickle.dumps(GDPPCA(accountant=parent.partition(name)))))
    assert repr(pca.accountant) == f"{parent!r}.partition({name!r})"
    with pytest.raises(ValueError, match="without persons"):
        pca.fit(TABLE)
    pca.fit(TABLE, persons=range(len(TABLE)))
    assert (len(parent.partition(name)), len(parent.partition("O'Hare"))) == (1, 0)
    edit("UPDATE charges SET partition = 'other'")(parent.path)
    with pytest.raises(LedgerError, match="corrupt"):
        len(parent)


@pytest.mark.parametrize("name", ["", None, 1.5, True, ["a"]])
def test_bad_names(name):
    with pytest.raises(ValueError, match="name must be"):
        BudgetAccountant(1, 1e-6).partition(name)


def test_a_column_given_as_a_name_is_not_shown():
    for column in pd.Series(["secret"] * 3), np.array(["secret"] * 100):
        with pytest.raises(ValueError, match="name must be") as caught:
            BudgetAccountant(1, 1e-6).partition(column)
        assert "secret" not in str(caught.value)


paths = st.lists(st.sampled_from(["a", "ab", "a/b", "b", 7, "7"]), max_size=3)


@given(st.lists(st.tuples(paths, st.sampled_from([0.05, 0.11, 0.2])), max_size=25))
def test_a_charge_is_refused_exactly_when_someone_would_pass_the_cap(requests):
    root, admitted = BudgetAccountant(1, 1e-6), []

    def worst(charges):
        def loss(person):
            return math.hypot(*(mu for path, mu in charges if person[: len(path)] == path))

        return max((loss(path) for path, _ in charges), default=0)

    for path, mu in requests:
        accountant, wanted = root, [*admitted, ([*map(str, path)], mu)]
        for name in path:
            accountant = accountant.partition(name)
        try:
            accountant._charge("fit", PrivacyReport(1, 1e-6, mu, False, ()))
            admitted = wanted
        except BudgetExceededError:
            assert worst(wanted) > 0.2367
        assert root.spent().mu == pytest.approx(worst(admitted))
        assert worst(admitted) < 0.2368
