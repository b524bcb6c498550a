"""What the steps share while they work on one monitor."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from driftloop.config import Monitor
from driftloop.pipeline import places
from driftloop.store.baselines import Baselines
from driftloop.store.database import Database
from driftloop.store.measurements import Measurements
from driftloop.store.responses import Responses
from driftloop.store.results import Results
from driftloop.store.retrains import Retrains
from driftloop.store.views import Views
from driftloop.warehouse.connect import Connections, connect, from_environment
from driftloop.warehouse.log import Log
from driftloop.warehouse.table import Table

if TYPE_CHECKING:
    from driftloop.tracking.client import Tracking

T = TypeVar("T")
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]  # items, what is being done, how many


def silent(items: Iterable[T], _doing: str, _total: int) -> Iterable[T]:
    return items


class Warehouse(ExitStack):
    """A monitor's logs and reference table, opened on first use."""

    def __init__(
        self, monitor: Monitor, connections: Connections = from_environment, progress: Progress = silent
    ) -> None:
        super().__init__()
        self.monitor, self.progress, self._connections = monitor, progress, connections

    @cached_property
    def log(self) -> Log:
        engine = connect(self.monitor, self.monitor.source, self._connections)
        self.callback(engine.close)
        return Log(engine, self.monitor)

    @cached_property
    def reference_table(self) -> Table:
        reference = self.monitor.reference
        elsewhere = reference.path or reference.conn_id or reference.url_env
        engine = connect(self.monitor, reference if elsewhere else self.monitor.source, self._connections)
        self.callback(engine.close)
        return Table.at(engine, self.monitor, reference)


class Session(Warehouse):
    def __init__(
        self, monitor: Monitor, connections: Connections = from_environment, progress: Progress = silent
    ) -> None:
        super().__init__(monitor, connections, progress)
        self.database = Database(places.store_url())
        self.callback(self.database.close)
        scope = self.database, monitor.name
        self.baselines, self.measurements, self.results = Baselines(*scope), Measurements(*scope), Results(*scope)
        self.responses, self.retrains, self.views = Responses(*scope), Retrains(*scope), Views(*scope)
        self.load_baseline = cache(self.baselines.load)

    @cached_property
    def tracking(self) -> "Tracking":
        from driftloop.tracking.client import Tracking

        return Tracking(places.tracking_uri())

    @contextmanager
    def alone(self) -> Iterator[None]:
        """No other run of this monitor works meanwhile."""
        with self.database.lock(f"monitor {self.monitor.name}"):
            self.load_baseline.cache_clear()
            yield
