"""Text columns: which levels are named, and factor analysis of mixed data."""

import math
import pickle
import warnings
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateCovariance,
    PrivateGridSearch,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateStandardScaler,
    UtilityWarning,
    privacy_spent,
)
from skdppca.plot import LoadingsDisplay
from tests.support.estimators import assert_same_fit, configured, each
from tests.support.replay import assert_neighbours, fit_and_listen
from tests.support.tap import tapped

MIXED, ENCODER = PrivatePCA(2, standardize=True), PrivateOneHotEncoder()


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 12_000
    first, second = rng.normal(size=(2, n))

    def cut(factor, names):
        return np.array(names, object)[np.digitize(factor + rng.normal(size=n) / 2, [-0.6, 0.6])]

    return pd.DataFrame(
        {
            "job": cut(first, ["clerk", None, "chief"]),
            "pay": np.exp(first / 3 + rng.normal(size=n) / 9) * 3e4,
            "zip": cut(second, ["02139", "10001", "94110"]),
            "age": 40 + 9 * second + 4 * first + rng.normal(size=n),
            "home": cut(first, ["flat", "house", "villa"]),
        }
    )


def famd(frame):
    numbers, levels = (
        frame.select_dtypes("number"),
        pd.get_dummies(frame.select_dtypes(exclude="number").fillna("missing"), dtype=float),
    )
    table = pd.concat(
        [
            (numbers - numbers.mean()) / numbers.std(ddof=0),
            (levels - levels.mean()) / levels.mean() ** 0.5,
        ],
        axis=1,
    )
    return PCA(2).fit(table), table


def test_the_non_private_mode_is_the_textbook_analysis(frame):
    frame.loc[0, "home"] = "castle"
    exact, table = famd(frame)
    pca = configured(MIXED, eps=math.inf).fit(frame)
    np.testing.assert_allclose(pca.transform(frame), exact.transform(table), atol=1e-8)
    np.testing.assert_allclose(pca.explained_variance_ratio_, exact.explained_variance_ratio_)
    loadings = pd.DataFrame(pca.components_, columns=pca.encoded_feature_names_)
    np.testing.assert_allclose(loadings[table.columns], exact.components_, atol=1e-8)
    assert not loadings["home_infrequent"].abs().max() > 1e-12


@pytest.mark.usually
@pytest.mark.parametrize("how", ["memory", "persons", "dask"])
def test_mixed_data(how, frame):
    exact, table = famd(frame)
    given = {"persons": np.arange(len(frame)) % 11_000, "weights": np.full(len(frame), 3)}
    frame = frame.assign(pay=frame["pay"].mask(frame.index % 9 == 0))
    X = (
        dd.from_pandas(frame.sort_values("zip"), npartitions=3, sort=False)
        if how == "dask"
        else frame
    )
    pca = configured(MIXED, eps=2).fit(X, **given if how == "persons" else {})
    scores = np.asarray(
        pca.transform(dd.from_pandas(frame, npartitions=2) if how == "dask" else frame)
    )
    assert np.abs(np.diag(np.corrcoef(scores.T, exact.transform(table).T), 2)).min() > 0.98
    labels = [text.get_text() for text in LoadingsDisplay.from_estimator(pca).ax_.get_yticklabels()]
    assert labels[:6] == ["pay", "age", "job_chief", "job_clerk", "job_missing", "job_infrequent"]


FORMS = {
    "object": lambda frame: frame.astype(dict.fromkeys(["job", "zip", "home"], object)),
    "category": lambda frame: frame.astype(dict.fromkeys(["job", "zip", "home"], "category")),
    "polars": pl.from_pandas,
    "polars categorical": lambda frame: pl.from_pandas(frame).cast({pl.String: pl.Categorical}),
    "enum": lambda frame: pl.from_pandas(frame).cast(
        {"home": pl.Enum(frame.home.unique().tolist())}
    ),
    "pyarrow": pa.table,
}


@each([MIXED, ENCODER])
@pytest.mark.parametrize("form", FORMS)
def test_a_level_that_one_person_has_shows_nowhere(estimator, form, frame):
    frame = frame[:6000]
    expected, run = (
        configured(estimator, eps=3.0).fit(frame),
        fit_and_listen(estimator, FORMS[form](frame)),
    )
    np.testing.assert_array_equal(
        expected.transform(frame), run.fitted.transform(FORMS[form](frame))
    )
    frame.loc[0, ["job", "zip", "home"]] = "Zaphod of the very long name", None, "Aaron"
    other = fit_and_listen(estimator, FORMS[form](frame), run.calls)
    assert_neighbours(run, other)
    assert pickle.dumps(run.fitted) == pickle.dumps(other.fitted)
    assert b"Zaphod" not in pickle.dumps(configured(estimator, eps=1000).fit(FORMS[form](frame)))


