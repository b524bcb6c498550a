"""The fresh model that a probe compares with the logged outputs: boosted trees, small enough to fit every week."""

from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.retraining.labelled_sample import MIN_TRAINING_ROWS, LabelledSample
from driftloop.core.tasks.target import LabelledOutputs

# These fit in about 20 ms. On six real logs, trees that took twice as long led to the same decisions.
_SETTINGS = {
    "max_iter": 15,
    "learning_rate": 0.35,
    "max_leaf_nodes": 16,
    "max_bins": 63,
    "l2_regularization": 1.0,
    "early_stopping": False,
    "random_state": 0,
}
_MAX_CLASSES = 30  # each iteration fits a tree for every class, so only the commonest are learnt


def fresh_outputs(sample: LabelledSample, weights: Floats, train: Ints, test: Ints) -> LabelledOutputs | None:
    """The outputs on the `test` rows of a model fitted to the `train` rows, or None if none can be fitted.

    A classifier scores every class. `weights` say how many of the log's rows each of the sample's stands for.
    """
    if not sample.task.spec.numeric:
        train = _of_commonest_classes(sample.outputs.label, train)
    labels = sample.outputs.label[train]
    has_values = np.isfinite(sample.features[train]).any(axis=0)
    if len(train) < MIN_TRAINING_ROWS or not has_values.any() or labels.min() == labels.max():
        return None

    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    features, logged = sample.features[:, has_values], sample.outputs.take(test)
    if sample.task.spec.numeric:
        regressor = HistGradientBoostingRegressor(**_SETTINGS).fit(features[train], labels)
        return replace(logged, prediction=regressor.predict(features[test]))

    classifier = HistGradientBoostingClassifier(**_SETTINGS).fit(features[train], labels)
    # Classes were sampled at different rates. Correcting the odds afterwards is quicker and steadier than weighting.
    class_weights = [weights[train][labels == label].mean() for label in classifier.classes_]
    odds = np.zeros((len(test), len(logged.classes)))
    odds[:, classifier.classes_] = classifier.predict_proba(features[test]) * class_weights
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return replace(logged, prediction=probabilities.argmax(axis=1), scores=dict(enumerate(probabilities.T)))


def _of_commonest_classes(labels: Ints, rows: Ints) -> Ints:
    commonest = np.argsort(-np.bincount(labels[rows]), kind="stable")[:_MAX_CLASSES]
    return rows[np.isin(labels[rows], commonest)]
