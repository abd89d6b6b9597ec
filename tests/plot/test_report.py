import math
import re
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skdppca import (
    GDPPCA,
    BudgetAccountant,
    PrivateCovariance,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
    UtilityWarning,
    load,
    merge,
    save,
    write_report,
)
from tests.support.estimators import ESTIMATORS, SPIKED, configured, each
from tests.support.pages import Page
from tests.support.tables import survey

SCRIPT = "<script>alert(1)</script>"
HOSTILE = [
    SCRIPT,
    '"><img src=//a onerror=b>',
    "{{ 7*7 }} $\\frac{$ 年齢",
    "a\0\x1b\ud800" + "long" * 90,
]


@pytest.mark.filterwarnings("error::UserWarning:matplotlib", "error::UserWarning:skdppca.plot")
def test_users_text_stays_text_and_nothing_is_fetched(X, tmp_path):
    frame = pd.DataFrame(X, columns=pd.Index(HOSTILE, dtype=object)).assign(**{SCRIPT: np.nan})
    histogram = PrivateScoreHistogram(groups=[SCRIPT, HOSTILE[3]])
    pipeline = make_pipeline(PrivatePCA(2, standardize=True), histogram).fit(
        frame, [SCRIPT] * len(X)
    )
    figures, page = plt.get_fignums(), Page(pipeline, tmp_path)
    assert all(name in page.text for name in HOSTILE[:3])
    assert f"The scale of columns ['{SCRIPT}']" in page.text
    assert (len(page.pictures), SCRIPT in page.pictures[3]) == (4, True)
    assert not page.tags & {"script", "iframe", "object", "a"}
    assert all(link.startswith("data:") for link in page.links)
    assert not re.search(r"https?:|url\(|@import", page.source)
    assert plt.get_fignums() == figures


