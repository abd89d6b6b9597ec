"""Each name in a stored fit, with the field of the record that it fills.

The names on the left are for good. A record's fields may change, if the right side follows.
A new key, or a new kind of release, needs no new version as long as it may be absent.
"""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from skdppca._format.kinds import (
    Key,
    ListOf,
    Numbers,
    Plain,
    Record,
    Sizes,
    UnknownNameError,
    require,
)
from skdppca._results import (
    Branches,
    Choice,
    Clusters,
    Covariance,
    Fit,
    GroupMeans,
    Histogram,
    Layout,
    Linear,
    Moments,
    Quantiles,
    Rotation,
    Scatter,
    Scores,
    Shortfall,
    Steps,
    Subspace,
    Variances,
)
from skdppca._support.checks import is_integer, is_number, is_one_of
from skdppca._tables import by_name
from skdppca.privacy import PrivacyReport, Release

_MOST_COUNTED = 2**53
_ABOVE_ZERO = math.ulp(0.0)

FLAG = Plain("true or false", lambda x: isinstance(x, bool), bool)
TEXT = Plain("text", lambda x: isinstance(x, str))
COUNT = Plain("a count", lambda x: is_integer(x) and 0 <= x < _MOST_COUNTED, int)
_LABEL = Plain("a label", lambda x: _hashes(x))
_LEVEL = Plain("a level", lambda x: x is None or isinstance(x, str) or (is_number(x) and x == x))
_SIZE = Numbers(least=0)


def one_of(*options: Any) -> Plain:
    return Plain(f"one of {list(options)}", lambda x: is_one_of(x, options))


def _hashes(label: Any) -> bool:
    return all(map(_hashes, label)) if isinstance(label, tuple) else isinstance(label, Hashable)


def _distinct(entries: list[Any], name: str) -> None:
    require(len(set(entries)) == len(entries), name, "distinct")


def _table_rules(table: Any, sizes: Sizes) -> None:
    width = table["width"]
    require(table["people"] != 1, "the number of people", "at least 2")
    require(width > 0, "width", "at least 1")
    for name in {"names", "labels"} & table.keys():
        require(len(table[name]) == width, name, "of a shape that fits the width")
    require(max(table.get("boolean_columns", []), default=0) < width, "a place", "in the table")


_TABLE = Record(
    Layout,
    {
        "people": Key("n", COUNT),
        "width": Key("d", COUNT),
        "names": Key("names", ListOf(TEXT), None),
        "labels": Key("keys", ListOf(_LABEL), None),
        "precision": Key(
            "dtype",
            Plain(
                "float64 or float32",
                one_of("float64", "float32").accepts,
                write=lambda dtype: np.dtype(dtype).name,
                read=lambda name: np.dtype(name).type,
            ),
        ),
        "unit": Key("unit", one_of("row", "person")),
        "sparse": Key("sparse", FLAG, False),
        "frame": Key("frame", FLAG, False),
        "weighted": Key("weighted", FLAG, False),
        "boolean_columns": Key("flags", ListOf(COUNT), ()),
        "boolean_target": Key("boolean_target", FLAG, False),
        "target": Key("target", TEXT, None),
        "effective_people": Key("effective", Numbers("", _ABOVE_ZERO), None),
        "sites": Key("sites", COUNT, 1),
        "disjoint_sites": Key("disjoint", FLAG, False),
    },
    _table_rules,
)


class _Category(NamedTuple):
    place: int
    levels: tuple[Any, ...]


class _Levels:
    """A list of categories in a document, and a dict by column in a record."""

    _list = ListOf(
        Record(_Category, {"column": Key("place", COUNT), "levels": Key("levels", ListOf(_LEVEL))})
    )

    def write(self, value: Any) -> Any:
        return self._list.write(_Category(*item) for item in value.items())

    def check(self, data: Any, name: str, sizes: Sizes) -> None:
        """Each category has a column for each level, and one for all the others."""
        self._list.check(data, name, sizes)
        places = [each["column"] for each in data]
        require(max(places, default=0) < sizes["d"], "a category's column", "in the table")
        _distinct(places, "the categories' columns")
        for each in data:
            _distinct(each["levels"], "levels")
            sizes["d"] += len(each["levels"])

    def read(self, data: Any) -> Any:
        return dict(self._list.read(data))


