"""What is particular to regressions."""

import numpy as np
from pytest import approx

from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import Target
from tests.core.tasks.support import chunk_of, metrics_of

TASK = task_for(Target("regression", "label", None, {"": "score"}))


def test_the_score_stands_in_for_the_prediction_and_an_infinite_label_is_missing():
    metrics = metrics_of(TASK, {"label": [1.0, 5.0, np.inf], "score": [2.0, 2.0, 2.0]})
    assert (metrics["mae"].value, metrics["mean_error"].value) == (2, 1)
    assert TASK.grouping.by_error == ("label", "score")


def test_a_skewed_label_is_encoded_as_a_standard_normal_and_an_outlier_is_bounded():
    reference = TASK.read(chunk_of({"label": np.random.default_rng(0).lognormal(size=5_000)}))
    task = TASK.with_encoding(TASK.fit_encoding(reference))
    levels = task.label_levels(reference)
    assert (levels.mean(), levels.std()) == approx((0, 1), abs=0.02)
    assert task.label_levels(task.read(chunk_of({"label": [-1e9, 1e9]}))).ravel().tolist() == [-6, 6]
