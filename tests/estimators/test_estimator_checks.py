import math
import re
from functools import partial
from pathlib import Path

from sklearn.utils.estimator_checks import parametrize_with_checks

import skdppca
from skdppca import (
    GDPPCA,
    PrivateImputer,
    PrivateKMeans,
    PrivateLinearRegression,
    PrivateLogisticRegression,
    PrivateOneHotEncoder,
    PrivateScoreHistogram,
)
from skdppca.baselines import GeodesicDescentPCA
from tests.support.estimators import ESTIMATORS, SPIKED

OTHER_SETTINGS = [
    PrivateOneHotEncoder(),
    PrivateImputer(fill_value=0),
    PrivateScoreHistogram(method="sparse"),
    SPIKED,
    GeodesicDescentPCA(n_components=1),
    GDPPCA(math.inf, g="identity"),
    GDPPCA(whiten=True, block_size=4),
]


@parametrize_with_checks(ESTIMATORS + OTHER_SETTINGS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


PREDICTORS = PrivateLinearRegression, PrivateLogisticRegression, partial(PrivateKMeans, 2)
NEEDS_MORE_ROWS = "It needs accuracy on a few dozen rows."
NEEDS_RARE_LABELS = "It needs labels shown that only a few rows have."
EXCUSED = {
    PrivateLinearRegression: {"check_regressors_train": NEEDS_MORE_ROWS},
    PrivateLogisticRegression: {
        "check_classifiers_train": NEEDS_MORE_ROWS,
        "check_class_weight_classifiers": NEEDS_RARE_LABELS,
        "check_classifiers_classes": NEEDS_RARE_LABELS,
        "check_decision_proba_consistency": NEEDS_RARE_LABELS,
        "check_estimator_sparse_array": NEEDS_RARE_LABELS,
        "check_estimator_sparse_matrix": NEEDS_RARE_LABELS,
        "check_classifiers_one_label": NEEDS_RARE_LABELS,
    },
}


@parametrize_with_checks(
    [kind(eps=eps) for kind in PREDICTORS for eps in (1.0, math.inf)],
    expected_failed_checks=lambda model: EXCUSED.get(type(model), {}) if model.eps == 1 else {},
)
def test_scikit_learn_checks_on_predictors(estimator, check):
    check(estimator)


def test_only_public_scikit_learn_names_are_imported():
    source = "".join(path.read_text() for path in Path(skdppca.__file__).parent.rglob("*.py"))
    imports = re.findall(r"from sklearn\S* import (?:\([^)]*\)|.*)", source)
    assert imports
    assert not [line for line in imports if re.search(r"[.\s]_", line)]
