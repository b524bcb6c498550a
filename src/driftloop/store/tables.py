"""The tables as the code uses them. The migrations create them; a test holds the two together."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, Text
from sqlalchemy.dialects import sqlite

SCHEMA = "driftloop"
metadata = sa.MetaData()


class Time(sa.TypeDecorator[datetime]):
    """UTC. SQLite keeps it as text that sorts, and that its date functions and BI tools read."""

    impl = sa.DateTime(timezone=True).with_variant(
        sqlite.DATETIME(storage_format="%(year)04d-%(month)02d-%(day)02d %(hour)02d:%(minute)02d:%(second)02d"),
        "sqlite",
    )
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(UTC).replace(microsecond=0)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _table(name: str, keys: dict[str, Any], /, **columns: Any) -> sa.Table:
    primary = [
        Column(key, kind, primary_key=True, autoincrement=False) for key, kind in ({"monitor": Text} | keys).items()
    ]
    return sa.Table(name, metadata, *primary, *(Column(key, kind) for key, kind in columns.items()))


_WINDOW: dict[str, Any] = {"window_start": Time}
_SERIES = _WINDOW | {"segment": Text, "column_name": Text, "metric": Text}
_LIMITS = {"center": Double, "lower_limit": Double, "upper_limit": Double}

monitors = _table(
    "monitors", {},
    timezone=Text, window_seconds=Integer, label=Text, clock=Time, live=Boolean, stale_after=Time, tracking_url=Text,
)  # fmt: skip
baselines = _table(
    "baselines",
    {"baseline": Integer},
    fingerprint=Text,
    starts_at=Time,
    reference_start=Time,
    reference_end=Time,
    origin=Text,
    payload=LargeBinary,
    label_payload=LargeBinary,
    labels_tried=Time,
    hold_seconds=Integer,
    delay_seconds=Integer,
    witnesses=Text,
)
profiles = _table(
    "profiles", _WINDOW,
    window_end=Time, baseline=Integer, row_count=sa.BigInteger, labelled_count=sa.BigInteger,
    rows_census=Text, labels_census=Text, todo=Text, problems=Text,
    profile=LargeBinary, readings=LargeBinary, outcomes=LargeBinary, prospect=LargeBinary, sample=LargeBinary,
)  # fmt: skip
evidence = _table("evidence", {"counted_in": Time} | _WINDOW, payload=LargeBinary)
validations = _table(
    "validations", _WINDOW | {"suite": Text, "expectation": Text, "column_name": Text},
    success=Boolean, observed=Double, tolerance=Double, reason=Text,
)  # fmt: skip
windows = _table(
    "windows", _WINDOW,
    window_end=Time, baseline=Integer, row_count=sa.BigInteger, label_coverage=Double, status=Text, reason=Text,
    quiet=Boolean, volume=Double, tracker=LargeBinary, heat=LargeBinary, published=Boolean,
)  # fmt: skip
metrics = _table(
    "metrics", _SERIES, value=Double, p_value=Double, standard_error=Double, **_LIMITS, status=Text, reason=Text,
    restated=Boolean,
)  # fmt: skip
signals = _table("signals", _SERIES | {"rule": Text}, direction=Text, status=Text, value=Double, **_LIMITS)
incidents = _table(
    "incidents",
    {"incident_id": Text},
    opened_window=Time,
    closed_window=Time,
    estimated_start=Time,
    last_off_window=Time,
    kind=Text,
    action=Text,
    top_column=Text,
    segment=Text,
    summary=Text,
    columns=Text,
    segments=Text,
    evidence=Text,
)
responses = _table("responses", {"incident_id": Text, "response": Text}, responded_at=Time, note=Text)
decisions = _table("decisions", _WINDOW, action=Text, reason=Text, incident_id=Text)
retrains = _table(
    "retrains", _WINDOW,
    outcome=Text, champion_version=Text, challenger_version=Text, champion_score=Double, challenger_score=Double,
    metric=Text, reason=Text, plan=Text, measures=Text, requested_at=Time, updated_at=Time, effective_at=Time,
    settled_window=Time, reviewed_until=Time, published=Boolean,
)  # fmt: skip
notices = _table("notices", {"subject": Text}, state=Text, sent_at=Time)

DECIDED = (decisions.c.monitor == windows.c.monitor) & (decisions.c.window_start == windows.c.window_start)

# Few windows are ever waiting, however long the history.
for _name, _table_, _where in (
    ("profiles_todo", profiles, "todo IS NOT NULL"),
    ("windows_unpublished", windows, "NOT published"),
):
    sa.Index(
        _name, _table_.c.monitor, _table_.c.window_start, sqlite_where=sa.text(_where), postgresql_where=sa.text(_where)
    )
sa.Index("evidence_window", evidence.c.monitor, evidence.c.window_start)
