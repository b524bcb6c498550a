"""What Driftloop needs from a warehouse: a way to run queries, and the pieces of SQL that differ by dialect."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

import pyarrow as pa
import sqlalchemy as sa

from driftloop.core.data.values import is_number, is_text
from driftloop.errors import InputError

TIMEOUT_SECONDS = 3600  # for one query
HEAD_ROWS = 200  # read to learn a table's types and how it writes times
MIXED_TYPES = {b"driftloop": b"mixed"}  # metadata of a field that is text only because its values' types differ
EPOCH_UNITS = {"epoch_s": 1, "epoch_ms": 1_000, "epoch_us": 1_000_000}  # each format's ticks in a second
CHECKSUM_RANGE = 2**32  # of one row's hash; the sum of two billion still fits in 64 bits
ISO_DATE = re.compile(r"\s*\d{4}[-/]\d{1,2}[-/]\d{1,2}")


class Address(NamedTuple):
    """A warehouse's URI, and the name of the connection or variable that gave it."""

    uri: str
    name: str

    @property
    def scheme(self) -> str:
        """The URI's scheme without its driver: "postgresql" for postgresql+psycopg2://..."""
        return self.uri.partition("://")[0].partition("+")[0]

    @property
    def url(self) -> sa.URL:
        try:
            return sa.make_url(self.uri)
        except (sa.exc.ArgumentError, ValueError):
            # The URI is left out of the message, since it may hold a password.
            raise InputError(
                f"{self.name} is not a database URL; write it as postgresql://user:password@host/database"
            ) from None

    @property
    def file(self) -> Path:
        """The path of an embedded database. Airflow keeps it in the host field."""
        url = self.url
        return Path(unquote(url.host or "") or url.database or "")


class TimeExpression(NamedTuple):
    """SQL that gives a time. One without a zone is wall time in the monitor's time zone."""

    sql: str
    has_zone: bool


class TypedValue(NamedTuple):
    """SQL that gives a value, and the type of the value."""

    sql: str
    type: pa.DataType


class Engine(ABC):
    """A read-only connection to a warehouse.

    A subclass must connect, hash rows and run queries, raising InputError for a bad query and ServiceError for an
    outage. The other methods write pieces of SQL, and it overrides those that its dialect spells differently.
    """

    @classmethod
    @abstractmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        """Open a connection. `timezone` is the monitor's, in which times without a zone are to be read."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        """A query's result, in batches small enough to hold in memory."""

    @abstractmethod
    def head(self, relation: str) -> pa.Table:
        """The first HEAD_ROWS rows of a table or subquery, or at least its columns."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def row_checksum(self, values: list[TypedValue]) -> str:
        """SQL that hashes a row's values to a whole number in [0, CHECKSUM_RANGE). It is never NULL, and never fails.

        It must change if any value does, or if two change places, even when one of them is NULL.
        """

    def is_numeric(self, field: pa.Field) -> bool:
        """Whether the warehouse holds this field of `head` as numbers."""
        return is_number(field.type)

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def select_value(self, sql: str, field: pa.Field) -> str:
        """A column in a form that reaches Arrow as numbers or text."""
        return sql

    def select_time(self, time: TimeExpression) -> str:
        """A time in a form that reaches Arrow as a timestamp."""
        return time.sql

    def to_double(self, sql: str) -> str:
        return f"CAST({sql} AS DOUBLE PRECISION)"

    def to_text(self, sql: str) -> str:
        return f"CAST({sql} AS VARCHAR(255))"

    def is_within(self, sql: str, limit: float) -> str:
        """SQL that is true of a double that is no further from zero than `limit`, and so never of NaN."""
        return f"ABS({sql}) <= {limit:.16e}"

    def to_number(self, sql: str, field: pa.Field) -> str | None:
        """A column as a double, or None if casting it could fail."""
        return self.to_double(sql) if self.is_numeric(field) else None

    def epoch_seconds(self, sql: str) -> str | None:
        """A time as seconds since 1970, counting wall time as UTC; or None if the dialect has no cheap way."""
        return None

    def time_literal(self, moment: datetime) -> str:
        sql_type = "TIMESTAMPTZ" if moment.tzinfo else "TIMESTAMP"
        return f"{sql_type} '{moment.isoformat(' ')}'"

    def parse_time(self, sql: str, name: str, head: pa.ChunkedArray, time_format: str | None) -> TimeExpression:
        """The column `name` as a time, whether it holds times, counts from 1970 or text. `head` is its first values."""
        if pa.types.is_timestamp(head.type):
            return TimeExpression(sql, has_zone=head.type.tz is not None)
        if pa.types.is_date(head.type):
            return TimeExpression(sql, has_zone=False)
        if time_format in EPOCH_UNITS:
            return self.parse_epoch(sql, EPOCH_UNITS[time_format])
        if is_text(head.type) or pa.types.is_null(head.type):
            examples = [text for text in head.to_pylist() if text and text.strip()]
            return self.parse_text_time(sql, name, examples, time_format)
        raise InputError(
            f"column {name!r} holds {head.type}, not times. If it counts from 1970, "
            f"set source.timestamp_format to one of {', '.join(EPOCH_UNITS)}"
        )

    def parse_epoch(self, sql: str, ticks_per_second: int) -> TimeExpression:
        """A count from 1970 as a time."""
        return TimeExpression(f"to_timestamp(CAST({sql} AS DOUBLE PRECISION) / {ticks_per_second})", has_zone=True)

    def parse_text_time(self, sql: str, name: str, examples: list[str], time_format: str | None) -> TimeExpression:
        """Text like `examples` as a time. Most engines read only ISO 8601."""
        require_iso_times(name, examples)
        return TimeExpression(f"CAST({sql} AS TIMESTAMPTZ)", has_zone=True)

    def check_times(self, relation: str, sql: str, name: str, time: TimeExpression) -> None:  # noqa: B027
        """Raise if `time` cannot read a value of the column `sql`. Most databases do so by themselves."""


def require_iso_times(name: str, examples: list[str]) -> None:
    for text in examples:
        if not ISO_DATE.match(text):
            raise InputError(
                f"column {name!r} holds the text {text!r}, which is not an ISO 8601 time; "
                "give source.query and convert it there to a timestamp"
            )
