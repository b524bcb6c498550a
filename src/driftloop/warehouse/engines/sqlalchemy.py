"""Any database that SQLAlchemy reaches, read through a streaming cursor."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sa

from driftloop.core.data.values import is_number
from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import CHECKSUM_RANGE, HEAD_ROWS, MIXED_TYPES, Address, Engine, TypedValue

_BATCH_ROWS = 20_000
_LARGEST_ANGLE = 1e18  # the sine of an infinity is an error
_BAD_QUERY = "no such|syntax|not a data"  # SQLite raises these as it would an outage


class SQLAlchemyEngine(Engine):
    """A database read row by row through its SQLAlchemy dialect. `options` are those of `create_engine`."""

    def __init__(self, url: sa.URL, **options: object) -> None:
        try:
            self._engine = sa.create_engine(url, poolclass=sa.NullPool, **options)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise InputError(f"no driver for {url.drivername}: {error}. Install its SQLAlchemy dialect") from None

    @classmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        return cls(address.url)

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._execute(sql) as result:
            for rows in result.partitions(_BATCH_ROWS):
                yield _to_batch(list(result.keys()), rows)

    def head(self, relation: str) -> pa.Table:
        # SQLAlchemy writes the dialect's LIMIT. The relation goes in afterwards, so that it is not parsed or escaped.
        statement = sa.select(sa.text("*")).select_from(sa.text("relation_here t")).limit(HEAD_ROWS)
        sql = str(statement.compile(self._engine, compile_kwargs={"literal_binds": True}))
        with self._execute(sql.replace("relation_here", relation)) as result:
            return pa.Table.from_batches([_to_batch(list(result.keys()), result.fetchall())])

    def close(self) -> None:
        self._engine.dispose()

    def row_checksum(self, values: list[TypedValue]) -> str:
        """Standard SQL has no hash. This mixes the values with sines, and sees only a text's length.

        A subclass should use its database's own hash.
        """
        terms = [f"COALESCE({position} * {self._term(value)}, 0)" for position, value in enumerate(values, 1)]
        return f"FLOOR(ABS(SIN({' + '.join(terms)})) * {CHECKSUM_RANGE - 1})"

    def _term(self, value: TypedValue) -> str:
        if is_number(value.type):
            return f"CASE WHEN {self.is_within(value.sql, _LARGEST_ANGLE)} THEN 2 + SIN({value.sql}) END"
        if pa.types.is_timestamp(value.type):
            hour, minute, second = (f"EXTRACT({unit} FROM {value.sql})" for unit in ("HOUR", "MINUTE", "SECOND"))
            return f"SIN(3600 * {hour} + 60 * {minute} + {second})"
        return f"SIN(LENGTH({self.to_text(value.sql)}))"

    def quote(self, name: str) -> str:
        quoted = self._engine.dialect.identifier_preparer.quote_identifier(name)
        # Queries are sent without parameters, so a percent sign must not be escaped.
        return quoted.replace("%%", "%")

    def to_double(self, sql: str) -> str:
        # Dialects have no name for the type in common.
        return f"({sql} * 1.0)"

    def time_literal(self, moment: datetime) -> str:
        return f"TIMESTAMP '{moment.isoformat(' ')}'"

    @contextmanager
    def _execute(self, sql: str) -> Iterator[sa.CursorResult[Any]]:
        try:
            with self._engine.connect() as connection:
                yield connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(sql)
        except sa.exc.DBAPIError as error:
            cause = first_line(error.orig or error)
            if isinstance(error, sa.exc.ProgrammingError | sa.exc.DataError) or re.search(_BAD_QUERY, cause):
                raise InputError(
                    f"the warehouse refused the query: {cause}. Check the table, query and columns"
                ) from None
            raise ServiceError(f"the warehouse failed: {cause}. Check that it is up, and the login") from None


def _to_batch(names: list[str], rows: Sequence[Sequence[Any]]) -> pa.RecordBatch:
    """Python rows as Arrow. A column that is text only because its values' types differ is marked MIXED_TYPES."""
    columns = list(zip(*rows, strict=True)) if rows else [()] * len(names)
    arrays, fields = [], []
    for name, values in zip(names, columns, strict=True):
        array = _to_array(values)
        is_mixed = pa.types.is_string(array.type) and not set(map(type, values)) <= {str, type(None)}
        arrays.append(array)
        fields.append(pa.field(name, array.type, metadata=MIXED_TYPES if is_mixed else None))
    return pa.record_batch(arrays, pa.schema(fields))


def _to_array(values: Sequence[Any]) -> pa.Array:
    first_value = next((value for value in values if value is not None), None)
    if isinstance(first_value, Decimal):
        return pa.array([None if value is None else float(value) for value in values])
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):  # numbers and text in one column
        return pa.array([None if value is None else str(value) for value in values], pa.string())
