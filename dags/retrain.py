"""The Airflow DAG that monitors trigger to retrain."""

from pathlib import Path

from driftloop.airflow import retraining_airflow_dag

dag = retraining_airflow_dag(Path(__file__).parent.parent / "include" / "monitors")
