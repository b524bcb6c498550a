"""The trainer that the retraining benchmark uses: scikit-learn's gradient boosting at its defaults."""

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def train(X, y, context):
    boosting = HistGradientBoostingRegressor if context.task == "regression" else HistGradientBoostingClassifier
    return boosting(random_state=0).fit(X, y, sample_weight=context.weights)
