import math
import re
from pathlib import Path

from sklearn.utils.estimator_checks import parametrize_with_checks

import skdppca
from skdppca import GDPPCA, PrivateImputer, PrivateOneHotEncoder, PrivateScoreHistogram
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


def test_only_public_scikit_learn_names_are_imported():
    source = "".join(path.read_text() for path in Path(skdppca.__file__).parent.rglob("*.py"))
    imports = re.findall(r"from sklearn\S* import (?:\([^)]*\)|.*)", source)
    assert imports
    assert not [line for line in imports if re.search(r"[.\s]_", line)]
