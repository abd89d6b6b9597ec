"""Two sides of a split may each spend the same budget only because no row is on both."""

import numpy as np
import pytest

from skdppca._tables import Reading, open_table
from tests.support.sides import SPLITTERS, check_sides, on_dask


@pytest.mark.parametrize("name", SPLITTERS)
def test_each_row_is_on_one_side(name):
    check_sides(name)


@pytest.mark.parametrize("name", SPLITTERS)
def test_each_row_is_on_one_side_on_dask(name):
    check_sides(name, on_dask, rows=4)


@pytest.mark.parametrize("wrap", [np.asarray, on_dask])
@pytest.mark.parametrize("by_person", [False, True])
def test_a_split_is_a_partition_of_whole_persons(wrap, by_person):
    persons = np.arange(900) % 400 if by_person else np.arange(900)
    table = open_table(
        wrap(persons[:, None]), {"persons": persons if by_person else None}, Reading()
    )
    rows = table.rows.arranged(table.persons)
    sides = rows.split([123], np.random.default_rng(0))
    first, second = (side.sum(lambda chunk: list(chunk.values[:, 0])) for side in sides)
    assert (len(set(first)), sides[0].n, sides[1].n) == (123, 123, rows.n - 123)
    assert not set(first) & set(second)
    assert sorted(first + second) == sorted(persons)
