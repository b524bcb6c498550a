"""The profile step: find the windows that are due or have changed, and measure them."""

import logging
from datetime import UTC, datetime, timedelta
from itertools import islice

from driftloop.config import Monitor
from driftloop.core.data.windows import Window
from driftloop.pipeline import incidents, measurement, suite_evidence
from driftloop.pipeline.baselines import manager
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning.planner import GAP_LOOKBACK, ScanJob, ScanPlanner
from driftloop.warehouse.checksums import window_checksums

logger = logging.getLogger(__name__)

MAX_WINDOWS = 20_000  # in one run


def profile(context: RunContext, until: datetime | None = None, restate_from: datetime | None = None) -> int:
    """Measure the windows that are due or have changed, and return how many there were.

    `until` is the run's clock, and declares the logs complete up to it. The windows from `restate_from` are measured
    again on the current baseline, whether or not they have changed.
    """
    monitor, store = context.monitor, context.store
    now = datetime.now(UTC).replace(microsecond=0)
    requested_clock = monitor.calendar.utc(until) if until else now
    complete_until = requested_clock if until else now - monitor.lateness
    restate_from = monitor.calendar.utc(restate_from) if restate_from else None

    with context.lock():
        label = monitor.labels.column if monitor.labels else None
        store.monitors.save_settings(timezone=monitor.timezone, window=monitor.window, label=label)
        incidents.accept_requested(context)
        stored_clock = store.monitors.clock()
        previous_clock = stored_clock or requested_clock
        clock = max(requested_clock, previous_clock)  # it never goes back
        recheck_from = min(previous_clock, now) - max(monitor.horizon, monitor.lookback) - 2 * monitor.calendar.size

        window_count, newest_sample = 0, None
        # Once, and once more from the cutover if serving switched model among the due windows.
        while True:
            baselines = manager.ensure_baseline(context, complete_until)
            due = _due_windows(context, baselines.current.starts_at, complete_until)
            if len(due) == MAX_WINDOWS:
                clock = due[-1].end
                logger.warning("%s: a run does at most %d windows; the next one carries on", monitor.name, MAX_WINDOWS)
            cutover = manager.find_cutover(context, baselines.current, due)
            if cutover:
                due = [window for window in due if window.start < cutover.start]

            jobs = _plan_scans(context, baselines, due, clock, recheck_from, restate_from)
            newest_sample = measurement.newest_sample(newest_sample, measurement.measure(context, jobs, clock))
            window_count += len(jobs)
            if cutover is None:
                break
            manager.adopt_new_model(context, baselines.current, cutover)
            restate_from = None

        if clock != stored_clock:
            store.monitors.save_clock(clock, live=until is None)
        if window_count:
            _apply_retention(context, clock)
        _record_suite_evidence(context, newest_sample)
        return window_count


def _due_windows(context: RunContext, baseline_start: datetime, complete_until: datetime) -> list[Window]:
    """The complete windows that have not been profiled yet, up to `MAX_WINDOWS` of them."""
    profiled_until = context.store.measurements.profiled_until()
    start = max(profiled_until, baseline_start) if profiled_until else baseline_start
    return list(islice(context.monitor.calendar.complete(start, complete_until), MAX_WINDOWS))


def _plan_scans(
    context: RunContext,
    baselines: manager.ActiveBaselines,
    due: list[Window],
    clock: datetime,
    recheck_from: datetime,
    restate_from: datetime | None,
) -> list[ScanJob]:
    """Read what the planner needs from the store and the logs, and return its plan."""
    monitor = context.monitor
    if restate_from:
        recheck_from = min(recheck_from, restate_from)
    if baselines.labels_just_fitted:
        recheck_from = min(recheck_from, baselines.current.starts_at)
    planner = ScanPlanner(
        baselines=baselines.records,
        stored=context.store.measurements.profiled_since(min(recheck_from, clock - GAP_LOOKBACK)),
        due=due,
        clock=clock,
        recheck_from=recheck_from,
        checksum_from=clock - _changeable_period(monitor),
        restate_from=restate_from,
        has_labels=monitor.labels is not None,
        has_comparisons=bool(monitor.comparisons),
    )
    windows = planner.windows_to_checksum()
    if not windows:
        return planner.plan({})
    log_checksums = window_checksums(context.sources.log, windows, clock, baselines.current.checksum_columns)
    return planner.plan(dict(zip(windows, log_checksums, strict=True)))


def _changeable_period(monitor: Monitor) -> timedelta:
    """How long late rows or labels may still change a window's results, with a margin of a few windows."""
    return max(monitor.horizon, monitor.lookback, GAP_LOOKBACK) + 3 * monitor.window


def _apply_retention(context: RunContext, clock: datetime) -> None:
    """Drop what has expired. Whatever is asked, a window keeps everything while it can change or be compared with."""
    monitor = context.monitor
    at_least = _changeable_period(monitor) + monitor.measurement_settings.lookback_of_comparisons
    if monitor.retention.profiles is not None:
        context.store.retention.drop_profiles(clock - max(monitor.retention.profiles, at_least))
    if monitor.retention.metrics is not None:
        context.store.retention.drop_metrics(clock - max(monitor.retention.metrics, at_least))


def _record_suite_evidence(context: RunContext, sample: measurement.WindowSample | None) -> None:
    if context.validates and sample is not None and sample.rows is not None:
        suite_evidence.record_newest_window(context, sample.window, sample.baseline, sample.rows)
