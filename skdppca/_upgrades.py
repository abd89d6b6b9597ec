"""All that is known of older formats. It turns what they stored into today's plain data.

Saved files of versions 1 to 3 differ only in the fields that they have. They, and pickles of format
2, are dumps of the records that the code then had. Pickles of format 1 have only attributes.
"""

import math
import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

VERSION = 4
Data = dict[str, Any]

# For each record, its key among the kinds of release, and then old field: today's key.
_RENAMED = {
    "Layout": "table n:people d:width names keys:labels dtype:precision unit sparse frame weighted "
    "flags:boolean_columns boolean_target sites disjoint:disjoint_sites",
    "Scatter": "matrix matrix:entries noise bound:trace_bound gain spread:noise_factors "
    "scale_errors diagonal_noise",
    "Variances": "variances values:kept noise ratios:shares rest floored dropped",
    "Subspace": "subspace levels mean scales components variances bias:variance_bias "
    "scatter:matrix places:order basis strays:basis_errors trimming_error:weight_cap_error "
    "statistic radius",
    "Covariance": "covariance levels mean mean_noise deviations correlation root:correlation_root "
    "bessel:sample_correction centred:about_the_mean kept:variance_kept together:observed_together "
    "located:measured weight_error:weight_sum_error trimming_error:weight_cap_error "
    "sources:site_fingerprints",
    "Histogram": "histogram groups edges counts noise cleaned:cleaned_counts sizes",
    "Linear": "linear levels mean scales slopes at_mean classes errors:slope_errors precision",
    "Moments": "moments means variances",
    "Quantiles": "quantiles values",
    "Clusters": "clusters centres sizes",
}
_PRIVATE_IN_FORMAT_1 = {"_dtype", "_saw_sparse", "_scatter_noise", "_noise_gain", "_variances"}


def of_file(document: Data) -> Data:
    """Its arrays, tuples and dicts are decoded, but nothing else is built."""
    if document["version"] == VERSION:
        return document
    fitted = _fitted_in(document["model"])
    reports = [_guarantee(node["fit"]["privacy"]) for node in fitted]
    # The steps of a search's best Pipeline share a guarantee, which only the total shows.
    shared = len((document["privacy"] or {}).get("releases", ())) < sum(
        len(each["releases"]) for each in reports
    )
    guarantees: list[Data] = []
    for node, report in zip(fitted, reports, strict=True):
        of_search = any(release["name"] == "selection" for release in report["releases"])
        if not (shared and of_search and report in guarantees):
            guarantees.append(report)
        fit = _fit(node["fit"], node.pop("attributes"))
        fit = _without_nan(fit) if report["mu"] == math.inf else fit
        if search := fit["released"].get("search"):  # Its attributes were its best estimator's.
            steps: list[Data] = [fit["attributes"], *({} for _ in search["steps"][1:])]
            fit |= {"attributes": {}, "step_attributes": steps}
        place = max(at for at, each in enumerate(guarantees) if each == report)
        node["fit"] = fit | {"guarantee": place}
    if "classes" in (formula := document.get("prediction", {})):
        _sort_classes(formula, {"matrix": 1, "intercept": 0})
    if fitted and any(isinstance(x, tuple) for x in _labels_of(fitted[0])):
        for key in "transform", "prediction":  # These spelled a MultiIndex label in several ways.
            document.pop(key, None)
    return document | {"version": VERSION, "guarantees": guarantees}


def _labels_of(node: Data) -> list[Any]:
    return node["fit"]["released"]["table"].get("labels", [])


def _fitted_in(node: Any) -> list[Data]:
    if isinstance(node, dict) and "pipeline" in node:
        return [each for _, step in node["pipeline"] for each in _fitted_in(step)]
    return [node] if isinstance(node, dict) and ("fit" in node or "attributes" in node) else []


def _guarantee(report: Data) -> Data:
    releases = [
        {name: x for name, x in each.items() if name != "record"} for each in report["releases"]
    ]
    own = {name: report[name] for name in ("eps", "delta", "mu", "seeded")}
    unprotected, unit = list(report.get("unprotected", ())), report.get("unit", "row")
    return own | {"releases": releases, "unprotected": unprotected, "unit": unit}


def _without_nan(data: Any) -> Any:
    """Without privacy nothing is clipped, so a fit could overflow. Its attributes had 0 there."""
    if isinstance(data, dict):
        return {
            name: x if name in ("groups", "labels") else _without_nan(x) for name, x in data.items()
        }
    if isinstance(data, list):
        return list(map(_without_nan, data))
    if isinstance(data, np.ndarray) and data.dtype.kind == "f":
        return np.where(np.isnan(data), math.ulp(0.0), data)  # above 0, as some are divisors
    return 0.0 if isinstance(data, float) and math.isnan(data) else data


