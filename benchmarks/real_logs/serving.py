"""Turns a data set into a prediction log, and works out what retraining its model would have gained."""

import os
from functools import wraps
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.real_logs.datasets import DATASETS, DAY, Dataset, between

LABEL_DELAY = DAY
BOOSTING_ROUNDS = 40
FRESH_TRAINING = pd.Timedelta(weeks=8)
FRESH_TESTING = pd.Timedelta(weeks=2)


def _cached(function):
    """Keep its results in the folder BENCHMARK_CACHE, if that is set. Empty it after changing a data set or Model."""

    @wraps(function)
    def cached_function(name):
        return Memory(os.environ.get("BENCHMARK_CACHE") or None, verbose=0).cache(function)(name)

    return cached_function


class Model:
    """Gradient boosting, trained on some rows of a data set."""

    def __init__(self, dataset, rows):
        self._features, self._is_binary = dataset.features, dataset.task == "binary"
        inputs = rows[self._features]
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2)
        text_columns = list(inputs.select_dtypes(exclude="number"))
        boosting = HistGradientBoostingClassifier if self._is_binary else HistGradientBoostingRegressor
        steps = [
            ("encode", ColumnTransformer([("text", codes, text_columns)], remainder="passthrough")),
            ("boost", boosting(max_iter=BOOSTING_ROUNDS, random_state=0)),
        ]
        self._pipeline = Pipeline(steps).fit(inputs, rows["y"])

    def score(self, rows):
        """The rows, with this model's outputs."""
        if not self._is_binary:
            return rows.assign(prediction=self._pipeline.predict(rows[self._features]))
        probability = self._pipeline.predict_proba(rows[self._features])[:, 1]
        return rows.assign(prediction=(probability > 0.5).astype(int), score=probability)


class ServedLog(NamedTuple):
    """A data set, the model that was trained on its first weeks, and what that model logged afterwards."""

    dataset: Dataset
    model: Model
    rows: pd.DataFrame


@_cached
def served_log(name):
    dataset = DATASETS[name]()
    is_training = dataset.rows["ts"] < dataset.reference_start
    model = Model(dataset, dataset.rows[is_training])
    # As floats, so that a fault does not also change a column's type.
    requests = dataset.rows[~is_training].astype(dict.fromkeys(dataset.numbers, float))
    return ServedLog(dataset, model, model.score(requests.assign(known_at=requests["ts"] + LABEL_DELAY)))


@_cached
def fresh_gains(name):
    """One day a week: how much lower, as a share, a model trained that day would make the loss of the next weeks."""
    dataset, _, rows = served_log(name)
    first_day = dataset.reference_end + pd.Timedelta(weeks=1) + LABEL_DELAY
    last_day = dataset.until - FRESH_TESTING - DAY
    gains = {}
    for day in pd.date_range(first_day, last_day, freq="7D"):
        fresh_model = Model(dataset, between(rows, day - FRESH_TRAINING, day))
        tested = between(rows, day + DAY, day + DAY + FRESH_TESTING)
        gains[day] = 1 - _loss(fresh_model.score(tested)) / _loss(tested)
    return pd.Series(gains)


def _loss(rows):
    """The Brier score of a classifier, or the mean absolute error of a regression."""
    if "score" in rows:
        return np.square(rows["score"] - rows["y"]).mean()
    return np.abs(rows["prediction"] - rows["y"]).mean()
