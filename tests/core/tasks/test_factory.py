"""Which task reads a target."""

from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import Target
from tests.core.tasks.support import chunk_of, metrics_of

LOG = {"label": [7, 9]}


def test_with_no_model_the_label_is_classes_unless_known_to_be_numeric():
    target = Target(None, "label", None, {})
    assert task_for(target).read(chunk_of(LOG)).classes == ["7", "9"]
    assert task_for(target, numeric_label=True).read(chunk_of(LOG)).label.tolist() == [7.0, 9.0]
    assert metrics_of(task_for(target), LOG) == {}


def test_a_named_task_decides_whatever_the_label_looks_like():
    task = task_for(Target("multiclass", "label", None, {}), numeric_label=True)
    assert task.read(chunk_of(LOG)).classes == ["7", "9"]
