"""The migrations and the tables' definitions agree, on SQLite and on Postgres."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from driftloop.errors import ServiceError
from driftloop.pipeline import environment
from driftloop.store import tables
from driftloop.store.database import VERSION_TABLE, Database


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    database = Database(environment.store_url())
    with database.transaction() as connection:
        if store == "postgres":
            connection.exec_driver_sql("SET LOCAL search_path TO driftloop")
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ServiceError, match="upgrade Driftloop"):
        Database(environment.store_url())
