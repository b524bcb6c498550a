"""ClickHouse, through its own client."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import pyarrow as pa
from sqlalchemy import URL

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.dialects import ColumnStore
from driftloop.warehouse.engines.base import TIMEOUT_SECONDS, Stamp

_SETTINGS = {"join_use_nulls": 1, "session_timezone": "UTC", "max_execution_time": TIMEOUT_SECONDS}
_SETTINGS |= {"max_query_size": 2**26, "max_ast_elements": 10**7, "max_expanded_ast_elements": 10**8}
# Arrow would get these as plain integers or bytes.
_CONVERSIONS = {
    r"DateTime\b": "toDateTime64({}, 6)",
    "U?Int(128|256)": "toFloat64({})",
    "Enum|UUID|IPv|Fixed": "toString({})",
}
_BAD_QUERY = (
    r"UNKNOWN_(TABLE|DATABASE|IDENTIFIER|FUNCTION)|SYNTAX_ERROR|ILLEGAL_|TYPE_MISMATCH|NO_COMMON_TYPE|CANNOT_PARSE"
)


class ClickHouse(ColumnStore):
    dialect = "clickhouse"

    def __init__(self, url: URL) -> None:
        try:
            import clickhouse_connect
        except ImportError:
            raise InputError("there is no ClickHouse driver; install Driftloop with its `clickhouse` extra") from None
        self._failures = clickhouse_connect.driver.exceptions.ClickHouseError, OSError, pa.ArrowException
        with self._errors():
            self._client = clickhouse_connect.get_client(
                dsn=url.render_as_string(hide_password=False), settings=_SETTINGS, send_receive_timeout=TIMEOUT_SECONDS
            )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            cause = first_line(error)[:300]
            if re.search(_BAD_QUERY, str(error)):
                raise InputError(f"ClickHouse refused the query: {cause}. Check the table, query and columns") from None
            raise ServiceError(f"ClickHouse failed: {cause}. Check that it is up, and the login") from None

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._errors(), self._client.query_arrow_stream(sql, use_strings=True) as batches:
            yield from batches

    def head(self, relation: str) -> pa.Table:
        described = pa.Table.from_batches(self.stream(f"DESCRIBE (SELECT * FROM {relation} AS t)")).to_pylist()
        conversions = [
            next(
                (how for kind, how in _CONVERSIONS.items() if re.match(rf"(\w+(ble|ity)\()*({kind})", row["type"])),
                "{}",
            )
            for row in described
        ]
        values = [how.format(f"t.{self.quote(row['name'])}") for how, row in zip(conversions, described, strict=True)]
        with self._errors():
            head = self._client.query_arrow(
                f"SELECT {', '.join(values)} FROM {relation} AS t LIMIT 200", use_strings=True
            )
        fields = [
            pa.field(row["name"], kind, metadata={"conversion": how})
            for row, kind, how in zip(described, head.schema.types, conversions, strict=True)
        ]
        return pa.table(head.columns, schema=pa.schema(fields))

    def close(self) -> None:
        self._client.close()

    def value(self, sql: str, field: pa.Field) -> str:
        return str(field.metadata[b"conversion"].decode().format(sql))

    def time(self, stamp: Stamp) -> str:
        return f"toDateTime64({stamp.sql}, 6)" if stamp.zoned else stamp.sql

    def literal(self, moment: datetime) -> str:
        return f"toDateTime64('{moment.astimezone(UTC) if moment.tzinfo else moment:%F %T.%f}', 6, 'UTC')"
