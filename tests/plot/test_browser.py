"""The interactive page, in Chromium. These tests need the browser extra, and chromium on PATH."""

import csv
import math
import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateLinearRegression,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateScree,
    write_report,
)
from skdppca._analysis import loadings
from tests.support.tables import questionnaire, survey

pytestmark = pytest.mark.browser

HOSTILE = [
    "</script><script>alert(1)</script>",
    '"><img src=//a onerror=b>',
    "<a href='//a'>$x$ %{x}</a>",
    '=HYPERLINK("a"),1',
    "-2+3 <!-- 年齢",
]
EXPLORER, SCORES = "form[data-kind=loadings]", "form[data-kind=scores]"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_page(fitted, width=1000, **device):
        path, faults = tmp_path / "report.html", []
        write_report(fitted, path, interactive=True)
        assert path.stat().st_size < 8e6
        with browser.new_context(viewport={"width": width, "height": 900}, **device) as context:
            page = context.new_page()
            page.set_default_timeout(20_000)
            for event in "console", "pageerror", "dialog":
                page.on(event, lambda fault: faults.append(fault))
            page.on("request", lambda request: faults.append(request.url))
            page.goto(path.as_uri())
            yield page
        assert faults == [path.as_uri()]

    return open_page


def table_of(page):
    """The explorer's names, and for each cell its value and the ends of its interval."""
    rows = page.locator(f"{EXPLORER} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    cells = [[cell.replace("to", "").split() for cell in row[1:]] for row in rows]
    return [row[0] for row in rows], np.array(cells, dtype=float)


def downloaded(page, button):
    with page.expect_download() as caught:
        page.locator(button).first.click()
    return caught.value.path().read_text("utf-8-sig")


def hovered(page, point):
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    return page.locator(".hoverlayer .hovertext").text_content()


def test_the_controls_show_what_python_computes(opened, rng):
    pca = PrivatePCA(3, standardize=True).fit(questionnaire(4000, rng))
    with opened(pca) as page:
        expected = np.stack([pca.scaled_loadings(), *loadings.intervals(pca._subspace())], axis=2)
        np.testing.assert_allclose(table_of(page)[1], expected, atol=0.0051)
        for rotation, normalize in ("varimax", False), ("oblimin", False), ("promax", True):
            page.select_option("[name=rotation]", rotation)
            page.set_checked("[name=normalize]", normalize)
            values, low, high = table_of(page)[1].transpose(2, 0, 1)
            rotated = pca.scaled_loadings(rotation, normalize=normalize)
            np.testing.assert_allclose(values, rotated, atol=0.0051)
            assert ((low < values) & (values < high)).all()

        page.select_option("[name=x]", label="RC3")
        drawn = page.locator(f"{EXPLORER} .chart").evaluate("chart => chart.data[1]")
        np.testing.assert_allclose([drawn["x"], drawn["y"]], rotated.T[[2, 1]], atol=1e-4)
        page.select_option("[name=count]", "2")  # The axis on the third must give way.
        assert page.locator(f"{EXPLORER} .xtitle").text_content() == "RC1"
        page.select_option("[name=count]", "5")
        assert table_of(page)[1].shape == (15, 5, 3)
        page.select_option("[name=count]", "1")
        assert page.locator(f"{EXPLORER} .chart").is_hidden()


@pytest.mark.parametrize("rotation", ["none", "varimax", "promax", "oblimin"])
def test_correlations_are_those_with_the_rotated_scores(rotation, opened, rng):
    frame = survey(500, rng)
    pca = PrivatePCA(2, eps=math.inf, standardize=True, whiten=True).fit(frame)
    rotated = pca.scaled_loadings(None if rotation == "none" else rotation)
    scores = pca.transform(frame) @ np.linalg.lstsq(rotated, pca.scaled_loadings())[0].T
    with opened(pca) as page:
        page.select_option("[name=rotation]", rotation)
        page.select_option("[name=measure]", "correlations")
        names, cells = table_of(page)
    expected = np.corrcoef(pd.get_dummies(frame, dtype=float)[names].T, scores.T)[:-2, -2:]
    np.testing.assert_allclose(cells[..., 0], expected, atol=0.0051)


def test_hovering_gives_values_with_intervals_and_groups_switch(opened, rng):
    frame = survey(8000, rng)
    steps = PrivatePCA(2, standardize=True), PrivateScoreHistogram(groups=["f", "m"])
    pca, histogram = make_pipeline(*steps).fit(frame, frame["sex"])
    with opened(make_pipeline(pca, histogram)) as page:
        variances = page.locator("form[data-kind=scree] .point")
        assert variances.count() == len(pca.mean_)
        value, bar = hovered(page, variances.first).split()[1:4:2]
        assert float(value) == pytest.approx(pca.explained_variance_[0], rel=1e-3)
        assert bar.startswith(f"{2 * pca.explained_variance_std_[0]:.4g}")

        page.fill("[name=search]", "DEBT")
        (name,), ((first, _),) = table_of(page)
        text = hovered(page, page.locator(f"{EXPLORER} .trace").last.locator(".point"))
        assert text.startswith("{}PC1: {:.2f} ({:.2f} to {:.2f})".format(name, *first))

        def drawn():
            cells, *means = page.locator(f"{SCORES} .chart").evaluate("chart => chart.data")
            return np.sum(cells["z"]), [[*each["x"], *each["y"]] for each in means]

        both = drawn()[0]
        page.get_by_label("f", exact=True).uncheck()
        assert drawn()[0] / both == pytest.approx(0.5, abs=0.06)
        np.testing.assert_allclose(drawn()[1], histogram.group_means_[1:], atol=1e-4)
        cells = list(csv.reader(downloaded(page, f"{SCORES} [name=csv]").splitlines()))[1:]
        counts = [float(row[5]) for row in cells]
        np.testing.assert_allclose(counts, histogram.counts_[1].ravel(), rtol=1e-5)


def test_names_stay_text_in_the_page_and_its_downloads(opened, rng):
    frame = pd.DataFrame(questionnaire(5000, rng, factors=1), columns=HOSTILE)
    steps = PrivatePCA(2), PrivateScoreHistogram(groups=HOSTILE[1:3])
    pipeline = make_pipeline(*steps).fit(frame, np.resize(HOSTILE[1:3], len(frame)))
    with opened(pipeline) as page:
        assert table_of(page)[0] == HOSTILE
        assert page.locator("a, img").count() == 0
        assert HOSTILE[2] in page.locator(f"{SCORES} .chart").text_content()
        page.fill("[name=search]", "href")
        text = hovered(page, page.locator(f"{EXPLORER} .trace").last.locator(".point"))
        assert text.startswith(HOSTILE[2])
        figure = ElementTree.fromstring(downloaded(page, f"{EXPLORER} [name=figure]"))
        assert {HOSTILE[2], "ε = 1.46, δ = 1e-06"} <= set(figure.itertext())

        page.fill("[name=search]", "")
        page.get_by_text("Show the table").first.click()
        harmless = [*HOSTILE[:3], *(f"'{name}" for name in HOSTILE[3:])]
        for button, values in [
            (f"{EXPLORER} [name=csv]", pipeline[0].scaled_loadings()[:, 0]),
            ("details[open] button.table", pipeline[0].components_[0]),
        ]:
            rows = list(csv.reader(downloaded(page, button).splitlines()))[1:]
            assert [row[0] for row in rows] == harmless
            np.testing.assert_allclose([float(row[1]) for row in rows], values, atol=0.0051)


def test_a_thousand_columns_on_a_phone_and_from_the_keyboard(opened, rng):
    pca = PrivatePCA(10, eps=30).fit(questionnaire(3000, rng, factors=10, items=100))
    with opened(pca, width=360, is_mobile=True, has_touch=True) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("[name=status]").text_content() == "50 of 1000 columns are shown."
        page.focus("[name=count]")
        for key in "Tab", "ArrowDown", *["Tab"] * 4:  # varimax, and on to the search
            page.keyboard.press(key)
        page.keyboard.type("x99")
        assert table_of(page)[0] == ["x99", *(f"x99{digit}" for digit in range(10))]
        for key in "Enter", *["Backspace"] * 3, *["Tab"] * 6, "Enter":  # the first heading
            page.keyboard.press(key)
        rotated = np.sort(pca.scaled_loadings("varimax")[:, 0])
        np.testing.assert_allclose(table_of(page)[1][:, 0, 0], rotated[::-1][:50], atol=0.0051)
        page.keyboard.press("Enter")
        page.tap("[name=more]")
        np.testing.assert_allclose(table_of(page)[1][:, 0, 0], rotated[:200], atol=0.0051)


@pytest.mark.parametrize(
    ("estimator", "charts"),
    [
        (make_pipeline(GDPPCA(n_components=1), PrivateScoreHistogram()), 2),
        (make_pipeline(PrivateScree(directions="identity"), PrivateScoreHistogram(bins=300)), 2),
        (PrivateCovariance(), 0),
    ],
)
def test_other_fits_open_without_a_fault(estimator, charts, opened, X):
    with opened(estimator.fit(X)) as page:
        assert page.locator(".js-plotly-plot").count() == charts


def test_a_download_is_whole_and_has_its_numbers_apart(opened, rng):
    X = rng.normal(size=(3000, 130))
    model = PrivateLinearRegression(math.inf).fit(
        X, X @ np.linspace(-2e3, 2e3, 130) + rng.normal(size=3000)
    )
    with opened(model) as page:
        header, _, *rows = csv.reader(downloaded(page, "button.table").splitlines())
    assert header == ["Column", "Coefficient", "Coefficient low", "Coefficient high"]
    expected = np.column_stack([model.coef_, *model.coef_intervals()])
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), expected, rtol=1e-5)


