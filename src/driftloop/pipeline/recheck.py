"""Reads what the planner needs from the store and the logs: which stored windows may have changed, and how."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby, takewhile
from typing import NamedTuple

from driftloop.config import Monitor
from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.pipeline.baselines.masking import is_masked_as_before
from driftloop.pipeline.baselines.schema_check import find_schema_problems
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning.losses import Losses, Recheck, find_losses
from driftloop.pipeline.scanning.planner import NewWindow, Plan, ScanPlanner, StoredWindow, stored_checksum
from driftloop.store.records import IncidentRecord, OriginKind, ProfileRecord
from driftloop.warehouse.checksums import ChecksumColumns, WindowChecksum, window_checksums

logger = logging.getLogger(__name__)

# An empty window may be filled, and a fault mended, long after the event. Both are looked at again for this long.
MEND_LOOKBACK = timedelta(days=90)

# Hashing costs about as much as reading. Past `lookback` and outside faults, a run hashes only so many values, which
# takes DuckDB a second and Postgres ten. Older windows are compared by their totals.
_MAX_HASHED_VALUES = 100_000_000

_JUST_BEFORE = timedelta(seconds=1)


class _Checked(NamedTuple):
    """A stored window, with its checksums now and what the logs have lost of it."""

    record: ProfileRecord
    current: WindowChecksum
    losses: Losses


def recent_faults(context: RunContext, clock: datetime) -> list[IncidentRecord]:
    """The faults in the data that a backfill may yet mend: those that are open, or closed lately."""
    return [
        incident
        for incident in context.store.incidents.all()
        if incident.kind in ("data_fault", "skew") and (incident.closed_window or clock) >= clock - MEND_LOOKBACK
    ]


def first_window_of(fault: IncidentRecord) -> datetime:
    return min(fault.estimated_start, fault.opened_window)


class Rechecker:
    """Compares the stored windows with the logs, and plans a run's scans. The store must have a baseline."""

    def __init__(self, context: RunContext, clock: datetime, restate_from: datetime | None) -> None:
        self._context, self._monitor, self._store = context, context.monitor, context.store
        self._clock, self._restate_from = clock, restate_from
        self._baselines = {record.number: record for record in context.store.baselines.all()}
        self._faults = recent_faults(context, clock)
        self._schema_problems = cache(self._find_schema_problems)
        self._is_masked_as_before = cache(lambda number: is_masked_as_before(context, self._baselines[number]))
        self._stored_problems = context.store.measurements.schema_problems()

    def plan(self, due: list[Window], recheck_from: datetime) -> Plan:
        """The scans of the `due` windows, and of the stored ones that have changed or are to be restated."""
        candidates = self._candidates(recheck_from)
        final_until = self._final_until(candidates)
        final = [record.window for record in candidates if final_until and record.window_start < final_until]
        checked = list(self._check(candidates[len(final) :]))

        moves = self._moves_to_edited_baselines(checked)
        stored = [self._stored_window(each) for each in checked if each.record.window not in moves]
        new = list(self._new_windows(moves | dict.fromkeys(due, max(self._baselines))))
        planner = ScanPlanner(
            baselines=self._baselines,
            fingerprint=self._monitor.fingerprint,
            clock=self._clock,
            restate_from=self._restate_from,
            has_labels=self._monitor.labels is not None,
            has_comparisons=bool(self._monitor.comparisons),
        )
        plan = planner.plan(stored, new)
        self._report(plan.unreadable, "the logs no longer hold all that was measured in them")
        reason = "`retention` has dropped their details, or `window` or `timezone` has changed since"
        self._report(final, reason)
        return plan

    def _candidates(self, recheck_from: datetime) -> list[ProfileRecord]:
        """The stored windows from `recheck_from`, or from an earlier gap, fault or restatement."""
        start = self._earliest_of(recheck_from)
        records = self._store.measurements.profiled_since(min(start, self._clock - MEND_LOOKBACK))
        for position, record in enumerate(records):
            if record.window_start >= start or record.row_count == 0:
                return records[position:]
        return []

    def _final_until(self, candidates: list[ProfileRecord]) -> datetime | None:
        """Windows that start before this are final. A change to one has all later ones evaluated again, and some of
        those could not be: `retention` has dropped what that takes, or they are of another calendar.
        """
        calendar, limits = self._monitor.calendar, []
        for record in candidates:
            whole = calendar.at(record.window_start)
            is_cut_by_start = record.window_start == self._baselines[record.baseline].starts_at
            if record.window_end != whole.end or not (record.window_start == whole.start or is_cut_by_start):
                limits.append(record.window_end)
        if profiles_from := self._store.retention.profiles_kept_from():
            limits.append(profiles_from + self._monitor.measurement_settings.lookback_of_comparisons)
        if metrics_from := self._store.retention.metrics_kept_from():
            limits.append(metrics_from)
        return max(limits, default=None)

    def _check(self, records: list[ProfileRecord]) -> Iterator[_Checked]:
        """Take each window's checksums on its own baseline."""
        hash_from = self._hash_from(records)
        for number, group in groupby(records, lambda record: record.baseline):
            own = list(group)
            before = self._monitor.calendar.at(own[0].window_start - _JUST_BEFORE)._replace(end=own[0].window_start)
            windows = [before, *(record.window for record in own)]
            old = [window for window in windows if window.end < hash_from]
            earlier, *currents = [
                *self._checksums(old, number, hashes_rows=False),
                *self._checksums(windows[len(old) :], number),
            ]
            rechecks = [self._recheck(record, current) for record, current in zip(own, currents, strict=True)]
            record_before = self._store.measurements.find(before.start)
            first = self._recheck(record_before, earlier) if record_before else Recheck(None, earlier)
            yield from map(_Checked, own, currents, find_losses([first, *rechecks])[1:])

    def _hash_from(self, records: list[ProfileRecord]) -> datetime:
        """The time from which every value of these windows is hashed."""
        start = self._earliest_of(self._clock - self._monitor.lookback)
        values = 0
        for record in reversed(records):
            values += record.row_count * len(self._baseline(record.baseline).reference.schema.records)
            if values > _MAX_HASHED_VALUES:
                break
            start = min(start, record.window_start)
        return start

    def _earliest_of(self, moment: datetime) -> datetime:
        """This time or, if it is earlier, the start of a recent fault or of the restatement."""
        return min([moment, self._restate_from or moment, *map(first_window_of, self._faults)])

    def _recheck(self, record: ProfileRecord, current: WindowChecksum) -> Recheck:
        start = record.window_start
        faults = [fault for fault in self._faults if first_window_of(fault) <= start <= fault.last_off_window]
        label = self._monitor.labels.column if self._monitor.labels else None
        in_label_fault = any(label in fault.columns for fault in faults)
        return Recheck(stored_checksum(record), current, bool(faults), in_label_fault, self._is_restated(record.window))

    def _stored_window(self, checked: _Checked) -> StoredWindow:
        record, current, losses = checked
        if losses.rows or not self._is_masked_as_before(record.baseline):
            return StoredWindow(record, current, has_rows=False, has_labels=False)
        baseline = self._baseline(record.baseline)
        unreadable = self._unreadable_columns(record, record.baseline)
        has_same_label = self._monitor.labels is not None and self._monitor.labels.column == baseline.target.label
        return StoredWindow(
            record,
            current,
            has_rows=not losses.joined and unreadable <= {baseline.target.label},
            has_labels=has_same_label and not losses.labels and unreadable.isdisjoint(_columns_with_label(baseline)),
        )

    def _moves_to_edited_baselines(self, checked: list[_Checked]) -> dict[Window, int]:
        """The restated windows that go to an edited monitor's baseline, each with its number.

        Baselines must follow each other in time, so a window that has to stay keeps its baseline's earlier ones too.
        """
        moves = {}
        restated = [each for each in checked if self._is_restated(each.record.window)]
        for edited, group in groupby(restated, lambda each: self._last_edit_after(each.record.baseline)):
            for each in reversed(list(group)):
                if each.record.baseline == edited:
                    continue
                if not self._can_move(each, edited):
                    break
                moves[each.record.window] = edited
        return dict(sorted(moves.items()))

    def _last_edit_after(self, number: int) -> int:
        """The last of the edits that directly follow a baseline, or the baseline itself if none does."""
        later = [record for record in self._baselines.values() if record.number > number]
        edits = takewhile(lambda record: record.origin.kind == OriginKind.MONITOR_CHANGED, later)
        return max((record.number for record in edits), default=number)

    def _can_move(self, checked: _Checked, number: int) -> bool:
        record, reference = checked.record, self._baseline(number).period
        if any(checked.losses) or (reference and record.window_start < reference.end):
            return False
        return self._is_masked_as_before(number) and not self._unreadable_columns(record, number)

    def _new_windows(self, baseline_of: dict[Window, int]) -> Iterator[NewWindow]:
        for number, group in groupby(baseline_of, baseline_of.__getitem__):
            for windows in _adjacent_runs(list(group)):
                for window, current in zip(windows, self._checksums(windows, number), strict=True):
                    yield NewWindow(window, number, current)

    def _checksums(self, windows: list[Window], number: int, *, hashes_rows: bool = True) -> list[WindowChecksum]:
        baseline, log = self._baseline(number), self._context.sources.log
        label = baseline.target.label
        watched = [name for name in baseline.reference.schema.input_columns if name != label]
        # Only the log's own columns, so that the labels do not seem to change when a joined table expires.
        identifying = [*filter(None, [self._monitor.source.id]), *_columns_with_label(baseline)]
        with_label = [name for name in identifying if name != label and log.tables[0].find(name)]
        columns = ChecksumColumns(self._baselines[number].checksum_columns, watched, with_label, hashes_rows)
        return [each for run in _adjacent_runs(windows) for each in window_checksums(log, run, self._clock, columns)]

    def _unreadable_columns(self, record: ProfileRecord, number: int) -> set[str]:
        """A baseline's columns that have been dropped or retyped since a window was measured."""
        if not record.row_count:
            return set()
        return self._schema_problems(number).keys() - self._stored_problems.get(record.window_start, {}).keys()

    def _find_schema_problems(self, number: int) -> dict[str, str]:
        return find_schema_problems(self._context.sources.log, self._baseline(number))

    def _baseline(self, number: int) -> Baseline:
        return self._store.baselines.load(number).baseline

    def _is_restated(self, window: Window) -> bool:
        return self._restate_from is not None and window.start >= self._restate_from

    def _report(self, windows: list[Window], reason: str) -> None:
        """Say which of these windows were to be restated, and why they were not."""
        if windows := [window for window in windows if self._is_restated(window)]:
            count = "1 window" if len(windows) == 1 else f"{len(windows):,} windows"
            periods = _describe(self._monitor, windows)
            logger.warning("%s: left %s as judged, %s: %s", self._monitor.name, count, periods, reason)


def _columns_with_label(baseline: Baseline) -> list[str]:
    """The columns without which a window's labels cannot be measured."""
    return [*baseline.target.columns, *baseline.reference.schema.segment_levels]


def _adjacent_runs(windows: Sequence[Window]) -> list[list[Window]]:
    """Split windows wherever one does not start as the one before it ends."""
    runs: list[list[Window]] = []
    for window in windows:
        if runs and runs[-1][-1].end == window.start:
            runs[-1].append(window)
        else:
            runs.append([window])
    return runs


def _describe(monitor: Monitor, windows: list[Window]) -> str:
    """The periods that these windows make up, in words."""
    return " and ".join(monitor.calendar.period(Window(run[0].start, run[-1].end)) for run in _adjacent_runs(windows))
