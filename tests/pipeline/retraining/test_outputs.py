"""Which outputs of a model are fit to serve, and how a generic model's are read."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import Target
from driftloop.pipeline.retraining.outputs import OutputReader
from driftloop.pipeline.user_code import UserCodeError

ROWS = pd.DataFrame({"a": [1.0, 2.0, 3.0]})
REGRESSION = Target("regression", "label", "prediction", {})
BINARY = Target("binary", "label", "prediction", {"1": "score"}, positive="1")
MULTICLASS = Target("multiclass", "label", "prediction", {"0": "p0", "1": "p1", "2": "p2"})
PROBABILITIES = [[0.9, 0.1], [0.2, 0.8], [0.4, 0.6]]


def read(target, predictions, probabilities=None, *, is_generic=False):
    model = SimpleNamespace(predict=lambda rows: predictions)
    if probabilities is not None:
        model.predict_proba = lambda rows: probabilities
    classes = frozenset("012" if target is MULTICLASS else "01")
    outputs = OutputReader(task_for(target), classes, "it").run(model, ROWS, is_generic=is_generic)
    return {column: values.to_pylist() for column, values in outputs.items()}


@pytest.mark.parametrize(
    ("target", "predictions", "probabilities", "reason"),
    [
        (REGRESSION, [1.0, np.nan, 2.0], None, "non-numeric prediction for 1 of 3 rows"),
        (REGRESSION, np.array([np.inf, 1e200, 2.0]), None, "prediction for 2 of 3 rows"),
        (REGRESSION, [None, "x", 2.0], None, "prediction for 2 of 3 rows"),
        (REGRESSION, pd.Series([1.0, pd.NA, 2.0], dtype="Float64"), None, "prediction for 1 of 3 rows"),
        (REGRESSION, None, None, r"shape \(\) for 3 rows"),
        (REGRESSION, np.ones(2), None, r"shape \(2,\) for 3 rows"),
        (REGRESSION, np.ones((3, 2)), None, r"shape \(3, 2\) for 3 rows"),
        (BINARY, [0, None, 1], None, "a missing prediction for 1 of 3 rows"),
        (BINARY, np.array([0, 7, 7]), None, "an unknown class for 2 of 3 rows"),
        (BINARY, np.array([0.1, 0.8, 1.0]), None, "an unknown class for 2 of 3 rows"),
        (MULTICLASS, np.array(["2", "me@mail.example", "0"]), None, "^it gave an unknown class for 1 of 3 rows"),
        (BINARY, [0, 1, 1], [0.1, 0.8, 0.6], r"probabilities of shape \(3,\)"),
        (BINARY, [0, 1, 1], [[np.nan, 0.1], *PROBABILITIES[1:]], "infinite probability for 1 of 3"),
        (BINARY, [0, 1, 1], [[1.5, -0.5], *PROBABILITIES[1:]], "outside 0 to 1 for 1 of 3"),
        (BINARY, [0, 1, 1], np.zeros((3, 2)), "do not add up to 1 for 3 of 3"),
    ],
)
def test_one_bad_row_refuses_the_model(target, predictions, probabilities, reason):
    with pytest.raises(UserCodeError, match=reason):
        read(target, predictions, probabilities)


@pytest.mark.parametrize(
    ("target", "predictions", "expected"),
    [
        (REGRESSION, pd.DataFrame({"y": [1, 2, 3]}), [1.0, 2.0, 3.0]),
        (BINARY, np.array([False, True, True]), [False, True, True]),
        (BINARY, [0, 1.0, "1"], ["0", "1", "1"]),
    ],
)
def test_predictions_may_come_in_any_container(target, predictions, expected):
    assert read(target, predictions) == {"prediction": expected}


@pytest.mark.parametrize(
    "returned",
    [
        np.array([0.1, 0.8, 0.6]),
        np.array([[0.1], [0.8], [0.6]]),
        np.array(PROBABILITIES),
        pd.DataFrame({"score": [0.1, 0.8, 0.6], "prediction": ["0", "1", "1"]}),
        [{"score": score, "other": 5} for score in (0.1, 0.8, 0.6)],
    ],
)
def test_a_generic_binary_model_may_return_its_scores(returned):
    assert read(BINARY, returned, is_generic=True) == {"prediction": ["0", "1", "1"], "score": [0.1, 0.8, 0.6]}


def test_a_generic_multiclass_model_may_return_a_column_for_each_class():
    outputs = read(MULTICLASS, np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1], [0.1, 0.8, 0.1]]), is_generic=True)
    assert (outputs["prediction"], outputs["p2"]) == (["2", "0", "1"], [0.7, 0.1, 0.1])
