"""Decides which windows a run scans, by comparing the stored checksums with those of the logs as they are now.

Nothing here reads the warehouse or the store.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from driftloop.core.data.windows import Window
from driftloop.store.records import BaselineRecord, Checksums, ProfileRecord

# A window that had no rows may be filled long after the event, so it is looked at again for this long.
GAP_LOOKBACK = timedelta(days=90)


class ScanJob(NamedTuple):
    """One window to scan, and the checksums to store with what is measured."""

    window: Window
    baseline: int
    checksums: Checksums
    labels_only: bool = False  # its rows are unchanged, so its profile stands


@dataclass(frozen=True)
class ScanPlanner:
    """Plans one run's scans. Take the checksums of `windows_to_checksum()`, and give them to `plan`."""

    baselines: Sequence[BaselineRecord]  # those fitted since the monitor last changed; the last is the current one
    stored: Sequence[ProfileRecord]  # the recent windows that have been profiled, oldest first
    due: Sequence[Window]  # the new windows
    clock: datetime
    recheck_from: datetime  # a stored window before this is final, unless it had no rows
    checksum_from: datetime  # a due window before this will never be rechecked, so it needs no checksum
    restate_from: datetime | None = None  # the user asked for the windows from here to be measured again
    has_labels: bool = False
    has_comparisons: bool = False  # whether windows are compared with earlier ones

    def windows_to_checksum(self) -> list[Window]:
        stored = [record.window for record in self._rechecked]
        return stored + [window for window in self.due if window.start >= self.checksum_from]

    def plan(self, log_checksums: Mapping[Window, tuple[str, str]]) -> list[ScanJob]:
        """The scans to make, in order, given the checksums of each window's rows and labels in the logs."""
        current = self.baselines[-1].number
        jobs = [job for record in self._rechecked if (job := self._job_if_changed(record, log_checksums))]
        if self.has_comparisons:
            jobs = self._with_later_windows(jobs, log_checksums)
        jobs += [self._full_job(window, current, log_checksums) for window in self.due]
        # Label updates go first: if the run dies among the new windows, the next run still finds those due.
        return sorted(jobs, key=lambda job: (not job.labels_only, job.baseline))

    @cached_property
    def _baselines_by_number(self) -> dict[int, BaselineRecord]:
        return {record.number: record for record in self.baselines}

    @cached_property
    def _rechecked(self) -> list[ProfileRecord]:
        """The stored windows that may still change: all from `recheck_from`, or from an earlier gap, onwards.

        One that was measured before the monitor last changed is left as it is, unless it is to be restated.
        """
        for position, record in enumerate(self.stored):
            if record.window_start >= self.recheck_from or record.row_count == 0:
                return [
                    later
                    for later in self.stored[position:]
                    if later.baseline in self._baselines_by_number or self._is_restated(later)
                ]
        return []

    def _is_restated(self, record: ProfileRecord) -> bool:
        return self.restate_from is not None and record.window_start >= self.restate_from

    def _job_if_changed(self, record: ProfileRecord, log_checksums: Mapping[Window, tuple[str, str]]) -> ScanJob | None:
        """The scan that a stored window needs, if it needs one."""
        if self._is_restated(record):
            return self._full_job(record.window, self.baselines[-1].number, log_checksums)
        job = self._full_job(record.window, record.baseline, log_checksums)
        if job.checksums == record.checksums:
            return None
        return job._replace(labels_only=job.checksums.rows == record.checksums.rows)

    def _with_later_windows(
        self, jobs: list[ScanJob], log_checksums: Mapping[Window, tuple[str, str]]
    ) -> list[ScanJob]:
        """Scan in full every window after the first whose rows changed, since they were compared with it."""
        first_changed = next((job.window.start for job in jobs if not job.labels_only), None)
        if first_changed is None:
            return jobs
        later_jobs = [
            self._full_job(record.window, record.baseline, log_checksums)
            for record in self._rechecked
            if record.window_start > first_changed and record.baseline in self._baselines_by_number
        ]
        return [job for job in jobs if job.window.start <= first_changed] + later_jobs

    def _full_job(self, window: Window, number: int, log_checksums: Mapping[Window, tuple[str, str]]) -> ScanJob:
        """A scan of a window's rows and labels on the baseline with this number."""
        rows, labels = log_checksums.get(window, ("", ""))
        if not self.has_labels:
            return ScanJob(window, number, Checksums(rows, ""))
        # What a window's labels show also changes when the baseline gets its labels, and when its own mature.
        baseline = self._baselines_by_number[number]
        is_mature = window.end + baseline.hold <= self.clock
        return ScanJob(window, number, Checksums(rows, f"{labels}|{baseline.has_labels}|{is_mature}"))
