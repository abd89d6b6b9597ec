import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from skdppca import GDPPCA, PrivatePCA
from skdppca._tables import Reading, open_table, threads
from skdppca._tables.output import map_rows
from skdppca._tables.threads import Threads
from tests.support.estimators import assert_same_fit


@pytest.fixture(scope="module")
def _one_blas_thread():
    """Not here. An open block of threadpoolctl's would also keep other threads from setting it."""


@pytest.fixture(scope="module")
def tall():
    return np.random.default_rng(0).normal(size=(150_000, 50)) * np.linspace(1, 3, 50)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


@pytest.fixture
def _four_blas_threads():
    """Set from a thread that then ends, so that no thread has control of OpenBLAS."""

    def elsewhere(function, *arguments):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()

    limiter = elsewhere(threadpool_limits, 4, "blas")
    yield
    elsewhere(limiter.restore_original_limits)


def blas_counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_seeded_fit_does_not_depend_on_n_jobs(tall):
    fits = [
        GDPPCA(n_components=3, n_jobs=n_jobs, random_state=0).fit(tall) for n_jobs in (1, 2, -1)
    ]
    assert_same_fit(fits[0], fits[1], rtol=1e-6)
    assert_same_fit(fits[0], fits[2], rtol=1e-6)


def test_one_persons_id_does_not_decide_how_many_threads_add_the_others_up(monkeypatch):
    """BLAS may round otherwise on another number of threads."""
    X, jobs = np.zeros((150_000, 20)), []
    monkeypatch.setattr(Threads, "sum", lambda self, *_: jobs.append(self.n_jobs))
    for first in 0, len(X):
        table = open_table(X, {"persons": np.r_[first, 1 : len(X)]}, Reading(), Threads(n_jobs=2))
        table.rows.arranged(table.persons).sum(len)
    assert jobs == [2, 2]


def test_concurrent_fits_leave_blas_as_it_was(X):
    before = blas_threads()
    fits = (joblib.delayed(GDPPCA(n_jobs=1).fit)(X) for _ in range(8))
    joblib.Parallel(4, backend="threading")(fits)
    assert blas_threads() == before


class PerThreadBlas(threading.local):
    """Like MKL and OpenMP builds: each thread starts with the default."""

    user_api, internal_api, num_threads = "blas", "mkl", 8
    prefix = filepath = "libmkl_rt"

    def set_num_threads(self, count):
        self.num_threads = count

    def info(self, **options):
        names = "user_api", "internal_api", "num_threads", "prefix", "filepath"
        return {name: getattr(self, name) for name in names}


def test_a_per_thread_limit_reaches_the_workers(monkeypatch):
    library, limit = PerThreadBlas(), threads._BlasLimit()
    limit._blas = ThreadpoolController._from_controllers([library])
    monkeypatch.setattr(threads, "BLAS", limit)

    def seen(n_jobs, tasks):
        return set(Threads(n_jobs).sum(lambda _: [library.num_threads], range(tasks), None))

    assert (seen(4, 20), seen(None, 4), seen(1, 20)) == ({1}, {2}, {1})
    with limit.held_at(8):  # as while another thread is fitting
        assert seen(1, 20) == {1}
    assert library.num_threads == 8


def test_dask_threads_do_not_change_blas_under_each_other():
    """BLAS rounds by its number of threads, and the rows of a hostile table magnify that."""
    rows = open_table(da.zeros((40_000, 200), chunks=5000), {}, Reading()).rows
    with dask.config.set(scheduler="threads", num_workers=3):
        assert set(rows.sum(lambda chunk: [threads.BLAS.allowed()])) == {1}


def test_progress_shows_only_when_verbose(X, capsys):
    GDPPCA().fit(X)
    assert capsys.readouterr() == ("", "")
    GDPPCA(verbose=1).fit(X)
    assert "directions: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_the_remaining_tasks_undone(n_jobs, request):
    # A process that was started in the background ignores SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    before, started = blas_threads(), []

    def task(index):
        started.append(index)
        if index == 3:
            _thread.interrupt_main()
        return np.sort(np.random.default_rng(0).random(300_000))[0]

    with pytest.raises(KeyboardInterrupt):
        Threads(n_jobs).sum(task, range(5000), None)
    assert len(started) < 2500
    assert blas_threads() == before


def test_a_limit_holds_until_its_last_holder_leaves():
    """Dask's tasks overlap so, when each transforms a partition."""
    before, first, second = blas_threads(), threads.BLAS.held_at(1), threads.BLAS.held_at(1)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    during = threads.BLAS.allowed()
    second.__exit__(None, None, None)
    assert (during, blas_threads()) == (1, before)


@pytest.mark.usefixtures("_four_blas_threads")
def test_another_thread_can_set_a_limit_after_a_fit(X):
    def limited():
        with threadpool_limits(1):
            return blas_counts()

    PrivatePCA(2).fit(X).transform(X)
    with ThreadPoolExecutor(1) as pool:
        assert (pool.submit(limited).result(), blas_counts()) == ({1}, {4})


@pytest.mark.usefixtures("_four_blas_threads")
@pytest.mark.parametrize("limits", [(1, 1), (2, 1), (1, 2)])
def test_limits_that_overlap_in_two_threads(limits):
    first, second = map(threads.BLAS.held_at, limits)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        assert other.submit(blas_counts).result() == {1}
        one.submit(first.__exit__, None, None, None).result()
        assert max(other.submit(blas_counts).result()) <= limits[1]
        other.submit(second.__exit__, None, None, None).result()
        assert blas_counts() == {4}


@pytest.mark.usefixtures("_four_blas_threads")
def test_a_nested_limit_does_not_shut_out_another_thread():
    def limited():
        with threads.BLAS.held_at(1):
            return blas_counts()

    with ThreadPoolExecutor(1) as pool, threads.BLAS.held_at(2):
        assert (limited(), pool.submit(limited).result(), blas_counts()) == ({1}, {1}, {2})
    assert blas_counts() == {4}


@pytest.mark.usefixtures("_four_blas_threads")
@pytest.mark.parametrize("limit", [1, 2])
def test_a_users_limit_that_ends_during_a_fit_is_not_put_back(limit):
    held = threads.BLAS.held_at(1)
    with ThreadPoolExecutor(1) as pool:
        with threadpool_limits(limit, "blas"):
            pool.submit(held.__enter__).result()
        pool.submit(held.__exit__, None, None, None).result()
    assert blas_counts() == {4}


@pytest.mark.usefixtures("_four_blas_threads")
def test_a_threaded_dask_transform_has_one_blas_thread():
    seen = set()

    def record_threads(values):
        seen.update(blas_counts())
        return values

    result = map_rows(GDPPCA(), da.zeros((600, 3), chunks=50), record_threads, Reading(), width=3)
    result.compute(scheduler="threads", num_workers=3)
    assert (seen, blas_counts()) == ({1}, {4})


@pytest.mark.parametrize("n_rows", [1, 300, 3000])
def test_the_number_of_rows_does_not_change_how_transform_rounds(n_rows):
    """With persons it is private, and the next step of a pipeline can magnify every row's bits."""
    seen, X = set(), np.zeros((n_rows, 4000))

    def record_threads(values):
        seen.add(threads.BLAS.allowed())
        return values[:, :1]

    with threadpool_limits(2, "blas"):
        map_rows(GDPPCA(), X, record_threads, Reading(), width=4000)
    assert seen == {1}
