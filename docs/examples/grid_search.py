"""Tuning clip, tau and radius with GridSearchCV, which needs no scorer.

The scores and the choice are NOT private: they are exact averages over held-out rows, and every
fit spends its own budget. So tune on public or synthetic data, as here, or use
PrivateGridSearch, as at the end.
"""

import warnings

from sklearn.model_selection import GridSearchCV

from skdppca import GDPPCA, PrivateGridSearch, PrivateScree, UtilityWarning
from skdppca.datasets import make_spiked

X, _ = make_spiked(4000, 10, random_state=0)
searches = [
    (PrivateScree(method="clipped", n_components=2), {"clip": [0.05, 80, 1e6]}),
    (PrivateScree(method="huber", n_components=2), {"tau": [0.05, 80, 1e6]}),
    (GDPPCA(g="wins", n_components=2), {"radius": [3, 30, 300]}),
]
# The poor candidates are mostly noise, and would say so on every fold.
warnings.simplefilter("ignore", UtilityWarning)
for estimator, grid in searches:
    search = GridSearchCV(estimator, grid, cv=3).fit(X)
    print(search.best_params_, search.cv_results_["mean_test_score"].round(1))

private = PrivateGridSearch(*searches[0], eps=2.0, delta=1e-6).fit(X)
print(private.best_params_)
print(private.privacy_)
