"""An empirical audit: a lower confidence bound on mu, from fits on a worst-case pair of tables.

A classifier learns, from half of the fits, to tell the two tables apart by the fitted attributes.
Its error rates on the other half bound mu from below. An audit can expose a leak, never prove
that there is none. This one sees fits from outside, so it catches what bypasses the noise layer;
tests/guarantee/test_audit.py has more power against too little noise in one release.
"""

from contextlib import nullcontext
from unittest import mock

import numpy as np
from scipy.stats import beta, norm
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from benchmarks.common import command_line, print_table
from skdppca import (
    GDPPCA,
    PrivateCovariance,
    PrivateGridSearch,
    PrivatePCA,
    PrivateScoreHistogram,
    PrivateScree,
    PrivateStandardScaler,
)
from skdppca.baselines import (
    AnalyzeGaussPCA,
    ExponentialPCA,
    GeodesicDescentPCA,
    InputPerturbationPCA,
)
from skdppca.privacy import Budget, eps_from_mu

MU, DELTA = 1.0, 1e-6
PUBLIC = {"directions": "identity", "center": False, "monotone": False}

ESTIMATORS = {
    "PrivatePCA": PrivatePCA(),
    "PrivatePCA, standardized, bounds": PrivatePCA(standardize=True, bounds=(-4, 4)),
    "PrivateCovariance": PrivateCovariance(),
    "GDPPCA": GDPPCA(),
    "GDPPCA, directions only": GDPPCA(center=False, scree=None),
    "GDPPCA, wins, blocks": GDPPCA(g="wins", block_size=8),
    "GDPPCA, spatial signs": GDPPCA(statistic="spatial_sign"),
    "GDPPCA, three rounds": GDPPCA(n_rounds=3),
    "AnalyzeGaussPCA": AnalyzeGaussPCA(),
    "InputPerturbationPCA": InputPerturbationPCA(),
    "ExponentialPCA": ExponentialPCA(n_components=1),
    "GeodesicDescentPCA": GeodesicDescentPCA(n_components=1),
    **{
        f"PrivateScree, {method}": PrivateScree(method=method, **PUBLIC)
        for method in ("adaptive", "clipped", "huber", "pmwm")
    },
    "PrivateScree, clip=50": PrivateScree(method="clipped", clip=50, **PUBLIC),
    "PrivateStandardScaler": PrivateStandardScaler(),
    "PrivateStandardScaler, bounds": PrivateStandardScaler(bounds=(-3, 3)),
    "PrivateScoreHistogram": PrivateScoreHistogram(bins=2),
    "PrivateScoreHistogram, public frame": PrivateScoreHistogram(bins=2, frame=[(-2e6, 2e6)] * 2),
    "PrivateGridSearch": PrivateGridSearch(
        GDPPCA(), {"n_components": [2], "whiten": [False, True]}
    ),
}


BY_PERSON = [
    "PrivateCovariance",
    "GDPPCA",
    "GDPPCA, directions only",
    "PrivateScree, pmwm",
    "PrivateScree, clip=50",
    "PrivateStandardScaler, bounds",
    "PrivateScoreHistogram, public frame",
]


class ByRowPCA(GDPPCA):
    """A planted fault: it ignores the persons."""

    def fit(self, X, y=None, persons=None, weights=None):
        return super().fit(X)


class ExactMeanPCA(GDPPCA):
    """A planted fault, of the kind that the peers have."""

    def fit(self, X, y=None):
        super().fit(X).mean_ = X.mean(axis=0)
        return self


def half_noise():
    """A planted fault: every Gaussian draw at half its scale."""
    scale = Budget.noise_scale
    return mock.patch.object(Budget, "noise_scale", lambda *args: scale(*args) / 2)


def neighbours():
    """One row moves from far out on one axis to far out on the other."""
    bulk = np.random.default_rng(0).normal(size=(399, 2)) * [1.5, 1]
    return [np.vstack([row, bulk]) for row in ([1e6, 0], [0, -1e6])]


def published(fitted):
    fitted = getattr(fitted, "best_estimator_", fitted)
    arrays = [value for name, value in vars(fitted).items() if name.endswith("_")]
    return np.concatenate(
        [a.ravel() for a in arrays if isinstance(a, np.ndarray) and a.dtype != object]
    )


def neighbours_by_person():
    """One person has a single row far out on one axis, or 2,000 heavy ones on the other."""
    first, second = neighbours()
    persons = np.r_[0, 1 + np.arange(399) // 2]
    many = np.r_[[0] * 1999, np.arange(400)]
    return [
        {"X": first, "persons": persons, "weights": np.r_[2.0, np.ones(399)]},
        {"X": second[many], "persons": persons[many], "weights": np.where(many, 1.0, 1e300)},
    ]


def mu_lower_bound(estimator, fits, confidence=0.99, by_person=False):
    estimator = clone(estimator).set_params(eps=eps_from_mu(MU, DELTA), delta=DELTA)
    tables = neighbours_by_person() if by_person else [{"X": X} for X in neighbours()]
    labels = np.arange(2 * fits) % 2
    outputs = [
        published(estimator.set_params(random_state=seed).fit(**tables[label]))
        for seed, label in enumerate(labels)
    ]
    ranks = QuantileTransformer(n_quantiles=50)
    attack = make_pipeline(ranks, LogisticRegression()).fit(outputs[:fits], labels[:fits])
    wrong = attack.predict(outputs[fits:]) != labels[fits:]
    # Clopper-Pearson upper bounds on the two error rates; mu-GDP keeps their z's within mu.
    errors = np.array([wrong[0::2].sum(), wrong[1::2].sum()])
    rates = beta.isf((1 - confidence) / 2, errors + 1, np.maximum(fits // 2 - errors, 1e-9))
    return max(float(norm.isf(rates).sum()), 0.0)


def main():
    fits = 300 if command_line(__doc__).parse_args().quick else 2000
    cases = {name: (estimator, nullcontext()) for name, estimator in ESTIMATORS.items()}
    cases |= {f"{name}, by person": cases[name] for name in BY_PERSON}
    cases["planted: exact mean"] = ExactMeanPCA(), nullcontext()
    cases["planted: half the noise"] = ESTIMATORS["GDPPCA, directions only"], half_noise()
    cases["planted: ids ignored, by person"] = ByRowPCA(), nullcontext()
    rows = []
    for name, (estimator, fault) in cases.items():
        with fault:
            bound = mu_lower_bound(estimator, fits, by_person=name.endswith("by person"))
        verdict = "LEAKS" if bound > MU else ""
        rows.append({"estimator": name, "claimed μ": MU, "lower bound": bound, "": verdict})
    print_table(f"99% lower confidence bounds from {fits:,} fits on each table", rows)


if __name__ == "__main__":
    main()
