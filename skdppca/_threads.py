"""Running tasks on threads without oversubscribing BLAS."""

import functools
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController
from tqdm import tqdm


class _BlasLimit:
    """Of concurrent passes, only the first changes BLAS's thread count.

    That count is usually global, so nested changes from several threads would restore it out of
    order. And threadpoolctl lets only the thread that changed it change it back.
    """

    def __init__(self) -> None:
        self._owner = threading.Lock()

    @functools.cached_property
    def _blas(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def allowed(self) -> int:
        counts = (library.num_threads for library in self._blas.lib_controllers)
        return min(counts, default=0) or effective_n_jobs(-1)

    @contextmanager
    def held_at(self, threads: int) -> Iterator[None]:
        with ExitStack() as undo:
            if self._owner.acquire(blocking=False):
                undo.callback(self._owner.release)
                undo.enter_context(self._blas.limit(limits=min(threads, self.allowed())))
            yield


BLAS = _BlasLimit()


@dataclass(frozen=True)
class Threads:
    n_jobs: int | None = None
    verbose: bool = False

    def sum(self, task: Callable[[Any], Any], inputs: Sequence[Any], label: str | None) -> Any:
        """Add up the tasks' results in order, so that the sum does not depend on `n_jobs`."""
        threads = BLAS.allowed() if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        # joblib polls every 10 ms, which is longer than a couple of tasks take.
        workers = min(threads, len(inputs)) if len(inputs) > 2 else 1
        quiet = np.errstate(all="ignore")(task)
        with BLAS.held_at(threads // workers):
            results: Any = map(quiet, inputs)
            if workers > 1:
                pool = Parallel(workers, backend="threading", return_as="generator")
                results = pool(delayed(quiet)(item) for item in inputs)
            if self.verbose and label:
                results = tqdm(results, desc=label, total=len(inputs), unit="task")
            return functools.reduce(operator.add, results)
