"""Private PCA of the RAND Health Insurance Experiment table (public domain, via statsmodels).

The unit of privacy is the row. A row here is one person in one year, so someone who appears in
several years is protected less than the report says.
"""

import pandas as pd
from statsmodels.datasets import randhie

from skdppca import GDPPCA

table = randhie.load_pandas().data
pca = GDPPCA(eps=1, delta=1e-6, n_components=3).fit(table)

print(pd.DataFrame(pca.components_.T, table.columns, ["PC1", "PC2", "PC3"]).round(2))
print("Variances:", pca.explained_variance_.round(2))
print(pca.privacy_)
