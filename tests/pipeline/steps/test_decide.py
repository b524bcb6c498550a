"""Which windows decide to retrain, and what the step does about it."""

import pytest

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.decide import decide
from tests.support import between, day, evaluate_until, logs, write


@pytest.mark.parametrize(
    ("policy", "days"),
    [
        ({"every": "3d"}, [30, 31, 32, 33]),
        ({"every": "3d", "max_per_month": 0}, []),
        ({"when": [{"column": "heat", "metric": "mean", "upper": 65}]}, [32, 33]),
    ],
)
def test_a_schedule_a_cap_and_a_plain_rule(tmp_path, policy, days):
    frame = logs(34, 200)
    frame.loc[between(frame, 32), "heat"] += 8
    decisions = evaluate_until(write(tmp_path, frame, retrain={"dag_id": "mine"} | policy), 34).decisions
    assert decisions.query("action == 'retrain'")["window_start"].tolist() == list(map(day, days))


def test_without_airflow_a_decision_to_trigger_the_users_dag_is_only_advice(tmp_path, caplog):
    path = write(tmp_path, logs(32, 100), retrain={"dag_id": "mine", "every": "3d"})
    evaluate_until(path, 32, read=False)
    with open_context(load_monitor(path)) as context:
        assert decide(context, can_trigger_dags=False) == ("retrain", None)
        assert "only Airflow can trigger mine" in caplog.text
        assert context.store.retrains.all() == []
        assert decide(context).request.run_id == "driftloop__demo__20250206T0000"
        assert context.store.retrains.outcomes() == {day(31): "triggered"}
