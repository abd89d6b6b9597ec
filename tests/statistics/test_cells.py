import numpy as np
import pytest

from skdppca._analysis.locating import MAGNITUDE_EDGES, ZOOM_EDGES
from skdppca._statistics import transforms
from skdppca._statistics.counts import bin_shares
from skdppca._tables.array import ArrayRows


def whole(rows):
    return np.vstack([chunk.values for chunk in rows])


@pytest.mark.parametrize("shape", [(1, 3), (2731, 3), (9000, 1), (700, 100), (3, 9000)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
def test_work_in_place_gives_numpys_bits_and_leaves_the_table_alone(shape, form, rng):
    X = form(rng.normal(size=shape))
    X.flags.writeable, (centre, scale) = False, rng.uniform(0.5, 2, (2, shape[1]))
    rows = transforms.clipped(transforms.rescaled(ArrayRows.of(X), centre, scale), -scale, 0.5)
    expected = np.clip((X - centre) * (1 / scale), -scale, 0.5)
    np.testing.assert_array_equal(whole(rows), expected)
    branches = [transforms.powers(rows, 2), transforms.rescaled(rows, centre, scale, 7.0)]
    again = (expected - centre) * (1 / scale)
    beside = np.column_stack([expected**2, again, np.full(len(X), 7.0)])
    np.testing.assert_array_equal(whole(rows.beside([*branches, rows]))[:, : -rows.d], beside)


@pytest.mark.parametrize("edges", [MAGNITUDE_EDGES, ZOOM_EDGES])
def test_leading_bits_name_the_bin_that_a_search_would(edges, rng):
    near = [np.nextafter(edges, way) for way in (-np.inf, np.inf)]
    odd = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 5e-324, -5e-324]
    values = np.concatenate([*near, odd, edges[edges > 0], rng.standard_cauchy(5000)])
    bins = np.searchsorted(edges, values)
    # A negative value on an edge goes toward 0, as a positive one does.
    values, bins = np.append(values, edges[:3]), np.append(bins, [1, 2, 3])
    shares = bin_shares(ArrayRows.of(values[:, None]), edges).value[0]
    np.testing.assert_allclose(shares * len(values), np.bincount(bins, minlength=len(shares)))
