"""What a log needs from a database."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from driftloop.core.data.values import is_number, is_text
from driftloop.errors import InputError

TIMEOUT_SECONDS = 3600
MIXED = {b"driftloop": b"mixed"}  # marks a field that is text only because its values are of several types
EPOCH_UNITS = {"epoch_s": 1, "epoch_ms": 1_000, "epoch_us": 1_000_000}
ISO = re.compile(r"\s*\d{4}[-/]\d{1,2}[-/]\d{1,2}")


class Stamp(NamedTuple):
    """An SQL expression that gives a time. Without a zone, it is wall time in the monitor's."""

    sql: str
    zoned: bool


class Engine(ABC):
    """Its methods raise InputError for a bad query and ServiceError for an outage."""

    dialect = ""  # SQLGlot's name for it, if aggregation can be pushed down to it
    pushes_down = False  # unless the monitor says otherwise

    @abstractmethod
    def stream(self, sql: str) -> Iterator[pa.RecordBatch]: ...

    @abstractmethod
    def head(self, relation: str) -> pa.Table:
        """A relation's first rows, or at least its columns."""

    @abstractmethod
    def close(self) -> None: ...

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def value(self, sql: str, field: pa.Field) -> str:
        """The column in a form that reaches Arrow as numbers or text."""
        return sql

    def is_numeric(self, field: pa.Field) -> bool:
        return is_number(field.type)

    def time(self, stamp: Stamp) -> str:
        """In a form that reaches Arrow as a time."""
        return stamp.sql

    def double(self, sql: str) -> str:
        return f"CAST({sql} AS DOUBLE PRECISION)"

    def number(self, sql: str, field: pa.Field) -> str | None:
        return self.double(sql) if self.is_numeric(field) else None

    def seconds(self, sql: str) -> str | None:
        """Since 1970, of a time or of a wall time, if there is a cheap way."""
        return None

    def text(self, sql: str) -> str:
        return f"CAST({sql} AS VARCHAR(255))"

    def literal(self, moment: datetime) -> str:
        return f"{'TIMESTAMPTZ' if moment.tzinfo else 'TIMESTAMP'} '{moment.isoformat(' ')}'"

    def stamp(self, sql: str, name: str, head: pa.ChunkedArray, spelling: str | None) -> Stamp:
        kind = head.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return Stamp(sql, pa.types.is_timestamp(kind) and kind.tz is not None)
        if spelling in EPOCH_UNITS:
            return self.from_epoch(sql, EPOCH_UNITS[spelling])
        if is_text(kind) or pa.types.is_null(kind):
            return self.from_text(sql, name, [text for text in head.to_pylist() if text and text.strip()], spelling)
        raise InputError(
            f"column {name!r} holds {kind}, not times. If it counts from 1970, "
            f"set source.timestamp_format to one of {', '.join(EPOCH_UNITS)}"
        )

    def from_epoch(self, sql: str, per_second: int) -> Stamp:
        return Stamp(f"to_timestamp(CAST({sql} AS DOUBLE PRECISION) / {per_second})", True)

    def from_text(self, sql: str, name: str, examples: list[str], spelling: str | None) -> Stamp:
        require_iso(name, examples)
        return Stamp(f"CAST({sql} AS TIMESTAMPTZ)", True)

    def check_times(self, relation: str, raw: str, stamp: Stamp, name: str) -> None:  # noqa: B027
        """Most databases refuse an unreadable time by themselves."""


def require_iso(name: str, examples: list[str]) -> None:
    if odd := next((text for text in examples if not ISO.match(text)), None):
        raise InputError(
            f"column {name!r} holds the text {odd!r}, which is not an ISO 8601 time; "
            "give source.query and convert it there to a timestamp"
        )
