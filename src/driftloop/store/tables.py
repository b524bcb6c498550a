"""The tables as the code uses them. The migrations create them, and a test checks that the two agree.

docs/tables.md explains the columns that the views show. The others are explained here.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text
from sqlalchemy.dialects import sqlite

SCHEMA = "driftloop"
metadata = sa.MetaData()


class Time(sa.TypeDecorator[datetime]):
    """A time in UTC, to the second. SQLite keeps it as text that sorts, and that BI tools can read."""

    impl = sa.DateTime(timezone=True).with_variant(
        sqlite.DATETIME(storage_format="%(year)04d-%(month)02d-%(day)02d %(hour)02d:%(minute)02d:%(second)02d"),
        "sqlite",
    )
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC).replace(microsecond=0)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def _key(name: str, column_type: type[sa.types.TypeEngine[Any]]) -> Column[Any]:
    """A column of the primary key."""
    return Column(name, column_type, primary_key=True, autoincrement=False)


def _table(name: str, *columns: Column[Any]) -> sa.Table:
    """A table whose primary key starts with the monitor's name."""
    return sa.Table(name, metadata, _key("monitor", Text), *columns)


def _partial_index(name: str, table: sa.Table, condition: sa.TextClause) -> sa.Index:
    return sa.Index(name, table.c.monitor, table.c.window_start, sqlite_where=condition, postgresql_where=condition)


# One row for each monitor. See records.MonitorRecord.
monitors = _table(
    "monitors",
    Column("timezone", Text),
    Column("window_seconds", Integer),
    Column("label", Text),
    Column("clock", Time),
    Column("live", Boolean),
    Column("stale_after", Time),
    Column("tracking_url", Text),
    Column("file", Text),
    Column("source", Text),
    Column("salt", Text),  # of the hashes that stand for personal values; no view shows it
    Column("load_history", LargeBinary),  # a LoadHistory, from which lateness is learnt
)

baselines = _table(
    "baselines",
    _key("baseline", Integer),
    Column("fingerprint", Text),
    Column("starts_at", Time),
    Column("reference_start", Time),
    Column("reference_end", Time),
    Column("origin", Text),  # a records.Origin
    Column("payload", LargeBinary),  # a Baseline
    Column("label_payload", LargeBinary),  # a LabelBaseline
    Column("labels_tried", Time),
    Column("hold_seconds", Integer),
    Column("delay_seconds", Integer),
    Column("witnesses", Text),  # a JSON list of the columns that checksums cover
)

# What the profile step measured in each window.
profiles = _table(
    "profiles",
    _key("window_start", Time),
    Column("window_end", Time),
    Column("baseline", Integer),
    Column("row_count", BigInteger),
    Column("labelled_count", BigInteger),
    Column("rows_census", Text),  # the checksum of the rows
    Column("labels_census", Text),  # the checksum of the labels
    Column("todo", Text),  # a records.Todo, or NULL when the window is done
    Column("problems", Text),  # a JSON object of the columns that are absent or retyped
    Column("profile", LargeBinary),  # a Profile
    Column("readings", LargeBinary),  # the MetricValues
    Column("outcomes", LargeBinary),  # the performance metrics, as MetricRows
    Column("prospect", LargeBinary),  # a RetrainProbe
    Column("sample", LargeBinary),  # always NULL; earlier releases kept rows in it
)

# The labels of the rows of one window (`window_start`) that count as arriving in another (`counted_in`).
evidence = _table(
    "evidence",
    _key("counted_in", Time),
    _key("window_start", Time),
    Column("payload", LargeBinary),  # an ArrivedLabels
)

validations = _table(
    "validations",
    _key("window_start", Time),
    _key("suite", Text),
    _key("expectation", Text),
    _key("column_name", Text),
    Column("success", Boolean),
    Column("observed", Double),
    Column("tolerance", Double),
    Column("reason", Text),
)

suite_results = _table(
    "suite_results",
    _key("window_start", Time),
    _key("column_name", Text),
    _key("expectation", Text),
    Column("success", Boolean),
    Column("sample_size", Integer),
    Column("unexpected_count", Integer),
    Column("observed", Double),
    Column("tolerance", Double),
    Column("reason", Text),
)

