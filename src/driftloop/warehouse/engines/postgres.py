"""PostgreSQL, read as binary COPY straight into Arrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import pyarrow as pa
from adbc_driver_postgresql import dbapi
from sqlalchemy import URL

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.warehouse.engines.base import TIMEOUT_SECONDS, Engine

_LIBPQ_KEYS = {
    "host", "port", "sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslpassword", "options", "service",
    "connect_timeout", "application_name", "target_session_attrs", "channel_binding", "gssencmode",
}  # fmt: skip


class Postgres(Engine):
    def __init__(self, url: URL, zone: str) -> None:
        settings = {"connect_timeout": "10", "application_name": "driftloop", "tcp_user_timeout": "60000"}
        # An Airflow connection's extras hold more than libpq accepts.
        settings |= {key: str(value) for key, value in url.query.items() if key in _LIBPQ_KEYS}
        given = {
            "host": url.host,
            "port": url.port,
            "user": url.username,
            "password": url.password,
            "dbname": url.database,
        }
        settings = {key: str(value) for key, value in given.items() if value} | settings
        self._begin = [
            "BEGIN READ ONLY",
            f"SET LOCAL statement_timeout = '{TIMEOUT_SECONDS}s'",
            f"SET LOCAL TimeZone = '{zone}'",
        ]
        self._in_transaction = False
        self._place = f"{settings.get('host', 'localhost')}:{settings.get('port', 5432)}"
        with self._errors():
            self._connection = dbapi.connect("postgresql://?" + urlencode(settings, quote_via=quote), autocommit=True)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (dbapi.Error, OSError, pa.ArrowException) as error:
            text = first_line(error)
            # Classes 22 and 42 are bad data and bad queries; 25006 is a write.
            state = getattr(error, "sqlstate", None) or ""
            if state.startswith(("22", "42", "25006", "3F")) or "invalid input syntax" in text:
                raise InputError(
                    f"the warehouse refused the query: {text}. Check the table, query and columns"
                ) from None
            raise ServiceError(
                f"the warehouse at {self._place} failed: {text}. Check that it is up, and the login"
            ) from None

    @contextmanager
    def _cursor(self) -> Iterator[dbapi.Cursor]:
        """Settings last for one transaction, so that they are safe behind a connection pool."""
        with self._errors(), self._connection.cursor() as cursor:
            for statement in (*(["ROLLBACK"] * self._in_transaction), *self._begin):
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()
            self._in_transaction = True
            yield cursor

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        with self._cursor() as cursor:
            cursor.execute(sql)
            yield from cursor.fetch_record_batch()

    def head(self, relation: str) -> pa.Table:
        with self._cursor() as cursor:
            cursor.execute(f"SELECT * FROM {relation} AS t LIMIT 200")
            return cursor.fetch_arrow_table()

    def close(self) -> None:
        self._connection.close()

    def seconds(self, sql: str) -> str:
        return f"date_part('epoch', {sql})"

    def is_numeric(self, field: pa.Field) -> bool:
        return _type_name(field) == "numeric" or super().is_numeric(field)

    def value(self, sql: str, field: pa.Field) -> str:
        if _type_name(field) == "numeric":
            return f"CAST({sql} AS DOUBLE PRECISION)"
        # Enums, UUIDs and the like would arrive as bytes.
        opaque = _type_name(field) or pa.types.is_binary(field.type) or isinstance(field.type, pa.BaseExtensionType)
        return f"CAST({sql} AS TEXT)" if opaque else sql


def _type_name(field: pa.Field) -> str:
    return str(
        getattr(field.type, "type_name", "") or (field.metadata or {}).get(b"ADBC:postgresql:typname", b"").decode()
    )
