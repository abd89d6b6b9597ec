"""Private PCA of a survey of 6,366 married women (Fair 1978), which statsmodels ships.

It has one row a person. For a table with several, pass persons= to fit: see docs/persons.md.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline
from statsmodels.datasets import fair

from skdppca import PrivatePCA, PrivateScoreHistogram, privacy_spent, split_budget, write_report
from skdppca.plot import LoadingsDisplay, ScoreDisplay, ScreeDisplay

table = fair.load_pandas().data
for_pca, for_histogram = split_budget(1.0, 1e-6, [3, 1])
pipeline = make_pipeline(
    # For a table with outliers, put PrivateStandardScaler and GDPPCA here instead.
    PrivatePCA(4, standardize=True, eps=for_pca.eps),
    PrivateScoreHistogram(for_histogram.eps, method="sparse", bins=12),
).fit(table)

pca = pipeline[0]
print(pd.DataFrame(pca.components_.T, table.columns, ["PC1", "PC2", "PC3", "PC4"]).round(2))
print("\nVariances:", pca.explained_variance_.round(2), "+/-", pca.explained_variance_std_.round(2))
print(f"\n{privacy_spent(pipeline)}")

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for display, ax in zip([ScreeDisplay, LoadingsDisplay, ScoreDisplay], axes, strict=True):
    display.from_estimator(pipeline, ax)
figure.savefig("quickstart.png", dpi=90)
write_report(pipeline, "quickstart.html")
print("\nSaved the plots in quickstart.png, and a page to read in quickstart.html")
