"""A file whose parts contradict one another is refused, and one that is only rounded is not."""

import functools
import json
import operator
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from skdppca import (
    PrivateGridSearch,
    PrivatePCA,
    PrivateStandardScaler,
    load,
    privacy_spent,
    save,
)

STORED = Path(__file__).parents[1] / "stored"
MODELS = [path for path in sorted(STORED.glob("*/*.json")) if path.name != "results.json"]


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("66ac50d/pca", "model fit layout n", -5, "people must be a count, not -5"),
        ("66ac50d/covariance", "model fit layout n", 0, "number of people must be at least 2"),
        ("66ac50d/encoder", "model fit layout n", 2.5, "people must be a count, not 2.5"),
        ("66ac50d/pca", "model attributes n_samples_", -5, "n_samples_ must be what was released"),
        ("66ac50d/pca", "privacy eps", 0.1, '"privacy" contradicts'),
        ("66ac50d/pca", "model fit privacy eps", 0.1, '"privacy" contradicts'),
        ("66ac50d/pipeline", "privacy delta", 1e-12, '"privacy" contradicts'),
        ("66ac50d/search", "privacy unit", "person", '"privacy" contradicts'),
        ("66ac50d/pca", "privacy releases", [], '"privacy" contradicts'),
        ("66ac50d/pca", "privacy", None, '"privacy" contradicts'),
        ("66ac50d/pca", "transform matrix 0 0", 7.0, '"transform" contradicts'),
        ("66ac50d/pipeline", "transform offset 1", 7.0, '"transform" contradicts'),
        ("66ac50d/pca", "transform columns 0", "other", '"transform" contradicts'),
        ("66ac50d/encoder", "transform", {}, '"transform" contradicts'),
        ("saved_v2/linear", "prediction intercept 0", 7.0, '"prediction" contradicts'),
        ("saved_v2/logistic", "prediction classes 0", "other", '"prediction" contradicts'),
    ],
)
def test_a_contradiction_is_refused(name, place, value, cause, tmp_path):
    document = json.loads((STORED / f"{name}.json").read_text())
    *keys, last = (int(key) if key.isdigit() else key for key in place.split())
    functools.reduce(operator.getitem, keys, document)[last] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"is damaged: .*{cause}"):
        load(tmp_path / "model.json")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_another_machines_rounding_is_no_contradiction(path, tmp_path):
    rng, text = np.random.default_rng(0), path.read_text()
    exact = {key: x for key, x in json.loads(text).items() if key in ("model", "guarantees")}
    rounded = json.loads(text, parse_float=lambda x: float(x) * rng.normal(1, 1e-10))
    (tmp_path / "model.json").write_text(json.dumps(rounded | exact))
    assert privacy_spent(load(tmp_path / "model.json")) == privacy_spent(load(path))


def test_the_steps_of_a_best_pipeline_still_share_one_guarantee(X, tmp_path):
    steps = make_pipeline(PrivateStandardScaler(), PrivatePCA())
    search = PrivateGridSearch(steps, {"privatepca__n_components": [1, 2]}, random_state=0).fit(X)
    save(search.best_estimator_, tmp_path / "model.json")
    assert privacy_spent(load(tmp_path / "model.json")).eps == pytest.approx(1)
