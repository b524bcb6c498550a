"""SQLite, and any other database that SQLAlchemy reaches, read through a streaming cursor."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import MIXED, Engine, Stamp, require_iso

_BATCH_ROWS = 20_000
_SQLITE_TIME = "'%Y-%m-%d %H:%M:%f'"


class Alchemy(Engine):
    def __init__(self, url: sa.URL, **options: Any) -> None:
        try:
            self._engine = sa.create_engine(url, poolclass=sa.NullPool, **options)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise InputError(f"no driver for {url.drivername}: {error}. Install its SQLAlchemy dialect") from None

    @contextmanager
    def _run(self, sql: str) -> Iterator[sa.CursorResult[Any]]:
        try:
            with self._engine.connect() as connection:
                yield connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(sql)
        except sa.exc.DBAPIError as error:
            cause = first_line(error.orig or error)
            if isinstance(error, sa.exc.ProgrammingError | sa.exc.DataError) or re.search(
                "no such|syntax|not a data", cause
            ):
                raise InputError(
                    f"the warehouse refused the query: {cause}. Check the table, query and columns"
                ) from None
            raise ServiceError(f"the warehouse failed: {cause}. Check that it is up, and the login") from None

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._run(sql) as result:
            for rows in result.partitions(_BATCH_ROWS):
                yield _batch(list(result.keys()), rows)

    def head(self, relation: str) -> pa.Table:
        limited = sa.select(sa.text("*")).select_from(sa.text("relation_here t")).limit(200)
        sql = str(limited.compile(self._engine, compile_kwargs={"literal_binds": True}))
        with self._run(sql.replace("relation_here", relation)) as result:
            return pa.Table.from_batches([_batch(list(result.keys()), result.fetchall())])

    def close(self) -> None:
        self._engine.dispose()

    def quote(self, name: str) -> str:
        return str(self._engine.dialect.identifier_preparer.quote_identifier(name)).replace("%%", "%")

    def double(self, sql: str) -> str:
        return f"({sql} * 1.0)"

    def literal(self, moment: datetime) -> str:
        return f"TIMESTAMP '{moment.isoformat(' ')}'"


class SQLite(Alchemy):
    """It has no time type: times are ISO 8601 text, or numbers since 1970."""

    def __init__(self, database: Path) -> None:
        if not database.is_file():
            raise InputError(f"there is no SQLite database at {database}; check the path")
        uri = f"{database.absolute().as_uri()}?mode=ro"
        super().__init__(
            sa.make_url("sqlite://"),
            creator=lambda: sqlite3.connect(uri, uri=True, timeout=60, check_same_thread=False),
        )

    def literal(self, moment: datetime) -> str:
        return f"'{moment.replace(tzinfo=None).isoformat(' ', 'milliseconds')}'"

    def from_epoch(self, sql: str, per_second: int) -> Stamp:
        return Stamp(f"strftime({_SQLITE_TIME}, {sql} / {per_second}.0, 'unixepoch')", True)

    def from_text(self, sql: str, name: str, examples: list[str], spelling: str | None) -> Stamp:
        require_iso(name, examples)
        zoned = {bool(re.search(r":\d\d(\.\d+)? ?(Z|[+-]\d\d:\d\d)$", example)) for example in examples}
        if len(zoned) > 1:
            raise InputError(
                f"column {name!r} mixes times with and without a zone; give source.query and make them alike"
            )
        return Stamp(f"strftime({_SQLITE_TIME}, {sql})", True in zoned)

    def check_times(self, relation: str, raw: str, stamp: Stamp, name: str) -> None:
        """SQLite turns an unreadable time into NULL, which would drop its row in silence."""
        for batch in self.stream(f"SELECT {raw} FROM {relation} WHERE {raw} <> '' AND {stamp.sql} IS NULL LIMIT 1"):
            raise InputError(
                f"column {name!r} holds {batch[0][0].as_py()!r}, which is not an ISO 8601 time; correct it"
            )


def _batch(names: list[str], rows: Sequence[Sequence[Any]]) -> pa.RecordBatch:
    columns = list(zip(*rows, strict=True)) or [() for _ in names]
    arrays = [_array(values) for values in columns]
    mixed = [
        pa.types.is_string(a.type) and set(map(type, v)) - {str, type(None)}
        for a, v in zip(arrays, columns, strict=True)
    ]
    fields = [pa.field(n, a.type, metadata=MIXED if m else None) for n, a, m in zip(names, arrays, mixed, strict=True)]
    return pa.record_batch(arrays, pa.schema(fields))


def _array(values: Sequence[Any]) -> pa.Array:
    if isinstance(next((value for value in values if value is not None), None), Decimal):
        return pa.array([None if value is None else float(value) for value in values])
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # numbers and text in one column
        return pa.array([None if value is None else str(value) for value in values], pa.string())
