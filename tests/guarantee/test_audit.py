"""No release spends more than it states, and each spends so much that half its noise would."""

import ast
import functools
from pathlib import Path

import numpy as np
import pytest

from benchmarks.audit import MU, ByRowPCA, ExactMeanPCA, mu_lower_bound
from skdppca import (
    PrivateGridSearch,
)
from skdppca._estimators.walk import final, leaves
from skdppca._mechanisms.classical import low_rank
from skdppca._mechanisms.common.samples import Samples, samples_of
from skdppca._tables.array import ArrayRows
from skdppca.privacy import Budget, Randomness, mu_from_eps
from tests.support.audit import noise_share, worst_movements
from tests.support.cases import CASES, N
from tests.support.estimators import ESTIMATORS, configured

EPS = 30.0
TOLERANCE = 1.15  # for the error of a measured scale
# In these cases only this release has a worst neighbour: booleans cannot reach the others' clips.
ONLY_TIGHT = {"PrivatePCA, flags": "flag shares"}


def hostile_rows(fitted, X):
    """Rows at the centre, beside it and far out: along axes and components, and between them."""
    fitted, d = leaves(final(fitted))[0], X.shape[1]
    centre = np.nanmean(X, axis=0)
    components = getattr(fitted, "components_", np.zeros((0, d)))[:2, :d]
    across = np.linalg.svd(components)[2][-1]
    turned = [top + side * across for top in components[:1] for side in (-1, 1, -0.05, 0.05)]
    far = [*np.eye(d)[:2], np.ones(d), -np.ones(d), across, *components, *turned]
    near = [np.ones(d), -np.ones(d), np.full(d, 1e-3)]
    rows = [np.zeros(d), centre, *(centre + 1e9 * x for x in far), *(centre + 2 * x for x in near)]
    released = getattr(fitted, "mean_", centre)[:d]  # A failed search leaves it far from the rows.
    return [
        *rows,
        *(released, released + 1e9 * np.abs(released).max()),
        *[np.full(d, np.nan), np.r_[np.nan, centre[1:]], np.r_[centre[:-1], np.nan]]
        * fitted._reading().missing,
    ]


def neighbourhoods(case, given, fitted):
    """The other rows are all equal, so that a row can tie with its partner in any pair."""
    X = given["X"]
    rows, others = hostile_rows(fitted, X), np.tile(np.nanmean(X, axis=0), (len(X), 1))

    def replaced(row, at=0, **own):
        changed = {
            "X": others.astype(given["X"].dtype),
            **{name: given[name].copy() for name in own},
        }
        for name, value in {"X": row, **own}.items():
            changed[name][at] = value
        return given | changed

    tables = [replaced(row) for row in rows]
    if "y" in given:
        tables += [
            replaced(row, y=label) for row, label in [(rows[1], 1), (rows[2], 1), (rows[1], 7)]
        ]
    if "linear" in case or case in ("search, pipeline", "search, branches"):
        tables += [replaced(row, y=y) for row in rows[1:4] for y in (np.nan, 1e300, -1e300)]
    if "weights" in given:
        tables += [replaced(rows[3], weights=w) for w in (0, 1e-9, 1e9)]
    if "persons" in given:
        many = np.r_[[0] * 99, np.arange(N)]
        tables += [
            {name: column[many] for name, column in replaced(row).items()} for row in rows[2:4]
        ]
    if fitted._fit.layout.labelled:
        tables += [replaced(np.r_[rows[1][:-1], level]) for level in (0, 1)]
    yield tables
    if "sampled" in case:
        yield [replaced(row, at=1) for row in rows]
    if case == "scores, linear":  # The targets are paired too, and a row may be in no pair.
        tied = given | {"y": np.zeros(N)}
        yield from ([tied, tied | {"y": np.eye(N)[at]}] for at in range(10))
    if isinstance(fitted, PrivateGridSearch) or getattr(fitted, "split_mode", False):
        # One row is on one side only. Among 30, both sides have one, but for a chance of 2e-5.
        for at in range(1, 30):
            if "y" in given:  # Each target favours the candidate that predicts more, or less.
                yield [replaced(rows[4], at, y=y) for y in (1e12, -1e12)] + [replaced(rows[1], at)]
            else:
                yield [replaced(row, at) for row in (rows[0], rows[4])]


@functools.cache
def audited(case):
    estimator, given = CASES[case]
    around = functools.partial(neighbourhoods, case, given)
    return worst_movements(configured(estimator, eps=EPS), given, around)


