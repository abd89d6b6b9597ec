"""Running tasks on threads without oversubscribing BLAS, and adding up their results."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

_TERMS_IN_A_ROW = 64  # bears on the guarantee; see `_statistics.rounding`
_TASKS_AHEAD = 2  # for each worker; more would only hold their results in memory


class _BlasLimit:
    """MKL and OpenMP builds have a count of threads for each calling thread; others, only one.

    That shared count is the least of the limits now held, whichever threads hold them, and in
    whatever order they leave. So no `with` block of threadpoolctl's may span a hold: while one is
    open, other threads cannot set that count.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits: list[int] = []
        self._usual: dict[Any, int] = {}  # each shared library's count without our limits
        self._left: dict[Any, int] = {}  # and its count after our last change

    def __reduce__(self) -> str:
        return "BLAS"  # A task that is sent to another process uses that process's limit.

    @functools.cached_property
    def _blas(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @functools.cached_property
    def _per_thread(self) -> ThreadpoolController:
        return self._blas.select(internal_api="mkl", threading_layer="openmp")  # either one

    @functools.cached_property
    def _shared(self) -> list[ThreadpoolController]:
        every, own = (
            {library["filepath"] for library in each.info()}
            for each in (self._blas, self._per_thread)
        )
        return [self._blas.select(filepath=path) for path in every - own]

    def allowed(self) -> int:
        return _count(self._blas) or effective_n_jobs(-1)

    @contextmanager
    def held_at(self, threads: int) -> Iterator[None]:
        threads = min(threads, self.allowed())
        self._change_limits(list.append, threads)
        own = self._per_thread.limit(limits=threads)
        try:
            yield
        finally:
            own.restore_original_limits()
            self._change_limits(list.remove, threads)

    def _change_limits(self, change: Callable[[list[int], int], None], threads: int) -> None:
        with self._lock:
            held = bool(self._limits)
            change(self._limits, threads)
            for library in self._shared:
                count = _count(library)
                if not held or count != self._left.get(library):  # The user has set it since.
                    self._usual[library] = count
                if (wanted := min([self._usual[library], *self._limits])) != count:
                    library.limit(limits=wanted)
                    # That made this thread the only one that may set it, until a block ends.
                    with library.limit(limits=None):
                        pass
                self._left[library] = _count(library)

    def in_worker(self, task: Callable[[Any], Any], threads: int) -> Callable[[Any], Any]:
        """The task under this thread's limit, wherever it runs."""
        threads = min(threads, self.allowed())

        def limited(item: Any) -> Any:
            with self._per_thread.limit(limits=threads):
                return task(item)

        return limited if self._per_thread.lib_controllers else task


def _count(libraries: ThreadpoolController) -> int:
    return min((library.num_threads for library in libraries.lib_controllers), default=0)


BLAS = _BlasLimit()


@dataclass(frozen=True)
class Threads:
    n_jobs: int | None = None
    verbose: bool = False

    @classmethod
    def of(cls, n_jobs: int | None, verbose: bool = False) -> "Threads":
        """None becomes as many as BLAS may use now, whatever it is held at later."""
        return cls(BLAS.allowed() if n_jobs is None else n_jobs, verbose)

    def sum(self, task: Callable[[Any], Any], inputs: Sequence[Any], label: str | None) -> Any:
        """Add up the tasks' results in order, so that the sum does not depend on `n_jobs`."""
        threads = BLAS.allowed() if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        workers, quiet = min(threads, len(inputs)), np.errstate(all="ignore")(task)
        with BLAS.held_at(threads // workers), ThreadPoolExecutor(workers) as pool:
            results: Any = map(quiet, inputs)
            if workers > 1:
                limited = BLAS.in_worker(quiet, threads // workers)
                results = _in_order(pool, limited, inputs, _TASKS_AHEAD * workers)
            if self.verbose and label:
                results = tqdm(results, desc=label, total=len(inputs), unit="task")
            return tree_sum(results)


def _in_order(
    pool: ThreadPoolExecutor, task: Any, inputs: Iterable[Any], ahead: int
) -> Iterator[Any]:
    """Like `pool.map`, which would start every task at once."""
    started: deque[Any] = deque()
    for item in inputs:
        started.append(pool.submit(task, item))
        if len(started) > ahead:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()


def tree_sum(terms: Iterable[Any]) -> Any:
    """Add terms in order and in runs, so that each meets few additions however many there are."""
    runs: list[tuple[int, Any]] = []  # at each level, how many sums it holds, and their total
    for term in terms:
        for level in range(len(runs) + 1):
            if level == len(runs):
                runs.append((0, None))
            count, total = runs[level]
            term = total + term if count else term
            if count + 1 < _TERMS_IN_A_ROW:
                runs[level] = count + 1, term
                break
            runs[level] = 0, None
    return functools.reduce(lambda a, b: a + b, (total for count, total in runs[::-1] if count))
