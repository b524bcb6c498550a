"""An example of each task, with scikit-learn's answers. A task that is in the registry must have one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from driftloop.core.data.chunk import Chunk
from driftloop.core.tasks.target import Target

FEATURES = ["a", "b"]


class Example(NamedTuple):
    target: Target
    labels: Callable  # from the features and a random generator
    model: object  # unfitted
    constant_models: dict  # by loss, the best model that ignores its inputs
    metrics: Callable  # from a log
    losses: Callable  # from a log: the mean of each loss


def draw_classes(names, features, rng):
    probabilities = softmax(2 * np.column_stack([features, np.zeros(len(features))])[:, -len(names) :], axis=1)
    return np.array(names)[(rng.random((len(features), 1)) > probabilities.cumsum(1)).sum(1)]


def class_metrics(log, scores, **averaging):
    precision, recall, f1, _ = sk.precision_recall_fscore_support(log["label"], log["prediction"], **averaging)
    return {
        "accuracy": sk.accuracy_score(log["label"], log["prediction"]),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "roc_auc": sk.roc_auc_score(log["label"], log[scores], multi_class="ovr"),
    }


def class_losses(log, scores, **options):
    return {
        "error": sk.zero_one_loss(log["label"], log["prediction"]),
        "brier": sk.brier_score_loss(log["label"], log[scores], **options),
        "log_loss": sk.log_loss(log["label"], log[scores]),
    }


ANIMALS = ["ant", "bee", "cat"]
CLASS_GUESSES = dict.fromkeys(["error", "brier", "log_loss"], DummyClassifier())
EXAMPLES = {
    "binary": Example(
        target=Target("binary", "label", "prediction", {"yes": "yes"}, positive="yes"),
        labels=lambda features, rng: draw_classes(["no", "yes"], features, rng),
        model=LogisticRegression(),
        constant_models=CLASS_GUESSES,
        metrics=lambda log: class_metrics(log, "yes", average="binary", pos_label="yes"),
        losses=lambda log: class_losses(log, "yes", pos_label="yes"),
    ),
    "multiclass": Example(
        target=Target("multiclass", "label", "prediction", {name: name for name in ANIMALS}),
        labels=lambda features, rng: draw_classes(ANIMALS, features, rng),
        model=LogisticRegression(),
        constant_models=CLASS_GUESSES,
        metrics=lambda log: class_metrics(log, ANIMALS, average="macro"),
        losses=lambda log: class_losses(log, ANIMALS),
    ),
    "regression": Example(
        target=Target("regression", "label", "prediction", {}),
        labels=lambda features, rng: features @ [3.0, 1.0] + rng.exponential(size=len(features)),
        model=LinearRegression(),
        constant_models={"mae": DummyRegressor(strategy="median"), "mse": DummyRegressor()},
        metrics=lambda log: {
            "mae": sk.mean_absolute_error(log["label"], log["prediction"]),
            "rmse": sk.root_mean_squared_error(log["label"], log["prediction"]),
        },
        losses=lambda log: {
            "mae": sk.mean_absolute_error(log["label"], log["prediction"]),
            "mse": sk.mean_squared_error(log["label"], log["prediction"]),
        },
    ),
}


def labelled_rows(example, rows, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, len(FEATURES)))
    return pd.DataFrame(features, columns=FEATURES).assign(label=example.labels(features, rng))


def serve(model, rows):
    """The log of a fitted model: its prediction, and a classifier's probabilities under the classes' names."""
    log = rows.assign(prediction=model.predict(rows[FEATURES]))
    if hasattr(model, "predict_proba"):
        log[list(model.classes_)] = model.predict_proba(rows[FEATURES])
    return log


def chunk_of(columns, weights=None):
    return Chunk(pa.Table.from_pandas(pd.DataFrame(columns), preserve_index=False), weights)


def metrics_of(task, columns, weights=None):
    """The task's metrics of these rows, by name."""
    accumulator = task.accumulate(task.read(chunk_of(columns, weights)))
    return {metric.name: metric for metric in task.metrics(accumulator)}
