"""The private predictors beside scikit-learn's: on text columns, for clusters, and in speed."""

import argparse
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skdppca import (
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivatePCA,
    split_budget,
)

TABLES = ["california_housing", "wine_quality", "nhanes_adults"]
FOR_PCA, FOR_MODEL = split_budget(1, 1e-6, weights=[1, 2])


def numbers(data, name):
    frame = pd.read_csv(data / f"{name}.csv").drop(columns="WTMEC2YR", errors="ignore")
    return frame.select_dtypes("number").dropna()


def classification(data):
    X = pd.read_csv(data / "adult_mixed.csv")
    y = X.pop("income")
    for name, table in {"Adult": X, "its text": X.select_dtypes(exclude="number")}.items():
        dummies = pd.get_dummies(table, dtype=float)
        dummies = (dummies - dummies.mean()) / dummies.std()
        train, test = train_test_split(table.index, random_state=0)
        exact = LogisticRegression(max_iter=300).fit(dummies.loc[train], y[train])
        scores = []
        for seed in range(5):
            pca = PrivatePCA(30, eps=FOR_PCA.eps, standardize=True, random_state=seed)
            after_pca = make_pipeline(
                pca, PrivateLogisticRegression(FOR_MODEL.eps, random_state=seed)
            )
            model = after_pca if table is X else PrivateLogisticRegression(random_state=seed)
            scores.append(model.fit(table.loc[train], y[train]).score(table.loc[test], y[test]))
        print(
            f"{name}: exact {exact.score(dummies.loc[test], y[test]):.3f}, {np.median(scores):.3f}"
        )


def clustering(data):
    for name in TABLES:
        ratios = []
        for seed in range(7):
            pca = PrivatePCA(5, eps=FOR_PCA.eps, standardize=True, random_state=seed)
            scores = pca.fit_transform(numbers(data, name))
            inertia = (
                -PrivateKMeans(5, eps=FOR_MODEL.eps, random_state=seed).fit(scores).score(scores)
            )
            ratios.append(inertia / KMeans(5, n_init=3, random_state=0).fit(scores).inertia_)
        print(f"{name}: inertia ratio median {np.median(ratios):.3f}, worst {max(ratios):.3f}")


def speed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 20)) + rng.normal(size=(1_000_000, 1))
    y = X @ rng.normal(size=20) / 4 + rng.logistic(size=len(X))
    for ours, theirs, target in [
        (PrivateLinearRegression(), LinearRegression(), y),
        (PrivateLogisticRegression(), LogisticRegression(), y > 0),
        (PrivateKMeans(), KMeans(random_state=0), None),
    ]:
        seconds = []
        for model in ours, theirs:
            start = time.process_time()
            model.fit(X, target)
            seconds.append(time.process_time() - start)
        tracemalloc.start()
        ours.fit(X, target)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(f"{ours}: {seconds[0] / seconds[1]:.2f} times the processor time, {peak:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real tables")
    warnings.simplefilter("ignore")
    if data := parser.parse_args().data:
        classification(data)
        clustering(data)
    speed()
