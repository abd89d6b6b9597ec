"""Data flows one way, so no import points back, and exact values stay in one layer."""

import ast
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import skdppca
from skdppca._tables import OwnedChunk
from skdppca._tables.array import ArrayRows
from tests.support.cases import CASES
from tests.support.estimators import configured

PACKAGE = Path(skdppca.__file__).parent
# Each may import from itself and from those before it.
LAYERS = [
    *("_version", "exceptions", "_support", "_pickled", "_upgrades"),
    *("privacy._samplers", "privacy", "_results", "_tables", "_format"),
    *("_statistics", "_analysis", "_mechanisms", "_estimators", "baselines"),
    *("datasets", "metrics", "_fitted", "_saving", "plot", "__init__"),
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def layer(module):
    return next(name for name in LAYERS if f"{module}.".startswith(f"{name}."))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name[8:] for name in names if name.startswith("skdppca."))


@pytest.mark.parametrize("module", MODULES)
def test_no_import_points_back(module):
    own = LAYERS.index(layer(module))
    assert [name for name in imports(MODULES[module]) if LAYERS.index(layer(name)) > own] == []


def users_of(*attributes):
    return {
        layer(module)
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in attributes
    }


def test_only_statistics_and_the_noise_layer_touch_an_exact_value():
    assert users_of("value") == {"_statistics", "privacy"}


def test_only_the_samplers_draw_noise():
    assert users_of("urandom", "_bytes", "_words") == {"privacy._samplers"}
    assert users_of("normal") == {"privacy._samplers", "datasets"}


def test_only_the_audited_folders_hand_a_function_to_rows_or_read_them():
    takes_a_function = "then", "map", "map_cells", "by_person", "paired", "sum_over_pairs"
    assert users_of(*takes_a_function, "chunk", "vocabularies") == {"_tables", "_statistics"}
    # NumPy has a `sum` and a `where` too, but those of Rows take a function.
    for module, tree in MODULES.items():
        if layer(module) == "_mechanisms":
            assert not any(isinstance(node, ast.Lambda) for node in ast.walk(tree)), module
            calls = {ast.unparse(x.func) for x in ast.walk(tree) if isinstance(x, ast.Call)}
            assert not calls & {"Statistic", "Budget", "Randomness"}, module


@pytest.mark.parametrize("case", CASES)
def test_only_audited_code_runs_on_rows(case, monkeypatch):
    """Also, only that code sums over them, and it changes no chunk that it does not own."""
    (estimator, given), files, chunk = CASES[case], set(), ArrayRows.chunk

    def watched(method):
        def watched_sum(*args):
            files.add(sys._getframe(1).f_code.co_filename)
            sys.setprofile(lambda frame, event, _: files.add(frame.f_code.co_filename))
            try:
                return method(*args)
            finally:
                sys.setprofile(None)

        return watched_sum

    def frozen(result):
        if isinstance(result.values, np.ndarray) and not isinstance(result, OwnedChunk):
            result = result._replace(values=result.values.view())
            result.values.flags.writeable = False
        return result

    def frozen_chunk(rows, *span):
        steps = [step for each in rows.steps for step in (frozen, each)]
        return chunk(replace(rows, steps=(*steps, frozen)), *span)

    for name in "sum", "sum_over_pairs":
        monkeypatch.setattr(ArrayRows, name, watched(getattr(ArrayRows, name)))
    monkeypatch.setattr(ArrayRows, "chunk", frozen_chunk)
    configured(estimator, eps=30).fit(**given)
    roots = PACKAGE, Path(__file__).parents[1]
    ours = {Path(x) for x in files - {__file__} if any(map(Path(x).is_relative_to, roots))}
    if case.startswith("search, "):  # Each of these steps hands on its rows through its `_row_map`.
        ours -= {PACKAGE / "_estimators" / name for name in ("scaler.py", "projection.py")}
    assert {path.parent.name for path in ours} <= {"_tables", "_statistics"}


def test_the_architecture_page_lists_every_file_that_an_auditor_must_read():
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")
    named = set(re.findall(r"`([\w/]+\.py)`", page))
    folders = [name for name in MODULES if layer(name).startswith(("priv", "_tables", "_stat"))]
    files = {f"{name.rpartition('.')[2]}.py" for name in folders} - {"__init__.py"}
    assert files <= {name.rpartition("/")[2] for name in named}
    assert [
        name for name in named if not list(Path(__file__).parents[2].glob(f"[st][ke]*/**/{name}"))
    ] == []


def test_no_test_file_imports_another():
    for path in Path(__file__).parents[1].rglob("*.py"):
        assert not re.search(
            r"^from tests\S* import test_|^from tests\S*\.test_", path.read_text("utf-8"), re.M
        ), path
