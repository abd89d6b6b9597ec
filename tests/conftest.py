import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

plt.switch_backend("agg")


def pytest_addoption(parser):
    parser.addoption("--salt", type=int, default=0, help="mix this number into every seed")


def pytest_configure(config):
    salt = config.getoption("salt")
    settings.register_profile(
        "seeded", derandomize=not salt, deadline=None, database=None, max_examples=60
    )
    settings.load_profile("seeded")
    if salt:
        config.option.hypothesis_seed = salt
        np.random.default_rng = salted(np.random.default_rng, salt)


def salted(default_rng, salt):
    """The tests' tables and the package's seeded noise all come from `default_rng`."""

    def salted_rng(seed=None):
        if seed is None or isinstance(seed, np.random.Generator):
            return default_rng(seed)
        return default_rng([salt, *default_rng(seed).integers(2**63, size=4)])

    return salted_rng


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread(request):
    """Idle BLAS threads spin, which doubles the time of two test processes."""
    with threadpool_limits(None if request.path.name == "test_threads.py" else 1, "blas"):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    """Matplotlib warns past 20 open figures, which would fail whichever test came next."""
    yield
    plt.close("all")


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(5000, 4)) * [3, 2, 1, 0.5]
