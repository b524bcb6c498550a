"""ClickHouse, through its own client."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa
from sqlalchemy import URL

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import (
    CHECKSUM_RANGE,
    HEAD_ROWS,
    TIMEOUT_SECONDS,
    Address,
    TimeExpression,
    TypedValue,
)
from driftloop.warehouse.engines.column_store import HASH_RANGE, ColumnStore

_SETTINGS = {
    "join_use_nulls": 1,  # or else a row with no match gets zeros and empty strings
    "session_timezone": "UTC",
    "max_execution_time": TIMEOUT_SECONDS,
    # The statements that aggregate many columns are larger than the defaults allow.
    "max_query_size": 2**26,
    "max_ast_elements": 10**7,
    "max_expanded_ast_elements": 10**8,
}
# Types that would reach Arrow as plain integers or bytes, and how to select each.
_CONVERSIONS = {
    r"DateTime\b": "toDateTime64({}, 6)",
    "U?Int(128|256)": "toFloat64({})",
    "Enum|UUID|IPv|Fixed": "toString({})",
}
_TYPE_WRAPPERS = r"(\w+(ble|ity)\()*"  # Nullable( and LowCardinality(
_BAD_QUERY = (
    r"UNKNOWN_(TABLE|DATABASE|IDENTIFIER|FUNCTION)|SYNTAX_ERROR|ILLEGAL_|TYPE_MISMATCH|NO_COMMON_TYPE|CANNOT_PARSE"
)
_MAX_ERROR_LENGTH = 300  # its errors can quote the whole query


class ClickHouse(ColumnStore):
    """A ClickHouse server, or the embedded chDB."""

    dialect = "clickhouse"

    def __init__(self, url: URL) -> None:
        try:
            import clickhouse_connect
        except ImportError:
            raise InputError("there is no ClickHouse driver; install Driftloop with its `clickhouse` extra") from None
        self._driver_errors = (clickhouse_connect.driver.exceptions.ClickHouseError, OSError, pa.ArrowException)
        with self._translate_errors():
            self._client = clickhouse_connect.get_client(
                dsn=url.render_as_string(hide_password=False), settings=_SETTINGS, send_receive_timeout=TIMEOUT_SECONDS
            )

    @classmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        return cls(address.url)

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._translate_errors(), self._client.query_arrow_stream(sql, use_strings=True) as batches:
            yield from batches

    def head(self, relation: str) -> pa.Table:
        """The first rows. Each field's metadata holds the conversion that `select_value` applies to that column."""
        description = pa.Table.from_batches(self.stream(f"DESCRIBE (SELECT * FROM {relation} AS t)"))
        names = description["name"].to_pylist()
        conversions = [_conversion_for(type_name) for type_name in description["type"].to_pylist()]
        selected = ", ".join(
            conversion.format(f"t.{self.quote(name)}") for name, conversion in zip(names, conversions, strict=True)
        )
        with self._translate_errors():
            rows = self._client.query_arrow(
                f"SELECT {selected} FROM {relation} AS t LIMIT {HEAD_ROWS}", use_strings=True
            )
        fields = [
            pa.field(name, arrow_type, metadata={"conversion": conversion})
            for name, arrow_type, conversion in zip(names, rows.schema.types, conversions, strict=True)
        ]
        return pa.table(rows.columns, schema=pa.schema(fields))

    def close(self) -> None:
        self._client.close()

    def row_hash(self, values: list[str]) -> str:
        return f"modulo(sipHash64(tuple({', '.join(values)})), {HASH_RANGE})"

    def row_checksum(self, values: list[TypedValue]) -> str:
        # The hash of a NULL is NULL, so each value is hashed by itself first.
        hashes = ", ".join(f"ifNull(cityHash64({value.sql}), 1)" for value in values)
        return f"modulo(cityHash64({hashes}), {CHECKSUM_RANGE})"

    def translate(self, sql: str) -> str:
        # The plain variance loses its digits when the mean is far from zero.
        return super().translate(sql).replace("varPop(", "varPopStable(")

    def select_value(self, sql: str, field: pa.Field) -> str:
        conversion: str = field.metadata[b"conversion"].decode()
        return conversion.format(sql)

    def select_time(self, time: TimeExpression) -> str:
        return f"toDateTime64({time.sql}, 6)" if time.has_zone else time.sql

    def time_literal(self, moment: datetime) -> str:
        if moment.tzinfo:
            moment = moment.astimezone(UTC)
        return f"toDateTime64('{moment:%F %T.%f}', 6, 'UTC')"

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self._driver_errors as error:
            cause = first_line(error)[:_MAX_ERROR_LENGTH]
            if re.search(_BAD_QUERY, str(error)):
                raise InputError(f"ClickHouse refused the query: {cause}. Check the table, query and columns") from None
            raise ServiceError(f"ClickHouse failed: {cause}. Check that it is up, and the login") from None


def _conversion_for(type_name: str) -> str:
    """A format string that makes a column of this ClickHouse type fit for Arrow."""
    for pattern, conversion in _CONVERSIONS.items():
        if re.match(f"{_TYPE_WRAPPERS}({pattern})", type_name):
            return conversion
    return "{}"