# Axes: d encoded columns, k components, s the side of a matrix, c outputs, g groups, t two.
# Where there are levels they come first, as they set d.
_LEVELS = Key("levels", _Levels(), None)
_MEAN = Key("mean", Numbers("d", may_overflow=True))
_SCALES = Numbers("d", _ABOVE_ZERO, may_overflow=True)
_LIMITS = Key("limits", Numbers("td", may_overflow=True), None)

_MATRIX = Record(
    Scatter,
    {
        "entries": Key("matrix", Numbers("ss", may_overflow=True)),
        "noise": Key("noise", _SIZE),
        "trace_bound": Key("bound", Numbers("", 0, may_overflow=True)),
        "gain": Key("gain", Numbers("ss"), None),
        "noise_factors": Key("spread", Numbers("ss", 0), None),
        "scale_errors": Key("scale_errors", Numbers("s", 0), None),
        "diagonal_noise": Key("diagonal_noise", Numbers("s", 0), None),
    },
)

_VARIANCES = Record(
    Variances,
    {
        "kept": Key("values", Numbers("k", 0, may_overflow=True)),
        "noise": Key("noise", Numbers("k", 0, may_overflow=True)),
        "shares": Key("ratios", Numbers("k", 0)),
        "rest": Key("rest", Numbers("", 0, may_overflow=True)),
        "floored": Key("floored", Numbers("f", _ABOVE_ZERO, may_overflow=True)),
        "dropped": Key("dropped", Numbers("tM", 0, may_overflow=True), None),
    },
    lambda data, sizes: require(sizes["f"] == sizes["k"] + 1, "floored", "one longer than kept"),
)


def _subspace_rules(subspace: Any, sizes: Sizes) -> None:
    k, side = sizes["k"], sizes.get("s", sizes["d"])
    require(k <= side <= sizes["d"], "the components", "no more than the columns")
    require("basis" in subspace or side == sizes["d"], "matrix", "of a shape that fits the rest")
    require(("basis" in subspace) == ("basis_errors" in subspace), "basis", "given with its errors")
    order = subspace.get("order", np.zeros(0))
    require((order < side).all(), "order", "within the matrix")
    require(len(np.unique(order)) == len(order), "order", "free of repeats")
    if "limits" in subspace:
        low, high = subspace["limits"]
        require(((low <= high) & (low < np.inf) & (high > -np.inf)).all(), "limits", "rising")


_SUBSPACE = Record(
    Subspace,
    {
        "levels": _LEVELS,
        "mean": _MEAN,
        "scales": Key("scales", _SCALES, None),
        "limits": _LIMITS,
        "components": Key("components", Numbers("kd")),
        "variances": Key("variances", _VARIANCES, None),
        "variance_bias": Key("bias", Numbers("", 0, may_overflow=True), 0.0),
        "variance_kept": Key("kept", _SIZE, 1.0),
        "variance_cut": Key("cut", Numbers("k", 0, may_overflow=True), None),
        "matrix": Key("scatter", _MATRIX, None),
        "order": Key("places", Numbers("k", 0, dtype=np.int64), None),
        "basis": Key("basis", Numbers("sd"), None),
        "basis_errors": Key("strays", Numbers("k", 0), None),
        "weight_cap_error": Key("trimming_error", _SIZE, 0.0),
        "statistic": Key("statistic", one_of("kendall", "spatial_sign", "covariance"), None),
        "radius": Key("radius", Numbers("", 0, may_overflow=True), None),
    },
    _subspace_rules,
)

_COVARIANCE = Record(
    Covariance,
    {
        "levels": _LEVELS,
        "mean": _MEAN,
        "mean_noise": Key("mean_noise", Numbers("d", 0), None),
        "deviations": Key("deviations", Numbers("d", 0, may_overflow=True)),
        "correlation": Key("correlation", _MATRIX),
        "correlation_root": Key("root", Numbers("Rd"), None),
        "sample_correction": Key("bessel", Numbers("", 1)),
        "about_the_mean": Key("centred", FLAG, True),
        "variance_kept": Key("kept", _SIZE, 1.0),
        "observed_together": Key("together", Numbers("dd", 0), None),
        "measured": Key("located", Numbers("d", dtype=np.bool_), None),
        "weight_sum_error": Key("weight_error", _SIZE, 0.0),
        "weight_cap_error": Key("trimming_error", _SIZE, 0.0),
        "site_fingerprints": Key("sources", ListOf(TEXT), ()),
    },
    lambda data, sizes: require(sizes["s"] == sizes["d"], "correlation", "of the table's shape"),
)


