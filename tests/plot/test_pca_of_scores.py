"""A PCA after a PCA sees only scores, so its shares and loadings are not the table's."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline

from skdppca import GDPPCA, PrivatePCA, PrivateScree, write_report
from skdppca.plot import LoadingsDisplay, ScreeDisplay

NAMES = ["age", "pay", "rent", "debt"]


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal(size=(4000, 4)) * [4, 3, 2.5, 2.5], columns=NAMES)


def words(fitted, path, **options):
    write_report(fitted, path, **options)
    return re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", " ", path.read_text("utf-8"), flags=re.S)


@pytest.mark.parametrize("interactive", [False, True])
@pytest.mark.parametrize("scree", [None, "adaptive"])
@pytest.mark.parametrize("later", [PrivateScree(8, directions="identity"), PrivatePCA(eps=8)])
def test_a_report_gives_no_share_of_the_scores(table, later, scree, interactive, tmp_path):
    fitted = make_pipeline(GDPPCA(8, n_components=2, scree=scree), later).fit(table)
    text = words(fitted, tmp_path / "page.html", interactive=interactive)
    assert "rises most with age" in text
    assert "Scree of the scores" in text
    assert not re.search(r"with PC\d|hold 100%|100\.0%\s+Loadings|Share.*Share\s", text)
    shares = [int(x) for x in re.findall(r"hold (\d+)% of the variance", text)]
    assert shares == pytest.approx([67] * bool(scree), abs=5)


def test_the_displays_show_the_tables_own_columns(table):
    scree = PrivateScree(directions="identity")
    fitted = make_pipeline(GDPPCA(n_components=2), scree).fit(table)
    loadings = LoadingsDisplay.from_estimator(fitted, Figure().subplots())
    assert list(loadings.feature_names) == NAMES
    display = ScreeDisplay.from_estimator(fitted, Figure().subplots(), kind="ratio")
    assert display.ax_.get_ylabel() == "Share of the variance of the earlier scores"


def test_all_the_scores_have_the_tables_variance(table):
    fitted = make_pipeline(PrivatePCA(eps=math.inf), PrivateScree(math.inf, directions="identity"))
    display = ScreeDisplay.from_estimator(fitted.fit(table), Figure().subplots(), kind="ratio")
    assert display.ax_.get_ylabel() == "Share of the variance"
    np.testing.assert_allclose(display.ratios, fitted[0].explained_variance_ratio_)
