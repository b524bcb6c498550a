"""Writes a monitor's file for a log, with comments that say what was guessed."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from driftloop.config import Monitor
from driftloop.config.fields import format_duration
from driftloop.core.data import values
from driftloop.core.data.windows import DAY, HOUR, Window
from driftloop.core.tasks.registry import task_spec
from driftloop.errors import InputError
from driftloop.pipeline.onboarding import guess
from driftloop.pipeline.onboarding.guess import WEEK, ColumnsByRole
from driftloop.pipeline.onboarding.scaffold import MONITORS_FOLDER, copy_files
from driftloop.pipeline.sources import Sources
from driftloop.warehouse.connect import connect, from_environment
from driftloop.warehouse.counts import count_rows
from driftloop.warehouse.table import Table

_HEADER = "# Proposed from the log. Correct what is wrong; `driftloop check` then tests it."
_NO_MODEL = [
    "# No model output or label was recognised, so every column is a feature. If there is one, add:",
    "# model: {task: binary, score: COLUMN, prediction: COLUMN}",
    "# labels: {column: COLUMN}",
]
_NO_LABELS = ["# labels: {column: COLUMN, arrived_at: COLUMN}   # for performance and concept drift"]
_FOOTER = [
    "# notify: {url_env: DRIFT_NOTIFY_URL}   # an Apprise URL, such as slack://...",
    "# retrain: {trainer: ../train.py:train}   # needs model and labels; try `driftloop backtest` first",
]


def write_proposal(project: Path, name: str | None, source: dict[str, str], named_roles: ColumnsByRole) -> Path:
    """Add a proposed monitor to a project, which is made if need be. Returns the monitor's path."""
    folder = project / MONITORS_FOLDER
    name = name or _default_name(source)
    file = folder / f"{name}.yaml"
    if file.exists():
        raise InputError(f"{file} exists, and would be overwritten; choose another --name")
    relative_path = None
    if "path" in source:
        # The folder may not exist yet, so the log is read by its full path.
        full_path = Path(source["path"]).expanduser().absolute()
        source = source | {"path": str(full_path)}
        relative_path = os.path.relpath(full_path, folder)
    text = propose(name, source, named_roles, relative_path)
    copy_files(project, example=False)
    file.write_text(text, encoding="utf-8")
    return file


def _default_name(source: dict[str, str]) -> str:
    table_name = source.get("table", "").rpartition(".")[2]
    file_name = Path(source.get("path", "")).name.partition(".")[0]
    return re.sub(r"[^A-Za-z0-9]+", "_", table_name or file_name).strip("_") or "monitor"


def propose(name: str, source: dict[str, str], named_roles: ColumnsByRole, relative_path: str | None) -> str:
    """The text of a monitor for the log that `source` locates, whose path it gives as `relative_path`."""
    table = _read_table(_draft_monitor(name, source, timestamp=""))
    roles = guess.guess_roles(table, named_roles)
    with Sources(_draft_monitor(name, source, roles["timestamp"])) as sources:
        log = sources.log
        first_time, last_time = log.first_time(), log.last_time()
        if first_time is None or last_time is None:
            raise InputError(f"{table.title} has no rows with a time; fill it first")
        period = Window(first_time, last_time + timedelta(seconds=1))
        (row_count,) = count_rows(log, [period])
        classes = guess.guess_classes(table, log, period, roles)
    lines = [
        _HEADER,
        f"name: {_yaml_text(name)}",
        *_section("source", {**source, "path": relative_path, "timestamp": roles["timestamp"], "id": roles.get("id")}),
        *_model_lines(roles, classes),
        *_feature_lines(table, roles),
        *_time_lines(period, row_count),
        *_FOOTER,
    ]
    return "\n".join(lines) + "\n"


def _draft_monitor(name: str, source: dict[str, str], timestamp: str) -> Monitor:
    """Just enough of a monitor to read the log with."""
    draft = {"name": name, "source": source | {"timestamp": timestamp}, "window": "1d", "reference": "unused"}
    try:
        return Monitor.model_validate(draft)
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _read_table(monitor: Monitor) -> Table:
    """The log's table, with its first rows loaded."""
    with closing(connect(monitor, monitor.source, from_environment)) as engine:
        table = Table.at(engine, monitor, monitor.source)
        if not len(table.head):
            raise InputError(f"{table.title} has no rows; fill it first")
        return table


def _model_lines(roles: ColumnsByRole, classes: Sequence[str] | None) -> list[str]:
    """The `model` and `labels` sections, or comments that show how to write them."""
    if roles.keys().isdisjoint({"score", "prediction", "label"}):
        return _NO_MODEL
    task = guess.guess_task(roles, classes)
    spec = task_spec(task)
    model = {
        "task": task,
        "score": None if spec.score_per_class else roles.get("score"),
        "prediction": roles.get("prediction"),
        "version": roles.get("version"),
    }
    lines = _section("model", model)
    if spec.has_positive_class and classes and any(values.class_name(name) not in ("0", "1") for name in classes):
        lines.append(f"  positive: {_yaml_text(classes[-1])}   # a guess; the classes are {_yaml_list(classes)}")
    if "label" not in roles:
        return lines + _NO_LABELS
    return lines + _section("labels", {"column": roles["label"], "arrived_at": roles.get("arrived_at")})


def _feature_lines(table: Table, roles: ColumnsByRole) -> list[str]:
    features = guess.guess_features(table, roles)
    segment = guess.guess_segment(table, features) or "COLUMN"
    return [
        "# Every other column is watched. List only the model's inputs here if the log holds more:",
        f"# features: {_yaml_list(features)}",
        f"# segments: {_yaml_list([segment])}   # each level is also watched on its own",
    ]


def _time_lines(log_period: Window, row_count: int) -> list[str]:
    """The window, the time zone and the reference period."""
    log_length = max(log_period.end - log_period.start, HOUR)
    rows_per_day = row_count / (log_length / DAY)
    window = guess.guess_window(log_length, rows_per_day)
    reference = guess.guess_reference(log_period.start, log_length)
    lines = []
    if datetime.now(UTC) - log_period.end > WEEK:
        until = log_period.end + DAY
        lines.append(f"# The log has stopped, so give `driftloop run` --until {until:%F}; later windows are empty.")
    return [
        *lines,
        f"window: {format_duration(window)}   # about {rows_per_day * (window / DAY):,.0f} rows each",
        "timezone: UTC   # of the windows, and of times that have no zone",
        f"reference: {{start: {reference.start:%F}, end: {reference.end:%F}}}"
        f"   # a period when the model worked well; the log ends {log_period.end:%F}",
    ]


def _section(key: str, entries: Mapping[str, str | None]) -> list[str]:
    """The lines of a YAML mapping, without the entries that are None."""
    return [f"{key}:", *(f"  {name}: {_yaml_text(value)}" for name, value in entries.items() if value is not None)]


def _yaml_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_yaml_text, texts))}]"


def _yaml_text(text: str) -> str:
    """Text as a YAML scalar, quoted unless it can only be read as itself."""
    is_plain = re.fullmatch(r"[\w./][\w./*-]*", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text)
