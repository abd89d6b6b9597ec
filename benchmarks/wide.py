"""PrivatePCA's accuracy on wide tables, at (1, 1e-6)."""

import gzip
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from benchmarks.classical import medians
from benchmarks.common import command_line, print_table, top_directions, variance_lost
from skdppca import PrivatePCA
from skdppca.metrics import sin_theta

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")


def fashion(path):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16).reshape(-1, 784)


def spiked(n, d, seed=0):
    """Spikes of 20 and 10 over unit noise."""
    rng = np.random.default_rng(seed)
    spikes = np.linalg.qr(rng.normal(size=(d, 2)))[0].T * np.sqrt([[20], [10]])
    return rng.normal(size=(n, 2)) @ spikes + rng.normal(size=(n, d))


def topic_counts(n, d, words=40, seed=0):
    """Documents from five topics of unequal sizes, each with its own Zipf law over the words."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(5, n, p=[0.3, 0.25, 0.2, 0.15, 0.1])
    law = 1 / (np.arange(d) + 10)
    ranks = rng.choice(d, (n, words), p=law / law.sum())
    columns = np.array([rng.permutation(d) for _ in range(5)], np.int32)[topics[:, None], ranks]
    X = sparse.csr_array(
        (np.ones(n * words), columns.ravel(), np.arange(n + 1, dtype=np.int32) * words), (n, d)
    )
    X.sum_duplicates()
    return X


def accuracy(path, repeats):
    if path.exists():
        X = fashion(path)
        covariance = np.cov(X.T)
        for k in 10, 30:
            lost = medians(
                lambda seed, k=k: variance_lost(
                    PrivatePCA(k, random_state=seed).fit(X).components_, covariance
                ),
                repeats,
            )
            yield f"Fashion-MNIST, variance lost at k = {k}", f"{lost:.2%}"
    X = spiked(40_000, 500)
    exact = top_directions(np.cov(X.T), 2)
    fits = [PrivatePCA(2, random_state=seed).fit(X) for seed in range(repeats)]
    true, estimated = np.median(
        [[sin_theta(f.components_, exact), f.subspace_error()] for f in fits], 0
    )
    yield "40,000 × 500 with two spikes, sinΘ (and its estimate)", f"{true:.3f} ({estimated:.3f})"


def counts(n):
    X = topic_counts(n, 30_000)
    best = PCA(3, svd_solver="arpack").fit(X).explained_variance_.sum()
    kept = PrivatePCA(3).fit(X).transform(X).var(axis=0).sum() / best
    return f"CSR counts, {n:,} × 30,000: variance kept at k = 3", f"{kept:.1%}"


def draw(X, path):
    import matplotlib.pyplot as plt

    ours, exact = PrivatePCA(10).fit(X).components_, PCA(10).fit(X).components_
    figure, axes = plt.subplots(2, 10, figsize=(11, 2.5), layout="constrained")
    for row, name, components in zip(axes, ["exact", "ε = 1"], [exact, ours], strict=True):
        row[0].set_ylabel(name)
        for ax, component, twin in zip(row, components, exact, strict=True):
            ax.imshow(
                (component * np.sign(component @ twin)).reshape(28, 28),
                "RdBu_r",
                vmin=-0.1,
                vmax=0.1,
            )
            ax.set(xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


def main():
    parser = command_line(__doc__)
    parser.add_argument(
        "--fashion", type=Path, default=FASHION, help="Fashion-MNIST's training images"
    )
    parser.add_argument("--figure", type=Path, help="where to draw its components")
    options = parser.parse_args()
    shrink, repeats = (5, 1) if options.quick else (1, 5)
    rows = [*accuracy(options.fashion, repeats), counts(300_000 // shrink)]
    print_table("PrivatePCA", [{"measure": name, "value": value} for name, value in rows])
    if options.figure:
        draw(fashion(options.fashion), options.figure)


if __name__ == "__main__":
    main()