def test_a_person_brings_one_level_however_many_rows():
    def listen(own, replay=None):
        X = np.array(["a"] * 3000 + own, object)[:, None]
        return fit_and_listen(ENCODER, X, replay, persons=[*range(3000), *[-1] * len(own)])

    run = listen(["a"])
    for own in ["secret"] * 5000, [str(number) for number in range(5000)]:
        assert_neighbours(run, listen(own, run.calls))
        assert listen(own).fitted.categories_[0].tolist() == ["a"]


def test_the_threshold_and_the_noise_on_a_count():
    with tapped() as calls:
        configured(ENCODER).fit([["a", "b"]] * 1000)
    sigma = 2 / calls[0].mu
    (noisy,) = calls[0].again([dict.fromkeys(range(2000), 1000)])
    assert np.std(list(noisy.values())) == pytest.approx(sigma, rel=0.1)
    tables = calls[0].again([{"a": 1 + 11 * sigma, "b": 1 + 5 * sigma}] * 2000)
    passed = [level for table in tables for level in table]
    assert (set(passed), len(passed)) == ({"a"}, pytest.approx(1000, abs=120))


def test_a_level_does_not_depend_on_who_spelled_it():
    fits = [
        configured(ENCODER).fit(np.array([first, *[1] * 900, *[2.5] * 900], object)[:, None])
        for first in (1, True, np.float32(1), 1.0)
    ]
    assert len({pickle.dumps(each) for each in fits}) == 1
    assert fits[0].transform([[True], [2.5], ["1"], [None]]).argmax(axis=1).tolist() == [0, 1, 0, 2]


def test_public_levels_spend_nothing():
    accountant, X = (
        BudgetAccountant(1, 1e-6),
        pd.DataFrame({"a": np.float32([0.1, np.nan, 7]), "b": list("xyx")}),
    )
    encoder = PrivateOneHotEncoder(
        categories=[[None, 0.1], ["infrequent", "x"]], accountant=accountant
    )
    encoded = encoder.set_output(transform="pandas").fit_transform(X)
    assert list(encoded) == [
        "a_missing",
        "a_0.1",
        "a_infrequent",
        "b_infrequent",
        "b_x",
        "b_infrequent_",
    ]
    assert encoded.to_numpy().tolist() == [
        [0, 1, 0, 0, 1, 0],
        [1, 0, 0, 0, 0, 1],
        [0, 0, 1, 0, 1, 0],
    ]
    assert (len(accountant), privacy_spent(encoder).eps) == (0, 0)


def test_categories_mark_integer_codes(frame):
    codes = frame.assign(home=frame.home.map({"flat": 1, "house": 2, "villa": 3}))
    by_text = configured(MIXED, categories={"home": ["flat", "house", "villa"]}).fit(frame)
    assert_same_fit(by_text, configured(MIXED, categories={"home": [1, 2, 3]}).fit(codes))


@each([MIXED, ENCODER])
def test_free_text_is_pooled_and_named(estimator, frame):
    table = frame[["job", "zip"]].assign(note=[f"note {row}" for row in range(len(frame))])
    with pytest.warns(UtilityWarning, match=r"\['note'\].*pooled"):
        fitted = configured(estimator).fit(table)
    assert np.isfinite(fitted.transform(table)).all()
    assert b"note " not in pickle.dumps(fitted)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (PrivatePCA(), "'job', 'zip', 'home'.*standardize=True"),
        (PrivateCovariance(assume_centered=True), "assume_centered must be"),
        (PrivatePCA(standardize=True, categories={"nope": [1]}), "categories names"),
        (PrivatePCA(standardize=True, categories={"zip": "ab"}), "categories must be"),
        (PrivatePCA(standardize=True, categories={"zip": [1, True]}), "distinct"),
        (PrivatePCA(standardize=True, categories={"zip": range(10_000)}), "limit is 10,000"),
        (PrivatePCA(standardize=True, center=False), "center must be"),
        (PrivateOneHotEncoder(categories=[["a"]]), "categories must be"),
    ],
)
def test_bad_settings_spend_nothing(estimator, cause, frame):
    accountant = BudgetAccountant(5, 1e-6)
    with pytest.raises(ValueError, match=cause):
        configured(estimator, accountant=accountant).fit(frame)
    assert len(accountant) == 0


def test_digits_in_text_are_still_numbers_to_older_estimators(frame):
    scaler = PrivateStandardScaler(math.inf).fit(frame[["zip"]])
    assert scaler.mean_ == pytest.approx(frame["zip"].astype(float).mean())


@pytest.mark.usually
def test_in_a_column_transformer(frame):
    columns = make_column_transformer((ENCODER, ["job", "zip"]), (PrivateStandardScaler(), ["age"]))
    report = privacy_spent(make_pipeline(columns, GDPPCA()).fit(frame))
    assert report.eps == pytest.approx(1.82, abs=0.02)


