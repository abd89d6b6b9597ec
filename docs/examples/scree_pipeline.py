"""Scaler, directions and scree as one Pipeline."""

from sklearn.pipeline import make_pipeline
from statsmodels.datasets import fair

from skdppca import GDPPCA, PrivateScree, PrivateStandardScaler, privacy_spent, split_budget

table = fair.load_pandas().data
for_scaler, for_pca, for_scree = split_budget(1.0, 1e-6, [2, 1, 1])
pipeline = make_pipeline(
    PrivateStandardScaler(*for_scaler),
    # The last step releases the centre and the variances, so this one need not.
    GDPPCA(*for_pca, n_components=4, center=False, scree=None),
    PrivateScree(*for_scree, method="huber", directions="identity"),
).fit(table)

print("Variances:", pipeline[-1].explained_variance_.round(2))
print("Shares of the top four:", pipeline[-1].pve_.round(2))
print(privacy_spent(pipeline))
