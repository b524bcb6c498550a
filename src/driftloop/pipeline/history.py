"""A monitor's features and labels in memory, for a backtest."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from driftloop.core.arrays import Ints
from driftloop.core.chunk import Chunk
from driftloop.core.labels.arrivals import NEVER, TIME, Arrivals
from driftloop.core.labels.target import Scored
from driftloop.core.settings import Loss
from driftloop.core.values import concat
from driftloop.core.windows import Window, from_micros, micros
from driftloop.errors import InputError
from driftloop.pipeline import columns, serving
from driftloop.pipeline.frames import to_frame, unmasked
from driftloop.pipeline.session import Warehouse
from driftloop.pipeline.trainer import TrainingContext, call_trainer

MAX_BYTES = 4_000_000_000


class History:
    """A corrected label counts as it finally stood, and as known only from when that came."""

    def __init__(self, warehouse: Warehouse, until: datetime | None) -> None:
        monitor, calendar = warehouse.monitor, warehouse.monitor.calendar
        assert monitor.period is not None
        target = columns.target_of(monitor)
        self.target = replace(target, prediction=target.prediction or serving.PREDICTION, version=None, rival=None)
        self.features = [
            name
            for name, role in columns.roles(monitor, warehouse.log, with_outputs=False).items()
            if role == "feature"
        ]
        span = Window(monitor.period.start, calendar.utc(until) if until else datetime.now(UTC))
        tables, size = [], 0
        for table in warehouse.log.scan(span, [*self.features, target.label or "", *unmasked(warehouse.log)]):
            tables.append(table.filter(pa.array(Arrivals.of(Chunk(table)).replaced == NEVER)))
            if (size := size + table.nbytes) > MAX_BYTES:
                raise InputError(
                    f"the history is over {MAX_BYTES // 10**9} GB; shorten it with --until, "
                    "or sample it in source.query"
                )
        if not tables:
            raise InputError("the logs have no rows from the reference on; check reference and source.timestamp")
        table = concat(tables).sort_by(TIME)
        self.frame, arrivals = to_frame(table, warehouse.log), Arrivals.of(Chunk(table))
        self._labels = table[target.label]
        scored = Scored.of(replace(target, scores={}), Chunk(table), None if target.task == "regression" else [])
        self.time, self.arrived = arrivals.time, np.where(scored.known(scored.label), arrivals.arrived, NEVER)
        self.windows = list(
            calendar.cover(calendar.ceil(monitor.period.end), calendar.at(from_micros(self.time[-1])).end)
        )
        if len(self.windows) < 2 or not len(self.labelled(Window(self.windows[0].start, self.windows[-1].end))):
            raise InputError("the logs need labelled rows in at least two windows after the reference; end it sooner")

    def rows(self, span: Window) -> Ints:
        return np.arange(*np.searchsorted(self.time, [micros(span.start), micros(span.end)]))

    def labelled(self, span: Window, as_of: datetime | None = None) -> Ints:
        rows = self.rows(span)
        return rows[self.arrived[rows] <= (micros(as_of) if as_of else NEVER - 1)]

    def trailing(self, now: datetime, length: timedelta) -> Ints:
        """The newest stretch of that length whose labels have come."""
        known = self.labelled(Window(from_micros(self.time[0]), now), now)
        return (
            known[self.time[known] > self.time[known[-1]] - length // timedelta(microseconds=1)]
            if len(known)
            else known
        )

    def train(self, trainer: Callable[..., Any], rows: Ints, context: TrainingContext) -> Any:
        frame = self.frame.iloc[rows]
        return call_trainer(trainer, frame[self.features], frame[self.target.label], context)

    def loss(self, model: Any, window: Window, loss: Loss) -> float:
        """Summed over the window's rows that ever got a label."""
        if not len(rows := self.labelled(window)):
            return 0.0
        return float(
            serving.losses(
                model, self.frame.iloc[rows][self.features], self._labels.take(rows), self.target, loss
            ).sum()
        )
