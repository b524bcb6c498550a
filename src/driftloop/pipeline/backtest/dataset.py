"""A monitor's features and labels in memory, for a backtest."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from msgspec import structs

from driftloop.core.data.arrays import Ints
from driftloop.core.data.arrivals import NEVER, Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import concat
from driftloop.core.data.windows import Window, from_micros, micros
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.registry import Loss
from driftloop.errors import InputError
from driftloop.pipeline.baselines import watched_columns
from driftloop.pipeline.frames import unmasked_columns
from driftloop.pipeline.registry import Model
from driftloop.pipeline.retraining.evaluation import ModelData
from driftloop.pipeline.retraining.outputs import Outputs
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.user_code import as_user_code_errors

MAX_BYTES = 4_000_000_000


class BacktestDataset:
    """The logs' rows from the reference on, in time order. Methods take and return rows as positions.

    A corrected label counts as it finally stood, and as known only from when the correction came.
    """

    def __init__(self, sources: Sources, reference: Window, until: datetime | None) -> None:
        monitor, calendar = sources.monitor, sources.monitor.calendar
        target = structs.replace(watched_columns.target_of(monitor), version=None, baseline_model=None)
        roles = watched_columns.roles(monitor, sources.log, with_outputs=False)
        self.reference = reference
        self.task_name = target.task or ""
        self.features = [name for name, role in roles.items() if role == "feature"]

        now = datetime.now(UTC)
        span = Window(reference.start, min(calendar.utc(until), now) if until else now)
        table = _read_rows(sources, span, [*self.features, target.label or "", *unmasked_columns(sources.log)])
        self.data = ModelData(table, sources.log, self.features, target)

        chunk = Chunk(table)
        arrivals = Arrivals.of(chunk)
        has_label = task_for(structs.replace(target, scores={})).read(chunk).has_label
        self.times = arrivals.time  # in microseconds, as are the next
        self.label_times = np.where(has_label, arrivals.arrived, NEVER)

        last_window = calendar.at(from_micros(self.times[-1]))
        self.windows = list(calendar.cover(calendar.ceil(reference.end), last_window.end))
        if len(self.windows) < 2 or not len(self.labelled_rows(Window(self.windows[0].start, last_window.end))):
            raise InputError("the logs need labelled rows in at least two windows after the reference; end it sooner")

    def rows(self, span: Window) -> Ints:
        first, end = np.searchsorted(self.times, [micros(span.start), micros(span.end)])
        return np.arange(first, end)

    def labelled_rows(self, span: Window, as_of: datetime | None = None) -> Ints:
        """The span's rows whose labels had arrived by `as_of`, or else ever did."""
        rows = self.rows(span)
        if as_of is None:
            return rows[self.label_times[rows] != NEVER]
        return rows[self.label_times[rows] <= micros(as_of)]

    def newest_labelled_rows(self, now: datetime, length: timedelta) -> Ints:
        """The rows whose labels had arrived by `now`, from the newest of them back over this length of time."""
        rows = self.labelled_rows(Window(from_micros(self.times[0]), now), as_of=now)
        if len(rows) == 0:
            return rows
        start = self.times[rows[-1]] - length // timedelta(microseconds=1)
        return rows[self.times[rows] > start]

    def total_loss(self, model: Model, window: Window, loss: Loss) -> float:
        """The model's loss, summed over the window's rows that ever got a label."""
        rows = self.labelled_rows(window)
        return float(self.data.losses(self.outputs(model, rows), rows, loss).sum()) if len(rows) else 0.0

    def outputs(self, model: Model, rows: Ints) -> Outputs:
        """The model's predictions and scores for these rows."""
        reader = self.data.output_reader("the trainer's model")
        with as_user_code_errors(reader.subject):
            return reader.run(model, self.data.features_of(rows))


def _read_rows(sources: Sources, span: Window, columns: list[str]) -> pa.Table:
    """Every row of the span once, with its final label, in time order."""
    tables, byte_count = [], 0
    for table in sources.log.scan(span, columns):
        byte_count += table.nbytes
        if byte_count > MAX_BYTES:
            raise InputError(
                f"the history is over {MAX_BYTES // 10**9} GB; shorten it with --until, or sample it in source.query"
            )
        has_final_label = Arrivals.of(Chunk(table)).replaced == NEVER
        tables.append(table.filter(pa.array(has_final_label)))
    if not tables:
        raise InputError("the logs have no rows from the reference on; check reference and source.timestamp")
    return concat(tables).sort_by(TIME)
