"""Samples of what a release stores: `python -m tests.support.samples FOLDER [NAME ...]`.

Each model gets a saved file, a pickle, and all its results on a few rows, one of them far out.
"""

import json
import math
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import skdppca as dp
from skdppca import baselines

NUMBERS = pd.DataFrame([[1, 9, -0.5], [-2, 11, 0], [4e3, -7e5, 90]], columns=["a", "b", "c"])
ROWS = {
    "numbers": NUMBERS,
    "gaps": NUMBERS.mask(np.eye(3, k=1, dtype=bool)),
    "mixed": NUMBERS.assign(kind=["x", "never seen", None]),
    "text": pd.DataFrame({"kind": ["x", "never seen", None]}),
    "wide": np.arange(360.0).reshape(3, 120) % 7 * [[1], [-1], [1e5]],
}
_OF_ROWS = "transform", "score_samples", "mahalanobis", "predict", "predict_proba"
_NOT_DATA = "privacy_", "source_"
_OF_SCORES = "scores", "scores_std", "confusion_matrix"
_OF_THE_MODEL = (
    *("get_covariance", "component_errors", "component_intervals", "subspace_error"),
    *("scaled_loadings", "coef_intervals", "intervals", "get_feature_names_out"),
)


def results(model, rows):
    """Every public attribute and result, as plain data."""
    last = getattr(model, "best_estimator_", model)
    last = last[-1] if hasattr(last, "steps") else last
    found = {
        name: x for name, x in vars(last).items() if name.endswith("_") and name not in _NOT_DATA
    }
    found |= {name: getattr(last, name) for name in _OF_SCORES if hasattr(last, name)}
    for name in *_OF_ROWS, *_OF_THE_MODEL:
        if hasattr(last, name):
            with suppress(dp.exceptions.NoVariancesError):
                method = getattr(model, name, None) or getattr(last, name)
                found[name] = method(*[ROWS[rows]] * (name in _OF_ROWS))
    if isinstance(model, dp.PrivateCovariance):
        pca = dp.PrivatePCA.from_covariance(model, 2, standardize=True)
        found["components of its PCA"] = pca.components_
    return {name: _plain(value) for name, value in found.items()}


def _plain(value):
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return np.asarray(value).tolist()


