"""From a monitor's `path`, `conn_id` or `url_env` to an engine."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.errors import InputError
from driftloop.warehouse.engines import engine_class
from driftloop.warehouse.engines.base import Address, Engine

Connections = Callable[[str], str]  # from an Airflow connection's id to its URI

_SCHEME_OF_DATABASE_FILE = {
    ".duckdb": "duckdb",
    ".ddb": "duckdb",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".db": "sqlite",
}


def connect(monitor: Monitor, location: LocationConfig, connections: Connections) -> Engine:
    """Open the engine that reads `location`. The caller closes it."""
    if is_log_file(location):
        from driftloop.warehouse.engines.duckdb import DuckDB  # imports duckdb, which is heavy

        return DuckDB(None, monitor.timezone)
    address = _address_of(location, monitor, connections)
    return engine_class(address.scheme).connect(address, monitor.timezone)


def is_log_file(location: LocationConfig) -> bool:
    """Whether the location is Parquet, CSV or JSON files, and not a database."""
    return location.path is not None and Path(location.path).suffix.lower() not in _SCHEME_OF_DATABASE_FILE


def from_environment(conn_id: str) -> str:
    """A connection's URI, from the variable AIRFLOW_CONN_<ID>. As in Airflow, that holds a URI or JSON."""
    variable = f"AIRFLOW_CONN_{conn_id.upper()}"
    value = os.environ.get(variable, "").strip()
    if not value:
        raise InputError(f"connection {conn_id!r} is not defined; outside Airflow, set {variable} to its URI")
    if not value.startswith("{"):
        return value
    try:
        return _uri_from_fields(json.loads(value))
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{variable} is not a connection's JSON; give conn_type, host, login, password and schema"
        ) from None


def password_of(uri: str) -> str:
    return unquote(urlsplit(uri).password or "")


def _uri_from_fields(fields: dict[str, Any]) -> str:
    """The URI of a connection that is written as Airflow's JSON."""
    extra = fields.get("extra") or {}
    if isinstance(extra, str):
        extra = json.loads(extra)
    scheme = fields["conn_type"]
    if scheme in _SCHEME_OF_DATABASE_FILE.values():
        return f"{scheme}:///{fields.get('host') or fields.get('schema')}"
    url = sa.URL.create(
        scheme,
        username=fields.get("login"),
        password=fields.get("password"),
        host=fields.get("host"),
        port=fields.get("port"),
        database=fields.get("schema"),
        query={key: str(value) for key, value in extra.items()},
    )
    return url.render_as_string(hide_password=False)


def _address_of(location: LocationConfig, monitor: Monitor, connections: Connections) -> Address:
    if location.path:
        path = monitor.resolve(location.path)
        url = sa.URL.create(_SCHEME_OF_DATABASE_FILE[path.suffix.lower()], database=str(path))
        return Address(url.render_as_string(), location.path)
    name = location.conn_id or location.url_env or ""
    uri = connections(name) if location.conn_id else os.environ.get(name)
    if not uri:
        raise InputError(f"the environment variable {location.url_env} is not set; set it to the warehouse's URL")
    return Address(uri, name)
