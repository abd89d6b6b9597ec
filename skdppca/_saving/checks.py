"""What a file's estimator must meet beyond the schema, so that no method of it can fail later."""

from typing import Any

import numpy as np

from skdppca._estimators.state import is_same
from skdppca._format.kinds import Numbers, Plain, require
from skdppca._format.schema import COUNT, FLAG, one_of
from skdppca._mechanisms.scree.settings import METHODS
from skdppca._results import Histogram, Linear, Moments, Subspace
from skdppca._support.checks import is_integer, is_number

# The parameters that a fitted estimator still reads. A new fit checks the others.
_PARAMETERS = {
    **dict.fromkeys(["whiten", "standardize", "winsorize", "with_mean", "with_std"], FLAG),
    "handle_unknown": one_of("infrequent", "error"),
    "output_distribution": one_of("uniform", "normal"),
    "scree": one_of(*METHODS, None),
    "method": one_of(*METHODS, "add", "sparse"),
    "axes": Plain("two columns", lambda x: len(x) == 2 and all(map(COUNT.accepts, x))),
    "n_jobs": Plain("null or a number of threads", lambda x: x is None or (is_integer(x) and x)),
}
_SIGNED = {
    *("components_", "mean_", "location_", "covariance_", "correlation_", "precision_"),
    *("scatter_", "coef_", "intercept_", "cluster_centers_", "quantiles_", "statistics_"),
    *("x_edges_", "y_edges_", "group_means_", "group_covariances_", "limits_", "means_"),
}


def check_fitted(estimator: Any) -> None:
    """Its parameters must suit what was released."""
    own, fit = vars(estimator), estimator._fit
    for name in _PARAMETERS.keys() & own.keys():
        _PARAMETERS[name].check(own[name], name, {})
    # A fit that spends nothing keeps no count of people, and a histogram needs none.
    uncounted = fit.privacy.mu == 0 or isinstance(fit.values, Histogram)
    require(fit.layout.n or uncounted, "the number of people", "at least 2")
    match fit.values:
        case Subspace(variances=variances, levels=levels, scales=scales, scatter=scatter):
            # The error bars are computed from a noisy matrix.
            usable = scatter is None or not scatter.noise or np.isfinite(scatter.matrix).all()
            require(bool(usable), "the subspace's matrix", "finite")
            needed = own["whiten"] or own.get("scree", True)
            require(variances or not needed, "variances", "given")
            require(
                not levels or (own.get("standardize") and scales is not None), "levels", "scaled"
            )
        case Moments(means=means, variances=variances):
            require(means is not None or not own.get("with_mean", True), "means", "given")
            require(variances is not None or not own.get("with_std"), "variances", "given")
        case Linear(classes=classes):
            require((classes is not None) == ("classes" in own), "classes", "those of a classifier")
        case dict(levels):
            require(list(levels) == [*range(fit.layout.d)], "levels", "given for every column")


def check_attributes(estimator: Any, attributes: Any) -> None:
    """Each must be like the one that it replaces. Only numbers and labels can change."""
    require(isinstance(attributes, dict), "attributes", "an object")
    for name, value in attributes.items():
        require(name.endswith("_") and name in vars(estimator), f"{name!r:.80}", "an attribute")
        if is_same(value, own := vars(estimator)[name]):
            continue
        kind = own.dtype.kind if isinstance(own, np.ndarray) else "f" * isinstance(own, float)
        require(
            kind and np.shape(value) == np.shape(own), name, "what was released, or of its shape"
        )
        if kind == "f":
            axes, dtype = "A" * np.ndim(own), getattr(value, "dtype", None)
            least = -np.inf if name in _SIGNED else 0.0
            overflows = name == "limits_" or np.isinf(own).any()
            dtype = np.float32 if dtype == np.float32 else np.float64
            Numbers(axes, least, overflows, dtype).check(value, name, {})
        else:
            takes_numbers = name == "classes_"
            labels = value.tolist() if isinstance(value, np.ndarray) else [None]
            fits = (isinstance(x, str) or (takes_numbers and is_number(x)) for x in labels)
            require(all(fits), name, "an array of labels")
