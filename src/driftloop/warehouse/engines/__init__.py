"""One Engine class for each kind of warehouse.

To add a warehouse, subclass `Engine` (or `ColumnStore`, if it should aggregate the logs itself) and list it here.
"""

import pkgutil

from driftloop.warehouse.engines.base import Engine

# From a URL's scheme to "module:class". A module is imported on first use, since drivers are heavy or optional.
ENGINES = {
    "bigquery": "cloud:BigQuery",
    "chdb": "clickhouse:ClickHouse",
    "clickhouse": "clickhouse:ClickHouse",
    "clickhousedb": "clickhouse:ClickHouse",
    "databricks": "cloud:Databricks",
    "duckdb": "duckdb:DuckDB",
    "mariadb": "mysql:MySQL",
    "mysql": "mysql:MySQL",
    "postgres": "postgres:Postgres",
    "postgresql": "postgres:Postgres",
    "redshift": "cloud:Redshift",
    "sc": "spark:Spark",
    "snowflake": "cloud:Snowflake",
    "spark-connect": "spark:Spark",
    "sqlite": "sqlite:SQLite",
    "trino": "cloud:Trino",
}
_ANY_OTHER_SCHEME = "sqlalchemy:SQLAlchemyEngine"


def engine_class(scheme: str) -> type[Engine]:
    """The class that reads URLs of this scheme. A scheme that is not listed is left to SQLAlchemy."""
    return pkgutil.resolve_name(f"{__name__}.{ENGINES.get(scheme, _ANY_OTHER_SCHEME)}")
