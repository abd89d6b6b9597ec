"""The sections on coefficients, clusters and a model's published scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skdppca._analysis.loadings import Z
from skdppca._estimators.base import is_ours
from skdppca._estimators.state import fit_of
from skdppca._estimators.walk import with_winners
from skdppca.plot._report.section import (
    MOST_SENTENCES,
    Page,
    Section,
    rises_and_falls,
    unclear_rivals,
)
from skdppca.plot._report.table import Series, Table, heaviest
from skdppca.plot._report.tables import with_kinds

_SCORES = {
    "accuracy": ("Accuracy", "the share of people whose class is predicted rightly"),
    "log_loss": ("Log loss", "the mean surprise at the true class; lower is better"),
    "roc_auc": ("AUC", "how often two people of unlike classes are ranked rightly; 0.5 is chance"),
    "r2": ("R²", "the share of the target's variance that the predictions explain"),
    "rmse": ("RMSE", "the typical size of an error, in the target's units"),
    "inertia": ("Inertia", "the mean squared distance to the nearest centre"),
    "explained_variance_ratio": ("Variance held", "the share that the components hold together"),
}
_OTHER_UNITS = (
    " A column that is marked as a rank, a normal score or transformed is not in its original "
    "units, and nor are its figures."
)
_CLASS_WEIGHTS = (
    " The classes were weighted. So the intercept and the predicted chances are not those of the "
    "real people, but those of a table in which each class is as common as its weight makes it."
)
_NO_CLASSES = "Under two classes had enough people to be named, so the model tells none apart."


def of_regression(model: Any, page: Page) -> Iterator[Section]:
    columns, released, target = page.columns(model), fit_of(model).values, page.target(model)
    if released.classes is not None and len(released.classes) < 2:
        yield Section("Coefficients", _NO_CLASSES, findings=[_NO_CLASSES])
        return
    slopes = np.atleast_2d(model.coef_) / columns.units
    intercepts = model.intercept_ - slopes @ columns.in_own_units(0 * columns.units)
    errors = released.logit_errors if released.errors is None else released.errors[None]
    margins = Z * (np.nan * slopes if errors is None else errors) / released.scales / columns.units
    if hasattr(model, "classes_"):
        headings = [str(label) for label in model.classes_[-len(slopes) :]]
        subjects = [f"The chance {f'that {target} is' if target else 'of'} “{x}”" for x in headings]
        what = f"the log odds of a class{f' of {target}' * bool(target)}"
    else:
        headings, what = ["Coefficient"], f"the prediction{f' of {target}' * bool(target)}"
        subjects = [what[0].upper() + what[1:]]

    # These are for one standard deviation of each column, and so compare.
    sizes, names = np.abs(released.slopes), ["Intercept", *with_kinds(columns)]
    series = []
    for heading, intercept, own, margin, size in zip(
        headings,
        intercepts,
        slopes[:, columns.shown],
        margins[:, columns.shown],
        sizes,
        strict=True,
    ):
        ends = np.append(np.nan, own - margin), np.append(np.nan, own + margin)
        series.append(Series(heading, np.append(intercept, own), ends=ends, weight=size @ size))
    clear = released.slopes * ~(np.abs(slopes) <= margins)
    caveats = [" This model does not say how much of that is noise."] * len(slopes)
    if errors is not None:
        reaches = sizes + Z * errors
        caveats = [unclear_rivals(*each, columns) for each in zip(clear, reaches, strict=True)]
    chosen = heaviest(np.sum(sizes**2, axis=1), MOST_SENTENCES)
    title = "Coefficients" + ", with 95% intervals; bold ones exclude 0" * (errors is not None)
    weights = np.append(np.inf, sizes.max(axis=0)[columns.shown])
    yield Section(
        "Coefficients",
        f"A coefficient is how much one more unit of a column adds to {what}, with the other "
        "columns held fixed."
        + _on_uncertainty(hasattr(model, "classes_"), errors is not None)
        + _CLASS_WEIGHTS * bool(getattr(model, "class_weight", None))
        + _OTHER_UNITS * any(each.kind for each in columns.inputs),
        [Table("coefficients", title, "Column", names, series, weights, "classes")],
        [f"{subjects[at]} {rises_and_falls(clear[at], columns)}.{caveats[at]}" for at in chosen],
    )


def _on_uncertainty(is_classifier: bool, has_errors: bool) -> str:
    odds = " Adding 0.7 to the log odds doubles the odds." * is_classifier
    if not has_errors:
        return odds + " This model holds no intervals, so any coefficient may be mostly noise."
    rough = " They are rough." * is_classifier
    return odds + " The intervals cover the added noise and sampling error together." + rough


def of_clusters(model: Any, page: Page) -> Iterator[Section]:
    columns, sizes, centres = page.columns(model), model.cluster_sizes_, model.cluster_centers_
    spreads = np.std(centres / (np.abs(centres).max() or 1.0), axis=0)
    each = zip(with_kinds(columns), columns.in_own_units(centres).T, spreads, strict=True)
    series = [Series(name, values, weight=spread) for name, values, spread in each]
    series.insert(0, Series("Noisy size", sizes.round()))
    names, shares = [*map(str, range(len(sizes)))], sizes / (sizes.sum() or 1.0)
    span = f"{shares.min():.0%} to {shares.max():.0%}"
    finding = f"Each of the {len(sizes)} clusters holds {span} of the table."
    yield Section(
        "Clusters",
        "Each row belongs to the cluster with the nearest centre. The sizes are noisy. Of many "
        "columns, the table has those in which the centres differ most."
        + _OTHER_UNITS
        * any(each.kind for each in columns.inputs),
        [Table("clusters", "Sizes and centres", "Cluster", names, series, sizes)],
        [finding] * bool(sizes.any()),
    )


def of_evaluation(result: Any, page: Page) -> Iterator[Section]:
    released, target = fit_of(result).values, page.target(result)
    names, meanings = zip(*(_SCORES[name] for name in released.names), strict=True)
    scores = Series("Score", released.values, bars=2 * released.errors)
    title = "Scores, ± two standard deviations of the noise"
    found = [Table("scores", title, "Measure", names, [scores])]
    if (counts := released.confusion) is not None:
        known = [
            x.classes_ for x in with_winners(page.fitted) if is_ours(x) and hasattr(x, "classes_")
        ]
        numbered = [f"class {place + 1}" for place in range(len(counts))]
        labels = [*map(str, next((x for x in known if len(x) == len(counts)), numbered))]
        each = zip(labels, counts.T.round(), counts.sum(axis=0), strict=True)
        series = [Series(f"Predicted {label}", own, weight=size) for label, own, size in each]
        title = "Noisy numbers of people, by their true and their predicted class"
        sizes = counts.sum(axis=1)
        found.append(
            Table(
                "confusion matrix", title, target or "True class", labels, series, sizes, "classes"
            )
        )
    first, counted = (
        scores.cell(0),
        f"{result.n_samples_:,} {'people' if result.privacy_.unit == 'person' else 'rows'}",
    )
    yield Section(
        "How good the model is",
        f"The model was tried on {counted}{f', to predict {target}' * bool(target)}. "
        + " ".join(f"{name} is {meaning}." for name, meaning in zip(names, meanings, strict=True))
        + " The bars leave out sampling error.",
        found,
        [f"{names[0]} on {counted}: {first.text} {first.note}".strip() + "."],
    )
