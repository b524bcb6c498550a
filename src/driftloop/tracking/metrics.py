"""What MLflow is shown: the points and tags of windows, incidents and retrains."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, get_args

from driftloop.core.data.settings import Action
from driftloop.core.data.windows import EPOCH
from driftloop.store.records import IncidentRecord, MetricPoint, WindowRecord
from driftloop.store.repository import pages
from driftloop.store.results import Results
from driftloop.store.retrains import RetrainRecord
from driftloop.tracking.client import Tracking
from driftloop.tracking.runs import Point, log_points, set_tags

_COLUMN_METRICS = ("psi",)
_MODEL_METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", "log_loss", "brier", "mae", "rmse")
_HEADLINE = (*_COLUMN_METRICS, *_MODEL_METRICS, *(f"estimated_{name}" for name in _MODEL_METRICS))  # all that are sent

_ACTIONS: tuple[Action, ...] = get_args(Action)  # a decision is charted as its position here
_DECISION_TAG = re.compile(r"decision\.\d{4}-")
_MAX_COLUMNS = 200
_MAX_COLUMN_NAME_LENGTH = 200  # within MLflow's limit for a key


class Content(NamedTuple):
    """What a run shows of some windows."""

    points: set[Point]
    tags: dict[str, str]


def headline_points(results: Results, windows: Sequence[WindowRecord]) -> list[MetricPoint]:
    """The stored metrics of these windows that MLflow is sent."""
    starts = [window.window_start for window in windows]
    return [point for page in pages(starts) for point in results.metric_points(page, _HEADLINE)]


def is_headline(key: str) -> bool:
    """Whether a key in MLflow is of a stored metric, and not of the window itself."""
    return key.partition("/")[0] in _HEADLINE


def content(
    windows: Sequence[WindowRecord], stored: Sequence[MetricPoint], size: timedelta, previous_action: Action
) -> Content:
    """The points and tags of consecutive windows of this size. `previous_action` is the decision before them.

    A point's step is its window's number since 1970 and its time the window's end, so sending twice adds nothing.
    """
    stored = _limit_columns(stored)
    values_by_start = {window.window_start: _window_values(window) for window in windows}
    for point in stored:
        values_by_start[point.window_start][metric_key(point.metric, point.column_name)] = point.value
    points = {
        Point(key, value, _milliseconds(window.window_end), step_of(window.window_start, size))
        for window in windows
        for key, value in values_by_start[window.window_start].items()
    }
    return Content(points, _column_tags(stored) | _decision_tags(windows, previous_action))


def decision_tag_names(names: Iterable[str]) -> set[str]:
    """Those that give the reason for one window's decision, and so go when it is restated."""
    return {name for name in names if _DECISION_TAG.match(name)}


def incident_tags(incidents: Sequence[IncidentRecord]) -> dict[str, str]:
    return {f"incident.{incident.incident_id}": f"{incident.standing}: {incident.summary}" for incident in incidents}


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
    points = [Point(name, value, timestamp, 0) for name, value in scores.items() if value is not None]
    with tracking.as_service_errors():
        if retrain.outcome == "requested" and not tracking.find_runs(monitor, key):
            return  # a first request has nothing to show, and the trainer may be creating the run at this moment
        run = tracking.find_or_create_run(monitor, key)
        log_points(tracking, run.run_id, points)
        set_tags(tracking, run.run_id, {name: fact for name, fact in facts.items() if fact is not None})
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
    """Keep the model's metrics, and those of each window's first columns in alphabetical order."""
    columns_seen: Counter[datetime] = Counter()
    kept = []
    for point in sorted(points):
        if point.metric in _COLUMN_METRICS:
            columns_seen[point.window_start] += 1
            if columns_seen[point.window_start] > _MAX_COLUMNS:
                continue
        kept.append(point)
    return kept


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


def _decision_tags(windows: Sequence[WindowRecord], previous_action: Action) -> dict[str, str]:
    """What the numbers of the `decision` metric mean, and the reason for each change of decision."""
    tags = {"decision.codes": ", ".join(f"{code} {action}" for code, action in enumerate(_ACTIONS))}
    for window in windows:
        if window.action != previous_action:
            tags[f"decision.{window.window_start:%Y-%m-%dT%H-%M}"] = f"{window.action}: {window.decision_reason}"
        previous_action = window.action
    return tags


def _milliseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(milliseconds=1)


def step_of(window_start: datetime, size: timedelta) -> int:
    """The window's number since 1970. Halves round up, so that windows offset by half their size stay distinct."""
    return round((window_start - EPOCH) / size + 0.01)
