"""Private features for an ordinary classifier. The classifier itself is not private."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from statsmodels.datasets import fair

from skdppca import GDPPCA, PrivateStandardScaler, privacy_spent, split_budget

table = fair.load_pandas().data
had_an_affair = table.pop("affairs") > 0
X_train, X_test, y_train, y_test = train_test_split(table, had_an_affair, random_state=0)

for_scaler, for_pca = split_budget(2.0, 1e-6, [1, 1])
pipeline = make_pipeline(
    PrivateStandardScaler(*for_scaler),
    GDPPCA(*for_pca, n_components=5, whiten=True),
    LogisticRegression(),
).fit(X_train, y_train)

print(f"Accuracy, which is not private: {pipeline.score(X_test, y_test):.3f}")
print("The features:", privacy_spent(pipeline[:-1]).eps)
print("With the classifier:", privacy_spent(pipeline))
