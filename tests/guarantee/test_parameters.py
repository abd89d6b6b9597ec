"""No parameter carries more into a file, a pickle, a page or a repr than its own values."""

import io
import pickle
import struct
from functools import partial

import cloudpickle
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import estimator_html_repr

from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
    save,
    write_report,
)
from tests.support.estimators import assert_same_fit

NUMBER, WORD, PUBLIC, N = 7.654321987, "marked-person", 200, 1500
MARKS = [struct.pack("<d", NUMBER), struct.pack(">d", NUMBER), b"7.65432", WORD.encode()]


def columns():
    """The marked person is the last, so the public rows at the top do not have them."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, N))
    a[-1] = NUMBER
    return {"a": a, "b": b, "kind": ["u", "v"] * (N // 2 - 1) + ["u", WORD]}


def numbers():
    return np.column_stack([columns()[name] for name in "ab"])


def marks_in(*contents):
    contents = [x.encode() if isinstance(x, str) else x for x in contents]
    return [mark for mark in MARKS if any(mark in each for each in contents)]


def handed_over(model, folder):
    """Alone, and as a step of a Pipeline, which prints its steps in its own way."""
    dumped = io.BytesIO()
    joblib.dump(model, dumped)
    save(model, folder / "model.json")
    write_report(model, folder / "model.html")
    shown = [model, make_pipeline(model)]
    return [
        dumped.getvalue(),
        cloudpickle.dumps(model),
        *(pickle.dumps(model, protocol) for protocol in (2, 5)),
        *(path.read_bytes() for path in folder.iterdir()),
        *(each.__repr__(N_CHAR_MAX=10**7) for each in shown),
        *map(estimator_html_repr, shown),
    ]


def check(model, X, y, folder):
    assert marks_in(cloudpickle.dumps(vars(model)), repr(vars(model))), "nothing was planted"
    given = dict(vars(model))
    copy = pickle.loads(pickle.dumps(model))
    assert not marks_in(pickle.dumps(model), repr(model))
    model.fit(X, y)
    assert not marks_in(*handed_over(model, folder))
    assert all(vars(model)[name] is value for name, value in given.items())
    for twin in copy, clone(model):
        twin.fit(X, y)
        if isinstance(model, PrivateOneHotEncoder):
            assert list(twin.get_feature_names_out()) == list(model.get_feature_names_out())
        else:
            assert_same_fit(twin, model)


def with_attrs():
    frame = pd.DataFrame(columns()).astype({"kind": object})
    frame.attrs["source"] = WORD
    return frame


def with_ids():
    frame = pd.DataFrame(columns())
    return frame.set_index([frame["kind"].rename("id"), np.arange(N)])


TABLES = {
    "pandas": lambda: pd.DataFrame(columns()).astype({"kind": "category"}),
    "MultiIndex": with_ids,
    "attrs": with_attrs,
    "Arrow": lambda: pa.table(columns()),
    "Arrow dictionary": lambda: pa.table(
        columns() | {"kind": pa.array(columns()["kind"]).dictionary_encode()}
    ),
    "RecordBatch": lambda: pa.record_batch(columns()),
    "pandas on Arrow": lambda: pd.DataFrame(columns()).astype(
        {"a": "double[pyarrow]", "kind": "category"}
    ),
    "polars": lambda: pl.DataFrame(columns()).cast({"kind": pl.Enum(["u", "v", WORD])}),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    "make",
    [
        lambda rows: PrivatePCA(2, standardize=True, public_rows=rows, random_state=0),
        lambda rows: PrivateCovariance(public_rows=rows, random_state=0),
        lambda rows: PrivateGridSearch(
            PrivatePCA(2, standardize=True), {"public_rows": [rows]}, random_state=0
        ),
    ],
    ids=["pca", "covariance", "grid"],
)
def test_public_rows_keep_only_their_own_cells(kind, make, tmp_path):
    table = TABLES[kind]()
    check(make(table[:PUBLIC]), table[PUBLIC:], None, tmp_path)


def under_a_mask():
    rows = numbers()[-PUBLIC:].copy()
    return np.ma.array(rows, mask=rows == NUMBER)


def under_a_null():
    rows = under_a_mask()
    return pd.DataFrame(
        {at: pd.arrays.FloatingArray(x.data, x.mask) for at, x in enumerate(rows.T)}
    )


@pytest.mark.parametrize("rows", [under_a_mask, under_a_null])
def test_public_rows_lose_what_they_hide(rows, tmp_path):
    check(PrivatePCA(1, public_rows=rows(), random_state=0), numbers(), None, tmp_path)


LISTS = {
    "Categorical": lambda: pd.Categorical(columns()["kind"])[:2],
    "Series": lambda: pd.Series(columns()["kind"], dtype="category")[:2],
    "Index": lambda: pd.CategoricalIndex(columns()["kind"])[:2],
    "Arrow": lambda: pa.array(columns()["kind"])[:2],
    "Arrow dictionary": lambda: pa.array(columns()["kind"]).dictionary_encode()[:2],
    "Arrow scalars": lambda: list(pa.array(columns()["kind"]).dictionary_encode()[:2]),
    "polars": lambda: pl.Series(columns()["kind"], dtype=pl.Enum(["u", "v", WORD]))[:2],
}


@pytest.mark.parametrize("kind", LISTS)
@pytest.mark.parametrize("name", ["groups", "classes", "categories", "encoder"])
def test_lists_of_labels_keep_only_their_own(kind, name, tmp_path):
    labels, frame = LISTS[kind](), pd.DataFrame(columns())
    model, X = {
        "groups": (PrivateScoreHistogram(groups=labels), numbers()),
        "classes": (PrivateLogisticRegression(classes=labels), numbers()),
        "categories": (PrivatePCA(standardize=True, categories={"kind": labels}), frame),
        "encoder": (PrivateOneHotEncoder(categories=[labels]), frame[["kind"]]),
    }[name]
    check(model.set_params(random_state=0), X, frame["kind"], tmp_path)


VECTORS = {
    "Arrow": lambda: pa.array([-9.0, -8.0, NUMBER])[:2],
    "Dask": lambda: da.from_array(np.array([-9.0, -8.0, NUMBER]))[:2],
}


@pytest.mark.parametrize("kind", VECTORS)
@pytest.mark.parametrize(
    "make",
    [
        lambda vector: PrivatePCA(center=vector),
        lambda vector: PrivateScree(center=vector),
        lambda vector: PrivateStandardScaler(bounds=(vector, 9)),
    ],
    ids=["pca", "scree", "scaler"],
)
def test_vectors_keep_only_their_own_entries(kind, make, tmp_path):
    check(make(VECTORS[kind]()).set_params(random_state=0), numbers(), None, tmp_path)


def root(length, table=None):
    return np.sqrt(length)


class Study:
    def __init__(self):
        self.table = [NUMBER]

    def __call__(self, length):
        return root(length)

    def __repr__(self):
        return f"Study({self.table})"


def closure(table):
    return lambda length: root(length, table)


@pytest.mark.parametrize(
    "g",
    [partial(root, table=[NUMBER]), Study(), Study().__call__, closure([NUMBER])],
    ids=["partial", "object", "method", "closure"],
)
@pytest.mark.parametrize("searched", [False, True])
def test_a_function_is_stored_as_its_values(g, searched, tmp_path):
    model = PrivateGridSearch(GDPPCA(), {"g": [g]}) if searched else GDPPCA(g=g)
    check(model.set_params(random_state=0), numbers(), None, tmp_path)


@pytest.mark.parametrize("g", [root, np.sqrt])
def test_an_importable_function_is_stored_by_name(g):
    assert pickle.loads(pickle.dumps(GDPPCA(g=g))).g is g


def exact_pipeline():
    """Its scaler's mean, and its intercept, are the marked number."""
    X = np.column_stack([np.full(8, NUMBER), np.arange(8.0)])
    steps = [("scale", PrivateStandardScaler(np.inf)), ("model", PrivateLinearRegression(np.inf))]
    return Pipeline(steps).fit(X, np.full(8, NUMBER))


