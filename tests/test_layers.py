"""Data flows one way, so no import points back, and exact values stay in one layer."""

import ast
from pathlib import Path

import pytest

import skdppca

PACKAGE = Path(skdppca.__file__).parent
# Each may import from itself and from those before it.
LAYERS = [
    *("_version", "_typing", "exceptions", "_checks", "_extras", "_files", "_threads"),
    *("privacy._samplers", "privacy", "_records", "_rows", "_statistics"),
    *(
        "_spectrum",
        "_covariance",
        "_pooling",
        "_gaps",
        "_errors",
        "_rotation",
        "_cells",
        "_model",
        "_mechanisms",
        "_estimators",
        "baselines",
        "_composition",
    ),
    *("_merging", "_saving", "datasets", "metrics", "_planning", "plot", "__init__"),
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


def test_no_split_is_taken_on_trust():
    assert users_of("on_other_rows") == set()
