"""What a report says in words: the guarantee, what to beware of, and the methods."""

import math
from collections.abc import Sequence
from typing import Any

from scipy.special import ndtr, ndtri

from skdppca._estimators.base import LARGEST_USUAL_EPS
from skdppca._estimators.state import fit_of
from skdppca._fitted.composition import opened
from skdppca._results import Layout
from skdppca.plot._common import budget_text, rounded_up
from skdppca.plot._report.tables import MOST_COMPONENTS
from skdppca.plot._scree import ScreeDisplay
from skdppca.privacy import PrivacyReport

_FALSE_ALARMS = 0.05
_TURNED_FAR = 0.35  # the sine of 20 degrees
_SIGNS = {
    "kendall": "the normalized differences between rows",
    "spatial_sign": "the normalized offsets of the rows from a centre",
    "covariance": "the rows themselves",
}
_MEANS = {
    "adaptive": "jointly clipped means",
    "clipped": "clipped means",
    "huber": "Huber means (Yu, Ren and Zhou 2024)",
    "pmwm": "winsorized means (Ramsay and Spicker 2025)",
}
_BASELINES = {
    "AnalyzeGaussPCA": "a noisy second moment of clipped rows (Dwork et al. 2014)",
    "ExponentialPCA": "the exponential mechanism (Chaudhuri, Sarwate and Sinha 2013)",
    "GeodesicDescentPCA": "noisy geodesic descent (Maunu, Yu and Lerman 2022)",
    "InputPerturbationPCA": "clipped rows with noise added to each",
    "SpikedCovariancePCA": "a noisy projector (Cai, Xia and Zha 2024)",
}
LOADINGS = (
    "A loading is the weight of a column in a component. Columns with large loadings of one sign "
    "rise and fall together. The sign of a whole component is arbitrary."
)
CIRCLE = (
    "Each arrow shows a column's correlations with the first two components, and the shade at its "
    "tip how far the added noise may have moved it. Long arrows that point the same way are "
    "columns that go together. "
)
VARIABLES = (
    "A column's contribution is its share of a component. Its cos² is the share of its own "
    "variance that the component holds or, for a category, the share of the component's variance "
    "that lies between its levels."
)
EXPLORE = (
    "A scaled loading is a column's weight in a component, times the component's standard "
    "deviation. The 30 longest are drawn as arrows, and the shade at a tip shows how far the added "
    "noise may have moved it. A rotation turns the components so that each has a few large "
    "loadings; promax lets them be correlated. Intervals after a rotation take its angles as "
    "given. Nothing here fits again, or costs any privacy."
)


def detection_rate(privacy: PrivacyReport) -> str:
    """That of the best test between two neighbours, at 5% false alarms, rounded up."""
    return f"{math.ceil(1000 * ndtr(privacy.mu + ndtri(_FALSE_ALARMS))) / 10:g}%"


def table_size(layout: Layout) -> str:
    counted = "people" if layout.unit == "person" else "rows"
    columns = f"{layout.d:,} column{'s' * (layout.d != 1)}"
    return f"{layout.n:,} {counted} and {columns}" if layout.n else columns


def cautions(steps: Sequence[Any], privacy: PrivacyReport) -> list[str]:
    """The warnings that the fits gave, and those that their settings call for."""
    n = max(fit_of(step).layout.n for step in steps)
    units = {step.privacy_.unit for step in steps if step.privacy_.mu}
    applies = {
        "Only some steps were told which rows belong to one person, so the guarantee is for single "
        "rows.": len(units) > 1,
        f"An ε above {LARGEST_USUAL_EPS} gives little privacy.": privacy.eps > LARGEST_USUAL_EPS,
        "δ is at least one over the number of people, which is too large to rule out the "
        "publication of whole rows.": privacy.delta * n >= 1,
        "The directions were drawn in floating point, so the guarantee holds only up to its "
        "rounding.": any(each.mechanism.startswith("exponential") for each in privacy.releases),
    }
    settings = [text for text, holds in applies.items() if holds and privacy.eps < math.inf]
    return [*dict.fromkeys(settings + [x.text for step in steps for x in fit_of(step).shortfalls])]


def on_coefficients(model: Any) -> str:
    start = "A coefficient is how much one more unit of a column adds to "
    if hasattr(model, "classes_"):
        return start + "the log odds of a class, with the other columns held fixed."
    return start + (
        "the prediction, with the other columns held fixed. The intervals cover the added noise "
        "and sampling error together."
    )


def on_scree(scree: ScreeDisplay) -> str:
    return (
        "A component is a weighted sum of the columns. The scree shows how much of the table's "
        "variation each one holds, and the bars how far the added noise may have moved that."
        + " Filled markers are the components that were kept."
        * bool(scree.dropped and len(scree.dropped[0]))
        + " The dashed line is the mean of all other directions." * (scree.rest is not None)
    )


def on_scores(histogram: Any, *, interactive: bool) -> str:
    groups = " A cell has the colour of its largest group."
    if interactive:
        groups = " The cells count the groups that are switched on, and a dot is a group's mean."
    return (
        "A score is a row's place along a component. Each cell shows a noisy count of the scores "
        "in it, so no single row is drawn."
    ) + groups * bool(histogram.groups_ and histogram.n_features_in_ > 1)


def on_clipping(steps: Sequence[Any]) -> str:
    return (
        " Extreme values were pulled in to protect their owners. Where columns have long tails, "
        "that shifts these figures, mostly downward, by more than any bar shows."
    ) * any(0 < step.privacy_.mu < math.inf for step in steps)


