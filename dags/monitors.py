"""An Airflow DAG for each monitor file."""

from pathlib import Path

from driftloop.airflow import load_airflow_dags

globals().update(load_airflow_dags(Path(__file__).parent.parent / "include" / "monitors"))
