"""What the steps share while they work on one monitor."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from driftloop.config import Monitor
from driftloop.pipeline import environment
from driftloop.pipeline.registry import MLflowConnection, MLflowRegistry, ModelRegistry
from driftloop.pipeline.sources import Sources
from driftloop.store.database import Database
from driftloop.store.store import Store
from driftloop.warehouse.connect import Connections, from_environment

T = TypeVar("T")


class Progress(Protocol):
    """Passes items through, and may show how far the work on them has come."""

    def __call__(self, items: Iterable[T], activity: str, total: int, /) -> Iterable[T]: ...


def silent(items: Iterable[T], _activity: str, _total: int) -> Iterable[T]:
    """The `Progress` that shows nothing."""
    return items


@dataclass(frozen=True)
class RunContext:
    """A monitor, and everything outside the process that its steps read or write."""

    monitor: Monitor
    sources: Sources
    store: Store
    registry: ModelRegistry
    mlflow: MLflowConnection | None  # with None, no results are sent to MLflow
    connections: Connections = from_environment
    progress: Progress = silent
    validates: bool = True  # with False, windows pass validation unchecked, and Great Expectations never runs

    def lock(self) -> AbstractContextManager[None]:
        """The monitor's lock. While it is held, no other run changes the monitor's results."""
        return self.store.database.lock(f"monitor {self.monitor.name}")


@contextmanager
def open_context(
    monitor: Monitor,
    connections: Connections = from_environment,
    progress: Progress = silent,
    store_url: str | None = None,
) -> Iterator[RunContext]:
    """The context of a real run, with the store and the MLflow that the environment names.

    `store_url` names another store. Only the store is opened at once. The sources and MLflow are opened on
    first use.
    """
    mlflow = MLflowConnection(environment.tracking_uri())
    store_url = store_url or environment.store_url()
    with closing(Database(store_url)) as database, Sources(monitor, connections) as sources:
        yield RunContext(
            monitor=monitor,
            sources=sources,
            store=Store(database, monitor.name),
            registry=MLflowRegistry(mlflow, monitor.registered.name, monitor.registered.alias),
            mlflow=mlflow,
            connections=connections,
            progress=progress,
        )
