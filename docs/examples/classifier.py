"""A PCA and a classifier, both private, within one budget."""

from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from statsmodels.datasets import fair

from skdppca import PrivateLogisticRegression, PrivatePCA, privacy_spent, split_budget

table = fair.load_pandas().data
had_an_affair = table.pop("affairs") > 0
X_train, X_test, y_train, y_test = train_test_split(table, had_an_affair, random_state=0)

for_pca, for_classifier = split_budget(1.0, 1e-6, [1, 2])
pipeline = make_pipeline(
    PrivatePCA(5, eps=for_pca.eps, standardize=True), PrivateLogisticRegression(for_classifier.eps)
).fit(X_train, y_train)

print(f"Accuracy on held-out rows, which is not private: {pipeline.score(X_test, y_test):.3f}")
print(privacy_spent(pipeline))
