"""GDPPCA's kernels on awkward tables, and the peers. `shapes` has the usual times."""

import math
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks import peers
from benchmarks.common import best_times, command_line, print_table, real_tables
from skdppca import GDPPCA, PrivateScree, PrivateStandardScaler
from skdppca.baselines import ExponentialPCA


def gaussian(n, d):
    return np.random.default_rng(0).standard_normal((n, d))


def all_pairs(X, n_jobs=1):
    return lambda: GDPPCA(center=False, scree=None, block_size=None, n_jobs=n_jobs).fit(X)


def default_fit(X, **params):
    return lambda: GDPPCA(n_components=5, **params).fit(X)


def loop_over_rows(X):
    total = np.zeros((X.shape[1],) * 2)
    for i in range(len(X) - 1):
        differences = X[i + 1 :] - X[i]
        differences /= np.linalg.norm(differences, axis=1, keepdims=True)
        total += differences.T @ differences
    return total / math.comb(len(X), 2)


def blas_limit(n, d):
    """One large matrix product of 2 n**2 d flops."""
    side = round((n * n * d) ** (1 / 3))
    left, right, product = gaussian(side, side), gaussian(side, side), np.ones((side, side))
    return lambda: np.matmul(left, right, out=product)


def two_clusters(n, d):
    rng = np.random.default_rng(1)
    shift = rng.standard_normal(d)
    return gaussian(n, d) + (rng.random((n, 1)) < 0.5) * shift * 1e6 / np.linalg.norm(shift)


def contests(shrink, folder):
    """Yield a name, two contenders, and a limit on BLAS threads."""
    X = gaussian(5000, 20)
    yield "NumPy row loop / all pairs, 5,000 × 20", lambda: loop_over_rows(X), all_pairs(X), 1
    X = gaussian(2000, 10)
    yield "default fit / all pairs alone, 2,000 × 10", default_fit(X), all_pairs(X), 1

    n = 20_000 // shrink
    X = gaussian(n, 100)
    yield "all pairs, one thread / two", all_pairs(X), all_pairs(X, n_jobs=2), None
    awkward = {f"two clusters 1e6 apart, d={d}": two_clusters(n, d) for d in (5, 100)}
    awkward |= {name: X for name, X in real_tables(folder).items() if name == "adult"}
    for name, X in awkward.items():
        yield f"all pairs, {name} / Gaussian", all_pairs(X), all_pairs(gaussian(*X.shape)), 1

    n = 1_000_000 // shrink
    X = gaussian(n, 100)
    signs = default_fit(X, statistic="spatial_sign")
    yield f"spatial signs / PCA, {n:,} × 100", signs, lambda: PCA(5).fit(X), None
    yield "default fit, all rows / a tenth", default_fit(X), default_fit(X[: n // 10]), None
    X = load_digits().data
    exponential = ExponentialPCA(n_components=10)
    yield "ExponentialPCA / PCA, digits", lambda: exponential.fit(X), lambda: PCA(10).fit(X), None


def peak_memory(shrink):
    estimators = [GDPPCA(n_components=5), PrivateScree(n_components=5), PrivateStandardScaler()]
    with tempfile.TemporaryDirectory() as folder:
        memmap = np.memmap(Path(folder, "X"), "float32", "w+", shape=(2_000_000 // shrink, 100))
        np.random.default_rng(0).standard_normal(dtype="float32", out=memmap)
        csr = sparse.random(
            200_000 // shrink, 400, 0.02, "csr", random_state=np.random.default_rng(0)
        )
        for name, X in ("float32 memmap", memmap), ("CSR at 2%", csr):
            row = {"table": f"{name}, {X.shape[0]:,} × {X.shape[1]}"}
            for estimator in estimators:
                tracemalloc.start()
                estimator.fit(X)
                row[type(estimator).__name__] = tracemalloc.get_traced_memory()[1] / 2**20
                tracemalloc.stop()
            yield row


def main():
    parser = command_line(__doc__)
    parser.add_argument("--cap", type=float, default=30, help="seconds allowed to each peer")
    options = parser.parse_args()
    shrink, repeats = (5, 1) if options.quick else (1, 7)
    blas = next(library for library in threadpool_info() if library["user_api"] == "blas")

    rows = []
    for name, first, second, limit in contests(shrink, options.data):
        with threadpool_limits(limit):
            times = best_times([first, second], repeats)
        seconds = f"{times[0]:.3g} / {times[1]:.3g}"
        rows.append({"contest": name, "seconds": seconds, "ratio": times[0] / times[1]})
    kernel = f"{blas['internal_api']} {blas.get('architecture', '')}, {blas['num_threads']} threads"
    print_table(f"Time, the best of {repeats}; {kernel}", rows)
    print_table("Peak MiB allocated by fit", list(peak_memory(shrink)))
    rows = [peers.compare(n // shrink, d, options.cap) for n, d in [(2000, 10), (20_000, 50)]]
    print_table("Peers' time as a multiple of ours", rows)


if __name__ == "__main__":
    main()
