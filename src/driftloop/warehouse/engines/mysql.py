"""MySQL and MariaDB, through their SQLAlchemy drivers."""

from driftloop.warehouse.engines.base import TypedValue
from driftloop.warehouse.engines.sqlalchemy import SQLAlchemyEngine


class MySQL(SQLAlchemyEngine):
    """MySQL or MariaDB, at a mysql:// or mariadb:// URL."""

    def row_checksum(self, values: list[TypedValue]) -> str:
        # As bytes, since texts of different collations cannot be concatenated. Eight digits span CHECKSUM_RANGE.
        parts = ", ".join(f"COALESCE(CAST({value.sql} AS BINARY), '')" for value in values)
        return f"CAST(CONV(LEFT(SHA2(CONCAT_WS('|', {parts}), 256), 8), 16, 10) AS UNSIGNED)"