def spent_share(calls, moved):
    """By the call with the least noise, of a release's first, middle and last."""
    return moved / min(noise_share(calls[at]) for at in {0, len(calls) // 2, len(calls) - 1})


def halve(monkeypatch, name):
    spend = Budget._spend

    def faulty(budget, release, *args):
        return spend(budget, release, *args) / (2 if release == name else 1)

    monkeypatch.setattr(Budget, "_spend", faulty)


@pytest.mark.parametrize("case", CASES)
def test_each_release_spends_what_it_states_and_half_its_noise_is_caught(case):
    for name, (calls, moved) in audited(case).items():
        assert moved <= 1, name
        assert spent_share(calls, moved) < TOLERANCE, name
        # Nor can a row whose cells are capped be sure to reach the far end of the closing check.
        is_capped = name == "closing check" and getattr(CASES[case][0], "standardize", False)
        # A person has at least one row, so only in the cases with weights can one weigh nothing.
        has_weight = name == "total weight" and "weights" not in CASES[case][1]
        if name != ONLY_TIGHT.get(case, name) or is_capped or has_weight:
            continue
        with pytest.MonkeyPatch.context() as patch:
            halve(patch, name)
            assert spent_share(calls[:1], moved) > TOLERANCE, name


def test_side_steps_on_one_drawn_row_of_each_person_spend_no_more(monkeypatch):
    monkeypatch.setattr(Samples, "is_long", True)
    estimator, given = CASES[case := "GDPPCA, persons"]
    whole_fit = configured(estimator, eps=EPS, center=True, scree="adaptive")
    audit = worst_movements(whole_fit, given, functools.partial(neighbourhoods, case, given))
    assert 0.9 < audit["closing check"][1] <= max(moved for _, moved in audit.values()) <= 1


@pytest.mark.parametrize("case", [x for x in CASES if "wide" in x or "sampled" in x])
def test_each_case_takes_the_route_that_it_names(case):
    names, X = audited(case).keys(), CASES[case][1]["X"]
    if "sampled" in case:
        budget = Budget(mu_from_eps(EPS, 1e-6), Randomness(0, case))
        assert samples_of(ArrayRows.of(X), budget).small.n == len(X) - 1
    assert ("scores clip" in names) == ("wide" in case)
    assert ("column magnitudes" in names) != ("very wide" in case)


def with_a_new_id(given, fitted):
    """Person 0, and others who take their place under ids that stand further on.

    Those in between are all alike, so every draw of persons is matched with itself. The later ones
    differ, so a row that parted from its target would show.
    """
    hostile, kept = hostile_rows(fitted, given["X"]), np.r_[[1] * (N // 2), N // 2 + 1 : N]
    others = {name: column[kept] for name, column in given.items()}
    others["persons"] = given["persons"][1:]
    tables = []
    for row, person, count in zip(
        hostile[1:6], [0, 3, N - 1, 3, N - 1], [1, 1, 1, 40, 40], strict=True
    ):
        own = {"X": row, "persons": person} | ({"y": given["y"][count % 3]} if "y" in given else {})
        tables.append({x: np.concatenate([others[x], [own[x]] * count]) for x in others})
    return [tables]


@pytest.mark.parametrize(
    "case",
    [
        *("linear", "logistic", "k-means", "PrivateQuantileTransformer", "group means"),
        *(
            "search",
            "search, pipeline",
            "search, branches",
            "scores, two classes",
            "scores, linear",
        ),
    ],
)
def test_a_person_with_a_new_id_moves_no_release_too_far(case):
    estimator, given = CASES[case]
    given = given | {"persons": 2 * np.arange(N)}
    around = functools.partial(with_a_new_id, given)
    found = worst_movements(configured(estimator, eps=EPS), given, around)
    assert 0.5 < max(moved for _, moved in found.values()) <= 1


def test_the_cases_cover_every_release(X):
    fits = [configured(estimator).fit(X[:, :2]) for estimator in ESTIMATORS]
    names = {each.name for fitted in fits for each in fitted.privacy_.releases}
    assert names <= {name for case in CASES for name in audited(case)}


def test_the_cases_cover_every_release_that_the_mechanisms_name():
    """Many are made only on a rare branch, which no ordinary fit would show."""
    releases = "release", "release_symmetric", "gaussian", "fullest_bins", "frequent_levels"
    callers = (*releases, "private_clip", "private_sizes", "length_sizes", "typical_length")
    callers += ("_histograms",)
    names = {
        node.args[0].value
        for path in Path(low_rank.__file__).parents[1].rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).rpartition(".")[2] in callers
        and isinstance(node.args[0], ast.Constant)
    }
    assert {"public rows check", "fullest bins", "cells outside bounds"} <= names
    assert names <= {name for case in CASES for name in audited(case)}


def test_ignoring_the_persons_is_caught_from_outside():
    assert mu_lower_bound(ByRowPCA(), fits=100, confidence=0.9999, by_person=True) > MU


def test_an_exact_mean_is_caught_from_outside():
    assert mu_lower_bound(ExactMeanPCA(), fits=100, confidence=0.9999) > MU
