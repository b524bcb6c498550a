"""The demo's scenario: serve the first model and run the monitor, then serve the new champion and run it again.

It is run as a child process, since Airflow takes over the logging of whatever imports it.
"""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from driftloop.config import load_monitor
from driftloop.demo import simulation
from driftloop.demo.project import ModelServer
from driftloop.local_services import has_airflow
from driftloop.pipeline.context import open_context
from driftloop.pipeline.onboarding.scaffold import EXAMPLE_MONITOR, MONITORS_FOLDER
from driftloop.pipeline.run import run

if TYPE_CHECKING:
    from airflow.models import DagRun
    from airflow.sdk import DAG

STAGE_PREFIX = "@stage "  # marks the lines of output that the parent process shows


def run_scenario(project: Path) -> None:
    """Run the scenario in a new copy of the example project, through Airflow if it is installed."""
    monitor = load_monitor(project / EXAMPLE_MONITOR)
    server = ModelServer(project, days=simulation.LAST_DAY)
    if has_airflow():
        _announce("Preparing Airflow")
        from airflow.utils.db import initdb

        initdb()
    _announce("Training the first model and writing its logs")
    with open_context(monitor) as context:
        first_version = context.registry.register(server.train_first_model(), monitor.name, "first")
        context.registry.set_alias(first_version)
    for day in (simulation.FIRST_RUN_DAY, simulation.LAST_DAY):
        until = server.midnight(day)
        with open_context(monitor) as context:
            version = context.registry.champion() or first_version
            server.serve(context.registry.load(version), version, until)
            if has_airflow():
                _run_in_airflow(project, until)
            else:
                _announce("Running the pipeline")
                run(context, until)


def _run_in_airflow(project: Path, until: datetime) -> None:
    """Run the monitor's DAG, and then any retraining that it triggers, which `dag.test` would only queue."""
    from driftloop.airflow import load_airflow_dags, retraining_airflow_dag

    monitors = project / MONITORS_FOLDER
    (monitoring_dag,) = load_airflow_dags(monitors).values()
    dag_run = _run_dag(monitoring_dag, project / "dags" / "monitors.py", {"until": until.isoformat()})
    decide = dag_run.get_task_instance("decide")
    retraining_conf = decide.xcom_pull("decide", key="conf") if decide else None
    if retraining_conf:
        _run_dag(retraining_airflow_dag(monitors), project / "dags" / "retrain.py", retraining_conf)


def _run_dag(dag: "DAG", dag_file: Path, conf: dict[str, str]) -> "DagRun":
    _announce(f"Running the DAG {dag.dag_id}")
    dag.fileloc = str(dag_file)
    dag_run = dag.test(run_conf=conf)
    if dag_run.state != "success":
        raise SystemExit(f"{dag.dag_id} failed")
    return dag_run


def _announce(stage: str) -> None:
    # Airflow replaces sys.stdout.
    print(f"{STAGE_PREFIX}{stage}", file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    run_scenario(Path(sys.argv[1]))
