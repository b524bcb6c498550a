"""The profile step: find the windows that are due or have changed, and measure them."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby, islice
from typing import Any

from driftloop.core.baseline import Baseline
from driftloop.core.labels.report import Reporter
from driftloop.core.row_means import BUSINESS
from driftloop.core.values import is_text
from driftloop.core.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline import measure
from driftloop.pipeline.outside import Surroundings
from driftloop.pipeline.prospects import Prospector
from driftloop.pipeline.session import Session
from driftloop.store.baselines import BaselineEntry
from driftloop.store.measurements import Inputs, Labels
from driftloop.warehouse.census import take as take_census

logger = logging.getLogger(__name__)
MAX_WINDOWS = 20_000  # in one run
_GAP_LOOKBACK = timedelta(days=90)


@dataclass(frozen=True)
class _Job:
    window: Window
    baseline: int
    census: tuple[str, str]
    whole: bool  # False where only its labels have changed


def profile(session: Session, until: datetime | None = None, restate_from: datetime | None = None) -> int:
    """Returns how many windows were measured. `until` is the clock, and declares the logs complete up to it."""
    monitor, calendar = session.monitor, session.monitor.calendar
    now = datetime.now(UTC).replace(microsecond=0)
    clock = calendar.utc(until) if until else now
    complete_until = clock if until else now - monitor.lateness
    with session.alone():
        label = monitor.labels.column if monitor.labels else None
        session.monitors.note(
            timezone=monitor.timezone, window_seconds=int(monitor.window.total_seconds()), label=label
        )
        _carry_out_acceptances(session)
        stored_clock = session.monitors.clock()
        clock, done = max(clock, stored_clock or clock), 0
        look_from = min(stored_clock or clock, now) - max(monitor.horizon, monitor.lookback) - 2 * calendar.size
        redo_from = calendar.utc(restate_from) if restate_from else None
        while True:
            entries, refitted = _baselines(session, complete_until)
            start = max(session.measurements.end() or entries[-1].starts_at, entries[-1].starts_at)
            due = list(islice(calendar.complete(start, complete_until), MAX_WINDOWS))
            if len(due) == MAX_WINDOWS:
                clock = due[-1].end
                logger.warning("%s: a run does at most %d windows; the next one carries on", monitor.name, MAX_WINDOWS)
            handover = _handover(session, entries, due)
            due = [window for window in due if handover is None or window.start < handover[1]]
            jobs = _jobs(session, entries, due, clock, min(filter(None, (look_from, refitted, redo_from))), redo_from)
            # Restatements first: were the run to die among the new windows, the next would still find those due.
            jobs.sort(key=lambda job: (job.whole, job.baseline))
            for (number, whole), group in groupby(jobs, lambda job: (job.baseline, job.whole)):
                _measure(session, number, list(group), whole, clock)
            done, redo_from = done + len(jobs), None
            if handover is None:
                break
            from driftloop.pipeline.succession import successor

            adopt(session, successor(session, handover[0], entries[-1].baseline, handover[1]), _origin(handover[0]))
        if clock != stored_clock:
            session.monitors.note(clock=clock, live=until is None)
        if done:
            _retire(session, clock)
        return done


def _carry_out_acceptances(session: Session) -> None:
    for incident_id in session.responses.to_accept():
        from driftloop.pipeline.respond import accept_now

        try:
            accept_now(session, incident_id)
        except InputError as error:  # things have moved on since it was asked for
            logger.warning("%s was not accepted: %s", incident_id, error)
            session.responses.withdraw(incident_id)


def _retire(session: Session, clock: datetime) -> None:
    """Whatever is asked, a window keeps everything while it can still be restated or compared with."""
    monitor = session.monitor
    reach = max((one.lag + one.span for one in monitor.setup.comparisons), default=timedelta(0))
    needed = max(monitor.horizon, monitor.lookback, _GAP_LOOKBACK) + reach + 3 * monitor.window
    if monitor.retention.profiles is not None:
        session.retention.drop_profiles(clock - max(monitor.retention.profiles, needed))
    if monitor.retention.metrics is not None:
        session.retention.drop_metrics(clock - max(monitor.retention.metrics, needed))


def _origin(record: Any) -> str:
    return f"{record.outcome} {record.window_start.isoformat()}"


def _handover(session: Session, entries: list[BaselineEntry], due: list[Window]) -> tuple[Any, datetime] | None:
    """The promotion or rollback that still needs its baseline, and the due window from which it served."""
    record = next((r for r in reversed(session.retrains.all()) if r.outcome in ("promoted", "rolled_back")), None)
    if (
        record is None
        or not due
        or entries[-1].starts_at > record.effective_at
        or entries[-1].origin == _origin(record)
    ):
        return None
    from driftloop.pipeline.succession import switch

    start = switch(session, record, session.baselines.current(), due)
    return (record, start) if start else None


def _baselines(session: Session, complete_until: datetime) -> tuple[list[BaselineEntry], datetime | None]:
    """The baselines since the monitor last changed, fitted as need be; and the start of one that just got labels."""
    monitor, entries = session.monitor, session.baselines.entries()
    if not entries or entries[-1].fingerprint != monitor.fingerprint:
        from driftloop.pipeline.fit import fit_baseline

        baseline = fit_baseline(session, monitor.period, session.measurements.end(), complete_until)
        adopt(session, baseline, "the monitor changed" if entries else "the reference")
        if entries:
            logger.warning(
                "%s changed, so a new baseline judges windows from %s",
                monitor.name,
                monitor.calendar.name(baseline.start),
            )
        entries = session.baselines.entries()
    current, refitted = entries[-1], None
    if monitor.labels and not current.has_labels:
        from driftloop.pipeline.fit_labels import fit_labels

        labels, tried = fit_labels(
            session, session.baselines.load(current.baseline)[0], current.labels_tried, complete_until
        )
        if tried and tried != current.labels_tried:
            session.baselines.add_labels(current.baseline, labels, tried)
            entries, refitted = session.baselines.entries(), current.starts_at if labels else None
    changed = [index for index, entry in enumerate(entries) if entry.fingerprint != monitor.fingerprint]
    return entries[changed[-1] + 1 if changed else 0 :], refitted


def adopt(session: Session, baseline: Baseline, origin: str) -> None:
    """Store a baseline, with the columns that a census sums: an output and a feature, and one of each joined table."""
    by_table: dict[object, str] = {}
    for column in sorted(baseline.reference.grid.columns, key=lambda column: not column.numeric):
        if column.name not in session.log.sensitive and (place := session.log.locate(column.name)):
            by_table.setdefault((place[0], column.role == "feature"), column.name)
    business = [BUSINESS] if session.monitor.business else []
    session.baselines.add(baseline, session.monitor.fingerprint, origin, [*by_table.values(), *business])


def _jobs(
    session: Session, entries: list[BaselineEntry], due: list[Window], clock: datetime, look_from: datetime,
    redo_from: datetime | None,
) -> list[_Job]:  # fmt: skip
    monitor, by_number = session.monitor, {entry.baseline: entry for entry in entries}
    current = entries[-1].baseline
    stored = session.measurements.since(min(look_from, clock - _GAP_LOOKBACK))
    # A gap may be filled long after the event.
    first = next((i for i, row in enumerate(stored) if row.window_start >= look_from or not row.row_count), len(stored))
    stored = [
        row for row in stored[first:] if row.baseline in by_number or (redo_from and row.window_start >= redo_from)
    ]
    recent = clock - max(monitor.horizon, monitor.lookback, _GAP_LOOKBACK) - 3 * monitor.window
    counted = [Window(row.window_start, row.window_end) for row in stored] + [w for w in due if w.start >= recent]
    witnesses = by_number[current].witnesses
    counts = dict(zip(counted, take_census(session.log, counted, clock, witnesses), strict=True)) if counted else {}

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


def _measure(session: Session, number: int, jobs: list[_Job], whole: bool, clock: datetime) -> None:
    baseline, labels = session.baselines.load(number)
    grid, windows = baseline.reference.grid, [job.window for job in jobs]
    reader = measure.reader_for(session, baseline, labels, windows[0].start, clock)
    reporter, problems = Reporter(baseline.target, baseline.reference, labels), _problems(session, baseline)
    # The user's suite may look at any column.
    for_suite = (
        [name for table in session.log.tables for name in table.names] if whole and session.monitor.validation else []
    )
    outside, prospector = Surroundings(session, partial(session.measurements.profile_on, number)), None
    outside.profiles |= baseline.profiles
    if whole and session.monitor.can_gate and any(entry.has_labels for entry in session.baselines.entries()):
        prospector = Prospector(session, baseline, session.baselines.label_delays()[1], windows[-1].end)
    scanned = measure.scan(session, windows, grid if whole else None, reader, baseline.typical_rows, for_suite)
    for job, found in zip(
        jobs, session.progress(scanned, "Profiling" if whole else "Restating", len(jobs)), strict=True
    ):
        inputs = outcomes = None
        if whole:
            observed = found.observed(grid, outside)
            sample = found.sample.rows if for_suite and found.sample else None
            inputs = Inputs(
                observed.profile,
                baseline.meter.measure(observed),
                problems if found.profile else {},
                sample,
                prospector.at(job.window) if prospector else None,
            )
        if reader:
            mature = labels is None or job.window.end + labels.hold <= clock
            outcomes = Labels(found.outcomes.labelled, reporter.rows(found.outcomes, mature), found.outcomes.evidence)
        session.measurements.save(job.window, number, job.census, inputs, outcomes)


def _problems(session: Session, baseline: Baseline) -> dict[str, str]:
    """How the logs' schema has broken since the baseline."""
    problems = {}
    watched = {column.name: column.numeric for column in baseline.reference.grid.columns}
    for name, numeric in (watched | dict.fromkeys(filter(None, [baseline.target.label]), False)).items():
        place = session.log.locate(name)
        if place is None:
            problems[name] = "absent"
        elif numeric and is_text(place[0].field(place[1]).type) and not place[0].is_untyped(place[1]):
            problems[name] = "retyped"
    return problems
