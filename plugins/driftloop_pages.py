"""Adds Driftloop's pages to Airflow."""

from driftloop.airflow.plugin import DriftloopPlugin

__all__ = ["DriftloopPlugin"]
