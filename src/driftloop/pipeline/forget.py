"""Forgets a monitor, or one of its columns, in the store and in MLflow. Neither its file nor its logs are needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from driftloop.config import load_monitor
from driftloop.core.data.values import match_names
from driftloop.core.profiling.columns.base import Role
from driftloop.errors import InputError, ServiceError, nearest
from driftloop.pipeline import environment
from driftloop.store import tables
from driftloop.store.backends import compact
from driftloop.store.database import Database
from driftloop.store.erasure import forget
from driftloop.store.monitors import monitor_names
from driftloop.store.store import Store

if TYPE_CHECKING:
    from driftloop.tracking.client import Tracking


def find_monitor(database: Database, file_or_name: str) -> str:
    """The name of a monitor that has results, given its file, the path that its file had, or its name."""
    path, names = Path(file_or_name), monitor_names(database)
    name = load_monitor(path).name if path.is_file() else file_or_name
    if name in names:
        return name
    had_that_file = database.read(
        sa.select(tables.monitors.c.monitor).where(tables.monitors.c.file == str(path.resolve()))
    )
    if had_that_file and not path.is_file():
        return str(had_that_file[0].monitor)
    hint = nearest(path.stem if name == file_or_name else name, names) if names else "It has no monitors at all."
    raise InputError(f"the store at {database} has no results of {name!r}; give a monitor's file or its name. {hint}")


def find_column(store: Store, name: str) -> tuple[str, Role]:
    """A column's name as the monitor's baselines spell it, and its role."""
    roles: dict[str, Role] = {}
    for record in store.baselines.all():
        baseline = store.baselines.load(record.number).baseline
        roles |= {column.name: column.role for column in baseline.reference.schema.columns}
        if baseline.target.label:
            roles[baseline.target.label] = "label"
    if column := match_names([name], roles).get(name):
        return column, roles[column]
    hint = nearest(name, roles) if roles else "It has no baseline yet."
    raise InputError(f"the monitor has never watched a column {name!r}, so none of its values is stored. {hint}")


def forget_monitor(database: Database, monitor: str) -> list[str]:
    """Returns what MLflow still holds, in sentences. MLflow goes first, so that a failure there can be retried."""
    leftovers = []
    with _locks(database, monitor), _open_mlflow() as tracking:
        if tracking:
            from driftloop.tracking.forget import delete_monitoring_runs

            leftovers = delete_monitoring_runs(tracking, monitor)
        forget.delete_monitor(database, monitor)
    return leftovers


def forget_column(database: Database, monitor: str, column: str) -> list[str]:
    """Returns what MLflow still holds, in sentences."""
    leftovers: list[str] = []
    with _locks(database, monitor), _open_mlflow() as tracking:

        def erase_from_mlflow(erase: Callable[[str], str]) -> None:
            if tracking:
                from driftloop.tracking.forget import erase_from_runs

                leftovers.extend(erase_from_runs(tracking, monitor, erase))

        forget.erase_column(database, monitor, column, erase_from_mlflow)
    return leftovers


@contextmanager
def _locks(database: Database, monitor: str) -> Iterator[None]:
    """Wait until no step is measuring the monitor, or copying its results to MLflow."""
    with database.lock(f"publish {monitor}"), database.lock(f"monitor {monitor}"):
        yield


@contextmanager
def _open_mlflow() -> Iterator["Tracking | None"]:
    """None if MLflow is a local file that does not exist. One that does is compacted afterwards, as the store is."""
    uri = environment.tracking_uri()
    is_local = uri.startswith("sqlite:///")
    if is_local and not Path(sa.make_url(uri).database or "").exists():
        yield None
        return
    from driftloop.tracking.client import Tracking  # loads MLflow

    tracking = Tracking(uri)
    try:
        tracking.ping()
    except ServiceError:
        raise ServiceError(
            f"nothing was deleted, since MLflow at {uri} does not answer. Start it or, to leave it as it is, "
            "unset MLFLOW_TRACKING_URI"
        ) from None
    yield tracking
    if is_local:
        compact(sa.create_engine(uri, poolclass=sa.NullPool))
