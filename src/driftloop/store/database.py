"""The connection to the store, which all monitors share."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import sqlalchemy as sa

from driftloop.errors import ServiceError
from driftloop.store.backends import SQLiteBackend, open_backend

REVISION = "0006"  # of the newest migration
VERSION_TABLE = "driftloop_version"

Query = sa.Select[*tuple[Any, ...]]
Row = sa.Row[*tuple[Any, ...]]


class Database:
    """Opens the store, brings its schema up to date, and runs statements on it."""

    def __init__(self, url: str, timeout: int = 300) -> None:
        """`timeout` is for one statement, in seconds."""
        self._backend = open_backend(url, timeout)
        self.is_sqlite = isinstance(self._backend, SQLiteBackend)
        if self._stored_revision() != REVISION:
            with self.lock("migrations"):
                self._migrate()

    def __str__(self) -> str:
        return self._backend.address

    def close(self) -> None:
        self._backend.engine.dispose()

    def transaction(self, *, writes: bool = True) -> AbstractContextManager[sa.Connection]:
        """A transaction that commits unless its block raises. The database's errors become ServiceErrors."""
        return self._backend.transaction(writes=writes)

    def lock(self, name: str) -> AbstractContextManager[None]:
        """An exclusive lock across processes. It waits for the holder, and is released if its process dies."""
        return self._backend.lock(name)

    def read(self, query: Query) -> Sequence[Row]:
        with self.transaction(writes=False) as connection:
            return connection.execute(query).all()

    def upsert(self, connection: sa.Connection, table: sa.Table, row: Mapping[str, object]) -> None:
        """Insert a row or, if its primary key exists, update the columns that it gives."""
        statement = self._backend.insert_statement(table)
        key_columns = [column.name for column in table.primary_key]
        updates = {name: statement.excluded[name] for name in row if name not in key_columns}
        connection.execute(statement.on_conflict_do_update(index_elements=key_columns, set_=updates), row)

    def insert(
        self, connection: sa.Connection, table: sa.Table, shared: Mapping[str, object], rows: Sequence[NamedTuple]
    ) -> None:
        """Insert many rows, each with the `shared` columns as well as its own fields.

        SQLAlchemy's work on each row would be most of the cost, so only the shared values are converted to the
        columns' types. The rows' own must be text, numbers, booleans or None.
        """
        if not rows:
            return
        dialect = connection.dialect
        shared_values = tuple(_to_driver_value(table.c[name], value, dialect) for name, value in shared.items())
        quoted_columns = [dialect.identifier_preparer.quote(name) for name in (*shared, *rows[0]._fields)]
        self._backend.insert_many(connection, table, quoted_columns, [shared_values + row for row in rows])

    def _stored_revision(self) -> str | None:
        """The last migration that was applied, or None for an empty store."""
        with self.transaction(writes=False) as connection:
            if not sa.inspect(connection).has_table(VERSION_TABLE, self._backend.schema):
                return None
            versions = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.Text))
            return connection.scalar(sa.select(versions))

    def _migrate(self) -> None:
        # Alembic is slow to import, and most runs have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        stored = self._stored_revision()
        if stored and stored > REVISION:
            raise ServiceError(
                f"the store at {self} has schema {stored}, newer than this Driftloop's {REVISION}; upgrade Driftloop"
            )
        config = Config()
        config.set_main_option("script_location", "driftloop.store:migrations")
        with self._backend.migration() as connection:
            config.attributes.update(connection=connection, version_table=VERSION_TABLE, schema=self._backend.schema)
            command.upgrade(config, REVISION)


def _to_driver_value(column: sa.ColumnElement[Any], value: object, dialect: sa.Dialect) -> object:
    convert = column.type.dialect_impl(dialect).bind_processor(dialect)
    return convert(value) if convert else value
