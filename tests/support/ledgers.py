"""Charging and tampering with ledgers."""

import sqlite3
from contextlib import closing

from skdppca import (
    GDPPCA,
    BudgetExceededError,
)
from skdppca.datasets import make_spiked

TABLE = make_spiked(300, 4, random_state=0)[0]


def spend(accountant, eps=1.0):
    try:
        GDPPCA(eps, center=False, scree=None, accountant=accountant).fit(TABLE)
    except BudgetExceededError:
        return False
    return True


def edit(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(statement)

    return damage