def on_levels(pca: Any) -> str:
    return (
        " A column of categories has one line for each of its values, or levels. Levels too rare "
        "to name safely are pooled as “infrequent”, which can raise the components' shares. "
        "That line is left out where it is only noise. A level marked “too rare” was not analysed."
    ) * bool(fit_of(pca).values.levels)


def turned_far(pca: Any) -> list[int]:
    if not (hasattr(pca, "component_errors") and pca.privacy_.mu < math.inf):
        return []
    errors = pca.component_errors()[:MOST_COMPONENTS]
    return [place for place, error in enumerate(errors) if error > _TURNED_FAR]


def on_turned_components(pca: Any) -> str:
    names = [f"PC{place + 1}" for place in turned_far(pca)]
    return (
        f" Do not interpret {', '.join(names)} in detail: the noise may have turned "
        f"{'them' if names[1:] else 'it'} far. Components of nearly equal variance turn easily "
        "into each other."
    ) * bool(names)


def methods(steps: Sequence[Any], layout: Layout, privacy: PrivacyReport, version: str) -> str:
    """A paragraph to quote."""
    weighted = ", with weights," * any(fit_of(step).layout.weighted for step in steps)
    sentences = [
        f"A table of {table_size(layout)} was analysed{weighted} using skdppca {version}.",
        *(sentence for step in steps for sentence in _sentences(step)),
    ]
    if privacy.eps == math.inf:
        return " ".join([*sentences, "The analysis as a whole has no privacy guarantee."])
    unit = "all of one person's rows" if privacy.unit == "person" else "one row"
    gaussian = (
        f" (μ = {rounded_up(privacy.mu)} in Gaussian differential privacy; Dong, Roth and Su 2022)"
    )
    sentences.append(
        f"All reported values together are differentially private with {budget_text(privacy)}"
        f"{gaussian * bool(privacy.delta)}, for tables that differ by replacing {unit}"
        f"{', provided that the random seed stays secret' * privacy.seeded}."
    )
    if any(hasattr(step, "components_") or hasattr(step, "covariance_") for step in opened(steps)):
        sentences.append(
            "Intervals for variances, loadings and correlations leave out sampling error."
        )
    return " ".join(sentences)


def _sentences(step: Any) -> list[str]:
    name, values = type(step).__name__, fit_of(step).values
    noisy = "noisy, clipped" if step.privacy_.mu < math.inf else "exact"
    match name:
        case "PrivateGridSearch":
            chosen = "Parameters were chosen on held-out people, within the same privacy budget."
            return [chosen, *(each for own in opened([step]) for each in _sentences(own))]
        case "PrivateStandardScaler":
            done = [
                word for word, on in [("centred", step.with_mean), ("scaled", step.with_std)] if on
            ]
            return [f"Columns were {' and '.join(done)} by {noisy} moments."] * bool(done)
        case "PrivateQuantileTransformer":
            scale = "normal scores" if step.output_distribution == "normal" else "ranks"
            return [f"Values were replaced by their {scale} among {noisy} quantiles."]
        case "PrivateLinearRegression":
            return [f"A linear regression was computed from {noisy} moments."]
        case "PrivateLogisticRegression":
            return [f"A logistic regression was fitted by descent on {noisy} gradients."]
        case "PrivateKMeans":
            return [f"Clusters were found by k-means on {noisy} sums."]
        case "PrivateImputer":
            fills = f"{noisy} means" if step.privacy_.mu else "public constants"
            return [f"Missing cells were filled with {fills}."]
        case "PrivateOneHotEncoder":
            return ["Categories were one-hot encoded, with rare or unlisted levels pooled."]
        case "PrivateScoreHistogram":
            counts = "noisy" if step.counts_std_ else "exact"
            return [f"Scores were summarized by a two-dimensional histogram of {counts} counts."]
        case "PrivateCovariance":
            return [f"Means and covariances were estimated from {noisy} moments.", *_sites(step)]
        case "PrivatePCA":
            matrix = "covariance" if values.scales is None else "correlation"
            mixed = ", with categories as in factor analysis of mixed data" * bool(values.levels)
            source = f"the {matrix} matrix, estimated from {noisy} moments{mixed}"
            return [f"{_components(step)} of {source}.", *_sites(step)]
    return _robust_sentences(step)


def _robust_sentences(step: Any) -> list[str]:
    name, values = type(step).__name__, fit_of(step).values
    if name in _BASELINES:
        directions = f"{_components(step)} by {_BASELINES[name]}."
    elif values.statistic is None:
        directions = "The directions were given, not estimated."
    else:
        directions = (
            f"{_components(step)} by g-DPPCA (Kim and Jung 2025), from the second moments of "
            f"{_SIGNS[values.statistic]}."
        )
    method = step.method if name == "PrivateScree" else step.scree
    variances = f"Their variances are {_MEANS.get(method)} of the squared scores."
    return [directions] + [variances] * bool(method)


def _components(step: Any) -> str:
    k = step.n_components_
    return f"We found {k} principal component{'s' * (k != 1)}"


def _sites(step: Any) -> list[str]:
    layout = fit_of(step).layout
    word = " The guarantee assumes that nobody is at two sites, and that membership is public."
    pooled = f"The moments were pooled from {layout.sites} sites.{word * layout.disjoint}"
    return [pooled] * (layout.sites > 1)
