"""Everything that differs between a SQLite store and a Postgres one."""

import sqlite3
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.store.tables import SCHEMA

_LOCK_TIMEOUT_SECONDS = 3600
_ADVISORY_LOCK_CLASS = 0x44524654  # "DRFT" in ASCII; it keeps our locks apart from other programs'
# So that a dead server or network is noticed. The URL's own settings take precedence.
_POSTGRES_TIMEOUTS = {"connect_timeout": 10, "tcp_user_timeout": 60_000, "keepalives_idle": 60}
_ROWS_PER_INSERT = 2000


class Backend(ABC):
    """A kind of database that can hold the store."""

    engine: sa.Engine
    address: str  # where the store is, without any password
    schema: str | None  # that holds the tables, where the database has schemas

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[sa.Connection]:
        """A transaction that commits unless its block raises. The database's errors become ServiceErrors."""
        try:
            with self.engine.connect() as connection, connection.execution_options(writes=writes).begin():
                yield connection
        # Bulk inserts use the driver directly, so its errors can arrive unwrapped.
        except (sa.exc.DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise ServiceError(
                f"the store at {self.address} failed: {cause}. Check that it is up, then run again"
            ) from None

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[None]:
        """An exclusive lock across processes. It waits for the holder, and is released if its process dies."""

    @abstractmethod
    def migration(self) -> AbstractContextManager[sa.Connection]:
        """A transaction in which migrations can name tables without their schema."""

    @abstractmethod
    def insert_statement(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that supports ON CONFLICT."""

    @abstractmethod
    def insert_many(
        self, connection: sa.Connection, table: sa.Table, quoted_columns: list[str], rows: Sequence[tuple[object, ...]]
    ) -> None:
        """Insert rows whose values are already as the driver takes them."""


class SQLiteBackend(Backend):
    """A store in one file, with its locks in a folder beside it."""

    schema = None

    def __init__(self, url: sa.URL, timeout_seconds: int) -> None:
        self.address = str(url.database)
        self._folder = Path(url.database or "").parent
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot create {error.filename}: {error.strerror}. Set DRIFTLOOP_HOME to a writable folder"
            ) from None
        # With no isolation level, the driver leaves BEGIN to us.
        self.engine = sa.create_engine(url, connect_args={"timeout": timeout_seconds, "isolation_level": None})
        sa.event.listen(self.engine, "connect", self._on_connect)
        sa.event.listen(self.engine, "begin", self._on_begin)

    @staticmethod
    def _on_connect(connection: sqlite3.Connection, _pool_entry: object) -> None:
        connection.execute("PRAGMA synchronous = NORMAL")

    @staticmethod
    def _on_begin(connection: sa.Connection) -> None:
        # A writer takes the write lock at once, since upgrading a read lock can fail without waiting.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        from filelock import FileLock, Timeout  # slow to import, and readers take no lock

        try:
            with FileLock(self._folder / "locks" / str(_lock_key(name)), timeout=_LOCK_TIMEOUT_SECONDS):
                yield
        except Timeout:
            raise ServiceError(f"another run has held {name!r} for an hour; let it finish, or stop it") from None

    @contextmanager
    def migration(self) -> Iterator[sa.Connection]:
        with self.transaction() as connection:
            yield connection
        # Write-ahead logging lets pages read while a run writes. It cannot be turned on inside a transaction.
        with self.engine.connect() as connection:
            connection.connection.cursor().execute("PRAGMA journal_mode = WAL")
        compact(self.engine)

    def insert_statement(self, table: sa.Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def insert_many(
        self, connection: sa.Connection, table: sa.Table, quoted_columns: list[str], rows: Sequence[tuple[object, ...]]
    ) -> None:
        placeholders = ", ".join("?" for _ in quoted_columns)
        statement = f"INSERT INTO {table.name} ({', '.join(quoted_columns)}) VALUES ({placeholders})"
        connection.exec_driver_sql(statement, rows)


class PostgresBackend(Backend):
    """A store in a schema of its own. Settings last for one transaction, so it is safe behind a connection pool."""

    schema = SCHEMA

    def __init__(self, url: sa.URL, timeout_seconds: int) -> None:
        self.address = url.set(query={}).render_as_string()
        self._timeout_seconds = timeout_seconds
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg2"),
            connect_args={key: value for key, value in _POSTGRES_TIMEOUTS.items() if key not in url.query},
            execution_options={"schema_translate_map": {None: SCHEMA}},
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "begin", self._on_begin)

    def _on_begin(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{self._timeout_seconds}s'")

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        # The lock lasts as long as this transaction, which sits idle while other connections do the work.
        with self.transaction() as connection:
            connection.exec_driver_sql(
                f"SET LOCAL statement_timeout = '{_LOCK_TIMEOUT_SECONDS}s'; "
                "SET LOCAL idle_in_transaction_session_timeout = 0"
            )
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK_CLASS, _lock_key(name))))
            yield

    @contextmanager
    def migration(self) -> Iterator[sa.Connection]:
        with self.transaction() as connection:
            # Not IF NOT EXISTS, which needs the right to create a schema even where it exists.
            if not sa.inspect(connection).has_schema(SCHEMA):
                connection.execute(sa.schema.CreateSchema(SCHEMA))
            connection.exec_driver_sql(f"SET LOCAL search_path TO {SCHEMA}")
            yield connection

    def insert_statement(self, table: sa.Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def insert_many(
        self, connection: sa.Connection, table: sa.Table, quoted_columns: list[str], rows: Sequence[tuple[object, ...]]
    ) -> None:
        from psycopg2.extras import execute_values  # a SQLite store never loads this driver

        statement = f"INSERT INTO {SCHEMA}.{table.name} ({', '.join(quoted_columns)}) VALUES %s"
        execute_values(connection.connection.cursor(), statement, rows, page_size=_ROWS_PER_INSERT)


def open_backend(url: str, timeout_seconds: int) -> Backend:
    """The backend that a store's URL names."""
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(
            "DRIFTLOOP_STORE_URL is not a URL; write it as postgresql://user:password@host/database"
        ) from None
    if parsed.get_backend_name() == "sqlite":
        return SQLiteBackend(parsed, timeout_seconds)
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return PostgresBackend(parsed, timeout_seconds)
    raise InputError(f"the store must be PostgreSQL or SQLite, not {parsed.drivername}; change DRIFTLOOP_STORE_URL")


def compact(engine: sa.Engine) -> None:
    """Rewrite a SQLite file, whose free pages and log hold copies of what was deleted. Postgres vacuums itself."""
    if engine.dialect.name != "sqlite":
        return
    with engine.connect() as connection:
        cursor = connection.connection.cursor()  # neither statement can run in a transaction
        try:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise ServiceError(
                f"the change was made, but {engine.url.database} could not be compacted: {error}. "
                "Run VACUUM on it, to remove the copies in its free pages"
            ) from None


def _lock_key(name: str) -> int:
    """A lock's name as a number that fits Postgres's signed 32-bit integer."""
    return zlib.crc32(name.encode()) >> 1