def test_the_focus_stays_in_sight_and_a_download_names_its_rotation(opened, rng):
    frame = pd.DataFrame(questionnaire(6000, rng, factors=8, items=3)).add_prefix(
        "A long question "
    )
    with opened(PrivatePCA(8, eps=9).fit(frame), width=360, is_mobile=True) as page:
        page.locator(f"{EXPLORER} th button").last.focus()
        for _ in range(7):
            page.keyboard.press("Shift+Tab")
            own, sticky = (
                page.locator(x).first.bounding_box() for x in (":focus", f"{EXPLORER} th")
            )
            assert sticky["x"] + sticky["width"] - 1 <= own["x"] <= 360 - own["width"]
        page.select_option("[name=rotation]", "promax")
        assert "promax" in downloaded(page, f"{EXPLORER} [name=csv]").splitlines()[0]


def test_the_labels_of_a_dozen_groups_keep_apart_and_their_switches_differ(opened, rng):
    names = [f"region {letter}" for letter in "abcdefghijkl"]
    histogram = PrivateScoreHistogram(5, groups=names, bins=8)
    with opened(histogram.fit(rng.normal(size=(30_000, 2)), names * 2500)) as page:
        boxes = [each.bounding_box() for each in page.locator(f"{SCORES} .annotation-text").all()]
        signs = page.locator(".sign").evaluate_all(
            "all => all.map(x => x.dataset.sign + x.style.color)"
        )
    assert len(boxes) == len(set(signs)) == 12
    for at, a in enumerate(boxes):
        for b in boxes[:at]:
            assert (
                abs(a["y"] - b["y"]) > 11 or abs(a["x"] - b["x"]) > max(a["width"], b["width"]) - 9
            )
