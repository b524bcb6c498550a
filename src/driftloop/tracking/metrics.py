"""A monitor's headline metrics and decisions over time, in one MLflow run."""

import hashlib
import json
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, get_args

from driftloop.core.data.settings import Action
from driftloop.core.data.windows import EPOCH
from driftloop.tracking.client import Tracking, mlflow

PER_COLUMN = ("psi",)
PERFORMANCE = ("accuracy", "precision", "recall", "f1", "roc_auc", "log_loss", "brier", "mae", "rmse")
HEADLINE = (*PER_COLUMN, *PERFORMANCE, *(f"estimated_{name}" for name in PERFORMANCE))
ACTIONS: tuple[str, ...] = get_args(Action)
_MAX_COLUMNS = 200
_METRICS_A_BATCH, _TAGS_A_BATCH = 1000, 100


def metric_key(metric: str, column: str) -> str:
    """A legal MLflow key. A name that had to change carries a digest, so that two never collide."""
    if metric not in PER_COLUMN:
        return metric
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", column)[:200]
    return (
        f"{metric}/{plain}"
        if plain == column
        else f"{metric}/{plain}.{hashlib.sha256(column.encode()).hexdigest()[:8]}"
    )


def publish(tracking: Tracking, monitor: str, size: timedelta, windows: Sequence[Any], metrics: Sequence[Any]) -> str:
    """Returns the run's path in MLflow's pages.

    A point's step is its window's number since 1970 and its time the window's end, so sending twice adds nothing.
    """
    entities = mlflow.entities
    stamps = {
        w.window_start: (
            (w.window_end - EPOCH) // timedelta(milliseconds=1),
            round((w.window_start - EPOCH) / size + 0.01),
        )
        for w in windows
    }
    columns = set(sorted({row.column_name for row in metrics if row.metric in PER_COLUMN})[:_MAX_COLUMNS])
    points, tags = [], {"decision.codes": ", ".join(f"{code} {action}" for code, action in enumerate(ACTIONS))}
    for row in metrics:
        key = metric_key(row.metric, row.column_name)
        if row.metric not in PER_COLUMN or row.column_name in columns:
            points.append(entities.Metric(key, row.value, *stamps[row.window_start]))
            if row.metric in PER_COLUMN and key != f"{row.metric}/{row.column_name}":
                tags[f"column.{key}"] = row.column_name
    previous = "none"
    for window in windows:
        values = {
            "row_count": window.row_count,
            "label_coverage": window.label_coverage,
            "decision": ACTIONS.index(window.action),
        }
        values["alert"] = None if window.status == "not_evaluated" else window.status == "alert"
        points += [
            entities.Metric(k, float(v), *stamps[window.window_start]) for k, v in values.items() if v is not None
        ]
        if window.action != previous:
            tags[f"decision.{window.window_start:%Y-%m-%dT%H-%M}"] = f"{window.action}: {window.reason}"[:5000]
        previous = window.action
    with tracking.errors():
        run = tracking.run(monitor, "monitoring").info
        run_id = run.run_id
        for first in range(0, len(points), _METRICS_A_BATCH):
            tracking.client.log_batch(run_id, metrics=points[first : first + _METRICS_A_BATCH])
        listed = [entities.RunTag(*item) for item in tags.items()]
        for first in range(0, len(listed), _TAGS_A_BATCH):
            tracking.client.log_batch(run_id, tags=listed[first : first + _TAGS_A_BATCH])
        tracking.client.set_terminated(run_id)
    return f"experiments/{run.experiment_id}/runs/{run_id}"


def attach(tracking: Tracking, monitor: str, path: str, text: str) -> None:
    with tracking.errors(), tracking.fluent():
        tracking.client.log_text(tracking.run(monitor, "monitoring").info.run_id, text, path)


def publish_retrain(tracking: Tracking, monitor: str, key: str, record: Any) -> None:
    """In the run that holds its model."""
    scores = {name: getattr(record, name) for name in ("champion_score", "challenger_score")} | json.loads(
        record.measures or "{}"
    )
    facts = {
        name: getattr(record, name)
        for name in ("outcome", "reason", "metric", "champion_version", "challenger_version", "plan")
    }
    stamp = (record.requested_at - EPOCH) // timedelta(milliseconds=1)
    with tracking.errors():
        run_id = tracking.run(monitor, key).info.run_id
        points = [mlflow.entities.Metric(name, value, stamp, 0) for name, value in scores.items() if value is not None]
        tags = [mlflow.entities.RunTag(name, value[:5000]) for name, value in facts.items() if value is not None]
        tracking.client.log_batch(run_id, points, tags=tags)
        tracking.client.set_terminated(run_id, "FAILED" if record.outcome == "failed" else "FINISHED")
