import datetime
import io
import json
import math
import os
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skdppca
from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateImputer,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
    load,
    privacy_spent,
    save,
)
from skdppca._saving.codec import ESTIMATORS as SAVED_CLASSES
from skdppca.plot import LoadingsDisplay, ScoreDisplay, ScreeDisplay
from tests.support.estimators import ESTIMATORS, SPIKED, assert_same_fit, configured, each
from tests.support.formulas import by_formula

METHODS = ["transform", "score_samples", "mahalanobis"]
SUMMARIES = ["get_covariance", "component_intervals", "subspace_error", "get_feature_names_out"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle?.json"


@pytest.fixture
def frame(X):
    return pd.DataFrame(X * [1, 1e3, 1e-3, 1] + [5, -1e4, 0, 70], columns=["a", "<b>", "ç", "d"])


def strict(path):
    return json.loads(path.read_text("ascii"), parse_constant=pytest.fail)


def reloaded(fitted, path):
    save(fitted, path)
    return load(path)


def by_transform(path, frame):
    transform = strict(path)["transform"]
    return by_formula(frame[transform["columns"]].to_numpy(), transform)


def test_every_estimator_can_be_saved():
    exported = [
        getattr(module, name) for module in (skdppca, skdppca.baselines) for name in module.__all__
    ]
    assert {each for each in exported if hasattr(each, "fit")} | {skdppca.Evaluation} == set(
        SAVED_CLASSES.values()
    )


@each([*ESTIMATORS, SPIKED, GDPPCA(scree=None), GDPPCA(math.inf, g="identity"), PrivatePCA(0)])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_loaded_model_is_the_original(estimator, dtype, frame, path):
    frame = frame.astype(dtype)
    fitted = configured(estimator).fit(frame)
    loaded = reloaded(fitted, path)
    assert type(loaded) is type(fitted)
    assert_same_fit(fitted, loaded)
    assert (loaded.privacy_, loaded._fit.shortfalls) == (fitted.privacy_, fitted._fit.shortfalls)
    assert strict(path)["privacy"] == privacy_spent(fitted).to_dict()
    assert repr(loaded) == repr(clone(fitted).set_params(random_state=None))
    for name in METHODS + SUMMARIES if getattr(fitted, "scree", True) else ["transform"]:
        if hasattr(fitted, name):
            rows = [frame[:50]] * (name in METHODS)
            np.testing.assert_array_equal(
                getattr(loaded, name)(*rows), getattr(fitted, name)(*rows)
            )
    if hasattr(fitted, "transform") and not hasattr(fitted, "quantiles_"):
        scores = fitted.transform(frame)
        atol = np.abs(scores).max(initial=0) * (1e-6 if dtype == "float32" else 1e-12)
        np.testing.assert_allclose(by_transform(path, frame), scores, atol=atol, rtol=0)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_nested_pipeline(output, frame, path):
    inner = make_pipeline(PrivateImputer(), "passthrough", PrivateStandardScaler())
    steps = inner, PrivatePCA(3, standardize=True, whiten=True), PrivateStandardScaler(), None
    pipeline = make_pipeline(*steps, PrivateScree(center=[1, -2, 3], directions=[[0.6, 0.8, 0]]))
    pipeline.set_output(transform=output).fit(frame)
    loaded, gappy = reloaded(pipeline, path), frame.mask(frame > 72)
    assert privacy_spent(loaded) == privacy_spent(pipeline)
    assert type(loaded.transform(gappy)) is type(pipeline.transform(gappy))
    np.testing.assert_array_equal(loaded.transform(gappy), pipeline.transform(gappy))
    np.testing.assert_allclose(by_transform(path, frame), pipeline.transform(frame), atol=1e-9)


def drawn(display, fitted):
    figure = Figure()
    display.from_estimator(fitted, figure.subplots())
    figure.savefig(image := io.BytesIO(), format="raw", dpi=30)
    return image.getvalue()


def test_a_loaded_pipeline_draws_the_same_pictures(frame, path):
    histogram = PrivateScoreHistogram(bins=(4, 6), groups=[None, "x", 2**70, (1, 2.5)])
    pipeline = make_pipeline(PrivatePCA(2, standardize=True), histogram).fit(frame, ["x"] * 5000)
    loaded = reloaded(pipeline, path)
    assert loaded[1].groups_ == histogram.groups_
    for display in ScreeDisplay, LoadingsDisplay, ScoreDisplay:
        assert drawn(display, loaded) == drawn(display, pipeline)
    np.testing.assert_allclose(by_transform(path, frame), pipeline[0].transform(frame), atol=1e-9)


@each([PrivatePCA(2, standardize=True, categories={"code": range(3)}), PrivateOneHotEncoder()])
def test_levels_keep_their_types(estimator, X, path):
    levels = np.array(["inf", math.inf, 2**53 + 1, None, "\ud800é", 0.1], object)
    table = pd.DataFrame(
        {"code": np.arange(5000) % 3, "level": pd.Series(np.resize(levels, 5000), dtype=object)}
    )
    fitted = configured(estimator, eps=5).fit(table)
    np.testing.assert_array_equal(reloaded(fitted, path).transform(table), fitted.transform(table))
    assert ("transform" in strict(path)) == hasattr(estimator, "standardize")


def test_a_wide_sparse_model(path):
    X = sparse.random_array((300, 2500), density=0.01, format="csr", rng=np.random.default_rng(0))
    pca = PrivatePCA(2).fit(X)
    np.testing.assert_array_equal(reloaded(pca, path).transform(X), pca.transform(X))
    assert np.shape(strict(path)["transform"]["matrix"]) == (2500, 2)
    save(PrivateImputer(fill_value=0).fit(X), path)
    assert "transform" not in strict(path)


def test_parameters_in_any_form_fit_again(frame, path):
    low = pd.Series([60, -1, -2e4, -9], ["d", "ç", "<b>", "a"])
    for estimator in (
        PrivatePCA(np.int8(2), eps=np.float32(2), bounds=(low, -low + 150), center=frame.iloc[0]),
        PrivateCovariance(bounds={"a": np.array([-9, 20]), 3: (60, 80)}),
        PrivateScree(directions=pd.DataFrame(np.eye(4)[:2])),
        PrivateGridSearch(GDPPCA(), [{"n_components": np.arange(1, 3)}, {"g": ("wins",)}]),
    ):
        fitted = configured(estimator).fit(frame)
        assert_same_fit(fitted, configured(reloaded(fitted, path)).fit(frame))


def test_other_labels_become_text(X, path):
    day = datetime.date(2020, 1, 2)
    fitted = PrivateScoreHistogram(groups=[day]).fit(X, [day] * len(X))
    assert reloaded(fitted, path).groups_ == ["2020-01-02"]


def test_a_flipped_component_stays_flipped(frame, path):
    pca = PrivatePCA(2).fit(frame)
    pca.components_[0] *= -1
    np.testing.assert_array_equal(reloaded(pca, path).transform(frame), pca.transform(frame))
    np.testing.assert_allclose(by_transform(path, frame), pca.transform(frame), atol=1e-9)


def test_no_seed_accountant_or_code_is_saved(X, path, tmp_path):
    accountant = BudgetAccountant(9, 1e-6, tmp_path / "secret.db")
    inner = GDPPCA(g=np.tanh, random_state=271828182, accountant=accountant)
    search = PrivateGridSearch(inner, {"n_components": [1]}, random_state=314159265).fit(X)
    loaded, text = reloaded(search, path), path.read_text()
    assert not any(word in text for word in ["271828182", "314159265", "secret", "tanh"])
    for one in loaded, loaded.estimator, loaded.best_estimator_:
        assert (one.random_state, one.accountant) == (None, None)
    assert (loaded.privacy_.seeded, len(accountant)) == (True, 1)
    np.testing.assert_array_equal(loaded.transform(X), search.transform(X))
    with pytest.raises(ValueError, match="not saved"):
        clone(loaded).fit(X)


class Subclass(GDPPCA):
    pass


def test_what_cannot_be_saved_leaves_the_old_file(X, path, tmp_path, monkeypatch):
    path.write_text("old")
    pca = deep = GDPPCA().fit(X)
    for _ in range(30):
        deep = make_pipeline(deep)
    cached = make_pipeline(pca, memory="cache")
    for model, error, cause in [
        (GDPPCA(), NotFittedError, "not fitted"),
        (Subclass().fit(X), ValueError, "Subclass is neither"),
        (make_pipeline(StandardScaler().fit(X), pca), ValueError, "neither; use PrivateStan"),
        (make_pipeline("passthrough"), ValueError, "is neither"),
        (cached, ValueError, "memory"),
        (deep, ValueError, "too deep"),
    ]:
        with pytest.raises(error, match=cause):
            save(model, path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        save(pca, tmp_path / "nowhere" / "model.json")
    with pytest.raises(TypeError, match="model comes first"):
        save(path, pca)
    with pytest.raises(IsADirectoryError):
        save(pca, f"{tmp_path}/new/")
    for failure in OSError(28, "No space left on device"), KeyboardInterrupt():
        monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=failure))
        with pytest.raises(type(failure)):
            save(pca, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    X = np.random.default_rng(0).normal(size=(500, 2))
    path = tmp_path_factory.mktemp("saved") / "model.json"
    save(make_pipeline(PrivateStandardScaler(), PrivatePCA(1)).fit(X), path)
    return path.read_text()


def swap(old, new):
    return lambda text: text.replace(old, new)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: "", "truncated"),
        (lambda text: text[:9], "truncated"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text[:-2], "truncated"),
        (lambda text: pickle.dumps(GDPPCA()), "not a model saved by skdppca"),
        (lambda text: "a,b\n1,2", "not a model saved by skdppca"),
        (lambda text: "[1, 2]", "not a model saved by skdppca"),
        (swap('"skdppca"', '"other"'), "not a model saved by skdppca"),
        (lambda text: "[" * 200_000, "too deeply"),
        (swap('"output": null', '"output": ' + "[" * 300 + "]" * 300), "too deeply"),
        (swap('"version": 4', '"version": 5'), "version 5, from a newer"),
        (swap('"version": 4', '"version": "4"'), "no valid format version"),
        (swap('"PrivatePCA"', '"os.system"'), "unknown class 'os.system'"),
        (swap('"subspace"', '"rotation"'), "from a newer skdppca: it has the key 'rotation'"),
        (swap('"mean"', '"medians": 1, "mean"'), "from a newer skdppca: it has the key 'medians'"),
        (swap('"float64"', '"V8"'), "damaged"),
        (swap('"params": {', '"params": {"random_state": 0, '), "seed"),
        (swap('"params": {', '"params": {"__class__": 0, '), "damaged"),
        (swap('"width": 2', '"width": 1000000000000'), "shape"),
        (swap('"shape": [1, 2]', '"shape": [2, 1]'), "shape"),
        (swap('"released"', '"other"'), "lacks 'released'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(change, cause, text, path):
    content = change(text)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ValueError, match=cause):
        load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_another_tool_rewrote(encoding, text, path):
    rewritten = json.dumps(json.loads(text), indent=1, sort_keys=True, ensure_ascii=False)
    path.write_text(rewritten, encoding, newline="\r\n")
    assert load(path).transform([[1, 2]]).shape == (1, 1)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
@pytest.mark.parametrize("write", [save, skdppca.write_report])
def test_a_file_that_is_replaced_keeps_its_mode(write, mode, X, path):
    path.touch()
    path.chmod(mode)
    before = path.stat().st_mode
    write(PrivatePCA(1).fit(X), path)
    assert (path.stat().st_mode, path.stat().st_size > 0) == (before, True)
