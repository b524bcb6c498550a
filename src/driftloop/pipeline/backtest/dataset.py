"""A monitor's features and labels in memory, for a backtest."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from driftloop.core.data.arrays import Ints
from driftloop.core.data.arrivals import NEVER, Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import Loss
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import Window, from_micros, micros
from driftloop.core.tasks.target import LabelledOutputs
from driftloop.errors import InputError
from driftloop.pipeline.baselines import watched_columns
from driftloop.pipeline.frames import to_frame, unmasked
from driftloop.pipeline.retraining import evaluation
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.user_code import TrainingContext, call_trainer

MAX_BYTES = 4_000_000_000


class BacktestDataset:
    """A corrected label counts as it finally stood, and as known only from when that came."""

    def __init__(self, sources: Sources, until: datetime | None) -> None:
        monitor, calendar = sources.monitor, sources.monitor.calendar
        assert monitor.period is not None
        target = watched_columns.target_of(monitor)
        self.target = structs.replace(
            target, prediction=target.prediction or evaluation.PREDICTION, version=None, baseline_model=None
        )
        self.features = [
            name
            for name, role in watched_columns.roles(monitor, sources.log, with_outputs=False).items()
            if role == "feature"
        ]
        span = Window(monitor.period.start, calendar.utc(until) if until else datetime.now(UTC))
        tables, size = [], 0
        for table in sources.log.scan(span, [*self.features, target.label or "", *unmasked(sources.log)]):
            tables.append(table.filter(pa.array(Arrivals.of(Chunk(table)).replaced == NEVER)))
            if (size := size + table.nbytes) > MAX_BYTES:
                raise InputError(
                    f"the history is over {MAX_BYTES // 10**9} GB; shorten it with --until, "
                    "or sample it in source.query"
                )
        if not tables:
            raise InputError("the logs have no rows from the reference on; check reference and source.timestamp")
        table = concat(tables).sort_by(TIME)
        self.frame, arrivals = to_frame(table, sources.log), Arrivals.of(Chunk(table))
        self._labels = table[target.label]
        scored = LabelledOutputs.of(
            structs.replace(target, scores={}), Chunk(table), None if target.task == "regression" else []
        )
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

    def train(self, trainer: Callable[..., Any], rows: Ints, training_context: TrainingContext) -> Any:
        frame = self.frame.iloc[rows]
        return call_trainer(trainer, frame[self.features], frame[self.target.label], training_context)

    def loss(self, model: Any, window: Window, loss: Loss) -> float:
        """Summed over the window's rows that ever got a label."""
        if not len(rows := self.labelled(window)):
            return 0.0
        return float(
            evaluation.losses(
                model, self.frame.iloc[rows][self.features], self._labels.take(rows), self.target, loss
            ).sum()
        )
