"""The numbers behind an interactive page. Its script only multiplies, picks and draws them."""

from typing import Any

import numpy as np

from skdppca._analysis import error_bars, loadings
from skdppca._analysis.rotation import ROTATIONS, rotation_matrix
from skdppca._estimators.state import fit_of
from skdppca._fitted.columns import Columns
from skdppca._results import Subspace
from skdppca._support.typing import Array
from skdppca.plot._common import COLOURS, short_labels
from skdppca.plot._report.table import MOST_ACROSS
from skdppca.plot._scores import clear_groups
from skdppca.plot._scree import ScreeDisplay

# The charting library takes under 5 MB, and these limits keep the page under 8.
_MOST_COLUMNS = 2000  # those that weigh most
_MOST_VARIANCES = 2000
_MOST_CELLS = 40_000  # a finer histogram stays a picture
_SHAPES = [  # as the charting library names them, and as letters
    {"symbol": symbol, "sign": sign}
    for symbol, sign in (("circle", "●"), ("square", "■"), ("triangle-up", "▲"), ("diamond", "◆"))
]
_DIGITS = 6
_ERROR_DIGITS = 3


def scree(display: ScreeDisplay) -> dict[str, Any]:
    values, shares, noise = (each[:_MOST_VARIANCES] for each in display._released())
    return {
        "kind": "scree",
        "values": _listed(values),
        "shares": _listed(shares),
        "errors": _listed(noise),
        "kept": len(display.variances),
        "rest": display.rest and _listed(display.rest),
    }


def arrows(pca: Any, columns: Columns) -> dict[str, Any]:
    subspace = loadings.with_dropped(pca._subspace(), MOST_ACROSS)
    variances, first = loadings.variances_of(subspace), slice(MOST_ACROSS)
    scaled = loadings.scaled(subspace)[:, first]
    weights = (subspace.components[first, columns.shown] ** 2).sum(axis=0)
    shown = columns.shown[np.sort(np.argsort(-weights, kind="stable")[:_MOST_COLUMNS])]
    names, counts = [columns.names[place] for place in shown], range(2, scaled.shape[1] + 1)
    data = {
        "kind": "loadings",
        "names": names,
        "labels": short_labels(names),
        "columns": len(columns.shown),
        "kept": min(pca.n_components_, MOST_ACROSS),
        "shares": _listed(variances.ratios[first]),
        "loadings": _listed(scaled[shown]),
        "rotations": {
            f"{method} {normalize:d} {m}": _rotation(subspace, scaled[:, :m], method, normalize)
            for method in ROTATIONS
            for normalize in (False, True)
            for m in counts
        },
    }
    if loadings.knows_columns(subspace):
        data["factors"] = _listed(loadings.over_deviations(subspace)[shown, 0])
    if hasattr(pca, "component_intervals") and pca.privacy_.mu < np.inf:
        data["low"], data["high"] = (_listed(x[shown, first]) for x in loadings.intervals(subspace))
        turns = error_bars.turns(subspace)
        data["margins"] = {
            m: _listed(
                loadings.Z * loadings.errors_in_span(subspace, turns, m)[shown], _ERROR_DIGITS
            )
            for m in counts
        }
    return data


def _rotation(subspace: Subspace, scaled: Array, method: str, normalize: bool) -> dict[str, Any]:
    matrix = rotation_matrix(scaled, method, normalize=normalize)
    total = loadings.total_variance(loadings.variances_of(subspace))
    shares = ((scaled @ matrix) ** 2).sum(axis=0) / (total or 1.0)
    return {
        "loadings": _listed(matrix),
        # The columns' covariances with oblique factors differ from their weights.
        "correlations": _listed(np.linalg.pinv(matrix).T),
        "shares": _listed(shares) if method == "varimax" else None,  # Oblique ones overlap.
    }


def scores(histogram: Any, titles: list[str]) -> dict[str, Any] | None:
    counts = fit_of(histogram).values.counts
    if counts.size > _MOST_CELLS:
        return None
    names = [*map(str, histogram.groups_ or [])]
    groups: list[dict[str, Any]] = [
        {"name": name, "label": label, "colour": COLOURS[place % len(COLOURS)]}
        | _SHAPES[place // len(COLOURS) % len(_SHAPES)]
        for place, (name, label) in enumerate(zip(names, short_labels(names), strict=True))
    ]
    for place in (
        np.flatnonzero(clear_groups(histogram)) if hasattr(histogram, "group_sizes_") else ()
    ):
        groups[place]["mean"] = _listed(histogram.group_means_[place])
        groups[place]["errors"] = _listed(histogram.group_means_std_[place])
    return {
        "kind": "scores",
        "axes": short_labels(titles),
        "edges": [_listed(histogram.x_edges_), _listed(histogram.y_edges_)],
        "counts": _listed(counts),
        "drawn": _listed(fit_of(histogram).values.cleaned, _ERROR_DIGITS),
        "error": histogram.counts_std_,
        "groups": groups,
    }


def _listed(values: Any, digits: int = _DIGITS) -> Any:
    rounded = np.vectorize(lambda value: float(f"{value:.{digits}g}"), otypes=[float])
    return np.nan_to_num(rounded(values)).tolist()
