"""Time relative to scikit-learn's PCA at several shapes of table, peak memory, and Dask's reads."""

import cProfile
import pstats
import tracemalloc
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.common import best_times, command_line, print_table
from benchmarks.speed import all_pairs, blas_limit
from benchmarks.wide import FASHION, fashion, topic_counts
from skdppca import GDPPCA, PrivatePCA

BLAS_SPIN = 0.2  # seconds for which its idle threads may keep a core from the next contender


def gaussian(n, d, dtype=np.float64):
    return (np.random.default_rng(0).standard_normal((n, d)) * np.linspace(1, 3, d)).astype(dtype)


def fits(name, X, ours, theirs=None):
    theirs = theirs or PCA(ours.n_components)
    return f"{name}, {X.shape[0]:,} × {X.shape[1]:,}", partial(ours.fit, X), partial(theirs.fit, X)


def contests(shrink, images):
    """Yield a name, our work, and the work that it is measured against."""
    for d in 20, 384:
        yield fits("PrivatePCA(5)", gaussian(100_000 // shrink, d), PrivatePCA(5))
    if images.exists():
        X = fashion(images)[::shrink].astype(np.float32)
        yield fits("PrivatePCA(50), Fashion-MNIST in float32", X, PrivatePCA(50))
    X = gaussian(10**6 // shrink, 100)
    yield fits("PrivatePCA(5)", X, PrivatePCA(5))
    yield fits("PrivatePCA(5) in float32", X.astype(np.float32), PrivatePCA(5))
    yield fits("GDPPCA(n_components=5)", X, GDPPCA(n_components=5))
    ours, theirs = (partial(kind(5).fit(X).transform, X) for kind in (PrivatePCA, PCA))
    yield f"transform, {len(X):,} × 100", ours, theirs
    X = topic_counts(300_000 // shrink, 30_000)
    yield fits("PrivatePCA(3), sparse, over ARPACK", X, PrivatePCA(3), PCA(3, svd_solver="arpack"))
    X = gaussian(20_000 // shrink, 100)
    name = f"all pairs, {len(X):,} × 100, over BLAS's time for 2n²d flops"
    yield name, all_pairs(X, n_jobs=None), blas_limit(*X.shape)


def peak_mib(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return peak


def reads(estimator, n, as_frame):
    """How many times a fit reads each partition."""
    X, calls = gaussian(n, 20), []

    def read(part):
        calls.append(1)
        return pd.DataFrame(part) if as_frame else part

    parts = [dask.delayed(read)(part) for part in np.split(X, 4)]
    if as_frame:
        estimator.fit(dd.from_delayed(parts, pd.DataFrame(X[:0])))
    else:
        estimator.fit(da.concatenate([da.from_delayed(x, (n // 4, 20), float) for x in parts]))
    return len(calls) / 4


def main():
    parser = command_line(__doc__)
    parser.add_argument("--fashion", type=Path, default=FASHION, help="Fashion-MNIST's images")
    parser.add_argument("--profile", metavar="TEXT", help="profile the work with this in its name")
    options = parser.parse_args()
    shrink, repeats = (5, 1) if options.quick else (1, 9)
    rows = []
    for name, ours, theirs in contests(shrink, options.fashion):
        if options.profile is None:
            times = best_times([ours, theirs], repeats, BLAS_SPIN)
            row = {"work": name, "ratio": times[0] / times[1], "our seconds": times[0]}
            rows.append(row | {"peak MiB": round(peak_mib(ours))})
        elif options.profile in name:
            with threadpool_limits(1), cProfile.Profile() as profile:  # It sees only this thread.
                ours()
            print(name)
            pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(12)
    if options.profile is not None:
        return
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")
    kernel = f"{blas['internal_api']} {blas.get('architecture', '')}, {blas['num_threads']} threads"
    print_table(f"The best of {repeats}; {kernel}", rows)
    rows = [
        {"estimator": repr(estimator), "rows": f"{n:,}"}
        | {kind: reads(estimator, n, kind == "frame") for kind in ("array", "frame")}
        for estimator in (PrivatePCA(5), GDPPCA(n_components=5))
        for n in (100_000, 400_000)
    ]
    print_table("Reads of a Dask table's source", rows)


if __name__ == "__main__":
    main()
