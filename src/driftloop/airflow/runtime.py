"""What a task needs as it runs: the monitor's session, with Airflow's connections."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from airflow.sdk import Connection
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from driftloop.config import load_monitor
from driftloop.errors import InputError, NotReadyError
from driftloop.pipeline import environment

if TYPE_CHECKING:
    from driftloop.pipeline.context import RunContext

_PLAIN_TYPES = ("postgres", "postgresql", "sqlite", "duckdb", "generic", "clickhouse", "spark_connect")


def connection_uri(conn_id: str) -> str:
    try:
        connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        raise InputError(f"Airflow has no connection {conn_id!r}; add it under Admin > Connections") from None
    if connection.conn_type in _PLAIN_TYPES:
        return str(connection.get_uri())
    hook = connection.get_hook()
    try:
        return str(hook.sqlalchemy_url.render_as_string(hide_password=False))
    except (AttributeError, NotImplementedError):
        return str(hook.get_uri())


def require_shared(url: str, variable: str, remedy: str) -> None:
    """Each worker would keep a SQLite file of its own, and see only part of the history."""
    executors = [name.strip() for name in conf.get("core", "executor").split(",")]
    if url.startswith("sqlite") and (remote := [name for name in executors if not name.endswith("LocalExecutor")]):
        raise InputError(f"the workers of {remote[0]} do not share {url}; set {variable} on every worker to {remedy}")


@contextmanager
def context_of(path: str | Path, *, tracks: bool = False) -> Iterator["RunContext"]:
    """A retry cannot mend bad input, so that fails the task at once."""
    from driftloop.pipeline.context import open_context

    try:
        require_shared(environment.store_url(), "DRIFTLOOP_STORE_URL", "a PostgreSQL database")
        if tracks:
            require_shared(environment.tracking_uri(), "MLFLOW_TRACKING_URI", "an MLflow server")
        with open_context(load_monitor(path), connection_uri) as context:
            yield context
    except NotReadyError as waiting:
        raise AirflowSkipException(str(waiting)) from None
    except InputError as error:
        raise AirflowFailException(str(error)) from None
