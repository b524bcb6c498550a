"""What a task needs as it runs: the monitor's context, with Airflow's connections and Airflow's exceptions."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import Connection
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException, AirflowSkipException

from driftloop.airflow.links import page_of
from driftloop.config import load_monitor
from driftloop.errors import InputError, NotReadyError
from driftloop.pipeline import environment
from driftloop.pipeline.run import Step

if TYPE_CHECKING:
    from driftloop.pipeline.context import RunContext
    from driftloop.store.store import Store

# The types of connection whose own URI the warehouse engines can read. For the rest, the provider's hook is asked.
_PLAIN_CONNECTION_TYPES = ("postgres", "postgresql", "sqlite", "duckdb", "generic", "clickhouse", "spark_connect")


def run_step(step: Step, path: str | Path, **arguments: object) -> Any:
    """Run a step on the monitor in this file, and return what the step's function does."""
    with task_context(path, needs_mlflow=step.needs_mlflow) as context:
        if step.sends_messages:
            arguments["page_url"] = page_of(context.monitor.name)
        return step.load()(context, **arguments)


@contextmanager
def task_context(path: str | Path, *, needs_mlflow: bool) -> Iterator["RunContext"]:
    """The context of the monitor in this file."""
    from driftloop.pipeline.context import open_context

    with _as_airflow_errors():
        store_url = _shared_store_url()
        if needs_mlflow:
            require_shared(environment.tracking_uri(), "MLFLOW_TRACKING_URI", "an MLflow server")
        with open_context(load_monitor(path), connection_uri, store_url=store_url) as context:
            yield context


@contextmanager
def task_store(monitor_name: str) -> Iterator["Store"]:
    """A monitor's part of the store, which can be had even while the monitor's file is broken."""
    from driftloop.store.database import Database
    from driftloop.store.store import Store

    with _as_airflow_errors(), closing(Database(_shared_store_url())) as database:
        yield Store(database, monitor_name)


def _shared_store_url() -> str:
    url = environment.store_url()
    require_shared(url, "DRIFTLOOP_STORE_URL", "a PostgreSQL database")
    return url


@contextmanager
def _as_airflow_errors() -> Iterator[None]:
    """A retry cannot mend bad input, so that fails the task at once."""
    try:
        yield
    except NotReadyError as not_ready:
        raise AirflowSkipException(str(not_ready)) from None
    except InputError as error:
        raise AirflowFailException(str(error)) from None


def connection_uri(conn_id: str) -> str:
    """The URI of one of Airflow's connections, with its password."""
    try:
        connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        raise InputError(f"Airflow has no connection {conn_id!r}; add it under Admin > Connections") from None
    if connection.conn_type in _PLAIN_CONNECTION_TYPES:
        return str(connection.get_uri())
    hook = connection.get_hook()
    try:
        return str(hook.sqlalchemy_url.render_as_string(hide_password=False))
    except (AttributeError, NotImplementedError):
        return str(hook.get_uri())


def require_shared(url: str, variable: str, remedy: str) -> None:
    """Refuse SQLite under an executor with remote workers, each of which would keep only its part of the history."""
    executors = [name.strip() for name in conf.get("core", "executor").split(",")]
    remote = [name for name in executors if not name.endswith("LocalExecutor")]
    if url.startswith("sqlite") and remote:
        raise InputError(f"the workers of {remote[0]} do not share {url}; set {variable} on every worker to {remedy}")
