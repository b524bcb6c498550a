"""A monitor's YAML file, validated. Imports nothing heavy: Airflow parses DAGs with it."""

from driftloop.config.load import load_folder, load_monitor
from driftloop.config.monitor import Monitor

__all__ = ["Monitor", "load_folder", "load_monitor"]
