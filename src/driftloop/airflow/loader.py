"""From a folder of monitor files to DAGs.

Airflow drops every DAG of a file that raises. So one file loads the valid monitors, and another raises for the rest.
"""

from pathlib import Path

from airflow.sdk import DAG

from driftloop.airflow.monitoring import monitoring_dag
from driftloop.airflow.schedules import problem_with
from driftloop.config import Monitor, load_folder
from driftloop.errors import InputError


def _load(folder: str | Path) -> tuple[list[Monitor], list[str]]:
    monitors, problems = load_folder(folder)
    found = [(monitor, problem_with(monitor)) for monitor in monitors]
    return [monitor for monitor, problem in found if not problem], problems + [
        problem for _, problem in found if problem
    ]


def load_airflow_dags(folder: str | Path) -> dict[str, DAG]:
    """A DAG for each valid monitor, by id. Add them to the DAG file's globals."""
    return {dag.dag_id: dag for dag in map(monitoring_dag, _load(folder)[0])}


def check_monitors(folder: str | Path) -> None:
    """Raise what is wrong with any monitor, for Airflow to show as an import error."""
    if problems := _load(folder)[1]:
        raise InputError("\n".join(problems))
