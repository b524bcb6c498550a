"""What the steps share while they work on one monitor."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from driftloop.config import Monitor
from driftloop.config.sections import Location
from driftloop.pipeline import places
from driftloop.store.baselines import Baselines
from driftloop.store.database import Database
from driftloop.store.measurements import Measurements
from driftloop.store.monitors import Monitors
from driftloop.store.notices import Notices
from driftloop.store.responses import Responses
from driftloop.store.results import Results
from driftloop.store.retention import Retention
from driftloop.store.retrains import Retrains
from driftloop.store.views import Views
from driftloop.warehouse.connect import Connections, connect, from_environment, password_of
from driftloop.warehouse.log import Log
from driftloop.warehouse.table import Table

if TYPE_CHECKING:
    from driftloop.tracking.client import Tracking
    from driftloop.tracking.registry import Registry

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
        return self._table(self.monitor.reference)

    @cached_property
    def training_table(self) -> Table:
        return self._table(self.monitor.training_table or self.monitor.reference)

    def _table(self, location: Location) -> Table:
        elsewhere = location.path or location.conn_id or location.url_env
        engine = connect(self.monitor, location if elsewhere else self.monitor.source, self._connections)
        self.callback(engine.close)
        table = Table.at(engine, self.monitor, location)
        table.sensitive = self.log.sensitive
        return table

    def secret(self, conn_id: str) -> str:
        """What a connection holds in its password."""
        return password_of(self._connections(conn_id))

    @cached_property
    def tracking(self) -> "Tracking":
        from driftloop.tracking.client import Tracking

        return Tracking(places.tracking_uri())

    @cached_property
    def registry(self) -> "Registry":
        from driftloop.tracking.registry import Registry

        return Registry(self.tracking, self.monitor.registered.name, self.monitor.registered.alias)


class Session(Warehouse):
    def __init__(
        self, monitor: Monitor, connections: Connections = from_environment, progress: Progress = silent,
        store_url: str | None = None,
    ) -> None:  # fmt: skip
        super().__init__(monitor, connections, progress)
        self.database = Database(store_url or places.store_url())
        self.callback(self.database.close)
        scope = self.database, monitor.name
        self.baselines, self.measurements, self.results = Baselines(*scope), Measurements(*scope), Results(*scope)
        self.responses, self.retrains, self.views = Responses(*scope), Retrains(*scope), Views(*scope)
        self.notices, self.monitors, self.retention = Notices(*scope), Monitors(*scope), Retention(*scope)

    def alone(self) -> AbstractContextManager[None]:
        """No other run of this monitor works meanwhile."""
        return self.database.lock(f"monitor {self.monitor.name}")
