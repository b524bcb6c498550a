"""Looks at a log, and writes a monitor for it that says what was guessed."""

import json
import re
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from driftloop.config import Monitor
from driftloop.core.data import values
from driftloop.core.data.windows import DAY, HOUR, Window
from driftloop.core.profiling import column_types
from driftloop.errors import InputError, nearest
from driftloop.pipeline.sources import Sources
from driftloop.warehouse import checksums
from driftloop.warehouse.connect import connect, from_environment
from driftloop.warehouse.table import Table

# Tried in this order, each on the columns that are left.
_NAMES = {
    "version": r"(model_?)?version",
    "score": r"(.*_)?(score|proba|probability|prob|confidence)",
    "prediction": r"(.*_)?(prediction|pred|predicted|forecast)|y_?hat|predicted_.*",
    "label": r"(.*_)?(label|target|truth|outcome|actual)|y|y_true|class|actual_.*",
    "id": r"id|(request|prediction|row|event)_?id|uuid",
}
_LATER = r"label|arriv|confirm|outcome|resolv|known|updated"
_WEEK = 7 * DAY


def propose(name: str, source: dict[str, str], given: dict[str, str], path: str | None) -> str:
    """A monitor's text. `given` are the roles that the user has named, and `path` is how it should spell the log's."""
    table = _table(_draft(name, source | {"timestamp": ""}))
    for role, column in given.items():
        if table.find(column) is None:
            raise InputError(f"--{role} is {column!r}, but there is no such column. {nearest(column, table.names)}")
    roles = _roles(table, {role: table.find(column) or "" for role, column in given.items()})
    with Sources(_draft(name, source | {"timestamp": roles["timestamp"]})) as sources:
        first, last = sources.log.edge(), sources.log.edge("MAX")
        if first is None or last is None:
            raise InputError(f"{table.title} has no rows with a time; fill it first")
        span = Window(first, last + timedelta(seconds=1))
        (rows,) = checksums.rows(sources.log, [span])
        outcome = roles.get("label") or roles.get("prediction") or ""
        measured = (
            outcome and column_types.is_numeric(table.head[outcome], True) and len(table.head[outcome].unique()) > 20
        )
        seen = checksums.levels(sources.log, [span], outcome)[0] if outcome and not measured else {}
    classes = sorted(filter(None, seen)) if outcome and not measured and len(seen) <= 21 else None
    lines = ["# Proposed from the log. Correct what is wrong; `driftloop check` then tests it.", f"name: {_text(name)}"]
    lines += _section("source", source | {"path": path, "timestamp": roles["timestamp"], "id": roles.get("id")})
    return "\n".join([*lines, *_model(roles, classes), *_features(table, roles), *_times(span, rows), *_MORE, ""])


_MORE = (
    "# notify: {url_env: DRIFT_NOTIFY_URL}   # an Apprise URL, such as slack://...",
    "# retrain: {trainer: ../train.py:train}   # needs model and labels; try `driftloop backtest` first",
)


def _draft(name: str, source: dict[str, str]) -> Monitor:
    try:
        return Monitor.model_validate({"name": name, "source": source, "window": "1d", "reference": "unused"})
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _table(monitor: Monitor) -> Table:
    with closing(connect(monitor, monitor.source, from_environment)) as engine:
        table = Table.at(engine, monitor, monitor.source)
        if not len(table.head):
            raise InputError(f"{table.title} has no rows; fill it first")
        return table


def _roles(table: Table, roles: dict[str, str]) -> dict[str, str]:
    times = [name for name in table.names if name not in roles.values() and column_types.is_time(table.head[name])]
    later = [name for name in times if re.search(_LATER, name, re.IGNORECASE)]
    if "timestamp" not in roles:
        if not times:
            raise InputError(
                f"no column of {table.title} holds times; name it with --timestamp, from {', '.join(table.names[:30])}"
            )
        roles["timestamp"] = min(times, key=later.__contains__)
    for role, pattern in _NAMES.items():
        free = (name for name in table.names if name not in (*roles.values(), *times))
        if role not in roles and (found := next((n for n in free if re.fullmatch(pattern, _plain(n))), None)):
            roles[role] = found
    # A feature may be called credit_score; the model's own is a probability.
    if (
        "score" in roles
        and _plain(roles["score"]) != "score"
        and (values.numbers(table.head[roles["score"]])[0] > 1).any()
    ):
        del roles["score"]
    if "label" in roles and (later := [name for name in later if name != roles["timestamp"]]):
        roles["arrived_at"] = later[0]
    return roles


