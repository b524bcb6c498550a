"""Runs a probe of each period once its labels are in, reading as little of the logs as it can."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.windows import DAY, Window
from driftloop.core.retraining.labelled_sample import quick_model_columns
from driftloop.core.retraining.period_sample import PROBE_ROWS, PeriodSample
from driftloop.core.retraining.probe import Prober, RetrainProbe
from driftloop.core.retraining.rounds import period_calendar
from driftloop.core.tasks.factory import task_for
from driftloop.pipeline.retraining.samples import rounds_of
from driftloop.pipeline.scanning import pushdown
from driftloop.pipeline.scanning.streaming import by_window
from driftloop.pipeline.sources import Sources
from driftloop.warehouse.counts import count_rows

# With four periods, fresh models more often won by knowing the latest weather.
_TRAINING_PERIODS = 8
# A busy log's probes train on fewer periods, so as to read no more than about this many rows.
_MAX_TRAINING_ROWS_READ = 5_000_000
_MIN_TRAINING_PERIODS = 2
_CELLS_PER_SCAN = 4_000_000  # a catch-up samples as many periods in one query as could fill this many cells
_JUST_BEFORE = timedelta(seconds=1)


class LogChanges(NamedTuple):
    """The windows that differ in the logs from what was stored of them."""

    changed: Sequence[Window] = ()  # those that are being measured on new rows or labels
    shrunk: Sequence[Window] = ()  # those of them from which a mend has removed some
    lost: Sequence[Window] = ()  # those that the logs no longer hold as they were


_NO_CHANGES = LogChanges()


class ProbeRunner:
    """Probes each period in the window in which its labels come in. Give it windows in time order, up to `until`.

    A period's sample has the labels that had come when it was probed, so catching up gives what running live would.
    """

    def __init__(
        self,
        sources: Sources,
        baseline: Baseline,
        label_delay: timedelta,
        until: datetime,
        changes: LogChanges = _NO_CHANGES,
    ) -> None:
        monitor = sources.monitor
        self._log = sources.log
        self._calendar = monitor.calendar
        self._baseline = baseline
        self._label_delay = label_delay
        self._until = until
        self._changes = changes
        self._periods = period_calendar(rounds_of(sources, baseline))
        schema, loss = baseline.reference.schema, monitor.retrain.loss if monitor.retrain else None
        self._prober = Prober(
            schema, baseline.target, baseline.first_start, monitor.calendar.zone, loss, baseline.influence
        )
        self._features = [column.name for column in quick_model_columns(schema, baseline.influence)]
        self._columns = [*self._features, *baseline.target.columns]
        self._samples: dict[Window, PeriodSample] = {}

    def probe_after(self, window: Window, stored: RetrainProbe | None = None) -> RetrainProbe | None:
        """The probe of the period whose labels came in during this window, if there is such a period.

        `stored` is the window's earlier probe. It stands if its rows have not changed, or if some have been lost.
        """
        tested = self._newest_labelled_period(window.end)
        if tested == self._newest_labelled_period(window.start) or tested.end <= self._baseline.first_start:
            return None
        periods = [tested]
        for _ in range(self._training_periods()):
            periods.insert(0, self._periods.at(periods[0].start - _JUST_BEFORE))
        if stored and stored.tested != tested:
            stored = None
        if stored and not _overlaps(Window(periods[0].start, tested.end), self._changes.changed):
            return stored
        samples = self._samples_of(periods)
        labelled_rows = [int(sample.totals.sum()) for sample in samples]
        if stored and stored.days and self._has_lost_rows(stored, periods, labelled_rows):
            return stored
        probe = self._prober.probe(Window(periods[0].start, tested.start), tested, samples)
        return structs.replace(probe, labelled_rows=labelled_rows)

    def _has_lost_rows(self, stored: RetrainProbe, periods: list[Window], labelled_rows: list[int]) -> bool:
        """Whether a period has lost inputs, or has fewer labelled rows than it had and no mend to show why."""
        if stored.labelled_rows and labelled_rows[-1] > stored.labelled_rows[-1]:
            return False  # late labels to test on matter more than the oldest rows to train on
        if any(_overlaps(period, self._changes.lost) for period in periods):
            return True
        if not stored.labelled_rows:
            first_time = self._log.first_time()
            return bool(stored.trained and (first_time is None or first_time >= stored.trained.start + DAY))
        return any(
            now < was and not _overlaps(period, self._changes.shrunk)
            for period, was, now in zip(periods[::-1], stored.labelled_rows[::-1], labelled_rows[::-1], strict=False)
        )

    def _newest_labelled_period(self, now: datetime) -> Window:
        # Delays are whole windows, and half of one allows for a change of the clocks.
        incomplete = self._periods.at(now - self._label_delay + self._calendar.size / 2)
        return self._periods.at(incomplete.start - _JUST_BEFORE)

    def _probed_at(self, period: Window) -> datetime:
        """The end of the window in which a period is probed."""
        return self._calendar.ceil(period.end + self._label_delay - self._calendar.size / 2)

    def _training_periods(self) -> int:
        if self._baseline.period is None:  # a reference table says nothing of how busy the log is
            return _TRAINING_PERIODS
        rows_per_period = max(self._baseline.typical_rows, 1) * (self._periods.size / self._calendar.size)
        affordable = int(_MAX_TRAINING_ROWS_READ // rows_per_period)
        return min(max(affordable, _MIN_TRAINING_PERIODS), _TRAINING_PERIODS)

    def _samples_of(self, periods: list[Window]) -> list[PeriodSample]:
        """The samples of consecutive periods. Older ones are dropped, and a catch-up reads some later ones too."""
        self._samples = {period: sample for period, sample in self._samples.items() if period >= periods[0]}
        if unread := [period for period in periods if period not in self._samples]:
            later = list(self._periods.complete(unread[-1].end, self._newest_labelled_period(self._until).end))
            unread += later[: _CELLS_PER_SCAN // (PROBE_ROWS * len(self._columns))]
            task, hashed_columns = task_for(self._baseline.target), [TIME, *self._features]
            for period in unread:
                self._samples[period] = PeriodSample(task, hashed_columns, as_of=self._probed_at(period))
            for period, chunk in self._read(unread):
                self._samples[period].add(chunk)
        return [self._samples[period] for period in periods]

    def _read(self, periods: list[Window]) -> Iterator[tuple[Window, Chunk]]:
        """The periods' rows. A warehouse samples each large one by itself, and the others share their queries."""
        log = self._log
        sizes = dict(zip(periods, count_rows(log, periods), strict=True)) if log.pushes_down else {}
        for is_large, group in groupby(periods, lambda period: sizes.get(period, 0) > pushdown.MAX_STREAMED_ROWS):
            neighbours = list(group)
            if is_large:
                for period in neighbours:
                    tables = pushdown.scan_or_sample(log, period, self._columns, pushdown.MAX_STREAMED_ROWS)
                    yield from ((period, Chunk(table)) for table in tables)
            else:
                tables = log.scan(Window(neighbours[0].start, neighbours[-1].end), self._columns)
                yield from ((neighbours[index], chunk) for index, chunk in by_window(tables, neighbours))


def _overlaps(period: Window, windows: Sequence[Window]) -> bool:
    return any(window.start < period.end and period.start < window.end for window in windows)
