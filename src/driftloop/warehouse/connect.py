"""From a monitor's `path`, `conn_id` or `url_env` to an engine."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.errors import InputError
from driftloop.warehouse.engines.base import Engine

Connections = Callable[[str], str]  # from an Airflow connection's id to its URI
_DATABASE_FILES = {".duckdb": "duckdb", ".ddb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".db": "sqlite"}


def from_environment(conn_id: str) -> str:
    """As Airflow reads AIRFLOW_CONN_*: a URI, or JSON."""
    name = f"AIRFLOW_CONN_{conn_id.upper()}"
    value = os.environ.get(name, "").strip()
    if not value:
        raise InputError(f"connection {conn_id!r} is not defined; outside Airflow, set {name} to its URI")
    if not value.startswith("{"):
        return value
    try:
        fields = json.loads(value)
        extra = fields.get("extra") or {}
        extra = json.loads(extra) if isinstance(extra, str) else extra
        kind, host, database = fields["conn_type"], fields.get("host"), fields.get("schema")
        if kind in ("sqlite", "duckdb"):
            return f"{kind}:///{host or database}"
        query = {key: str(value) for key, value in extra.items()}
        url = sa.URL.create(
            kind, fields.get("login"), fields.get("password"), host, fields.get("port"), database, query
        )
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{name} is not a connection's JSON; give conn_type, host, login, password and schema"
        ) from None
    return url.render_as_string(hide_password=False)


def password_of(uri: str) -> str:
    return unquote(urlsplit(uri).password or "")


def is_log_file(location: LocationConfig) -> bool:
    return location.path is not None and Path(location.path).suffix.lower() not in _DATABASE_FILES


def connect(monitor: Monitor, location: LocationConfig, connections: Connections) -> Engine:
    """Drivers are imported here, so that a run pays only for its own."""
    address = "" if location.path else _address(location, connections)
    scheme, _, rest = address.partition("://")
    if scheme in ("sc", "spark-connect"):
        from driftloop.warehouse.engines.spark import Spark

        return Spark(f"sc://{rest}")
    url = None if is_log_file(location) else _url(monitor, location, address)
    backend = url.get_backend_name() if url else "duckdb"
    if url is None or backend == "duckdb":
        from driftloop.warehouse.engines.duckdb import DuckDB

        return DuckDB(_file(url) if url else None, monitor.timezone)
    if backend in ("postgres", "postgresql"):
        from driftloop.warehouse.engines.postgres import Postgres

        return Postgres(url, monitor.timezone)
    if backend in ("clickhouse", "clickhousedb", "chdb"):
        from driftloop.warehouse.engines.clickhouse import ClickHouse

        return ClickHouse(url)
    if backend in ("snowflake", "bigquery", "redshift", "trino", "databricks"):
        from driftloop.warehouse.engines.cloud import Cloud

        return Cloud(url)
    from driftloop.warehouse.engines.sqlalchemy import Alchemy, SQLite

    return SQLite(_file(url)) if backend == "sqlite" else Alchemy(url)


def _address(location: LocationConfig, connections: Connections) -> str:
    text = connections(location.conn_id) if location.conn_id else os.environ.get(location.url_env or "")
    if not text:
        raise InputError(f"the environment variable {location.url_env} is not set; set it to the warehouse's URL")
    return text


def _url(monitor: Monitor, location: LocationConfig, address: str) -> sa.URL:
    if location.path:
        path = monitor.resolve(location.path)
        return sa.URL.create(_DATABASE_FILES[path.suffix.lower()], database=str(path))
    try:
        return sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        name = location.conn_id or location.url_env
        raise InputError(
            f"{name} is not a database URL; write it as postgresql://user:password@host/database"
        ) from None


def _file(url: sa.URL) -> Path:
    # Airflow keeps a file's path in the host field.
    return Path(unquote(url.host or "") or url.database or "")
