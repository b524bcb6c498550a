"""Decides which windows a run scans, by comparing the stored checksums with those of the logs as they are now.

Nothing here reads the warehouse or the store.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.windows import Window
from driftloop.store.records import BaselineRecord, Checksums, ProfileRecord
from driftloop.warehouse.checksum_records import Checksum, LabelChecksum, RowChecksum
from driftloop.warehouse.checksums import WindowChecksum

_SEPARATOR = "|"  # between a label checksum and the two flags that are stored with it


class ScanJob(NamedTuple):
    """One window to scan, and the checksums to store with what is measured."""

    window: Window
    baseline: int
    checksums: Checksums
    labels_only: bool = False  # its profile stands
    keeps_labels: bool = False  # what was measured of its labels stands
    has_new_rows: bool = True  # or a new baseline, so that what the generated suite found no longer holds
    has_new_labels: bool = True
    has_shrunk: bool = False  # a mend has removed some of its rows or labels


class StoredWindow(NamedTuple):
    """A window that has been measured, and how the logs hold it now."""

    record: ProfileRecord
    current: WindowChecksum
    has_rows: bool = True  # whether its inputs can still be measured as they were
    has_labels: bool = True  # whether its labels can


class NewWindow(NamedTuple):
    """A window to measure on a baseline for the first time: it is due, or is restated on an edited monitor."""

    window: Window
    baseline: int
    current: WindowChecksum


class Plan(NamedTuple):
    """What a run does with its windows."""

    jobs: list[ScanJob]  # in the order in which to do them
    renewed: dict[Window, Checksums]  # of unchanged windows whose stored checksums are in an earlier form
    unreadable: list[Window]  # the stored windows whose inputs can no longer be measured as they were


def stored_checksum(record: ProfileRecord) -> WindowChecksum:
    """A window's checksums as they were stored. Earlier versions took none of old windows, but counted their rows."""
    rows = RowChecksum.parse(record.checksums.rows or str(record.row_count))
    return WindowChecksum(rows, LabelChecksum.parse(record.checksums.labels.rsplit(_SEPARATOR, 2)[0]))


@dataclass(frozen=True)
class ScanPlanner:
    """Plans one run's scans."""

    baselines: Mapping[int, BaselineRecord]  # by number
    fingerprint: str  # of the monitor as it is now
    clock: datetime
    restate_from: datetime | None = None  # the user asked for the windows from here to be measured again
    has_labels: bool = False
    has_comparisons: bool = False  # whether windows are compared with earlier ones

    def plan(self, stored: Sequence[StoredWindow], new: Sequence[NewWindow]) -> Plan:
        """Both lists are oldest first. `new` also holds the stored windows that move to another baseline."""
        plan = Plan([], {}, [])
        follows_change = False
        for window in stored:
            record = window.record
            is_restated = self.restate_from is not None and record.window_start >= self.restate_from
            job = self._job(window, is_wanted=is_restated or follows_change)
            if job:
                plan.jobs.append(job)
                follows_change |= self.has_comparisons and not job.labels_only and job.has_new_rows
            elif (checksums := self._checksums(window)) != record.checksums:
                plan.renewed[record.window] = checksums
            if not self._can_read_rows(window):
                plan.unreadable.append(record.window)

        for each in new:
            checksums = Checksums(str(each.current.rows), self._label_text(each.window, each.baseline, each.current))
            plan.jobs.append(ScanJob(each.window, each.baseline, checksums))
        # Label updates go first: if the run dies among the new windows, the next run still finds those due.
        plan.jobs.sort(key=lambda job: (not job.labels_only, job.window))
        return plan

    def _job(self, window: StoredWindow, *, is_wanted: bool) -> ScanJob | None:
        """The scan that a stored window needs, if any. With `is_wanted`, it is scanned if it can be."""
        record, stored, current = window.record, stored_checksum(window.record), window.current
        rows_changed = self._can_read_rows(window) and not self._rows_match(window)
        labels_changed = self._can_read_labels(window) and not self._labels_match(window)
        scans_rows = rows_changed or (is_wanted and self._can_read_rows(window))
        if not (scans_rows or labels_changed):
            return None
        return ScanJob(
            record.window,
            record.baseline,
            self._checksums(window),
            labels_only=not scans_rows,
            keeps_labels=not self._can_read_labels(window),
            has_new_rows=rows_changed,
            has_new_labels=labels_changed,
            has_shrunk=current.rows.count < stored.rows.count or current.labels.count < stored.labels.count,
        )

    def _can_read_rows(self, window: StoredWindow) -> bool:
        return window.has_rows and self._reads_same_log(window)

    def _can_read_labels(self, window: StoredWindow) -> bool:
        if not (self.has_labels and window.has_labels and self._reads_same_log(window)):
            return False
        stored, current = stored_checksum(window.record).labels, window.current.labels
        return stored.settings in (None, current.settings) or stored.has_totals_of(current)

    def _reads_same_log(self, window: StoredWindow) -> bool:
        """An edit of `source` is no mend. If it gives a window other rows, the window keeps its results."""
        stored, current = stored_checksum(window.record).rows, window.current.rows
        if stored.settings is None:
            is_unedited = self.baselines[window.record.baseline].fingerprint == self.fingerprint
        else:
            is_unedited = stored.settings == current.settings
        return is_unedited or stored.has_totals_of(current)

    def _rows_match(self, window: StoredWindow) -> bool:
        stored, current = stored_checksum(window.record).rows, window.current.rows
        if not window.record.checksums.rows:
            return stored.count == current.count
        return _is_unchanged(stored, current)

    def _labels_match(self, window: StoredWindow) -> bool:
        record = window.record
        has_same_flags = record.checksums.labels.endswith(self._label_flags(record.window, record.baseline))
        was_taken = bool(record.checksums.rows)
        return has_same_flags and (
            not was_taken or _is_unchanged(stored_checksum(record).labels, window.current.labels)
        )

    def _checksums(self, window: StoredWindow) -> Checksums:
        """The current checksums of what can be read, and the stored ones of what cannot."""
        record = window.record
        rows, labels = record.checksums
        would_lose_digest = window.current.rows.digest is None and self._rows_match(window)
        if self._can_read_rows(window) and not would_lose_digest:
            rows = str(window.current.rows)
        if self._can_read_labels(window):
            labels = self._label_text(record.window, record.baseline, window.current)
        return Checksums(rows, labels)

    def _label_text(self, window: Window, baseline: int, current: WindowChecksum) -> str:
        return f"{current.labels}{self._label_flags(window, baseline)}" if self.has_labels else ""

    def _label_flags(self, window: Window, number: int) -> str:
        """What a window's labels show also changes when the baseline gets its labels, and when its own mature."""
        baseline = self.baselines[number]
        is_mature = window.end + baseline.hold <= self.clock
        return f"{_SEPARATOR}{baseline.has_labels}{_SEPARATOR}{is_mature}"


def _is_unchanged(stored: Checksum, current: Checksum) -> bool:
    """Once the settings have changed, only the totals can be compared: the same rows may be in another engine."""
    if stored.digest and current.digest and stored.settings == current.settings:
        return stored.digest == current.digest
    return stored.has_totals_of(current)
