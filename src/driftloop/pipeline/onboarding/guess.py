"""Guesses a monitor's settings from a log: its columns' roles, the task, the window and the reference period."""

import re
from collections.abc import Sequence
from datetime import datetime, time, timedelta

from driftloop.core.data import values
from driftloop.core.data.windows import DAY, HOUR, Window
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.tasks.registry import TaskName
from driftloop.errors import InputError, nearest
from driftloop.warehouse.counts import count_levels
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table

# The column that has each role, such as {"timestamp": "ts", "label": "churned"}.
ColumnsByRole = dict[str, str]

WEEK = 7 * DAY
# Tried in this order, each on the columns that have no role yet.
_NAME_PATTERNS = {
    "version": r"(model_?)?version",
    "score": r"(.*_)?(score|proba|probability|prob|confidence)",
    "prediction": r"(.*_)?(prediction|pred|predicted|forecast)|y_?hat|predicted_.*",
    "label": r"(.*_)?(label|target|truth|outcome|actual)|y|y_true|class|actual_.*",
    "id": r"id|(request|prediction|row|event)_?id|uuid",
}
# A time with such a name probably says when the label arrived, and not when the prediction was made.
_ARRIVAL_NAME = re.compile(r"label|arriv|confirm|outcome|resolv|known|updated", re.IGNORECASE)
_MAX_CLASSES = 20
_MAX_SEGMENT_LEVELS = 8
_MIN_DAILY_ROWS_FOR_HOURS = 500
_MIN_DAILY_ROWS_FOR_DAYS = 20


def guess_roles(table: Table, named: ColumnsByRole) -> ColumnsByRole:
    """Add to the roles that the user has named those that the columns' names and types suggest."""
    roles = {role: _find_column(table, role, name) for role, name in named.items()}
    times = [name for name in table.names if name not in roles.values() and values.is_time(table.head[name])]
    if "timestamp" not in roles:
        roles["timestamp"] = _guess_timestamp(table, times)
    _assign_by_name(roles, [name for name in table.names if name not in times])
    if "score" in roles and not _is_model_score(table, roles["score"]):
        del roles["score"]
    if "label" in roles and (arrival := _guess_arrival(times, roles["timestamp"])):
        roles["arrived_at"] = arrival
    return roles


def _find_column(table: Table, role: str, name: str) -> str:
    """The table's own spelling of a column that the user has named."""
    column = table.find(name)
    if column is None:
        raise InputError(f"--{role} is {name!r}, but there is no such column. {nearest(name, table.names)}")
    return column


def _guess_timestamp(table: Table, times: Sequence[str]) -> str:
    if not times:
        choices = ", ".join(table.names[:30])
        raise InputError(f"no column of {table.title} holds times; name it with --timestamp, from {choices}")
    return next((name for name in times if not _ARRIVAL_NAME.search(name)), times[0])


def _guess_arrival(times: Sequence[str], timestamp: str) -> str | None:
    return next((name for name in times if name != timestamp and _ARRIVAL_NAME.search(name)), None)


def _assign_by_name(roles: ColumnsByRole, candidates: Sequence[str]) -> None:
    """Give each role that has no column yet the first free candidate whose name fits it."""
    for role, pattern in _NAME_PATTERNS.items():
        free = [name for name in candidates if name not in roles.values()]
        fitting = [name for name in free if re.fullmatch(pattern, values.normalise_name(name))]
        if role not in roles and fitting:
            roles[role] = fitting[0]


def _is_model_score(table: Table, name: str) -> bool:
    """A feature may be called credit_score. The model's own score is called just that, or is a probability."""
    if values.normalise_name(name) == "score":
        return True
    numbers, _ = values.numbers(table.head[name])
    return not (numbers > 1).any()


def guess_classes(table: Table, log: PredictionLog, period: Window, roles: ColumnsByRole) -> list[str] | None:
    """The levels of the label, or else of the prediction. None if there is neither, or it has too many."""
    outcome = roles.get("label") or roles.get("prediction")
    if outcome is None:
        return None
    first_values = table.head[outcome]
    if NumericColumn.accepts(first_values, untyped=True) and len(first_values.unique()) > _MAX_CLASSES:
        return None  # this saves counting a regression's every value
    (counts,) = count_levels(log, [period], outcome)
    if len(counts) > _MAX_CLASSES + 1:  # one more may stand for missing values
        return None
    return sorted(level for level in counts if level)


def guess_task(roles: ColumnsByRole, classes: Sequence[str] | None) -> TaskName:
    if classes is not None:
        return "binary" if len(classes) <= 2 else "multiclass"
    has_only_a_score = "label" not in roles and "prediction" not in roles
    return "binary" if has_only_a_score else "regression"


def guess_features(table: Table, roles: ColumnsByRole) -> list[str]:
    """The columns of numbers or text that have no role and are not times."""
    free = [name for name in table.names if name not in roles.values()]
    return [name for name in free if values.is_scalar(table.head[name].type) and not values.is_time(table.head[name])]


def guess_segment(table: Table, features: Sequence[str]) -> str | None:
    """The first feature of text with only a few levels."""
    for name in features:
        is_text = not NumericColumn.accepts(table.head[name], table.is_untyped(name))
        if is_text and 2 <= len(table.head[name].unique()) <= _MAX_SEGMENT_LEVELS:
            return name
    return None


def guess_window(log_length: timedelta, rows_per_day: float) -> timedelta:
    """Days, unless the log is short and busy enough for hours, or so sparse that it needs weeks."""
    if log_length < 2 * WEEK and rows_per_day >= _MIN_DAILY_ROWS_FOR_HOURS:
        return HOUR
    return DAY if rows_per_day >= _MIN_DAILY_ROWS_FOR_DAYS else WEEK


def guess_reference(log_start: datetime, log_length: timedelta) -> Window:
    """Whole days from the log's first, as far as the log can spare them."""
    if log_length > 100 * WEEK:
        length = 52 * WEEK  # shows the seasons
    elif log_length > 12 * WEEK:
        length = 8 * WEEK  # shows the days of the week
    else:
        length = log_length / 2
    start = datetime.combine(log_start.date(), time())
    return Window(start, start + max(length // DAY, 1) * DAY)