def _histogram_rules(histogram: Any, sizes: Sizes) -> None:
    edges, groups = histogram["edges"], histogram.get("groups")
    lengths = [len(each) - 1 for each in edges]
    require(lengths == [sizes["x"], sizes["y"]], "edges", "of a shape that fits the counts")
    require(all(x[0] < x[-1] and (x[:-1] <= x[1:]).all() for x in edges), "edges", "rising")
    require(sizes["g"] == (1 if groups is None else len(groups)) > 0, "groups", "one a table")
    for name in "means", "mean_errors":
        require((name in histogram) == (groups is not None), name, "given just if groups are")


_HISTOGRAM = Record(
    Histogram,
    {
        "groups": Key("groups", ListOf(_LABEL), None),
        "edges": Key("edges", ListOf(Numbers("E"))),
        "counts": Key("counts", Numbers("gxy", 0)),
        "noise": Key("noise", _SIZE),
        "cleaned_counts": Key("cleaned", Numbers("gxy", 0)),
        "sizes": Key("sizes", Numbers("g", 0)),
        "means": Key("means", Numbers("gt"), None),
        "mean_errors": Key("mean_errors", Numbers("gt", 0), None),
    },
    _histogram_rules,
)


def _linear_rules(model: Any, sizes: Sizes) -> None:
    classes = model.get("classes", [])
    require(
        classes == by_name(set(classes) - {None, math.inf, -math.inf}), "classes", "sorted labels"
    )
    outputs = len(classes) if len(classes) > 2 else 1
    require(sizes["c"] == outputs, "slopes", "of a shape that fits the classes")
    require(("classes" in model) != ("slope_errors" in model), "classes or slope_errors", "given")


_LINEAR = Record(
    Linear,
    {
        "levels": _LEVELS,
        "mean": _MEAN,
        "scales": Key("scales", _SCALES),
        "slopes": Key("slopes", Numbers("cd")),
        "at_mean": Key("at_mean", Numbers("c")),
        "classes": Key("classes", ListOf(_LEVEL), None),
        "slope_errors": Key("errors", Numbers("d", 0, may_overflow=True), None),
        "logit_errors": Key("logit_errors", Numbers("cd", 0, may_overflow=True), None),
        "precision": Key("precision", Numbers("dd"), None),
    },
    _linear_rules,
)


def _quantile_rules(quantiles: Any, sizes: Sizes) -> None:
    values = quantiles["values"]
    require(len(values) > 1 and (values[:-1] <= values[1:]).all(), "quantiles", "rising")


def _group_rules(means: Any, sizes: Sizes) -> None:
    require(len(means["groups"]) == sizes["g"], "groups", "one for each row of the means")
    _distinct(means["groups"], "groups")


_GROUP_MEANS = Record(
    GroupMeans,
    {
        "groups": Key("groups", ListOf(_LEVEL)),
        "sizes": Key("sizes", Numbers("g", 0)),
        "means": Key("means", Numbers("gd")),
        "mean_errors": Key("errors", Numbers("gd", 0)),
        "sampling_errors": Key("sampling_errors", Numbers("gd", 0)),
        "bounds": Key("bounds", Numbers("td", may_overflow=True), None),
    },
    _group_rules,
)
_SCORE_NAMES = (
    *("accuracy", "log_loss", "roc_auc", "r2", "rmse"),
    *("inertia", "explained_variance_ratio"),
)
_SCORES = Record(
    Scores,
    {
        "names": Key("names", ListOf(one_of(*_SCORE_NAMES))),
        "values": Key("values", Numbers("m")),
        "errors": Key("errors", Numbers("m", 0)),
        "confusion": Key("confusion", Numbers("cc", 0), None),
    },
    lambda data, sizes: require(len({*data["names"]}) == sizes["m"], "names", "one for each score"),
)

_RELEASED: dict[str, tuple[type, Any]] = {
    "subspace": (Subspace, _SUBSPACE),
    "covariance": (Covariance, _COVARIANCE),
    "histogram": (Histogram, _HISTOGRAM),
    "linear": (Linear, _LINEAR),
    "group_means": (GroupMeans, _GROUP_MEANS),
    "scores": (Scores, _SCORES),
    "levels": (dict, _Levels()),
    "moments": (
        Moments,
        Record(
            Moments,
            {
                "means": Key("means", Numbers("d", may_overflow=True), None),
                "variances": Key("variances", Numbers("d", 0, may_overflow=True), None),
            },
        ),
    ),
    "quantiles": (
        Quantiles,
        Record(Quantiles, {"values": Key("values", Numbers("Qd"))}, _quantile_rules),
    ),
    "clusters": (
        Clusters,
        Record(
            Clusters,
            {"centres": Key("centres", Numbers("cd")), "sizes": Key("sizes", Numbers("c", 0))},
            lambda data, sizes: require(sizes["c"], "centres", "at least one"),
        ),
    ),
}


