"""Shows a broken monitor as an import error in Airflow. It is a DAG file of its own so that the rest still load."""

from pathlib import Path

from driftloop.airflow import check_monitors

check_monitors(Path(__file__).parent.parent / "include" / "monitors")
