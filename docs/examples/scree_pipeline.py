"""Scaler, directions and scree as one Pipeline."""

from sklearn.pipeline import make_pipeline
from statsmodels.datasets import randhie

from skdppca import GDPPCA, PrivateScree, PrivateStandardScaler

table = randhie.load_pandas().data
pipeline = make_pipeline(
    PrivateStandardScaler(0.5, 1e-6),
    # The last step releases the centre and the variances, so this one need not.
    GDPPCA(0.5, 1e-6, n_components=4, center=False, scree=None),
    PrivateScree(0.5, 1e-6, method="huber", directions="identity"),
).fit(table)

print("Variances:", pipeline[-1].explained_variance_.round(2))
print("Shares of the top four:", pipeline[-1].pve_.round(2))
print(pipeline[-1].privacy_)
