import gc
import inspect
import zlib
from functools import partial
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import settings
from threadpoolctl import threadpool_limits

from skdppca import UtilityWarning
from skdppca.privacy._samplers import randomness
from tests.support.rates import SILENTLY_WRONG, assert_rate_at_most

plt.switch_backend("agg")
ENTROPY = SimpleNamespace(urandom=np.random.Generator(np.random.PCG64(0)).bytes, repeat=0)
REPEATS_AFTER_A_MISS = 25
MISSES = (AssertionError, UtilityWarning, pytest.fail.Exception)


def pytest_addoption(parser):
    parser.addoption("--salt", type=int, default=0, help="mix this number into every seed")
    parser.addoption("--runs", type=int, default=1, help="good runs that a `usually` test needs")


def pytest_configure(config):
    salt = config.getoption("salt")
    settings.register_profile(
        "seeded",
        derandomize=not salt,
        deadline=None,
        database=None,
        max_examples=100 if salt else 30,
    )
    settings.load_profile("seeded")
    if salt:
        config.option.hypothesis_seed = salt
    np.random.default_rng = seeded(np.random.default_rng, salt)
    randomness.os = ENTROPY


def pytest_collection_finish():
    """The collector would walk through all the imports and test cases again and again."""
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """What a test would draw from the operating system comes from its name and the salt."""
    seed = [item.config.getoption("salt"), zlib.crc32(item.nodeid.encode())]
    ENTROPY.urandom = np.random.Generator(np.random.PCG64(seed)).bytes
    np.random.seed(seed)  # noqa: NPY002  (for scikit-learn's and Dask's own draws)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A test that `usually` holds may miss by chance, so a miss leads to a test of its rate."""
    if not pyfuncitem.get_closest_marker("usually"):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    test = partial(pyfuncitem.obj, **{name: pyfuncitem.funcargs[name] for name in names})
    runs = pyfuncitem.config.getoption("runs")
    if first := next(filter(None, (miss_of(test, run) for run in range(runs))), None):
        missed = [bool(miss_of(test, runs + repeat)) for repeat in range(REPEATS_AFTER_A_MISS)]
        try:
            assert_rate_at_most(missed, SILENTLY_WRONG)
        except AssertionError as too_often:
            raise too_often from first
    return True


def miss_of(test, repeat):
    """With other noise, even where the test gives a seed."""
    ENTROPY.repeat = repeat
    try:
        test()
    except MISSES as miss:
        return miss
    finally:
        ENTROPY.repeat = 0
        plt.close("all")
    return None


def seeded(default_rng, salt):
    """The tests' tables and the package's seeded noise all come from `default_rng`."""

    def seeded_rng(seed=None):
        if seed is None:
            return default_rng(int.from_bytes(ENTROPY.urandom(16)))
        if not (salt or ENTROPY.repeat) or isinstance(seed, np.random.Generator):
            return default_rng(seed)
        return default_rng([salt, *default_rng(seed).integers(2**63, size=4), ENTROPY.repeat])

    return seeded_rng


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    """Idle BLAS threads spin, which doubles the time of two test processes."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def rng():
    """Seeded by the test's name and the salt."""
    return np.random.default_rng()


@pytest.fixture(autouse=True)
def _close_figures():
    """Matplotlib warns past 20 open figures, which would fail whichever test came next."""
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(5000, 4)) * [3, 2, 1, 0.5]
