"""What is particular to binary models."""

import pytest

from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import Target
from driftloop.errors import InputError
from tests.core.tasks.support import chunk_of, metrics_of


def binary(positive="1", prediction="prediction"):
    return task_for(Target("binary", "label", prediction, {positive: "score"}, positive))


def test_labels_may_be_words_where_predictions_are_numbers():
    outputs = binary("yes").read(chunk_of({"label": ["yes", "no", None], "prediction": [1, 0, 1]}))
    assert (outputs.label.tolist(), outputs.prediction.tolist()) == ([1, 0, -1], [1, 0, 1])


def test_with_no_prediction_a_score_of_a_half_or_more_is_positive():
    assert binary(prediction=None).read(chunk_of({"score": [0.49, 0.5, None]})).prediction.tolist() == [0, 1, -1]


def test_scores_that_are_not_probabilities_still_rank():
    task, log = binary(), {"label": [0, 1], "prediction": [0, 1], "score": [-2.0, 3.0]}
    metrics = metrics_of(task, log)
    assert metrics["roc_auc"].value == 1
    assert metrics["brier"].reason == "scores are not probabilities from 0 to 1"
    assert task.default_loss(task.read(chunk_of(log))) == "error"


def test_metrics_that_need_a_positive_say_so():
    metrics = metrics_of(binary(), {"label": [0, 0], "prediction": [0, 0], "score": [0.1, 0.2]})
    assert [metrics[name].reason for name in ("precision", "recall", "f1", "roc_auc")] == [
        "no positive predictions",
        "no positive labels",
        "no positive labels or predictions",
        "no label is 1",
    ]


def test_a_positive_class_that_the_column_never_holds_is_refused():
    task = binary("late")
    for classes in (["early", "late"], ["early"], ["false", "true"]):
        task.check_classes("label", classes)
    with pytest.raises(InputError, match="label holds no, yes, and never 'late'"):
        task.check_classes("label", ["no", "yes"])
