"""Deletes a monitor's results from the store, or one column's values. The caller holds the monitor's lock."""

from collections.abc import Callable

from driftloop.store.backends import compact
from driftloop.store.database import Database
from driftloop.store.erasure.rows import MonitorErasure
from driftloop.store.tables import metadata


def delete_monitor(database: Database, monitor: str) -> None:
    """Delete its rows from every table."""
    with database.transaction() as connection:
        for table in metadata.tables.values():
            connection.execute(table.delete().where(table.c.monitor == monitor))
    compact(connection.engine)


def erase_column(
    database: Database, monitor: str, column: str, erase_copies: Callable[[Callable[[str], str]], None]
) -> None:
    """Erase a column's values. `erase_copies` is given a function that erases them from any sentence.

    If it fails, the store is left as it was, since nothing else could tell a second attempt what the values were.
    """
    with database.transaction() as connection:
        erasure = MonitorErasure(connection, monitor, column)
        erasure.erase_blobs()
        erasure.erase_views()
        erase_copies(erasure.newest.erase_text)
    compact(connection.engine)