def of_pickle(state: Data) -> Data:
    """The state of an estimator."""
    if "stored_version" in state:
        return state
    attributes = {name: x for name, x in state.items() if name.endswith("_") and name != "privacy_"}
    fitted = {*attributes, "privacy_", "_fit", *_PRIVATE_IN_FORMAT_1}
    params = {name: value for name, value in state.items() if name not in fitted}
    if (privacy := state.get("privacy_")) is None:
        return {"stored_version": VERSION, "params": params | attributes}
    best: Any = state.get("best_estimator_")
    if hasattr(best, "privacy_"):  # Its own guarantee may leave out the search.
        refit: Any = best.__getstate__()
        best.__setstate__(refit | {"guarantee": privacy})
    if "_fit" in state:
        fit = _fit(_as_in_a_file(state["_fit"]), attributes)
    elif best is not None:
        step = refit["fit"]["released"]
        search = {"best_index": state["best_index_"], "refit_mu": refit["guarantee"].mu}
        released = {"table": step["table"], "search": search | {"steps": [step]}}
        fit = {"released": released, "warnings": [], "attributes": attributes}
    else:
        fit = _fit(_record_of_format_1(state), attributes)
    return {"stored_version": VERSION, "params": params, "guarantee": privacy, "fit": fit}


def of_accountant(state: Data) -> Data:
    if "stored_version" in state:
        return state
    added = dict(state)
    (eps, delta), path, ledger = (added.pop(name) for name in ("_cap", "_path", "_ledger"))
    if path:
        ledger = {"identity": ledger._identity, "charges": ledger._seen}
    own = {"unit": added.pop("_unit", "row"), "partition": added.pop("_partition", None)}
    own |= {"eps": eps, "delta": delta, "path": path, "ledger": ledger}
    return {"stored_version": VERSION, "added": added} | own


def _fit(old: Data, attributes: Data) -> Data:
    texts = old.get("shortfalls", ())
    pairs = zip(old.get("codes") or [""] * len(texts), texts, strict=True)
    released = _step(old["layout"], old["values"])
    last = released["search"]["steps"][-1] if "search" in released else released
    if "classes" in last.get("linear", {}):  # These were in the order of the user's list.
        stale = "classes_", "coef_", "intercept_"
        attributes = {name: value for name, value in attributes.items() if name not in stale}
    warnings = [{"code": code, "text": text} for code, text in pairs]
    return {"released": released, "warnings": warnings, "attributes": attributes}


def _step(layout: Data, values: Data) -> Data:
    dtype = layout["dtype"]["dtype"] if isinstance(layout["dtype"], dict) else layout["dtype"]
    table = {"unit": "row"} | _renamed(layout) | {"precision": np.dtype(dtype).name}
    if "record" not in values:
        return {"table": table, "levels": _categories(values)}
    if values["record"] == "Choice":
        refit = values["refit"]["values"]
        is_pipeline = refit.get("record") == "Steps"
        pairs = (
            zip(refit["layouts"], refit["values"], strict=True)
            if is_pipeline
            else [(layout, refit)]
        )
        steps = [_step(*pair) for pair in pairs]
        search = {"best_index": values["index"], "refit_mu": values["mu"], "steps": steps}
        return {"table": table, "search": search}
    released = _renamed(values)
    if "levels" in released:
        released["levels"] = _categories(values["levels"])
    if "classes" in released:
        _sort_classes(released, {"slopes": 0, "at_mean": 0})
    if "counts" in released:
        _complete_histogram(released)
    return {"table": table, _RENAMED[values["record"]].split()[0]: released}


def _renamed(record: Data) -> Data:
    data = {}
    for pair in _RENAMED[record["record"]].split()[1:]:
        old, _, new = pair.partition(":")
        if (value := record.get(old)) is not None:
            is_record = isinstance(value, dict) and "record" in value
            value = _renamed(value) if is_record else value
            data[new or old] = list(value) if isinstance(value, tuple) else value
    return data


def _categories(levels: dict[Any, Any]) -> list[Data]:
    return [{"column": place, "levels": list(kept)} for place, kept in levels.items()]


def _sort_classes(model: Data, axis_of_classes: dict[str, int]) -> None:
    classes = model["classes"]
    order = sorted(range(len(classes)), key=lambda at: (isinstance(classes[at], str), classes[at]))
    if order != sorted(order):
        model["classes"] = [classes[at] for at in order]
        for name, axis in axis_of_classes.items():
            # Two classes have one logit, that of the second against the first.
            values = np.asarray(model[name], np.float64)
            model[name] = -values if len(order) == 2 else values.take(order, axis)


