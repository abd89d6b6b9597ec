"""Private PCA of the RAND Health Insurance Experiment table (public domain, via statsmodels).

The unit of privacy is the row. A row here is one person in one year, so someone who appears in
several years is protected less than the report says.
"""

import pandas as pd
from statsmodels.datasets import randhie

from skdppca import GDPPCA, PrivateStandardScaler

table = randhie.load_pandas().data
scaled = PrivateStandardScaler(eps=0.5, delta=1e-6).fit_transform(table)
pca = GDPPCA(eps=0.5, delta=1e-6, n_components=3).fit(scaled)

print(pd.DataFrame(pca.components_.T, table.columns, ["PC1", "PC2", "PC3"]).round(2))
print("Variances:", pca.explained_variance_.round(2))
print(pca.privacy_)