def _plain(name: str) -> str:
    return "_".join(name.lower().split())


def _text(value: Any) -> str:
    plain = re.fullmatch(r"[\w./*][\w./*-]*", str(value)) and not re.match(r"(?i)null$|\*", str(value))
    return str(value) if plain else json.dumps(value)


def _list(names: Iterable[str]) -> str:
    return f"[{', '.join(map(_text, names))}]"


def _section(key: str, entries: dict[str, Any]) -> list[str]:
    return [f"{key}:", *(f"  {name}: {_text(value)}" for name, value in entries.items() if value is not None)]


def _model(roles: dict[str, str], classes: list[str] | None) -> list[str]:
    labels = (
        _section("labels", {"column": roles["label"], "arrived_at": roles.get("arrived_at")})
        if "label" in roles
        else []
    )
    if not roles.keys() & {"score", "prediction", "label"}:
        return ["# No model output or label was recognised, so every column is a feature. If there is one, add:",
                "# model: {task: binary, score: COLUMN, prediction: COLUMN}", "# labels: {column: COLUMN}"]  # fmt: skip
    binary = len(classes) <= 2 if classes is not None else not roles.keys() & {"label", "prediction"}
    task = "binary" if binary else "multiclass" if classes else "regression"
    model = {"task": task, "score": None if task == "multiclass" else roles.get("score")}
    model |= {role: roles.get(role) for role in ("prediction", "version")}
    lines = _section("model", model)
    if binary and classes and not {values.class_name(name) for name in classes} <= {"0", "1"}:
        lines.append(f"  positive: {_text(classes[-1])}   # a guess; the classes are {_list(classes)}")
    return lines + (labels or ["# labels: {column: COLUMN, arrived_at: COLUMN}   # for performance and concept drift"])


def _features(table: Table, roles: dict[str, str]) -> list[str]:
    others = [name for name in table.names if name not in roles.values() and values.is_scalar(table.head[name].type)]
    others = [name for name in others if not column_types.is_time(table.head[name])]
    text = [name for name in others if not column_types.is_numeric(table.head[name], table.is_untyped(name))]
    few = [name for name in text if 2 <= len(table.head[name].unique()) <= 8]
    return [
        "# Every other column is watched. List only the model's inputs here if the log holds more:",
        f"# features: {_list(others)}",
        f"# segments: {_list(few[:1]) if few else '[COLUMN]'}   # each level is also watched on its own",
    ]


def _times(span: Window, rows: int) -> list[str]:
    length = max(span.end - span.start, HOUR)
    a_day = rows / (length / DAY)
    window, size = (
        ("1h", HOUR) if length < 2 * _WEEK and a_day >= 500 else ("1d", DAY) if a_day >= 20 else ("1w", _WEEK)
    )
    # A whole year shows the seasons; eight weeks, the days of the week.
    wanted = 52 * _WEEK if length > 100 * _WEEK else 8 * max(_WEEK, size) if length > 12 * _WEEK else length / 2
    start = datetime.combine(span.start.date(), datetime.min.time())
    end = start + max(wanted // DAY, 1) * DAY
    past = f"# The log has stopped, so give `driftloop run` --until {span.end + DAY:%F}; later windows are empty."
    return [
        *([past] if datetime.now(UTC) - span.end > _WEEK else []),
        f"window: {window}   # about {a_day * (size / DAY):,.0f} rows each",
        "timezone: UTC   # of the windows, and of times that have no zone",
        f"reference: {{start: {start:%F}, end: {end:%F}}}   # a period when the model worked well; "
        f"the log ends {span.end:%F}",
    ]