def _complete_histogram(histogram: Data) -> None:
    """Group means were not released, but taken from the middles of the bins, with these errors."""
    tables: Any = histogram.setdefault("cleaned_counts", histogram["counts"])
    histogram.setdefault("sizes", tables.sum(axis=(1, 2)))
    if "groups" not in histogram:
        return
    edges, noise, means, errors = histogram["edges"], histogram["noise"], [], []
    points = np.array(np.meshgrid(*(x[:-1] / 2 + x[1:] / 2 for x in edges), indexing="ij"))
    widths, spans = np.transpose([[x[1] - x[0], x[-1] - x[0]] for x in edges])
    for cells in tables:
        weights = cells.ravel() if cells.any() else None
        means.append(np.average(points.reshape(2, -1), axis=1, weights=weights))
        offsets = (points - means[-1][:, None, None]) / spans[:, None, None]
        near, size = np.where(binary_dilation(cells > 0), 1.0, 0.2), max(cells.sum(), noise, 1.0)
        from_noise = noise / size * np.sqrt((near * offsets**2).sum(axis=(1, 2)))
        from_bins = np.hypot(math.sqrt(0.02**2 + 1 / (12 * size)) * widths / spans, 0.0025)
        errors.append(spans * np.hypot(np.minimum(from_noise, 12**-0.5), from_bins))
    histogram |= {"means": np.array(means), "mean_errors": np.array(errors)}


def _record_of_format_1(state: Data) -> Data:
    if "counts_" in state:
        n, counts = 0, state["counts_"]  # It did not keep its number of rows.
        values = {"record": "Histogram", "counts": counts.reshape(-1, *counts.shape[-2:])}
        values |= {"noise": state["counts_std_"], "groups": state["groups_"]}
        values |= {"edges": [state["x_edges_"], state["y_edges_"]]}
    elif "n_samples_seen_" in state:
        n = state["n_samples_seen_"]
        values = {"record": "Moments", "means": state["mean_"], "variances": state["var_"]}
    else:
        n, values = state["n_samples_"], _subspace_of_format_1(state)
    layout = {"record": "Layout", "n": n, "d": state["n_features_in_"], "dtype": state["_dtype"]}
    layout |= {"names": state.get("feature_names_in_"), "sparse": state["_saw_sparse"]}
    return {"layout": layout, "values": values}


def _subspace_of_format_1(state: Data) -> Data:
    def exact(name: str) -> Any:
        return state[name].astype(np.float64)

    radius = state.get("radius_", state.get("row_norm_"))
    subspace = {"record": "Subspace", "mean": exact("mean_"), "components": exact("components_")}
    if state["_variances"] is not None:
        subspace["variances"] = {
            "record": "Variances",
            "values": exact("explained_variance_"),
            "noise": exact("explained_variance_std_"),
            "ratios": exact("explained_variance_ratio_"),
            "rest": state["noise_variance_"],
            "floored": state["_variances"],
        }
    if "scatter_" in state:
        subspace["scatter"] = {
            "record": "Scatter",
            "matrix": state["scatter_"],
            "noise": state["_scatter_noise"],
            "bound": (radius or 1.0) ** 2,
            "gain": state["_noise_gain"],
        }
    return subspace | {"statistic": state.get("statistic_"), "radius": radius}


class _Dump:
    """What an old pickle builds in place of a record."""


class _Outcome(NamedTuple):
    values: Any
    shortfalls: Any = ()


class _Charge(NamedTuple):
    name: str
    mu: float
    seeded: bool
    partition: Any = None


def _as_in_a_file(value: Any) -> Any:
    if isinstance(value, _Dump | _Outcome):
        fields = vars(value) if isinstance(value, _Dump) else value._asdict()
        return {"record": type(value).__name__} | {x: _as_in_a_file(fields[x]) for x in fields}
    return tuple(map(_as_in_a_file, value)) if type(value) is tuple else value


def _add_module(name: str, dumps: list[str], **others: Any) -> None:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update({each: type(each, (_Dump,), {}) for each in dumps}, **others)


# The modules that old pickles name, and that are gone. When a class moves, list its old home here.
_add_module("skdppca._records", [*_RENAMED, "Fit", "Choice", "Steps"], Outcome=_Outcome)
_add_module(
    "skdppca.privacy._ledger",
    ["FileLedger"],
    Charge=_Charge,
    _revive=lambda token, charges: {"identity": token, "charges": charges},
)
