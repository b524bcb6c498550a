"""What a monitor reads: its logs, its reference and training tables, and its registered model."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.pipeline import environment
from driftloop.warehouse.connect import Connections, connect, from_environment, password_of
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table

if TYPE_CHECKING:
    from driftloop.tracking.client import Tracking
    from driftloop.tracking.registry import Registry

T = TypeVar("T")
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]  # items, what is being done, how many


def silent(items: Iterable[T], _doing: str, _total: int) -> Iterable[T]:
    return items


class Sources(ExitStack):
    """A monitor's logs and reference table, opened on first use."""

    def __init__(
        self, monitor: Monitor, connections: Connections = from_environment, progress: Progress = silent
    ) -> None:
        super().__init__()
        self.monitor, self.progress, self._connections = monitor, progress, connections

    @cached_property
    def log(self) -> PredictionLog:
        engine = connect(self.monitor, self.monitor.source, self._connections)
        self.callback(engine.close)
        return PredictionLog(engine, self.monitor)

    @cached_property
    def reference_table(self) -> Table:
        return self._table(self.monitor.reference)

    @cached_property
    def training_table(self) -> Table:
        return self._table(self.monitor.training_table or self.monitor.reference)

    def _table(self, location: LocationConfig) -> Table:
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

        return Tracking(environment.tracking_uri())

    @cached_property
    def registry(self) -> "Registry":
        from driftloop.tracking.registry import Registry

        return Registry(self.tracking, self.monitor.registered.name, self.monitor.registered.alias)
