"""What is particular to multiclass models."""

from pytest import approx
from sklearn import metrics as sk

from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.multiclass import MAX_CLASSES
from driftloop.core.tasks.target import LabelEncoding, Target
from tests.core.tasks.support import chunk_of, metrics_of

TASK = task_for(Target("multiclass", "label", "prediction", {}))


def test_the_references_classes_keep_their_indices_and_a_new_one_is_unseen():
    task = TASK.with_encoding(LabelEncoding(["bee", "ant"]))
    outputs = task.read(chunk_of({"label": ["cat", "ant", "bee"]}))
    assert (outputs.classes, outputs.label.tolist()) == (["bee", "ant", "cat"], [2, 1, 0])
    assert task.label_scores(outputs, task.label_levels(outputs))["arrived_unseen_rate"].tolist() == [1, 0, 0]
    assert task.encoding.classes == ["bee", "ant"]


def test_classes_beyond_the_limit_are_read_as_missing():
    outputs = TASK.read(chunk_of({"label": [f"class {number}" for number in range(MAX_CLASSES + 3)]}))
    assert outputs.has_label.sum() == len(outputs.classes) == MAX_CLASSES


def test_a_class_that_is_never_predicted_counts_as_zero_in_the_average():
    label, prediction = ["ant", "bee", "cat", "ant"], ["ant", "bee", "bee", "ant"]
    expected = sk.precision_score(label, prediction, average="macro", zero_division=0)
    assert metrics_of(TASK, {"label": label, "prediction": prediction})["precision"].value == approx(expected)


def test_rows_can_be_grouped_in_sql_only_if_they_have_no_scores():
    assert TASK.grouping.by_value == ["label", "prediction"]
    assert task_for(Target("multiclass", "label", None, {"ant": "p_ant", "bee": "p_bee"})).grouping is None
