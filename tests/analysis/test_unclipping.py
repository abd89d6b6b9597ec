import numpy as np
import pytest

from skdppca._analysis.unclipping import unclipped

VARIANCES = np.r_[10.0, np.ones(9)]


@pytest.mark.parametrize("unit", [1e-100, 1.0, 1e100])
def test_clipped_gaussian_rows_get_their_variances_back_in_any_unit(unit, rng):
    squares = rng.normal(size=(400_000, len(VARIANCES))) ** 2 * VARIANCES
    radius = VARIANCES.sum()
    clipped = np.minimum(1, radius / squares.sum(axis=1)) @ squares / len(squares)
    kept = clipped.sum() / VARIANCES.sum()
    assert clipped[0] / kept < 0.9 * VARIANCES[0]
    found = unclipped(np.diag(clipped / kept) * unit, 1e-6 * unit, radius * unit, kept)
    assert np.diag(found) / unit == pytest.approx(VARIANCES, rel=0.05)
