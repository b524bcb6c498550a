"""DuckDB: its own database files, and Parquet, CSV and JSON Lines through it."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa

from driftloop.errors import DriftloopError, InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import (
    CHECKSUM_RANGE,
    EPOCH_UNITS,
    HEAD_ROWS,
    ISO_DATE,
    Address,
    TimeExpression,
    TypedValue,
)
from driftloop.warehouse.engines.column_store import HASH_RANGE, PushdownEngine

# These bound a batch's memory, however wide the log is.
_BATCH_CELLS = 1_000_000
_BATCH_ROWS = 65_536

_RESERVED_DATABASE_NAMES = ("memory", "main", "system", "temp")

# Tried in order on text that is not ISO 8601. 04/05/2025 could be April or May, so its format must be declared.
_DATE_FORMATS = (
    "%d.%m.%Y",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%Y-%m-%d",
    "%Y/%m/%d",
)
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H%M%S")
_CLOCK_FORMAT_WITH_ZONE = " %H:%M:%S%z"
_ENDS_IN_ZONE = re.compile(r":\d\d ?(Z|[+-]\d\d:?\d\d)$")


def string_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class DuckDB(PushdownEngine):
    """A DuckDB instance in this process, with a database file attached read-only, or with none for reading files."""

    pushes_down_by_default = False

    def __init__(self, database: Path | None, timezone: str) -> None:
        if database and not database.is_file():
            raise InputError(f"there is no DuckDB database at {database}; check the path")
        with self._translate_errors():
            # Each monitor gets an instance of its own, so that another's settings never clash with these.
            self._connection = duckdb.connect(config={"autoinstall_known_extensions": False})
            self._spill_folder = tempfile.TemporaryDirectory(prefix="driftloop-")
            self._connection.execute(
                f"SET TimeZone = {string_literal(timezone)}; "
                f"SET temp_directory = {string_literal(self._spill_folder.name)}; "
                "SET enable_progress_bar = false; SET enable_external_file_cache = false; "
                "SET disable_parquet_prefetching = true"  # which would hold a whole row group in memory
            )
            if database:
                self._attach(database)

    @classmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        return cls(address.file, timezone)

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._translate_errors():
            result = self._connection.sql(sql)
            yield from result.to_arrow_reader(min(_BATCH_CELLS // len(result.columns), _BATCH_ROWS))

    def head(self, relation: str) -> pa.Table:
        with self._translate_errors():
            return self._connection.sql(f"SELECT * FROM {relation} AS t LIMIT {HEAD_ROWS}").to_arrow_table()

    def append(self, name: str, rows: pa.Table) -> None:
        """Add rows to a scratch table in memory, which is created on first use."""
        with self._translate_errors():
            self._connection.register("incoming", rows)
            self._connection.execute(f"CREATE TABLE IF NOT EXISTS {name} AS FROM incoming LIMIT 0")
            self._connection.execute(f"INSERT INTO {name} BY NAME FROM incoming")

    def close(self) -> None:
        self._connection.close()
        self._spill_folder.cleanup()

    def row_hash(self, values: list[str]) -> str:
        return f"hash({', '.join(values)}) % {HASH_RANGE}"

    def row_checksum(self, values: list[TypedValue]) -> str:
        # The last value is only combined by XOR, which a sum over rows could cancel, so the result is hashed again.
        return f"hash(hash({', '.join(value.sql for value in values)})) % {CHECKSUM_RANGE}"

    def translate(self, sql: str) -> str:
        return sql

    def to_number(self, sql: str, field: pa.Field) -> str:
        return f"TRY_CAST({sql} AS DOUBLE)"

    def is_within(self, sql: str, limit: float) -> str:
        # DuckDB may settle a comparison from a Parquet file's minimum and maximum, which leave out NaN.
        return f"isfinite({sql}) AND {super().is_within(sql, limit)}"

    def epoch_seconds(self, sql: str) -> str:
        return f"epoch({sql})"

    def parse_text_time(self, sql: str, name: str, examples: list[str], time_format: str | None) -> TimeExpression:
        """Read ISO 8601, or the declared format, or else the first unambiguous format that fits every example."""
        text = f"NULLIF(TRIM({sql}), '')"
        if time_format is None and all(map(_can_be_cast, examples)):
            # Text with an offset keeps it; the rest is read in the session's zone.
            return TimeExpression(f"CAST({text} AS TIMESTAMPTZ)", has_zone=True)
        has_zone = any(map(_ENDS_IN_ZONE.search, examples))
        for date_format in [time_format] if time_format else _DATE_FORMATS:
            formats = f"[{', '.join(map(string_literal, _with_clocks(date_format, has_zone)))}]"
            if self._all_parse(examples, formats):
                return TimeExpression(f"strptime({text}, {formats})", has_zone="%z" in formats)
        raise _unreadable_times(name, examples, time_format)

    def _all_parse(self, examples: list[str], formats: str) -> bool:
        # %Y also reads a year of two digits, as one in the first century.
        query = (
            f"SELECT bool_and(year(try_strptime(TRIM(x), {formats})) > 999 IS TRUE) FROM unnest(?::VARCHAR[]) AS t(x)"
        )
        with self._translate_errors():
            [(all_parse,)] = self._connection.execute(query, [examples]).fetchall()
        return all_parse or not examples

    def _attach(self, database: Path) -> None:
        name = database.stem
        if name.lower() in _RESERVED_DATABASE_NAMES:
            name += "_db"
        name = self.quote(name)
        self._connection.execute(f"ATTACH {string_literal(str(database))} AS {name} (READ_ONLY); USE {name}")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise _explain(error) from None


def _can_be_cast(text: str) -> bool:
    """Whether text is ISO 8601 on the 24-hour clock."""
    return bool(ISO_DATE.match(text)) and not re.search("[AP]M$", text)


def _with_clocks(date_format: str, has_zone: bool) -> list[str]:
    """A date's format followed by each way of writing the time of day, unless it already has one."""
    if re.search("%[HI]", date_format):
        return [date_format]
    if has_zone:
        return [date_format + _CLOCK_FORMAT_WITH_ZONE]
    return [date_format + clock_format for clock_format in _CLOCK_FORMATS]


def _unreadable_times(name: str, examples: list[str], time_format: str | None) -> InputError:
    if time_format:
        return InputError(
            f"column {name!r} holds {examples[0]!r}, and not all its values fit {time_format!r}; "
            "correct source.timestamp_format"
        )
    example = next((text for text in examples if not ISO_DATE.match(text)), examples[0])
    return InputError(
        f"column {name!r} holds {example!r}, which is ambiguous or not a time. Set source.timestamp_format, "
        f"such as '%d/%m/%Y' or '%m/%d/%Y %H:%M', or one of {', '.join(EPOCH_UNITS)}"
    )


def _explain(error: Exception) -> DriftloopError:
    """DuckDB's error as one of ours, with its cause and a remedy."""
    message, summary = str(error), first_line(error)
    if re.search("Could not set lock|Out of Memory|HTTP", message):
        return ServiceError(f"DuckDB failed: {summary}. Try again when it is free")
    if "stamp" in summary:
        remedy = "Correct that value, or set source.timestamp_format"
    elif "state machine" in message:
        remedy = "Save it again: its quotes do not pair up, or its lines end in different ways"
    else:
        remedy = "Correct the source"
    # A CSV error quotes the line and then gives the cause. The line is left out, since it is a raw row.
    if cause := re.search(r"^(Expected Number.*|Invalid unicode.*|Value with unterm.*)$", message, re.MULTILINE):
        summary += f". {cause[1]}"
    return InputError(f"cannot read the logs: {summary}. {remedy}")