@pytest.mark.parametrize(
    "make",
    [
        lambda fitted: (fitted, {"model__alpha": [1.0, 2.0]}),
        lambda fitted: (fitted[-1], {"alpha": [1.0, 2.0]}),
        lambda fitted: (clone(fitted), {"model": [fitted[-1]]}),
        lambda fitted: (clone(fitted), [{"steps": [fitted.steps]}]),
        lambda fitted: (clone(fitted), ({"scale": (fitted[0], "passthrough")},)),
    ],
    ids=["pipeline", "estimator", "in the grid", "steps in the grid", "tuples"],
)
def test_a_search_hands_over_no_earlier_fit(make, tmp_path):
    fitted, X = exact_pipeline(), numbers()
    check(PrivateGridSearch(*make(fitted), random_state=0), X, X.sum(axis=1), tmp_path)
    assert fitted[0].mean_[0] == NUMBER


def test_nor_a_fit_that_is_set_afterwards_or_frozen(tmp_path):
    fitted, X = exact_pipeline(), numbers()
    search = PrivateGridSearch(clone(fitted), {"model__alpha": [1.0]}, random_state=0)
    assert not marks_in(*handed_over(search.fit(X, X[:, 1]).set_params(estimator=fitted), tmp_path))
    assert not marks_in(pickle.dumps(PrivateGridSearch(FrozenEstimator(fitted), {})))


@pytest.mark.parametrize("listed", [False, True])
def test_a_column_selector_keeps_no_level_of_its_dtype(listed, tmp_path):
    kinds = pd.Categorical([*["usual"] * (N - 1), WORD])
    frame = pd.DataFrame({"x": numbers()[:, 1], "kind": kinds})
    selector = make_column_selector(dtype_include=[kinds.dtype] if listed else kinds.dtype)
    split = make_column_transformer((PrivateOneHotEncoder(), selector))
    search = PrivateGridSearch(make_pipeline(split, PrivateLinearRegression()), {})
    assert not marks_in(*handed_over(search.fit(frame, frame["x"]), tmp_path))
    stored = pickle.loads(pickle.dumps(search)).estimator[0].transformers[0][2]
    assert stored(frame) == ["kind"]


def test_a_nested_parameter_is_set_without_touching_the_earlier_fit():
    fitted = exact_pipeline()
    search = PrivateGridSearch(fitted, {}).set_params(estimator__model__alpha=3.0)
    assert search.get_params()["estimator__model__alpha"] == 3.0
    assert fitted[-1].alpha != 3.0


def test_a_subclass_keeps_its_own_parameters():
    class Scored(PrivatePCA):
        def __init__(self, scorer=None, public_rows=None):
            super().__init__(public_rows=public_rows)
            self.scorer = scorer

    model = Scored(partial(max, 3), pa.table(columns())[:PUBLIC])
    assert cloudpickle.loads(cloudpickle.dumps(model)).scorer(4) == 4
    assert not marks_in(cloudpickle.dumps(model))
