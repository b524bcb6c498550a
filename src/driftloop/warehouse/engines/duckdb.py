"""DuckDB: its own database files, and Parquet, CSV and JSON Lines through it."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import EPOCH_UNITS, ISO, Engine, Stamp

_BATCH_CELLS = 1_000_000
_DATES = ("%d.%m.%Y", "%Y.%m.%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S%z", " %I:%M %p", " %I:%M:%S %p", "T%H%M%S")


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self, database: Path | None, zone: str) -> None:
        if database and not database.is_file():
            raise InputError(f"there is no DuckDB database at {database}; check the path")
        with self._errors():
            # Each monitor gets an instance of its own, so that another's settings never clash with these.
            self._connection = duckdb.connect(config={"autoinstall_known_extensions": False})
            self._spill = tempfile.TemporaryDirectory(prefix="driftloop-")
            self._connection.execute(
                f"SET TimeZone = {sql_text(zone)}; SET temp_directory = {sql_text(self._spill.name)}; "
                "SET enable_progress_bar = false; SET enable_external_file_cache = false; "
                "SET disable_parquet_prefetching = true"  # which would hold a whole row group in memory
            )
            if database:
                name = self.quote(
                    database.stem + "_db" * (database.stem.lower() in ("memory", "main", "system", "temp"))
                )
                self._connection.execute(f"ATTACH {sql_text(str(database))} AS {name} (READ_ONLY); USE {name}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if re.search("Could not set lock|Out of Memory|HTTP", str(error)):
                raise ServiceError(f"DuckDB failed: {first_line(error)}. Try again when it is free") from None
            # A CSV error's cause comes after the line, which is left out: it is a raw row.
            cause = re.search(r"^(Expected Number.*|Invalid unicode.*|Value with unterm.*)$", str(error), re.MULTILINE)
            remedy = (
                "Correct that value, or set source.timestamp_format"
                if "stamp" in first_line(error)
                else "Save it again: its quotes do not pair up, or its lines end in different ways"
                if "state machine" in str(error)
                else "Correct the source"
            )
            raise InputError(
                f"cannot read the logs: {first_line(error)}{'. ' + cause[1] if cause else ''}. {remedy}"
            ) from None

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._errors():
            rows = self._connection.sql(sql)
            yield from rows.to_arrow_reader(min(_BATCH_CELLS // len(rows.columns), 65_536))

    def head(self, relation: str) -> pa.Table:
        with self._errors():
            return self._connection.sql(f"SELECT * FROM {relation} AS t LIMIT 200").to_arrow_table()

    def append(self, name: str, rows: pa.Table) -> None:
        """To a scratch table in memory, made on first use."""
        with self._errors():
            self._connection.register("incoming", rows)
            self._connection.execute(f"CREATE TABLE IF NOT EXISTS {name} AS FROM incoming LIMIT 0")
            self._connection.execute(f"INSERT INTO {name} BY NAME FROM incoming")

    def close(self) -> None:
        self._connection.close()
        self._spill.cleanup()

    def number(self, sql: str, field: pa.Field) -> str:
        return f"TRY_CAST({sql} AS DOUBLE)"

    def seconds(self, sql: str) -> str:
        return f"epoch({sql})"

    def from_text(self, sql: str, name: str, examples: list[str], spelling: str | None) -> Stamp:
        text = f"NULLIF(TRIM({sql}), '')"
        if spelling is None and all(ISO.match(example) and not re.search("[AP]M$", example) for example in examples):
            # Text with an offset keeps it; the rest is read in the session's zone.
            return Stamp(f"CAST({text} AS TIMESTAMPTZ)", True)
        for date in (spelling,) if spelling else (*_DATES, "%Y-%m-%d", "%Y/%m/%d"):
            clocks = _CLOCKS if not re.search("%[HI]", date) else ("",)
            zoned = any(re.search(r":\d\d ?(Z|[+-]\d\d:?\d\d)$", example) for example in examples)
            fitting = [clock for clock in clocks if len(clocks) == 1 or ("%z" in clock) == zoned]
            formats = f"[{', '.join(sql_text(date + clock) for clock in fitting)}]"
            query = (
                f"SELECT bool_and(year(try_strptime(TRIM(x), {formats})) > 999 IS TRUE) FROM unnest(?::VARCHAR[]) "
                "AS t(x)"
            )
            with self._errors():
                if self._connection.execute(query, [examples]).fetchall()[0][0] is not False:
                    return Stamp(f"strptime({text}, {formats})", "%z" in formats)
        if spelling:
            raise InputError(
                f"column {name!r} holds {examples[0]!r}, and not all its values fit {spelling!r}; "
                "correct source.timestamp_format"
            )
        odd = next((example for example in examples if not ISO.match(example)), examples[0])
        raise InputError(
            f"column {name!r} holds {odd!r}, which is ambiguous or not a time. Set source.timestamp_format, "
            f"such as '%d/%m/%Y' or '%m/%d/%Y %H:%M', or one of {', '.join(EPOCH_UNITS)}"
        )
