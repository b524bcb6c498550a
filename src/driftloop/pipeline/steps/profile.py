"""The profile step: find the windows that are due or have changed, and measure them."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby, islice
from typing import Any

from driftloop.core.alarms.performance_rows import PerformanceRows
from driftloop.core.baseline import Baseline
from driftloop.core.data.system_columns import BUSINESS
from driftloop.core.data.values import is_text
from driftloop.core.data.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining.samples import ProbeRunner
from driftloop.pipeline.scanning import scanner
from driftloop.pipeline.scanning.resources import PipelineResources
from driftloop.store.baselines import BaselineEntry
from driftloop.store.measurements import Inputs, Labels
from driftloop.warehouse.checksums import take as take_checksums

logger = logging.getLogger(__name__)
MAX_WINDOWS = 20_000  # in one run
_GAP_LOOKBACK = timedelta(days=90)


@dataclass(frozen=True)
class _Job:
    window: Window
    baseline: int
    census: tuple[str, str]
    whole: bool  # False where only its labels have changed


def profile(context: RunContext, until: datetime | None = None, restate_from: datetime | None = None) -> int:
    """Returns how many windows were measured. `until` is the clock, and declares the logs complete up to it."""
    monitor, calendar = context.monitor, context.monitor.calendar
    now = datetime.now(UTC).replace(microsecond=0)
    clock = calendar.utc(until) if until else now
    complete_until = clock if until else now - monitor.lateness
    with context.lock():
        label = monitor.labels.column if monitor.labels else None
        context.store.monitors.note(
            timezone=monitor.timezone, window_seconds=int(monitor.window.total_seconds()), label=label
        )
        _carry_out_acceptances(context)
        stored_clock = context.store.monitors.clock()
        clock, done = max(clock, stored_clock or clock), 0
        look_from = min(stored_clock or clock, now) - max(monitor.horizon, monitor.lookback) - 2 * calendar.size
        redo_from = calendar.utc(restate_from) if restate_from else None
        while True:
            entries, refitted = _baselines(context, complete_until)
            start = max(context.store.measurements.end() or entries[-1].starts_at, entries[-1].starts_at)
            due = list(islice(calendar.complete(start, complete_until), MAX_WINDOWS))
            if len(due) == MAX_WINDOWS:
                clock = due[-1].end
                logger.warning("%s: a run does at most %d windows; the next one carries on", monitor.name, MAX_WINDOWS)
            handover = _handover(context, entries, due)
            due = [window for window in due if handover is None or window.start < handover[1]]
            jobs = _jobs(context, entries, due, clock, min(filter(None, (look_from, refitted, redo_from))), redo_from)
            # Restatements first: were the run to die among the new windows, the next would still find those due.
            jobs.sort(key=lambda job: (job.whole, job.baseline))
            for (number, whole), group in groupby(jobs, lambda job: (job.baseline, job.whole)):
                _measure(context, number, list(group), whole, clock)
            done, redo_from = done + len(jobs), None
            if handover is None:
                break
            from driftloop.pipeline.baselines.manager import successor

            save_baseline(
                context, successor(context, handover[0], entries[-1].baseline, handover[1]), _origin(handover[0])
            )
        if clock != stored_clock:
            context.store.monitors.note(clock=clock, live=until is None)
        if done:
            _retire(context, clock)
        return done


def _carry_out_acceptances(context: RunContext) -> None:
    for incident_id in context.store.incidents.to_accept():
        from driftloop.pipeline.incidents import accept_now

        try:
            accept_now(context, incident_id)
        except InputError as error:  # things have moved on since it was asked for
            logger.warning("%s was not accepted: %s", incident_id, error)
            context.store.incidents.withdraw(incident_id)


def _retire(context: RunContext, clock: datetime) -> None:
    """Whatever is asked, a window keeps everything while it can still be restated or compared with."""
    monitor = context.monitor
    reach = max((one.lag + one.span for one in monitor.measurement_settings.comparisons), default=timedelta(0))
    needed = max(monitor.horizon, monitor.lookback, _GAP_LOOKBACK) + reach + 3 * monitor.window
    if monitor.retention.profiles is not None:
        context.store.retention.drop_profiles(clock - max(monitor.retention.profiles, needed))
    if monitor.retention.metrics is not None:
        context.store.retention.drop_metrics(clock - max(monitor.retention.metrics, needed))


def _origin(record: Any) -> str:
    return f"{record.outcome} {record.window_start.isoformat()}"


def _handover(context: RunContext, entries: list[BaselineEntry], due: list[Window]) -> tuple[Any, datetime] | None:
    """The promotion or rollback that still needs its baseline, and the due window from which it served."""
    record = next((r for r in reversed(context.store.retrains.all()) if r.outcome in ("promoted", "rolled_back")), None)
    if (
        record is None
        or not due
        or entries[-1].starts_at > record.effective_at
        or entries[-1].origin == _origin(record)
    ):
        return None
    from driftloop.pipeline.baselines.manager import switch

    start = switch(context, record, context.store.baselines.current(), due)
    return (record, start) if start else None


def _baselines(context: RunContext, complete_until: datetime) -> tuple[list[BaselineEntry], datetime | None]:
    """The baselines since the monitor last changed, fitted as need be; and the start of one that just got labels."""
    monitor, entries = context.monitor, context.store.baselines.entries()
    if not entries or entries[-1].fingerprint != monitor.fingerprint:
        from driftloop.pipeline.baselines.fit import fit_baseline

        baseline = fit_baseline(context.sources, monitor.period, context.store.measurements.end(), complete_until)
        save_baseline(context, baseline, "the monitor changed" if entries else "the reference")
        if entries:
            logger.warning(
                "%s changed, so a new baseline judges windows from %s",
                monitor.name,
                monitor.calendar.name(baseline.start),
            )
        entries = context.store.baselines.entries()
    current, refitted = entries[-1], None
    if monitor.labels and not current.has_labels:
        from driftloop.pipeline.baselines.fit_labels import fit_labels

        labels, tried = fit_labels(
            context.sources, context.store.baselines.load(current.baseline)[0], current.labels_tried, complete_until
        )
        if tried and tried != current.labels_tried:
            context.store.baselines.add_labels(current.baseline, labels, tried)
            entries, refitted = context.store.baselines.entries(), current.starts_at if labels else None
    changed = [index for index, entry in enumerate(entries) if entry.fingerprint != monitor.fingerprint]
    return entries[changed[-1] + 1 if changed else 0 :], refitted


def save_baseline(context: RunContext, baseline: Baseline, origin: str) -> None:
    """Store a baseline, with the columns that a census sums: an output and a feature, and one of each joined table."""
    by_table: dict[object, str] = {}
    for column in sorted(baseline.reference.schema.columns, key=lambda column: not column.numeric):
        if column.name not in context.sources.log.sensitive and (place := context.sources.log.locate(column.name)):
            by_table.setdefault((place[0], column.role == "feature"), column.name)
    business = [BUSINESS] if context.monitor.business else []
    context.store.baselines.add(baseline, context.monitor.fingerprint, origin, [*by_table.values(), *business])


def _jobs(
    context: RunContext, entries: list[BaselineEntry], due: list[Window], clock: datetime, look_from: datetime,
    redo_from: datetime | None,
) -> list[_Job]:  # fmt: skip
    monitor, by_number = context.monitor, {entry.baseline: entry for entry in entries}
    current = entries[-1].baseline
    stored = context.store.measurements.since(min(look_from, clock - _GAP_LOOKBACK))
    # A gap may be filled long after the event.
    first = next((i for i, row in enumerate(stored) if row.window_start >= look_from or not row.row_count), len(stored))
    stored = [
        row for row in stored[first:] if row.baseline in by_number or (redo_from and row.window_start >= redo_from)
    ]
    recent = clock - max(monitor.horizon, monitor.lookback, _GAP_LOOKBACK) - 3 * monitor.window
    counted = [Window(row.window_start, row.window_end) for row in stored] + [w for w in due if w.start >= recent]
    checksum_columns = by_number[current].checksum_columns
    counts = (
        dict(zip(counted, take_checksums(context.sources.log, counted, clock, checksum_columns), strict=True))
        if counted
        else {}
    )

    def census(window: Window, number: int) -> tuple[str, str]:
        rows, labels = counts.get(window, ("", ""))
        entry = by_number[number]
        # A window's label rows also change when the baseline gets its labels, and when its own have matured.
        return rows, f"{labels}|{entry.has_labels}|{window.end + entry.hold <= clock}" if monitor.labels else ""

    jobs = []
    for row in stored:
        window = Window(row.window_start, row.window_end)
        if redo_from and row.window_start >= redo_from:
            jobs.append(_Job(window, current, census(window, current), True))
        elif (now := census(window, row.baseline)) != (row.rows_census, row.labels_census):
            jobs.append(_Job(window, row.baseline, now, now[0] != row.rows_census))
    if monitor.comparisons and (changed := [job.window.start for job in jobs if job.whole]):
        # Later windows were compared with those.
        later = [
            (Window(row.window_start, row.window_end), row.baseline) for row in stored if row.window_start > changed[0]
        ]
        jobs = [job for job in jobs if job.window.start <= changed[0]] + [
            _Job(w, n, census(w, n), True) for w, n in later if n in by_number
        ]
    return jobs + [_Job(window, current, census(window, current), True) for window in due]


def _measure(context: RunContext, number: int, jobs: list[_Job], whole: bool, clock: datetime) -> None:
    baseline, labels = context.store.baselines.load(number)
    schema, windows = baseline.reference.schema, [job.window for job in jobs]
    reader = scanner.reader_for(context.sources, baseline, labels, windows[0].start, clock)
    reporter, problems = PerformanceRows(baseline.target, baseline.reference, labels), _problems(context, baseline)
    # The user's suite may look at any column.
    for_suite = (
        [name for table in context.sources.log.tables for name in table.names]
        if whole and context.monitor.validation
        else []
    )
    resources, probes = PipelineResources(context.sources, partial(context.store.measurements.profile_on, number)), None
    resources.profiles |= baseline.profiles
    if whole and context.monitor.can_gate and any(entry.has_labels for entry in context.store.baselines.entries()):
        probes = ProbeRunner(context.sources, baseline, context.store.baselines.label_delays()[1], windows[-1].end)
    scanned = scanner.scan(
        context.sources, windows, schema if whole else None, reader, baseline.typical_rows, for_suite
    )
    for job, found in zip(
        jobs, context.progress(scanned, "Profiling" if whole else "Restating", len(jobs)), strict=True
    ):
        inputs = outcomes = None
        if whole:
            observed = found.observed(schema, resources)
            sample = found.sample.rows if for_suite and found.sample else None
            inputs = Inputs(
                observed.profile,
                baseline.statistics.measure(observed),
                problems if found.profile else {},
                sample,
                probes.at(job.window) if probes else None,
            )
        if reader:
            mature = labels is None or job.window.end + labels.hold <= clock
            outcomes = Labels(found.outcomes.labelled, reporter.rows(found.outcomes, mature), found.outcomes.evidence)
        context.store.measurements.save(job.window, number, job.census, inputs, outcomes)


def _problems(context: RunContext, baseline: Baseline) -> dict[str, str]:
    """How the logs' schema has broken since the baseline."""
    problems = {}
    watched = {column.name: column.numeric for column in baseline.reference.schema.columns}
    for name, numeric in (watched | dict.fromkeys(filter(None, [baseline.target.label]), False)).items():
        place = context.sources.log.locate(name)
        if place is None:
            problems[name] = "absent"
        elif numeric and is_text(place[0].field(place[1]).type) and not place[0].is_untyped(place[1]):
            problems[name] = "retyped"
    return problems