def models():
    """The name, the fitted model, and the name of the rows that suit it."""
    rng, n = np.random.default_rng(0), 6000
    X = pd.DataFrame(
        rng.normal(size=(n, 3)) @ [[3, 1, 0], [0, 2, 0], [0, 0, 0.5]] + [0, 10, 0],
        columns=NUMBERS.columns,
    )
    gaps, kind = X.mask(rng.random(X.shape) < 0.1), rng.choice(["x", "y", "z"], n)
    mixed, y = gaps.assign(kind=kind), X["a"] + rng.normal(size=n)
    answers, by_person = np.where(y > 0, "yes", "no"), {"persons": np.arange(n) // 2}
    wide = rng.normal(size=(1500, 2)) @ rng.normal(size=(2, 120)) + rng.normal(size=(1500, 120))
    covariance = dp.PrivateCovariance(2).fit(X)
    steps = make_pipeline(dp.PrivatePCA(standardize=True), dp.PrivateLogisticRegression())
    search = dp.PrivateGridSearch(steps, {"privatepca__n_components": [1, 2]}, 3).fit(X, answers)
    histogram = dp.PrivateScoreHistogram(bins=4, groups=["yes", "no"])
    on_numbers = {
        "pca": dp.PrivatePCA(2, whiten=True).fit(X, weights=rng.uniform(1, 3, n), **by_person),
        "pca_float32": dp.PrivatePCA(0.9).fit(X.astype("float32")),
        "pca_exact": dp.PrivatePCA(eps=math.inf, standardize=True).fit(X),
        "pca_of_covariance": dp.PrivatePCA.from_covariance(covariance, 2),
        "gdppca": dp.GDPPCA(n_components=2, g="wins", n_rounds=1).fit(X),
        "gdppca_no_scree": dp.GDPPCA(n_components=1, scree=None).fit(X),
        "scree": dp.PrivateScree(n_components=2, method="huber").fit(X),
        "quantiles": dp.PrivateQuantileTransformer(n_quantiles=9).fit(X),
        "kmeans": dp.PrivateKMeans(3).fit(X),
        "covariance_exact": dp.PrivateCovariance(math.inf, assume_centered=True).fit(X),
        "merged": dp.merge([covariance, dp.PrivateCovariance().fit(gaps)], disjoint=True),
        "linear_of_covariance": dp.PrivateLinearRegression.from_covariance(
            dp.PrivateCovariance().fit(X.assign(y=y)), "y"
        ),
        "logistic": dp.PrivateLogisticRegression().fit(X, y > 0),
        "histogram": dp.PrivateScoreHistogram(bins=3).fit(X),
        "histogram_by_group": make_pipeline(dp.PrivatePCA(2), histogram).fit(X, answers),
        "search": dp.PrivateGridSearch(dp.GDPPCA(), {"g": ["sph", "wins"]}).fit(X),
        "searched_pipeline": search,
        "best_pipeline": search.best_estimator_,
    }
    classifier = dp.PrivateLogisticRegression(class_weight="balanced")
    classifier.fit(X, pd.Series(answers, name="answer"))
    index = make_pipeline(dp.PrivatePCA(2, standardize=True), dp.PrivateGroupMeans())
    on_numbers |= {
        "logistic_balanced": classifier,
        "evaluation": dp.evaluate(classifier, X, answers),
        "group_means": dp.PrivateGroupMeans(bounds=(-20, 30)).fit(gaps, kind, **by_person),
        "index_by_group": index.fit(X, kind),
        "rotated": dp.rotate(dp.PrivatePCA(2, standardize=True).fit(X), "oblimin"),
    }
    for name in baselines.__all__:
        given = {"eigenvalues": (9, 0.25)} if name == "SpikedCovariancePCA" else {}
        on_numbers[name] = getattr(baselines, name)(n_components=1, **given).fit(X)
    yield from ((name, model, "numbers") for name, model in on_numbers.items())
    yield "pca_mixed", dp.PrivatePCA(2, standardize=True).fit(mixed), "mixed"
    yield "pca_wide", dp.PrivatePCA(1).fit(wide), "wide"
    yield "covariance", dp.PrivateCovariance().fit(mixed), "mixed"
    yield "linear", dp.PrivateLinearRegression().fit(mixed, y), "mixed"
    yield "logistic_mixed", dp.PrivateLogisticRegression().fit(mixed, kind), "mixed"
    numbers = make_pipeline(dp.PrivateStandardScaler(), dp.PrivateImputer(fill_value=0))
    columns = make_column_transformer((numbers, slice(0, 3)), (dp.PrivateOneHotEncoder(), ["kind"]))
    branched = make_pipeline(columns, dp.GDPPCA(n_components=2))
    search = dp.PrivateGridSearch(branched, {"gdppca__g": ["sph", "wins"]}, 3)
    yield "searched_branches", search.fit(mixed), "mixed"
    yield "branches", branched.fit(mixed), "mixed"
    yield "scaler", dp.PrivateStandardScaler().fit(gaps), "gaps"
    yield "imputer", dp.PrivateImputer().fit(gaps), "gaps"
    yield "imputer_constant", dp.PrivateImputer(fill_value=0).fit(gaps), "gaps"
    yield "encoder", dp.PrivateOneHotEncoder().fit(mixed[["kind"]]), "text"


def write(folder, only):
    folder.mkdir()
    found = {}
    for name, model, rows in models():
        if only and name not in only:
            continue
        dp.save(model, folder / f"{name}.json")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        found[name] = {"rows": rows, "results": results(model, rows)}
    (folder / "results.json").write_text(json.dumps(found) + "\n")
    if not only:
        write_ledger(folder)


def write_ledger(folder):
    path = (folder / "ledger.db").absolute()
    pair = [dp.BudgetAccountant(2, 1e-6, x, unit="person").partition("north") for x in (None, path)]
    for accountant in pair:
        dp.PrivateImputer(accountant=accountant).fit(NUMBERS, persons=range(3))
    # Protocol 0 is text, in which a test can put its own path.
    text = pickle.dumps([*pair, pair[0].spent()], 0).replace(bytes(path), b"LEDGER")
    (folder / "accountants.pickle").write_bytes(text)


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2:])
