"""The demo's two acts. It is run as a child process, since Airflow takes over the logging of whatever imports it."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from driftloop.config import load_monitor
from driftloop.demo import world
from driftloop.demo.project import MONITOR, Courier
from driftloop.local_services import has_airflow
from driftloop.pipeline.context import open_context
from driftloop.pipeline.run import run

STAGE = "@stage "


def stage(text: str) -> None:
    print(f"{STAGE}{text}", file=sys.__stdout__, flush=True)


def in_airflow(project: Path, until: datetime) -> None:
    """The monitor's DAG, then the run that it triggers; `dag.test` creates that one but does not execute it."""
    from driftloop.airflow import load_airflow_dags, retraining_airflow_dag

    def execute(dag: Any, conf: dict[str, Any]) -> Any:
        stage(f"Running the DAG {dag.dag_id}")
        dag.fileloc = str(project / "dags" / ("monitors.py" if "until" in conf else "retrain.py"))
        if (dag_run := dag.test(run_conf=conf)).state != "success":
            raise SystemExit(f"{dag.dag_id} failed")
        return dag_run

    (monitoring,) = load_airflow_dags(project / MONITOR.parent).values()
    dag_run = execute(monitoring, {"until": until.isoformat()})
    if conf := dag_run.get_task_instance("decide").xcom_pull("decide", key="conf"):
        execute(retraining_airflow_dag(project / MONITOR.parent), conf)


def play(project: Path) -> None:
    monitor, courier = load_monitor(project / MONITOR), Courier(project, world.DAYS)
    if has_airflow():
        stage("Preparing Airflow")
        from airflow.utils.db import initdb

        initdb()
    stage("Training the first model and writing its logs")
    with open_context(monitor) as context:
        context.sources.registry.set_alias(
            context.sources.registry.register(courier.first_model(), monitor.name, "first")
        )
    for day in (world.NOTICED_BY, world.DAYS):
        with open_context(monitor) as context:
            version = context.sources.registry.champion() or ""
            courier.serve(context.sources.registry.load(version), version, courier.day(day))
            if has_airflow():
                in_airflow(project, courier.day(day))
            else:
                stage("Running the pipeline")
                run(context, courier.day(day))


if __name__ == "__main__":
    play(Path(sys.argv[1]))
