"""Connecting, migrating and locking: all that differs between Postgres and SQLite."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from driftloop.errors import InputError, ServiceError, first_line
from driftloop.store.tables import SCHEMA

REVISION = "0002"
VERSION_TABLE = "driftloop_version"
_LOCK_SECONDS = 3600
_LOCK_SPACE = 0x44524654

Query = sa.Select[*tuple[Any, ...]]
Row = sa.Row[*tuple[Any, ...]]


class Database:
    def __init__(self, url: str, timeout: int = 300) -> None:
        """`timeout` is for one statement, in seconds."""
        self._timeout = timeout
        try:
            self.url = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise InputError(
                "DRIFTLOOP_STORE_URL is not a URL; write it as postgresql://user:password@host/database"
            ) from None
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = self._sqlite() if self.is_sqlite else self._postgres()
        if self._revision() != REVISION:
            with self.lock("migrations"):
                self._migrate()

    def _sqlite(self) -> sa.Engine:
        try:
            Path(self.url.database or "").parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot create {error.filename}: {error.strerror}. Set DRIFTLOOP_HOME to a writable folder"
            ) from None
        engine = sa.create_engine(self.url, connect_args={"timeout": self._timeout, "isolation_level": None})

        @sa.event.listens_for(engine, "connect")
        def prepare(connection: Any, _record: Any) -> None:
            connection.execute("PRAGMA synchronous = NORMAL")

        @sa.event.listens_for(engine, "begin")
        def begin(connection: sa.Connection) -> None:
            # A writer takes the lock at once; upgrading a read lock can fail without waiting.
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
            )

        return engine

    def _postgres(self) -> sa.Engine:
        if self.url.get_backend_name() not in ("postgres", "postgresql"):
            raise InputError(
                f"the store must be PostgreSQL or SQLite, not {self.url.drivername}; change DRIFTLOOP_STORE_URL"
            )
        timeouts = {"connect_timeout": 10, "tcp_user_timeout": 60_000, "keepalives_idle": 60}
        engine = sa.create_engine(
            self.url.set(drivername="postgresql+psycopg2"),
            connect_args={key: value for key, value in timeouts.items() if key not in self.url.query},
            execution_options={"schema_translate_map": {None: SCHEMA}},
            hide_parameters=True,
        )

        @sa.event.listens_for(engine, "begin")
        def begin(connection: sa.Connection) -> None:
            # For each transaction and not for the session, which a connection pool would share.
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{self._timeout}s'")

        return engine

    def __str__(self) -> str:
        return str(self.url.database) if self.is_sqlite else self.url.set(query={}).render_as_string()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection, connection.execution_options(writes=writes).begin():
                yield connection
        except (sa.exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise ServiceError(f"the store at {self} failed: {cause}. Check that it is up, then run again") from None

    def read(self, query: sa.Select[*tuple[Any, ...]]) -> Sequence[Any]:
        with self.transaction(writes=False) as connection:
            return connection.execute(query).all()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Waits for whoever holds it. The lock dies with its process."""
        key = zlib.crc32(name.encode()) >> 1
        if not self.is_sqlite:
            with self.transaction() as connection:
                connection.exec_driver_sql(
                    f"SET LOCAL statement_timeout = '{_LOCK_SECONDS}s'; "
                    "SET LOCAL idle_in_transaction_session_timeout = 0"
                )
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_SPACE, key)))
                yield
            return
        from filelock import FileLock, Timeout

        try:
            with FileLock(Path(self.url.database or "").parent / "locks" / str(key), timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            raise ServiceError(f"another run has held {name!r} for an hour; let it finish, or stop it") from None

    def _revision(self) -> str | None:
        with self.transaction(writes=False) as connection:
            if not sa.inspect(connection).has_table(VERSION_TABLE, None if self.is_sqlite else SCHEMA):
                return None
            version = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.Text))
            return connection.scalar(sa.select(version))

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        if (found := self._revision()) and found > REVISION:
            raise ServiceError(
                f"the store at {self} has schema {found}, newer than this Driftloop's {REVISION}; upgrade Driftloop"
            )
        config = Config()
        config.set_main_option("script_location", "driftloop.store:migrations")
        with self.transaction() as connection:
            if not self.is_sqlite:
                # Not IF NOT EXISTS, which needs the right to create one even where it exists.
                if not sa.inspect(connection).has_schema(SCHEMA):
                    connection.execute(sa.schema.CreateSchema(SCHEMA))
                connection.exec_driver_sql(f"SET LOCAL search_path TO {SCHEMA}")
            config.attributes.update(
                connection=connection, version_table=VERSION_TABLE, schema=None if self.is_sqlite else SCHEMA
            )
            command.upgrade(config, "head")
        if self.is_sqlite:
            with self._engine.connect() as connection:
                connection.connection.cursor().execute("PRAGMA journal_mode = WAL")

    def upsert(self, connection: sa.Connection, table: sa.Table, row: Any = None, /, **values: Any) -> None:
        values = row or values  # OLD-API
        statement = (sqlite if self.is_sqlite else postgresql).insert(table)
        keys = [column.name for column in table.primary_key]
        changes = {name: statement.excluded[name] for name in values if name not in keys}
        connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=changes), values)

    def insert(self, connection: sa.Connection, table: sa.Table, shared: dict[str, Any], rows: Sequence[Any]) -> None:
        """Named tuples, each with the shared values. It skips SQLAlchemy's work on each row, most of the cost."""
        if not rows:
            return
        dialect = connection.dialect
        binders = [table.c[name].type.dialect_impl(dialect).bind_processor(dialect) for name in shared]
        prefix = tuple(bind(value) if bind else value for bind, value in zip(binders, shared.values(), strict=True))
        names = [dialect.identifier_preparer.quote(name) for name in (*shared, *rows[0]._fields)]
        values = [prefix + row for row in rows]
        if self.is_sqlite:
            connection.exec_driver_sql(
                f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", values
            )
        else:
            from psycopg2.extras import execute_values

            statement = f"INSERT INTO {SCHEMA}.{table.name} ({', '.join(names)}) VALUES %s"
            execute_values(connection.connection.cursor(), statement, values, page_size=2000)