def test_columns_named_by_integers(frame):
    table = frame[["home", "age", "zip"]].assign(zip=frame["zip"].astype(int))

    def fit(table, home, age, code):
        categories = {home: ["flat", "house"], code: [2139, 10001]}
        return configured(MIXED, categories=categories, bounds={age: (0, 99)}).fit(table)

    assert_same_fit(fit(table, *table), fit(table.set_axis([1, 2, 0], axis=1), 1, 2, 0))


def test_one_record_with_a_gap_and_odd_arrow_columns(frame):
    pca, record = configured(MIXED).fit(frame), frame.iloc[0].to_dict() | {"age": None}
    expected = pca.transform(frame[:1].assign(age=np.nan))
    np.testing.assert_allclose(pca.transform(pd.DataFrame([record])), expected)
    job = pa.array(frame.job.tolist(), from_pandas=True).dictionary_encode(null_encoding="encode")
    np.testing.assert_allclose(
        pca.transform(pa.table(frame).set_column(0, "job", job)), pca.transform(frame)
    )


WITH_LEVELS = [
    PrivatePCA(2, standardize=True),
    PrivateCovariance(),
    PrivateLinearRegression(),
    PrivateLogisticRegression(),
    PrivateGridSearch(PrivatePCA(standardize=True), {"n_components": [1, 2]}),
]
ANSWERS = ["disagree", "neutral", "agree"]


def warnings_of(estimator, column, form=lambda table: table, eps=3.0, **params):
    """The texts, joined, for a table of this column `c` and a number."""
    x = np.random.default_rng(0).normal(size=len(column))
    prefix = "estimator__" * isinstance(estimator, PrivateGridSearch)
    estimator = configured(estimator, eps=eps, **{prefix + key: params[key] for key in params})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UtilityWarning)
        estimator.fit(form(pd.DataFrame({"x": x, "c": column})), x > 0)
    return " ".join(str(each.message) for each in caught)


@each(WITH_LEVELS)
def test_a_list_that_matches_few_rows_is_named(estimator):
    column, told = ["Yes", "No", "No"] * 1000, "['c'], most rows have none of the levels listed"
    assert told in warnings_of(estimator, column, categories={"c": ["Yes", "no"]})
    assert told not in warnings_of(estimator, column, categories={"c": ["yes", "No"]})


def test_noise_alone_does_not_blame_a_list():
    estimator, listed = WITH_LEVELS[0], {"categories": {"c": ["a", "b"]}}
    texts = [
        warnings_of(estimator, ["a", "b"] * 20, eps=0.3, random_state=seed, **listed)
        for seed in range(20)
    ]
    assert sum("levels listed" in text for text in texts) <= 1
    assert "levels listed" in warnings_of(estimator, ["A", "B"] * 20, eps=math.inf, **listed)


@each(WITH_LEVELS)
def test_an_ordered_dtype_warns_before_the_charge(estimator):
    table = pd.DataFrame({"c": pd.Categorical(ANSWERS * 1000, ANSWERS, ordered=True)})
    accountant = BudgetAccountant(9, 1e-6)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UtilityWarning)
        with pytest.raises(UtilityWarning, match=r"\['c'\] have an ordered dtype.*\.map\("):
            configured(estimator, accountant=accountant).fit(table, np.arange(3000) % 2)
    assert len(accountant) == 0


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        pa.table,
        lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: dd.from_pandas(table, npartitions=1),
        lambda table: pl.from_pandas(table).cast(
            {"c": pl.Enum([*ANSWERS, "secret"]) if table["c"].cat.ordered else pl.Categorical}
        ),
    ],
)
def test_the_warning_of_order_follows_the_dtype_alone(form):
    def told(ordered, **params):
        column = pd.Categorical(["agree"] * 30, [*ANSWERS, "secret"], ordered=ordered)
        text = warnings_of(WITH_LEVELS[1], column, form, math.inf, **params)
        assert "secret" not in text
        return "ordered dtype" in text

    assert [told(True), told(False), told(True, categories={"c": ANSWERS})] == [True, False, False]


@each(WITH_LEVELS)
def test_ages_with_one_label_are_named(estimator):
    ages = pd.Categorical([*range(70, 90), "90 or older"] * 200)
    assert "['c'] are read as categories" in warnings_of(estimator, ages, eps=8.0)


@pytest.mark.parametrize(
    ("column", "told"),
    [
        ([Decimal("0.5"), Decimal(1), Decimal("1.5")] * 600, True),
        (["1", "2", "3"] * 600, False),
        (["a", "b"] * 900 + [Decimal(number) / 7 for number in range(99)], False),  # not released
    ],
)
def test_only_released_levels_tell_of_numbers(column, told):
    for form in lambda table: table, lambda table: dd.from_pandas(table, npartitions=1):
        assert ("levels are numbers" in warnings_of(WITH_LEVELS[1], column, form)) == told


def test_the_encoder_takes_numbers_as_codes_in_silence():
    assert warnings_of(PrivateOneHotEncoder(), [*range(20)] * 2, eps=math.inf) == ""
