"""Challengers at the gate, from the trainer and from the user's own DAG."""

import json

import pytest
from sklearn.dummy import DummyClassifier

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining import lifecycle
from driftloop.pipeline.steps.decide import decide
from driftloop.pipeline.steps.review import review
from driftloop.pipeline.user_code import load_function
from tests.pipeline.retraining.support import champion, prepare
from tests.support import MODEL, Views, day, evaluate_until, logs, run

pytestmark = pytest.mark.usefixtures("mlflow")
POOR_TRAINER = """
from sklearn.dummy import DummyClassifier

def train(X, y, context):
    return DummyClassifier(strategy="constant", constant=0).fit(X, y)
"""


def test_a_poor_challenger_is_rejected_and_production_is_left_alone(tmp_path):
    path = prepare(tmp_path, logs(36, 300, flip_from=30), POOR_TRAINER)
    assert (run(path, 35).retrains["outcome"].tolist(), champion(path)) == (["rejected"], "1")
    assert run(path, 36).decisions["action"].iloc[-1] == "wait"


@pytest.mark.parametrize("delivers", [True, False])
def test_the_users_own_dag_gets_the_plan_and_its_version_meets_the_gate(tmp_path, delivers):
    frame = logs(36, 300, flip_from=30)
    retrain = {"dag_id": "mine", "promote": "auto", "timeout": "1h" if delivers else "0"}
    path = prepare(tmp_path, frame, retrain=retrain, model=MODEL | {"registry": {"name": "demo"}})
    evaluate_until(path, 36)
    with open_context(load_monitor(path)) as context:
        action, request = decide(context)
        plan = json.loads(json.dumps(request.conf))["plan"]
        assert (action, decide(context).request) == ("retrain", request)
        if delivers:
            rows = frame[frame["ts"].between(plan["start"], plan["holdout"], "left")]
            context.registry.register(
                load_function("train.py:train", tmp_path)(rows[["a", "b"]], rows["label"], None), "theirs", "x"
            )
        review(context)
    assert (Views(path).retrains["outcome"].tolist(), champion(path)) == (
        (["promoted"], "2") if delivers else (["failed"], "1")
    )


def test_a_refused_delivery_is_not_taken_again_and_a_hotfix_is_neither_a_delivery_nor_replaced(tmp_path):
    frame = logs(35, 300, flip_from=30)
    retrain = {"dag_id": "mine", "promote": "auto"}
    path = prepare(tmp_path, frame, retrain=retrain, model=MODEL | {"registry": {"name": "demo"}})
    evaluate_until(path, 35, read=False)
    rows = frame[frame["ts"].between(day(30), day(32))]
    good_model = load_function("train.py:train", tmp_path)(rows[["a", "b"]], rows["label"], None)
    with open_context(load_monitor(path)) as context:
        retrains, registry = context.store.retrains, context.registry
        decide(context)
        registry.register(DummyClassifier().fit(rows[["a"]], rows["label"] + 5), "theirs", "unknown classes")
        review(context)
        assert (retrains.latest().outcome, retrains.latest().challenger_version) == ("failed", "2")
        assert retrains.latest().reason.startswith("version 2 gave an unknown class")

        lifecycle.request_again(context.store, retrains.latest(), "again")
        review(context)
        assert retrains.latest().outcome == "requested"

        registry.register(good_model, "theirs", "delivery")
        registry.set_alias(registry.register(good_model, "theirs", "hotfix"))
        review(context)
        assert (retrains.latest().outcome, retrains.latest().challenger_version) == ("declined", "3")
    assert champion(path) == "4"
