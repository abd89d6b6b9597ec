"""Other private PCAs, if installed. Each fit runs in a child process, so that it can be stopped."""

import math
import multiprocessing
import time
import warnings

import numpy as np

from skdppca import GDPPCA


def ours(X):
    return lambda: GDPPCA(1.0, n_components=2).fit(X)


def diffprivlib(X):
    from diffprivlib.models import PCA

    return lambda: PCA(2, epsilon=1.0, centered=True, data_norm=1.0).fit(X)


def opendp(X):
    import opendp.prelude as dp

    dp.enable_features("contrib", "honest-but-curious", "floating-point")
    shape = {"n_samples": len(X), "n_features": X.shape[1], "n_components": 2}
    return lambda: dp.sklearn.decomposition.PCA(epsilon=1.0, row_norm=1.0, **shape).fit(X)


def _time_in_child(contender, X, pipe):
    warnings.simplefilter("ignore")
    try:
        fit = contender(X)
        ours(X[:200])()  # loads BLAS and the like, for every contender alike
        pipe.send(None)
        start = time.perf_counter()
        fit()
        pipe.send(time.perf_counter() - start)
    except ModuleNotFoundError:
        pipe.send("not installed")
    except Exception as error:
        pipe.send(f"{type(error).__name__}: {str(error).strip()[:40]}")


def capped_time(contender, X, cap):
    """Seconds for one fit, inf if it passes the cap, or the error that it raised."""
    ours_end, childs_end = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(
        target=_time_in_child, args=(contender, X, childs_end)
    )
    child.start()
    childs_end.close()
    result = ours_end.recv() or (ours_end.recv() if ours_end.poll(cap) else math.inf)
    child.kill()
    child.join()
    return result


def compare(n, d, cap):
    X = np.random.default_rng(0).standard_normal((n, d)) * np.linspace(2, 1, d)
    X /= np.linalg.norm(X, axis=1).max()
    seconds = capped_time(ours, X, cap)
    row = {"table": f"{n:,} × {d}", "GDPPCA (s)": seconds}
    for peer in diffprivlib, opendp:
        result = capped_time(peer, X, cap)
        if not isinstance(result, str):
            result = f"{'over ' * (result > cap)}{min(result, cap) / seconds:,.0f}×"
        row[peer.__name__] = result
    return row
