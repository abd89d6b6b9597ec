"""A file with one entry changed is refused when it is loaded, or else it works."""

import json
import math
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skdppca import load, privacy_spent, save, write_report
from tests.support.samples import results

STORED = Path(__file__).parents[1] / "stored"
SAMPLES = {
    f"{folder}/{name}": case["rows"]
    for folder in ("saved_v4", "saved_v4_limits", "saved_v4_groups", "7e02b5d")
    for name, case in json.loads((STORED / folder / "results.json").read_text()).items()
}
REMOVED = object()
JUNK = [
    *(REMOVED, None, True, -1, 0, 1, 0.5, 10**30, "x", "nan", "inf", [], {}, [[1]]),
    *({"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []}),
]


def places(data, path=()):
    """The path to every entry, but for the later ones of a list, which are like the first."""
    keys = data if isinstance(data, dict) else range(min(len(data), 2))
    for key in keys:
        yield (*path, key)
        if isinstance(data[key], dict | list):
            yield from places(data[key], (*path, key))


def edited(name, place, junk):
    holder = document = json.loads((STORED / f"{name}.json").read_text())
    for key in place[:-1]:
        holder = holder[key]
    if junk is REMOVED:
        del holder[place[-1]]
    else:
        holder[place[-1]] = junk
    # Without the formula, which would catch many edits by itself.
    return {key: x for key, x in document.items() if key not in ("transform", "prediction")}


def check_edit(name, place, junk, folder, with_report):
    (folder / "model.json").write_text(json.dumps(edited(name, place, junk)))
    try:
        model = load(folder / "model.json")
    except ValueError:
        return
    if "pipeline" in place[-3:] and (junk is REMOVED or junk is None):
        return  # Without one of its steps, it is a sound file of another model.
    # Rows with other columns or levels than a file names are rightly refused.
    renames = {"names", "keys", "labels", "feature_names_in_", "levels"} & set(place)
    with suppress(*[ValueError] * bool(renames)), np.errstate(all="ignore"):
        for attribute, value in results(model, SAMPLES[name]).items():
            cells = np.asarray(value, object).flat
            gaps_stay = attribute == "transform" and SAMPLES[name] == "gaps"
            has_nan = any(isinstance(x, float) and math.isnan(x) for x in cells)
            assert gaps_stay or attribute == "groups_" or not has_nan, attribute
    repr(model), repr(privacy_spent(model)), pickle.dumps(model), save(model, folder / "again.json")
    if with_report:
        write_report(model, folder / "report.html")


@settings(max_examples=600)
@given(random=st.randoms(use_true_random=True))
def test_no_edit_loads_and_fails_later(random, tmp_path_factory):
    name = random.choice(list(SAMPLES))
    place = random.choice(list(places(json.loads((STORED / f"{name}.json").read_text()))))
    folder = tmp_path_factory.getbasetemp()
    check_edit(name, place, random.choice(JUNK), folder, with_report=random.random() < 0.05)


def test_an_overflow_in_a_noisy_matrix_is_refused(tmp_path):
    place = "model", "fit", "released", "subspace", "matrix", "entries", "cells", 0
    (tmp_path / "model.json").write_text(json.dumps(edited("saved_v4/scree", place, "inf")))
    with pytest.raises(ValueError, match="matrix must be finite"):
        load(tmp_path / "model.json")


def test_a_basis_needs_its_errors(tmp_path):
    place = "model", "fit", "released", "subspace", "basis_errors"
    (tmp_path / "model.json").write_text(json.dumps(edited("saved_v4/pca_wide", place, REMOVED)))
    with pytest.raises(ValueError, match="basis must be given with its errors"):
        load(tmp_path / "model.json")


def test_an_order_names_each_component_once(tmp_path):
    place = "model", "pipeline", 1, 1, "fit", "released", "subspace", "order", "cells", 0
    (tmp_path / "model.json").write_text(json.dumps(edited("saved_v4_groups/branches", place, 1)))
    with pytest.raises(ValueError, match="order must be free of repeats"):
        load(tmp_path / "model.json")


def test_a_report_shows_a_bar_that_has_overflowed(tmp_path):
    place = "model", "fit", "released", "subspace", "variances", "noise", "cells", 0
    check_edit("saved_v4/pca", place, "inf", tmp_path, with_report=True)
    assert "± inf" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("7e02b5d/linear", "attributes coef_"),
        ("7e02b5d/kmeans", "attributes cluster_centers_"),
        ("7e02b5d/quantiles", "attributes quantiles_"),
        ("saved_v4/linear", "fit released linear slopes"),
        ("saved_v4/kmeans", "fit released clusters centres"),
        ("saved_v4/quantiles", "fit released quantiles values"),
    ],
)
def test_nan_is_refused(name, place, tmp_path):
    document = edited(name, ("model", *place.split(), "cells", 0), "nan")
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged: .* must be free of NaN"):
        load(tmp_path / "model.json")
