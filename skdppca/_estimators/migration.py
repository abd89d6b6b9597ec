"""Opening estimators that earlier releases pickled.

Format 1 kept a fit as loose attributes. Format 2 keeps it as one record, `_fit`, beside the public
attributes, which are the same in both.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from skdppca._records import (
    Choice,
    Fit,
    Histogram,
    Layout,
    Moments,
    Outcome,
    Scatter,
    Subspace,
    Variances,
)

_PRIVATE_IN_FORMAT_1 = {"_dtype", "_saw_sparse", "_scatter_noise", "_noise_gain", "_variances"}


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    if "privacy_" in state and "_fit" not in state:
        state = _with_record(state)
    best: Any = state.get("best_estimator_")
    if isinstance(getattr(best, "_fit", None), Fit):  # Its report may leave out the search.
        best.privacy_, best._fit = state["privacy_"], replace(best._fit, privacy=state["privacy_"])
    return state


def _with_record(state: dict[str, Any]) -> dict[str, Any]:
    names = state.get("feature_names_in_")
    if "best_estimator_" in state:
        refit = state["best_estimator_"]._fit
        values: Any = Choice(state["best_index_"], Outcome(refit.values), refit.privacy.mu)
        n = refit.layout.n
    elif "counts_" in state:
        n, values = 0, _histogram(state)  # Format 1 did not keep its number of rows.
    elif "n_samples_seen_" in state:
        found = np.ones(state["n_features_in_"], dtype=bool)
        n, values = state["n_samples_seen_"], Moments(state["mean_"], state["var_"], found)
    else:
        n, values = state["n_samples_"], _subspace(state)
    layout = Layout(
        n,
        state["n_features_in_"],
        None if names is None else tuple(names),
        state["_dtype"],
        state["_saw_sparse"],
    )
    kept = {name: value for name, value in state.items() if name not in _PRIVATE_IN_FORMAT_1}
    return kept | {"_fit": Fit(layout, values, state["privacy_"])}


def _histogram(state: dict[str, Any]) -> Histogram:
    counts, groups = state["counts_"], state["groups_"]
    edges = state["x_edges_"], state["y_edges_"]
    by_group = counts.reshape(-1, *counts.shape[-2:])
    return Histogram(by_group, state["counts_std_"], edges, groups and tuple(groups))


def _subspace(state: dict[str, Any]) -> Subspace:
    def exact(name: str) -> Any:
        return state[name].astype(np.float64)

    variances = scatter = None
    if state["_variances"] is not None:
        parts = (exact(f"explained_variance_{part}") for part in ("", "std_", "ratio_"))
        values, noise, ratios = parts
        variances = Variances(values, noise, ratios, state["noise_variance_"], state["_variances"])
    radius = state.get("radius_", state.get("row_norm_"))
    if "scatter_" in state:
        bound = (radius or 1.0) ** 2
        scatter = Scatter(state["scatter_"], state["_scatter_noise"], bound, state["_noise_gain"])
    statistic = state.get("statistic_")
    return Subspace(exact("mean_"), exact("components_"), variances, scatter, statistic, radius)