class _Step:
    """A table's public facts and, under the name of its kind, what was released of it."""

    def write(self, value: tuple[Layout, Any]) -> Any:
        name = next(name for name, (kind, _) in _RELEASED.items() if type(value[1]) is kind)
        return {"table": _TABLE.write(value[0]), name: _RELEASED[name][1].write(value[1])}

    def check(self, data: Any, name: str, sizes: Sizes) -> None:
        require(isinstance(data, dict) and len(data) == 2, name, "a table and one release")
        _TABLE.check(data["table"], "table", {})
        (own,) = data.keys() - {"table"}
        if own not in _RELEASED:
            raise UnknownNameError(f"the key {own!r:.80}")
        _RELEASED[own][1].check(data[own], own, {"d": data["table"]["width"], "t": 2})

    def read(self, data: Any) -> tuple[Layout, Any]:
        (own,) = data.keys() - {"table"}
        return _TABLE.read(data["table"]), _RELEASED[own][1].read(data[own])


class _Steps:
    _list = ListOf(_Step())
    check = _list.check

    def write(self, value: Steps) -> Any:
        return self._list.write(zip(value.layouts, value.values, strict=True))

    def read(self, data: Any) -> Steps:
        steps = self._list.read(data)
        return Steps(tuple(layout for layout, _ in steps), tuple(values for _, values in steps))


def _branch_rules(branches: Any, sizes: Sizes) -> None:
    places = [place for own in branches["columns"] for place in own]
    require(max(places, default=0) < sizes["d"], "a branch's columns", "in the table")


_RELEASED["branches"] = (
    Branches,
    Record(
        Branches,
        {"columns": Key("places", ListOf(ListOf(COUNT))), "steps": Key("steps", ListOf(_Steps()))},
        _branch_rules,
    ),
)


_RELEASED["search"] = (
    Choice,
    Record(
        Choice,
        {
            "best_index": Key("index", COUNT),
            "refit_mu": Key("mu", Numbers("", _ABOVE_ZERO, may_overflow=True)),
            "steps": Key("refit", _Steps()),
        },
    ),
)

ROTATION = Record(
    Rotation,
    {
        "method": Key("method", one_of("varimax", "promax", "oblimin")),
        "normalize": Key("normalize", FLAG),
        "matrix": Key("matrix", Numbers("kk")),
        "congruences": Key("congruences", Numbers("k", 0)),
    },
)
_WARNINGS = ListOf(Record(Shortfall, {"code": Key("code", TEXT), "text": Key("text", TEXT)}))
_UNBOUNDED = Numbers("", 0, may_overflow=True)
_RELEASE = Record(
    Release,
    {
        **{name: Key(name, TEXT) for name in ("name", "mechanism")},
        **{name: Key(name, _UNBOUNDED) for name in ("sensitivity", "noise_scale", "mu")},
    },
)
GUARANTEE = Record(
    PrivacyReport,
    {
        **{name: Key(name, _UNBOUNDED) for name in ("eps", "mu")},
        "delta": Key("delta", _SIZE),
        "unit": Key("unit", one_of("row", "person")),
        "seeded": Key("seeded", FLAG),
        "releases": Key("releases", ListOf(_RELEASE)),
        "unprotected": Key("unprotected", ListOf(TEXT)),
    },
    lambda data, sizes: require(data["delta"] < 1, "delta", "below 1"),
)


def written(fit: Fit) -> dict[str, Any]:
    """All but its guarantee, which several fits may share."""
    step = _Step().write((fit.layout, fit.values))
    return {"released": step, "warnings": _WARNINGS.write(fit.shortfalls)}


def check(data: Any) -> None:
    _Step().check(data["released"], "released", {})
    _WARNINGS.check(data["warnings"], "warnings", {})


def read(data: Any, privacy: PrivacyReport) -> Fit:
    return Fit(*_Step().read(data["released"]), privacy, _WARNINGS.read(data["warnings"]))
