"""Private PCA of the RAND Health Insurance Experiment table (public domain, via statsmodels).

The unit of privacy is the row. A row here is one person in one year, so someone who appears in
several years is protected less than the report says.
"""

import pandas as pd
from sklearn.pipeline import make_pipeline
from statsmodels.datasets import randhie

from skdppca import GDPPCA, PrivateStandardScaler, privacy_spent, split_budget

table = randhie.load_pandas().data
for_scaler, for_pca = split_budget(1.0, 1e-6, [1, 1])
pipeline = make_pipeline(PrivateStandardScaler(*for_scaler), GDPPCA(*for_pca, n_components=3))
pca = pipeline.fit(table)[-1]

print(pd.DataFrame(pca.components_.T, table.columns, ["PC1", "PC2", "PC3"]).round(2))
print("Variances:", pca.explained_variance_.round(2))
print(privacy_spent(pipeline))
