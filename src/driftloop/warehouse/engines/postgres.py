"""PostgreSQL, read as binary COPY straight into Arrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self
from urllib.parse import quote, urlencode

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from sqlalchemy import URL

from driftloop.core.data.values import is_number
from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import CHECKSUM_RANGE, HEAD_ROWS, TIMEOUT_SECONDS, Address, Engine, TypedValue

_DEFAULT_PARAMETERS = {"connect_timeout": "10", "application_name": "driftloop", "tcp_user_timeout": "60000"}
# An Airflow connection's extras hold more than libpq accepts, so only these are passed on.
_LIBPQ_PARAMETERS = {
    "application_name",
    "channel_binding",
    "connect_timeout",
    "gssencmode",
    "host",
    "options",
    "port",
    "service",
    "sslcert",
    "sslcrl",
    "sslkey",
    "sslmode",
    "sslpassword",
    "sslrootcert",
    "target_session_attrs",
}
# The SQLSTATE prefixes of bad data, a bad query, a write in a read-only transaction and an unknown schema.
_BAD_QUERY_STATES = ("22", "42", "25006", "3F")


class Postgres(Engine):
    """PostgreSQL through ADBC. Every query runs in a read-only transaction."""

    def __init__(self, url: URL, timezone: str) -> None:
        parameters = _connection_parameters(url)
        self._server = f"{parameters.get('host', 'localhost')}:{parameters.get('port', 5432)}"
        self._timezone = timezone
        self._in_transaction = False
        with self._translate_errors():
            self._connection = dbapi.connect("postgresql://?" + urlencode(parameters, quote_via=quote), autocommit=True)

    @classmethod
    def connect(cls, address: Address, timezone: str) -> Self:
        return cls(address.url, timezone)

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._cursor() as cursor:
            cursor.execute(sql)
            yield from cursor.fetch_record_batch()

    def head(self, relation: str) -> pa.Table:
        with self._cursor() as cursor:
            cursor.execute(f"SELECT * FROM {relation} AS t LIMIT {HEAD_ROWS}")
            return cursor.fetch_arrow_table()

    def close(self) -> None:
        self._connection.close()

    def row_checksum(self, values: list[TypedValue]) -> str:
        # Each value is hashed with its position as the seed. Making text of numbers would take several times as long.
        hashes = [f"COALESCE({self._hash(value, seed)}, 0)" for seed, value in enumerate(values, 1)]
        return f"(hashint8extended({' # '.join(hashes)}, 0) & {CHECKSUM_RANGE - 1})"

    def _hash(self, value: TypedValue, seed: int) -> str:
        if is_number(value.type):
            return f"hashfloat8extended({self.to_double(value.sql)}, {seed})"
        if pa.types.is_timestamp(value.type):
            return f"hashfloat8extended({self.epoch_seconds(value.sql)}, {seed})"
        return f'hashtextextended(CAST({value.sql} AS TEXT) COLLATE "C", {seed})'

    def is_numeric(self, field: pa.Field) -> bool:
        return _opaque_type_name(field) == "numeric" or super().is_numeric(field)

    def select_value(self, sql: str, field: pa.Field) -> str:
        type_name = _opaque_type_name(field)
        if type_name == "numeric":
            return self.to_double(sql)
        # Enums, UUIDs and the like would arrive as bytes.
        if type_name or pa.types.is_binary(field.type) or isinstance(field.type, pa.BaseExtensionType):
            return f"CAST({sql} AS TEXT)"
        return sql

    def epoch_seconds(self, sql: str) -> str:
        return f"date_part('epoch', {sql})"

    @contextmanager
    def _cursor(self) -> Iterator[dbapi.Cursor]:
        """A cursor in a new transaction. Settings last only for that, so that they are safe behind a pooler."""
        statements = [
            "BEGIN READ ONLY",
            f"SET LOCAL statement_timeout = '{TIMEOUT_SECONDS}s'",
            f"SET LOCAL TimeZone = '{self._timezone}'",
        ]
        if self._in_transaction:
            statements.insert(0, "ROLLBACK")
        with self._translate_errors(), self._connection.cursor() as cursor:
            for statement in statements:
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()
            self._in_transaction = True
            yield cursor

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (dbapi.Error, OSError, pa.ArrowException) as error:
            cause = first_line(error)
            state = getattr(error, "sqlstate", None) or ""
            if state.startswith(_BAD_QUERY_STATES) or "invalid input syntax" in cause:
                raise InputError(
                    f"the warehouse refused the query: {cause}. Check the table, query and columns"
                ) from None
            raise ServiceError(
                f"the warehouse at {self._server} failed: {cause}. Check that it is up, and the login"
            ) from None


def _connection_parameters(url: URL) -> dict[str, str]:
    """The URL as libpq's parameters. Its query string overrides its other parts, and our defaults."""
    parts = {"host": url.host, "port": url.port, "user": url.username, "password": url.password, "dbname": url.database}
    from_parts = {key: str(value) for key, value in parts.items() if value}
    from_query = {key: str(value) for key, value in url.query.items() if key in _LIBPQ_PARAMETERS}
    return from_parts | _DEFAULT_PARAMETERS | from_query


def _opaque_type_name(field: pa.Field) -> str:
    """PostgreSQL's name for a type that Arrow lacks, or "" for one that it has."""
    if type_name := getattr(field.type, "type_name", ""):
        return str(type_name)
    metadata = field.metadata or {}
    return metadata.get(b"ADBC:postgresql:typname", b"").decode()
