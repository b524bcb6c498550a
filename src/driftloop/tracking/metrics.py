"""Copies results to MLflow: a monitor's metrics and decisions over time in one run, and each retrain in its own."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import get_args

from driftloop.core.data.settings import Action
from driftloop.core.data.windows import EPOCH
from driftloop.store.records import IncidentRecord, MetricPoint, WindowRecord
from driftloop.store.retrains import RetrainRecord
from driftloop.tracking.client import Tracking, mlflow

_COLUMN_METRICS = ("psi",)
_MODEL_METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", "log_loss", "brier", "mae", "rmse")
HEADLINE = (*_COLUMN_METRICS, *_MODEL_METRICS, *(f"estimated_{name}" for name in _MODEL_METRICS))  # all that are sent

_ACTIONS: tuple[Action, ...] = get_args(Action)  # a decision is charted as its position here
_MONITORING_RUN = "monitoring"
_MAX_COLUMNS = 200
# These keep within MLflow's limits.
_METRICS_PER_BATCH = 1000
_TAGS_PER_BATCH = 100
_MAX_TAG_LENGTH = 5000
_MAX_COLUMN_NAME_LENGTH = 200


def publish(
    tracking: Tracking, monitor: str, size: timedelta, windows: Sequence[WindowRecord], points: Sequence[MetricPoint]
) -> str:
    """Send windows of this size with their metrics. Returns the path of the monitor's run in MLflow's pages.

    A point's step is its window's number since 1970 and its time the window's end, so sending twice adds nothing.
    """
    points = _limit_columns(points)
    values_by_start = {window.window_start: _window_values(window) for window in windows}
    for point in points:
        values_by_start[point.window_start][metric_key(point.metric, point.column_name)] = point.value
    metrics = [
        mlflow.entities.Metric(key, value, _milliseconds(window.window_end), _step(window.window_start, size))
        for window in windows
        for key, value in values_by_start[window.window_start].items()
    ]
    with tracking.as_service_errors():
        run = tracking.find_or_create_run(monitor, _MONITORING_RUN)
        _log(tracking, run.run_id, metrics, tags=_column_tags(points) | _decision_tags(windows))
        tracking.client.set_terminated(run.run_id)
    return f"experiments/{run.experiment_id}/runs/{run.run_id}"


def publish_incidents(tracking: Tracking, monitor: str, incidents: Sequence[IncidentRecord]) -> None:
    """Give the monitor's run a tag for each incident, in place of any that it has."""
    tags = {
        f"incident.{incident.incident_id}": f"{incident.standing}: {incident.summary}"[:_MAX_TAG_LENGTH]
        for incident in incidents
    }
    with tracking.as_service_errors():
        run = tracking.find_or_create_run(monitor, _MONITORING_RUN)
        _log(tracking, run.run_id, [], tags)


def attach(tracking: Tracking, monitor: str, path: str, text: str) -> None:
    """Save text as an artifact of the monitor's run."""
    with tracking.as_service_errors(), tracking.as_global_address():
        run = tracking.find_or_create_run(monitor, _MONITORING_RUN)
        tracking.client.log_text(run.run_id, text, path)


def publish_retrain(tracking: Tracking, monitor: str, key: str, retrain: RetrainRecord) -> None:
    """Send a retrain's outcome and scores to the run with its key, which also holds its model."""
    scores = {
        "champion_score": retrain.champion_score,
        "challenger_score": retrain.challenger_score,
        **json.loads(retrain.measures or "{}"),
    }
    facts = {
        "outcome": retrain.outcome,
        "reason": retrain.reason,
        "metric": retrain.metric,
        "champion_version": retrain.champion_version,
        "challenger_version": retrain.challenger_version,
        "plan": retrain.plan,
    }
    timestamp = _milliseconds(retrain.requested_at)
    metrics = [mlflow.entities.Metric(name, value, timestamp, 0) for name, value in scores.items() if value is not None]
    tags = {name: fact[:_MAX_TAG_LENGTH] for name, fact in facts.items() if fact is not None}
    with tracking.as_service_errors():
        run = tracking.find_or_create_run(monitor, key)
        _log(tracking, run.run_id, metrics, tags)
        tracking.client.set_terminated(run.run_id, "FAILED" if retrain.outcome == "failed" else "FINISHED")


def metric_key(metric: str, column: str) -> str:
    """A legal MLflow key. A column's name that had to change carries a digest, so that two never collide."""
    if metric not in _COLUMN_METRICS:
        return metric
    legal_name = re.sub(r"[^A-Za-z0-9_-]", "_", column)[:_MAX_COLUMN_NAME_LENGTH]
    if legal_name == column:
        return f"{metric}/{column}"
    digest = hashlib.sha256(column.encode()).hexdigest()[:8]
    return f"{metric}/{legal_name}.{digest}"


def _limit_columns(points: Sequence[MetricPoint]) -> list[MetricPoint]:
    """Keep the model's metrics, and those of the first columns in alphabetical order."""
    columns = sorted({point.column_name for point in points if point.metric in _COLUMN_METRICS})
    kept = set(columns[:_MAX_COLUMNS])
    return [point for point in points if point.metric not in _COLUMN_METRICS or point.column_name in kept]


def _window_values(window: WindowRecord) -> dict[str, float]:
    """The metrics that describe the window itself."""
    values = {"row_count": float(window.row_count), "decision": float(_ACTIONS.index(window.action))}
    if window.label_coverage is not None:
        values["label_coverage"] = window.label_coverage
    if window.status != "not_evaluated":
        values["alert"] = 1.0 if window.status == "alert" else 0.0
    return values


def _column_tags(points: Sequence[MetricPoint]) -> dict[str, str]:
    """The real name of each column whose key does not show it."""
    tags = {}
    for metric, column in {(point.metric, point.column_name) for point in points if point.metric in _COLUMN_METRICS}:
        key = metric_key(metric, column)
        if key != f"{metric}/{column}":
            tags[f"column.{key}"] = column
    return tags


def _decision_tags(windows: Sequence[WindowRecord]) -> dict[str, str]:
    """What the numbers of the `decision` metric mean, and the reason for each change of decision."""
    tags = {"decision.codes": ", ".join(f"{code} {action}" for code, action in enumerate(_ACTIONS))}
    previous_action = "none"
    for window in windows:
        if window.action != previous_action:
            text = f"{window.action}: {window.decision_reason}"
            tags[f"decision.{window.window_start:%Y-%m-%dT%H-%M}"] = text[:_MAX_TAG_LENGTH]
        previous_action = window.action
    return tags


def _log(tracking: Tracking, run_id: str, metrics: list[mlflow.entities.Metric], tags: Mapping[str, str]) -> None:
    for first in range(0, len(metrics), _METRICS_PER_BATCH):
        tracking.client.log_batch(run_id, metrics=metrics[first : first + _METRICS_PER_BATCH])
    run_tags = [mlflow.entities.RunTag(name, text) for name, text in tags.items()]
    for first in range(0, len(run_tags), _TAGS_PER_BATCH):
        tracking.client.log_batch(run_id, tags=run_tags[first : first + _TAGS_PER_BATCH])


def _milliseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


def _step(window_start: datetime, size: timedelta) -> int:
    """The window's number since 1970. Halves round up, so that windows offset by half their size stay distinct."""
    return round((window_start - EPOCH) / size + 0.01)
