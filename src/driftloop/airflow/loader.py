"""From a folder of monitor files to DAGs.

Airflow drops every DAG of a file that raises. So one file loads the valid monitors, and another raises for the rest.
"""

from pathlib import Path

from airflow.sdk import DAG

from driftloop.airflow.monitoring import monitoring_dag
from driftloop.airflow.schedules import schedule_problem
from driftloop.config import Monitor, load_folder
from driftloop.errors import InputError


def load_airflow_dags(folder: str | Path) -> dict[str, DAG]:
    """A DAG for each valid monitor, by id. Add them to the DAG file's globals."""
    monitors, _problems = _load_schedulable(folder)
    dags = [monitoring_dag(monitor) for monitor in monitors]
    return {dag.dag_id: dag for dag in dags}


def check_monitors(folder: str | Path) -> None:
    """Raise what is wrong with any monitor, for Airflow to show as an import error."""
    _monitors, problems = _load_schedulable(folder)
    if problems:
        raise InputError("\n".join(problems))


def _load_schedulable(folder: str | Path) -> tuple[list[Monitor], list[str]]:
    """The monitors that Airflow can schedule, and what is wrong with each of the other files."""
    monitors, problems = load_folder(folder)
    schedulable = []
    for monitor in monitors:
        if problem := schedule_problem(monitor):
            problems.append(problem)
        else:
            schedulable.append(monitor)
    return schedulable, problems
