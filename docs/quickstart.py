"""Private PCA of a survey of 6,366 married women (Fair 1978), which statsmodels ships.

It has one row a person. For a table with several, pass persons= to fit: see docs/your_table.md.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline
from statsmodels.datasets import fair

from skdppca import PrivatePCA, PrivateScoreHistogram, privacy_spent, split_budget, write_report
from skdppca.plot import LoadingsDisplay, ScoreDisplay, ScreeDisplay

table = fair.load_pandas().data
table["affairs"] = table["affairs"] > 0  # The amount has a long tail, which a fit must clip.
for_pca, for_histogram = split_budget(1.0, 1e-6, [3, 1])
pipeline = make_pipeline(
    PrivatePCA(4, standardize=True, eps=for_pca.eps),
    PrivateScoreHistogram(for_histogram.eps, method="sparse", bins=12),
).fit(table)

pca = pipeline[0]
loadings = pd.DataFrame(pca.components_.T, table.columns, ["PC1", "PC2", "PC3", "PC4"])
print(loadings.round(2), end="\n\n")
for name, share in zip(loadings, pca.explained_variance_ratio_, strict=True):
    largest = ", ".join(loadings[name].abs().nlargest(3).index)
    print(f"{name} holds {share:.0%} of the variance. Its largest loadings: {largest}")

spent = privacy_spent(pipeline)
print(f"\nGuarantee: eps = {spent.eps:.3g}, delta = {spent.delta:g}, for each {spent.unit}")

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for display, ax in zip([ScreeDisplay, LoadingsDisplay, ScoreDisplay], axes, strict=True):
    display.from_estimator(pipeline, ax)
figure.savefig("quickstart.png", dpi=90)
write_report(pipeline, "quickstart.html")
print("Saved the plots in quickstart.png, and a page to read in quickstart.html")