def test_the_page_has_the_released_figures_and_the_guarantee(X, tmp_path):
    accountant = BudgetAccountant(9, 1e-6, tmp_path / "secret.db")
    pca = PrivatePCA(2, accountant=accountant, random_state=271828182)
    page = Page(pca.fit(X, persons=np.arange(len(X)) // 2), tmp_path)
    (low, high), variance = pca.component_intervals(), pca.explained_variance_[1]
    for expected in [
        "ε = 1, δ = 1e-06 for each person",
        "at most 8% of the time",
        "2,500 people and 4 columns",
        "The noise was seeded",
        f"{pca.components_[1, 2]:z.2f} {low[1, 2]:z.2f} to {high[1, 2]:z.2f}",
        "Extreme values were pulled in",
        "2 principal components of the covariance matrix",
    ]:
        assert expected in page.text
    value, bar = re.search(r"PC2 ([\d.]+) ± ([\d.]+)", page.text).groups()
    assert float(bar) == pytest.approx(2 * pca.explained_variance_std_[1], rel=0.06)
    assert float(value) == pytest.approx(variance, abs=float(bar) / 10)
    assert len(value.partition(".")[2]) == len(bar.partition(".")[2])
    assert not re.search("271828182|secret.db|5,000", page.text)
    assert len(accountant) == 1
    save(pca, tmp_path / "model.json")
    assert Page(load(tmp_path / "model.json"), tmp_path).text == page.text


@each(
    [
        *ESTIMATORS[1:3],
        *ESTIMATORS[5:7],
        *ESTIMATORS[10:],
        PrivatePCA(0),
        GDPPCA(scree=None),
        PrivateScree(directions="identity"),
    ]
)
def test_every_estimator_has_a_page(estimator, X, tmp_path):
    page = Page(configured(estimator, random_state=None).fit(X), tmp_path)
    assert "ε = 1, δ = 1e-06 for each row" in page.text
    assert "table" in page.tags
    assert not re.search(r"None|\bnan\b|seeded", page.text)


@each([SPIKED, GDPPCA(math.inf), make_pipeline(StandardScaler(), GDPPCA())])
def test_a_page_with_no_guarantee_says_so_first(estimator, X, tmp_path):
    text = Page(clone(estimator).fit(X), tmp_path).text
    assert "This analysis is not private" in text
    assert "differentially private" not in text


def test_a_loaded_model_has_the_same_page_to_the_byte(X, tmp_path):
    fitted = configured(PrivatePCA(2)).fit(X)
    save(fitted, tmp_path / "model.json")
    assert Page(load(tmp_path / "model.json"), tmp_path).source == Page(fitted, tmp_path).source


def test_the_users_plot_settings_do_not_reach_the_page(X, tmp_path, monkeypatch):
    fitted = make_pipeline(PrivatePCA(2), PrivateScoreHistogram()).fit(X)
    usual = Page(fitted, tmp_path).source
    monkeypatch.chdir(tmp_path)
    with plt.rc_context({"text.usetex": True, "svg.image_inline": False, "font.size": 30}):
        assert Page(fitted, tmp_path).source == usual
        assert plt.rcParams["text.usetex"]
    assert [each.name for each in tmp_path.iterdir()] == ["report.html"]


def test_the_page_leads_with_what_was_found(rng, tmp_path):
    frame = survey(20_000, rng)
    pipeline = make_pipeline(PrivatePCA(2, standardize=True), PrivateLogisticRegression())
    page = Page(pipeline.fit(frame, frame["height"] > 170), tmp_path)
    found = page.text[page.text.index("What was found") : page.text.index("Warnings")]
    first, second = re.findall(r"PC\d \(\d+%\) (.*?)\.", found)
    assert {"income", "rooms", "debt"} <= set(re.findall(r"\w+", first)) - set(second.split())
    assert re.search("rises.*debt.*falls.*income|rises.*income.*falls.*debt", first)
    assert "The chance that height is “True” rises most with PC2." in found
    assert re.search(r"<details><summary>Where the privacy budget went", page.source)


@pytest.mark.usually
@each([PrivatePCA(2, standardize=True), PrivateCovariance(), PrivateLinearRegression()])
def test_a_pooled_level_is_shown_only_if_it_holds_people(estimator, rng, tmp_path):
    frame = survey(20_000, rng)
    frame.loc[:3999, "school"] = np.arange(4000).astype(str)
    text = Page(clone(estimator).fit(frame, rng.normal(size=len(frame))), tmp_path).text
    assert ("school_infrequent" in text, "sex_infrequent" in text) == (True, False)


def test_warnings_are_shown(X, tmp_path):
    with pytest.warns(UtilityWarning) as caught:
        text = Page(GDPPCA(eps=0.1, delta=0.01).fit(X[:200]), tmp_path).text
    assert str(caught[-1].message) in text
    assert "δ is at least one over" in text


def test_what_is_mostly_noise_is_marked(tmp_path):
    X = np.random.default_rng(0).normal(size=(5000, 12)) * [3, *[1] * 11]
    histogram = PrivateScoreHistogram(groups=["all", "nobody"])
    pipeline = make_pipeline(PrivatePCA(8), histogram).fit(X, ["all"] * len(X))
    text = Page(pipeline, tmp_path).text
    assert re.search(r"Do not interpret PC[2-8]", text)
    assert re.search(r"Mean of PC2 all [\d,]+ (\S+ ± \S+ ){2}nobody \d+ too few too few", text)
    assert "Do not interpret" not in Page(PrivatePCA(1).fit(X), tmp_path).text


def test_a_step_that_missed_the_persons_is_a_warning(X, tmp_path):
    pipeline, ids = make_pipeline(PrivateStandardScaler(), GDPPCA()), np.arange(len(X)) // 2
    assert "Only some steps" in Page(pipeline.fit(X, gdppca__persons=ids), tmp_path).text
    pipeline.fit(X, gdppca__persons=ids, privatestandardscaler__persons=ids)
    assert "Only some steps" not in Page(pipeline, tmp_path).text


def test_merged_sites_and_column_transformers(X, tmp_path):
    pooled = merge([PrivateCovariance().fit(half) for half in (X[::2], X[1::2])], disjoint=True)
    for fitted in pooled, PrivatePCA.from_covariance(pooled, 2):
        assert "pooled from 2 sites. The guarantee assumes" in Page(fitted, tmp_path).text
    frame = pd.DataFrame({"age": X[:, 0], "smokes": np.where(X[:, 1] > 0, "yes", "no")})
    columns = make_column_transformer(
        (PrivateStandardScaler(), ["age"]), (PrivateOneHotEncoder(), ["smokes"])
    )
    text = Page(make_pipeline(columns, GDPPCA(n_components=1)).fit(frame), tmp_path).text
    assert all(
        each in text for each in ["5,000 rows and 2 columns", "smokes no, yes", "smokes_yes"]
    )


def test_a_wide_table_gives_a_short_page(tmp_path):
    page = Page(PrivatePCA(12).fit(np.random.default_rng(0).normal(size=(100, 2500))), tmp_path)
    assert "the first 10 of 12 components (100 of 2,500 are shown)" in page.text
    assert len(page.source) < 400_000


def test_what_is_refused_writes_nothing(X, tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    with pytest.raises(NotFittedError):
        write_report(GDPPCA(), path)
    with pytest.raises(ValueError, match="fitted must be"):
        write_report(StandardScaler().fit(X), path)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        write_report(GDPPCA().fit(X), path)
    with pytest.raises(ImportError, match="'interactive' extra"):
        write_report(GDPPCA().fit(X), path, interactive=True)
    assert not list(tmp_path.iterdir())