# What the evaluate step found in each window.
windows = _table(
    "windows",
    _key("window_start", Time),
    Column("window_end", Time),
    Column("baseline", Integer),
    Column("row_count", BigInteger),
    Column("label_coverage", Double),
    Column("status", Text),
    Column("reason", Text),
    Column("quiet", Boolean),  # whether it was in control
    Column("tracker", LargeBinary),  # the EvaluatorState after it
    Column("heat", LargeBinary),  # its cells of the heat map
    Column("published", Boolean),  # whether MLflow has its current results
)

metrics = _table(
    "metrics",
    _key("window_start", Time),
    _key("segment", Text),
    _key("column_name", Text),
    _key("metric", Text),
    Column("value", Double),
    Column("p_value", Double),
    Column("standard_error", Double),
    Column("center", Double),
    Column("lower_limit", Double),
    Column("upper_limit", Double),
    Column("status", Text),
    Column("reason", Text),
    Column("restated", Boolean),  # whether it is one that later labels replace
)

signals = _table(
    "signals",
    _key("window_start", Time),
    _key("segment", Text),
    _key("column_name", Text),
    _key("metric", Text),
    _key("rule", Text),
    Column("direction", Text),
    Column("status", Text),
    Column("value", Double),
    Column("center", Double),
    Column("lower_limit", Double),
    Column("upper_limit", Double),
)

incidents = _table(
    "incidents",
    _key("incident_id", Text),
    Column("opened_window", Time),
    Column("closed_window", Time),
    Column("estimated_start", Time),
    Column("last_off_window", Time),
    Column("kind", Text),
    Column("action", Text),
    Column("top_column", Text),
    Column("segment", Text),
    Column("summary", Text),
    Column("columns", Text),
    Column("segments", Text),
    Column("evidence", Text),
    Column("severity", Text),
    Column("resolution", Text),  # as the evaluator has it; the view lays a person's answer over it
    Column("subjects", Text),  # a JSON list of what it is about, by which a replay knows it again
    Column("unconfirmed", Boolean),  # a replay has gone back before its opening, and has not found it again yet
)

# What the evaluator saw happen to incidents. A replay rewrites these with their incident.
incident_events = _table(
    "incident_events",
    _key("incident_id", Text),
    _key("number", Integer),  # from 1, for each incident
    Column("window_start", Time),
    Column("event", Text),
    Column("note", Text),
)

# What people did about incidents. Rows are only ever added.
incident_responses = _table(
    "incident_responses",
    _key("incident_id", Text),
    _key("number", Integer),  # from 1, for each incident
    Column("window_start", Time),  # of the newest window that had been evaluated
    Column("response", Text),  # a records.Response
    Column("responded_at", Time),
    Column("actor", Text),
    Column("note", Text),
)

decisions = _table(
    "decisions",
    _key("window_start", Time),
    Column("action", Text),
    Column("reason", Text),
    Column("incident_id", Text),
)

retrains = _table(
    "retrains",
    _key("window_start", Time),
    Column("outcome", Text),
    Column("champion_version", Text),
    Column("challenger_version", Text),
    Column("champion_score", Double),
    Column("challenger_score", Double),
    Column("metric", Text),
    Column("reason", Text),
    Column("plan", Text),
    Column("measures", Text),
    Column("requested_at", Time),
    Column("updated_at", Time),
    Column("effective_at", Time),
    Column("settled_window", Time),
    Column("reviewed_until", Time),
    Column("published", Boolean),
)

# The messages that have been sent, to people and to MLflow. It has nothing to do with the severity `notice`.
notices = _table(
    "notices",
    _key("subject", Text),
    Column("state", Text),
    Column("sent_at", Time),
)

# Few windows are ever waiting, however long the history, so partial indexes find them quickly.
# A query must repeat an index's condition exactly for the planner to use it.
IS_WAITING = sa.text("todo IS NOT NULL")
IS_UNPUBLISHED = sa.text("NOT published")
_partial_index("profiles_todo", profiles, IS_WAITING)
_partial_index("windows_unpublished", windows, IS_UNPUBLISHED)
sa.Index("evidence_window", evidence.c.monitor, evidence.c.window_start)
