"""What the steps share while they work on one monitor."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass

from driftloop.config import Monitor
from driftloop.pipeline import environment
from driftloop.pipeline.sources import Progress, Sources, silent
from driftloop.store.database import Database
from driftloop.store.store import Store
from driftloop.warehouse.connect import Connections, from_environment


@dataclass(frozen=True)
class RunContext:
    """A monitor, what it reads, and where its results are stored."""

    monitor: Monitor
    sources: Sources
    store: Store

    def lock(self) -> AbstractContextManager[None]:
        """No other run of this monitor works meanwhile."""
        return self.store.database.lock(f"monitor {self.monitor.name}")


@contextmanager
def open_context(
    monitor: Monitor,
    connections: Connections = from_environment,
    progress: Progress = silent,
    store_url: str | None = None,
) -> Iterator[RunContext]:
    """Open the store, which the environment names unless `store_url` does. Sources are opened on first use."""
    with (
        closing(Database(store_url or environment.store_url())) as database,
        Sources(monitor, connections, progress) as sources,
    ):
        yield RunContext(monitor, sources, Store(database, monitor.name))
