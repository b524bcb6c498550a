"""What a monitor reads: its logs, and its reference and training tables."""

from contextlib import ExitStack
from functools import cached_property
from typing import Self

from driftloop.config import Monitor
from driftloop.config.sections import LocationConfig
from driftloop.warehouse.connect import Connections, connect, from_environment
from driftloop.warehouse.engines.base import Engine
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.table import Table


class Sources:
    """A monitor's logs and tables. Each is opened on first use, and closed when the `with` block ends.

    With `log_engine`, the logs are read from that engine and not from the monitor's source. The caller closes it.
    """

    def __init__(
        self, monitor: Monitor, connections: Connections = from_environment, *, log_engine: Engine | None = None
    ) -> None:
        self.monitor = monitor
        self._connections = connections
        self._log_engine = log_engine
        self._open_engines = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._open_engines.close()

    @cached_property
    def log(self) -> PredictionLog:
        return PredictionLog(self._log_engine or self._connect(self.monitor.source), self.monitor)

    @cached_property
    def reference_table(self) -> Table:
        return self._open_table(self.monitor.reference)

    @cached_property
    def training_table(self) -> Table:
        return self._open_table(self.monitor.training_table or self.monitor.reference)

    def _open_table(self, location: LocationConfig) -> Table:
        """A table that names no file or connection of its own is in the same warehouse as the logs."""
        has_own_connection = location.path or location.conn_id or location.url_env
        engine = self._connect(location if has_own_connection else self.monitor.source)
        table = Table.at(engine, self.monitor, location)
        table.sensitive = self.log.sensitive
        return table

    def _connect(self, location: LocationConfig) -> Engine:
        engine = connect(self.monitor, location, self._connections)
        self._open_engines.callback(engine.close)
        return engine
