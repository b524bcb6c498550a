"""The DAGs' tasks follow the declared steps. They are parsed in a child process, as Airflow takes over logging."""

import json
import os
import subprocess
import sys

import pytest

from driftloop.pipeline.run import MONITORING_STEPS, RETRAINING_STEPS
from tests.support import LABELS, MODEL, write

pytestmark = pytest.mark.xdist_group("dag structure")
DESCRIBE_DAGS = """
import json, pathlib, sys
from driftloop.airflow import load_airflow_dags, retraining_airflow_dag

def describe(task):
    return {"upstream": sorted(task.upstream_task_ids), "pool": task.pool, "trigger_rule": task.trigger_rule}

folder = pathlib.Path(sys.argv[1])
dags = [*load_airflow_dags(folder).values(), retraining_airflow_dag(folder)]
parsed = {dag.dag_id: {task.task_id: describe(task) for task in dag.tasks} for dag in dags}
(folder / "parsed.json").write_text(json.dumps(parsed | {"modules": list(sys.modules)}))
"""


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitors")
    source = {"path": "log.parquet", "timestamp": "ts", "pool": "warehouse"}
    gated = write(folder, name="gated", source=source, model=MODEL, labels=LABELS, retrain={"trainer": "fit.py:train"})
    gated.rename(folder / "gated.yaml")
    write(folder, name="plain", source=source)
    environment = os.environ | {"AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow"))}
    subprocess.run([sys.executable, "-c", DESCRIBE_DAGS, folder], env=environment, check=True)
    return json.loads((folder / "parsed.json").read_text())


def test_each_monitoring_task_follows_the_step_that_is_declared(parsed):
    upstream = {step.name: parsed["driftloop_gated"][step.name]["upstream"] for step in MONITORING_STEPS}
    assert upstream == {step.name: [step.follows.name] if step.follows else [] for step in MONITORING_STEPS}


def test_only_a_gated_monitor_is_reviewed(parsed):
    assert set(parsed["driftloop_gated"]) - set(parsed["driftloop_plain"]) == {"review", "ask_approval"}


def test_the_tasks_that_read_the_warehouse_take_its_pool(parsed):
    def pooled(dag_id):
        return {task_id for task_id, task in parsed[dag_id].items() if task["pool"] == "warehouse"}

    assert pooled("driftloop_plain") == {"profile", "evaluate"}
    assert pooled("driftloop_gated") == {"profile", "evaluate", "review", "decide"}


def test_approval_stands_between_the_retraining_steps_and_a_failure_is_reported_too(parsed):
    tasks = parsed["driftloop-retrain"]
    challenge, report = (step.name for step in RETRAINING_STEPS)
    upstream = {task_id: task["upstream"] for task_id, task in tasks.items()}
    assert upstream == {challenge: [], "approve": [challenge], "promote": ["approve"], report: ["promote"]}
    assert tasks[report]["trigger_rule"].startswith("all_done")


def test_parsing_loads_no_step_and_no_numpy(parsed):
    assert "driftloop.pipeline.run" in parsed["modules"]
    assert not {"driftloop.pipeline.steps", "driftloop.pipeline.context", "numpy"} & set(parsed["modules"])
