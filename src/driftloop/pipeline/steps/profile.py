"""The profile step: find the windows that are due or have changed, and measure them."""

import logging
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from driftloop.config import Monitor
from driftloop.core.data.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline import lateness, measurement, ownership, suite_evidence
from driftloop.pipeline.baselines import manager
from driftloop.pipeline.baselines.cutover import find_cutover
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.recheck import MEND_LOOKBACK, Rechecker, first_window_of, recent_faults
from driftloop.pipeline.scanning.planner import Plan

logger = logging.getLogger(__name__)

MAX_WINDOWS = 20_000  # in one run
_CLOCK_SKEW = timedelta(minutes=1)  # by which the machines that run a monitor may disagree


class _RunTimes(NamedTuple):
    """The times that bound what one run looks at, in UTC."""

    clock: datetime  # labels that arrive after it are not seen
    complete_until: datetime  # a window is due once it has ended by this time
    recheck_from: datetime  # stored windows from here on are checked for changes
    restate_from: datetime | None


class _Measured(NamedTuple):
    """What a run has measured."""

    window_count: int
    clock: datetime  # earlier than the run's, if it stopped at `MAX_WINDOWS`
    newest_sample: measurement.WindowSample | None


def profile(context: RunContext, until: datetime | None = None, restate_from: datetime | None = None) -> int:
    """Measure the windows that are due or have changed, and return how many there were.

    `until` is the run's clock, and declares the logs complete up to it. The windows from `restate_from` are measured
    again, whether or not they have changed, unless the logs have lost them.
    """
    monitor, store = context.monitor, context.store
    now = datetime.now(UTC).replace(microsecond=0)
    if until:
        until = checked_until(monitor, until, now)
    with context.lock():
        ownership.check_name(context, now)
        label = monitor.labels.column if monitor.labels else None
        store.monitors.save_settings(timezone=monitor.timezone, window=monitor.window, label=label)
        ownership.record_owner(context)
        _return_to_present(context, now)
        manager.adopt_accepted_fault(context)

        stored_clock = store.monitors.clock()
        measured = _measure_windows(context, _run_times(context, now, stored_clock, until, restate_from))
        if measured.clock != stored_clock:
            store.monitors.save_clock(measured.clock, live=until is None)
        if measured.window_count:
            _apply_retention(context, measured.clock)

        sample = measured.newest_sample
        if context.validates and sample is not None and sample.rows is not None:
            suite_evidence.record_newest_window(context, sample.window, sample.baseline, sample.rows)
        return measured.window_count


def checked_until(monitor: Monitor, until: datetime, now: datetime) -> datetime:
    """`until` in UTC. The clock never goes back, so one in the future would stop the monitor until then."""
    calendar = monitor.calendar
    if calendar.utc(until) > now + _CLOCK_SKEW:
        given, present = (moment.astimezone(calendar.zone) for moment in (calendar.utc(until), now))
        raise InputError(
            f"`until` is {given:%Y-%m-%d %H:%M}, which is in the future: it is now {present:%Y-%m-%d %H:%M} in "
            f"{monitor.timezone}. Give a time up to which the logs are complete, or leave it out"
        )
    return min(calendar.utc(until), now)


def _return_to_present(context: RunContext, now: datetime) -> None:
    """Undo what a run with a clock in the future has left, if one has."""
    record = context.store.monitors.get()
    if record is None or record.clock is None or record.clock <= now + _CLOCK_SKEW:
        return
    # After a run on the real clock, it may be this machine's that is wrong.
    context.store.future.remove(now, keeps_rows=bool(record.live))
    logger.warning(
        "%s had been run up to %s, in the future; the windows that were judged too early have been removed",
        context.monitor.name,
        context.monitor.calendar.name(record.clock),
    )


def _run_times(
    context: RunContext,
    now: datetime,
    stored_clock: datetime | None,
    until: datetime | None,
    restate_from: datetime | None,
) -> _RunTimes:
    """The clock never goes back. Whatever could still change at the previous run is checked again in this one."""
    monitor, calendar = context.monitor, context.monitor.calendar
    requested_clock = until or now
    previous_clock = stored_clock or requested_clock
    return _RunTimes(
        clock=max(requested_clock, previous_clock),
        complete_until=until or lateness.observe_logs(context, now),
        recheck_from=previous_clock - max(monitor.horizon, monitor.lookback) - 2 * calendar.size,
        restate_from=calendar.utc(restate_from) if restate_from else None,
    )


def _measure_windows(context: RunContext, times: _RunTimes) -> _Measured:
    """Plan and carry out the scans. If serving switched model among the due windows, go round again from there."""
    window_count, newest_sample = 0, None
    while True:
        baseline = manager.ensure_baseline(context, times.complete_until)
        due = _due_windows(context, baseline.record.starts_at, times.complete_until)
        if len(due) == MAX_WINDOWS:
            times = times._replace(clock=due[-1].end)
            name = context.monitor.name
            logger.warning("%s: a run does at most %d windows; the next one carries on", name, MAX_WINDOWS)
        cutover = find_cutover(context, baseline.record, due)
        if cutover:
            due = [window for window in due if window.start < cutover.start]

        plan = _plan_scans(context, baseline, due, times)
        newest_sample = measurement.newest_sample(newest_sample, measurement.measure(context, plan, times.clock))
        window_count += len(plan.jobs)
        if cutover is None:
            return _Measured(window_count, times.clock, newest_sample)
        manager.adopt_new_model(context, baseline.record, cutover)
        times = times._replace(restate_from=None)


def _due_windows(context: RunContext, baseline_start: datetime, complete_until: datetime) -> list[Window]:
    """The complete windows that have not been profiled yet, up to `MAX_WINDOWS` of them."""
    profiled_until = context.store.measurements.profiled_until()
    start = max(profiled_until, baseline_start) if profiled_until else baseline_start
    return list(islice(context.monitor.calendar.complete(start, complete_until), MAX_WINDOWS))


def _plan_scans(context: RunContext, baseline: manager.CurrentBaseline, due: list[Window], times: _RunTimes) -> Plan:
    """The scans to make. Unchanged windows whose checksums are in an earlier form get new ones at once."""
    recheck_from = times.recheck_from
    if baseline.labels_just_fitted:
        recheck_from = min(recheck_from, baseline.record.starts_at)
    plan = Rechecker(context, times.clock, times.restate_from).plan(due, recheck_from)
    context.store.measurements.save_checksums(plan.renewed)
    return plan


def _changeable_period(monitor: Monitor) -> timedelta:
    """How long late rows or labels may still change a window's results, with a margin of a few windows."""
    return max(monitor.horizon, monitor.lookback, MEND_LOOKBACK) + 3 * monitor.window


def _apply_retention(context: RunContext, clock: datetime) -> None:
    """Drop what has expired. Whatever is asked, a window keeps everything while it can change or be compared with."""
    monitor = context.monitor
    at_least = _changeable_period(monitor) + monitor.measurement_settings.lookback_of_comparisons
    if monitor.retention.profiles is None and monitor.retention.metrics is None:
        return
    for fault in recent_faults(context, clock):
        since_fault = clock - first_window_of(fault)
        at_least = max(at_least, since_fault + monitor.measurement_settings.lookback_of_comparisons)
    if monitor.retention.profiles is not None:
        context.store.retention.drop_profiles(clock - max(monitor.retention.profiles, at_least))
    if monitor.retention.metrics is not None:
        context.store.retention.drop_metrics(clock - max(monitor.retention.metrics, at_least))
