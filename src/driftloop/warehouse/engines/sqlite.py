"""SQLite, which has no time type: times are ISO 8601 text, or numbers that count from 1970."""

import hashlib
import marshal
import math
import re
import sqlite3
from datetime import datetime
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from driftloop.errors import InputError
from driftloop.warehouse.engines.base import CHECKSUM_RANGE, Address, TimeExpression, TypedValue, require_iso_times
from driftloop.warehouse.engines.sqlalchemy import SQLAlchemyEngine

_TIME_FORMAT = "'%Y-%m-%d %H:%M:%f'"  # times in one format compare correctly as text
_ENDS_IN_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|[+-]\d\d:\d\d)$")
_LOCK_TIMEOUT_SECONDS = 60


class SQLite(SQLAlchemyEngine):
    """A SQLite file, opened read-only."""

    def __init__(self, database: Path) -> None:
        if not database.is_file():
            raise InputError(f"there is no SQLite database at {database}; check the path")
        super().__init__(sa.make_url("sqlite://"), creator=lambda: _connect(database))

    @classmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        return cls(address.file)

    def row_checksum(self, values: list[TypedValue]) -> str:
        return f"driftloop_hash({', '.join(value.sql for value in values)})"

    def epoch_seconds(self, sql: str) -> str:
        return f"CAST(strftime('%s', {sql}) AS INTEGER)"

    def time_literal(self, moment: datetime) -> str:
        return f"'{moment.replace(tzinfo=None).isoformat(' ', 'milliseconds')}'"

    def parse_epoch(self, sql: str, ticks_per_second: int) -> TimeExpression:
        return TimeExpression(f"strftime({_TIME_FORMAT}, {sql} / {ticks_per_second}.0, 'unixepoch')", has_zone=True)

    def parse_text_time(self, sql: str, name: str, examples: list[str], time_format: str | None) -> TimeExpression:
        require_iso_times(name, examples)
        ends_in_zone = [bool(_ENDS_IN_ZONE.search(example)) for example in examples]
        if any(ends_in_zone) and not all(ends_in_zone):
            raise InputError(
                f"column {name!r} mixes times with and without a zone; give source.query and make them alike"
            )
        return TimeExpression(f"strftime({_TIME_FORMAT}, {sql})", has_zone=any(ends_in_zone))

    def check_times(self, relation: str, sql: str, name: str, time: TimeExpression) -> None:
        """Look for an unreadable time. SQLite turns one into NULL, which would drop its row in silence."""
        for batch in self.stream(f"SELECT {sql} FROM {relation} WHERE {sql} <> '' AND {time.sql} IS NULL LIMIT 1"):
            unreadable = batch.column(0)[0].as_py()
            raise InputError(f"column {name!r} holds {unreadable!r}, which is not an ISO 8601 time; correct it")


def _connect(database: Path) -> sqlite3.Connection:
    """A read-only connection, with the functions that SQLite lacks or may have been built without."""
    uri = f"{database.absolute().as_uri()}?mode=ro"
    connection = sqlite3.connect(uri, uri=True, timeout=_LOCK_TIMEOUT_SECONDS, check_same_thread=False)
    connection.create_function("driftloop_hash", -1, _hash_values, deterministic=True)
    connection.create_function("floor", 1, math.floor, deterministic=True)
    return connection


def _hash_values(*values: float | str | bytes | None) -> int:
    # Later versions of the format depend on which objects Python happens to share.
    digest = hashlib.blake2b(marshal.dumps(values, 2), digest_size=8).digest()
    return int.from_bytes(digest) % CHECKSUM_RANGE
