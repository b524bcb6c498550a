"""Decides which baseline each window is evaluated against, and fits and stores a new one when it is needed.

A monitor gets a new baseline for each `OriginKind`: at its first run, when its file changes what is measured, after a
person accepts a fault that redefines a column, and when serving switches model after a promotion or a rollback.
"""

import logging
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from driftloop.core.baseline import Baseline
from driftloop.core.data.system_columns import BUSINESS
from driftloop.core.data.windows import Window
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.retraining import plan
from driftloop.core.retraining.rounds import round_calendar
from driftloop.errors import InputError
from driftloop.pipeline.baselines import accepted_faults, edits
from driftloop.pipeline.baselines.cutover import Cutover, origin_of, retrain_without_baseline
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.baselines.fit_labels import fit_labels
from driftloop.pipeline.baselines.limits import with_limits_of
from driftloop.pipeline.baselines.masking import is_masked_as_before
from driftloop.pipeline.baselines.recent_reference import surviving_part
from driftloop.pipeline.baselines.watched_columns import has_same_target
from driftloop.pipeline.context import RunContext
from driftloop.store.records import BaselineRecord, Origin, OriginKind

logger = logging.getLogger(__name__)


class CurrentBaseline(NamedTuple):
    """The baseline that new windows are measured on."""

    record: BaselineRecord
    labels_just_fitted: bool  # it has only now got its label baseline


def ensure_baseline(context: RunContext, complete_until: datetime) -> CurrentBaseline:
    """Fit a baseline if the monitor is new or has changed, and its label baseline if enough labels have arrived."""
    monitor = context.monitor
    if not context.store.baselines.all():
        baseline = fit_baseline(context, monitor.period, None, complete_until)
        _check_reference_has_rows(context, baseline)
        save_baseline(context, baseline, Origin(OriginKind.REFERENCE))
    records = context.store.baselines.all()
    if records[-1].fingerprint != monitor.fingerprint:
        _apply_edit(context, records[-1], complete_until)
        records = context.store.baselines.all()

    labels_just_fitted = False
    if monitor.labels and not records[-1].has_labels:
        labels_just_fitted = _try_to_fit_labels(context, records[-1], complete_until)
        records = context.store.baselines.all()

    return CurrentBaseline(records[-1], labels_just_fitted)


def _apply_edit(context: RunContext, current: BaselineRecord, complete_until: datetime) -> None:
    """Store a baseline for the edited monitor. While none can be fitted, the current one carries on if it can."""
    monitor = context.monitor
    try:
        baseline = edits.fit_after_edit(context, current, complete_until)
    except edits.EditMustWaitError as error:
        problem = f"{monitor.file}: the edit cannot take effect yet, since {error}"
        if not _can_carry_on(context, current):
            raise InputError(f"{problem}; or undo the edit") from None
        logger.warning("%s. Until then, windows are measured as before", problem)
        return
    _check_reference_has_rows(context, baseline)
    save_baseline(context, baseline, Origin(OriginKind.MONITOR_CHANGED))
    logger.warning(
        "%s changed, so a new baseline judges windows from %s", monitor.name, monitor.calendar.name(baseline.start)
    )


def _can_carry_on(context: RunContext, record: BaselineRecord) -> bool:
    """Can a baseline from before an edit still measure windows as it did?"""
    monitor, baseline = context.monitor, context.store.baselines.load(record.number).baseline
    latest = context.store.results.latest()
    has_same_windows = latest is not None and latest.window == monitor.calendar.at(latest.window_start)
    return has_same_windows and has_same_target(monitor, baseline) and is_masked_as_before(context, record)


def _check_reference_has_rows(context: RunContext, baseline: Baseline) -> None:
    """Say so if the logs begin well inside the reference period, and refuse one that has only its last scraps."""
    period, calendar = baseline.period, context.monitor.calendar
    if period is None or (surviving := surviving_part(context, period)) == period:
        return
    rows = int(baseline.reference.profile.rows[0])
    problem = f"the logs begin late in the reference period, and hold only {rows:,} rows of it"
    if surviving is None:
        raise InputError(f"{context.monitor.file}: {problem}; set `reference` to a period that they hold")
    logger.warning("%s: %s. Its whole windows are those %s", context.monitor.name, problem, calendar.period(surviving))


def _try_to_fit_labels(context: RunContext, record: BaselineRecord, complete_until: datetime) -> bool:
    """Fit a baseline's label baseline, and return whether there were enough labels to."""
    baseline = context.store.baselines.load(record.number).baseline
    labels, tried = fit_labels(context, baseline, record.labels_tried, complete_until)
    if tried is None or tried == record.labels_tried:
        return False
    context.store.baselines.add_labels(record.number, labels, tried)
    return labels is not None


def adopt_first_model(context: RunContext, training_period: Window, first_window: Window) -> None:
    """Fit the first baseline for a model that was trained on the reference, as a backtest's is.

    Its outputs there are not out of sample, so they are learnt from the first windows that it serves.
    """
    baseline = fit_baseline(context, training_period, first_window.start, first_window.end, live=True)
    save_baseline(context, baseline, Origin(OriginKind.REFERENCE))


def adopt_accepted_fault(context: RunContext) -> None:
    """Fit a baseline on the windows since an accepted fault began, if one is due."""
    due = accepted_faults.due_reference(context.store)
    if due is None or retrain_without_baseline(context, context.store.baselines.all()[-1]):
        return
    if edits.reference_was_edited(context):  # the period that a person has just chosen comes first
        return
    try:
        baseline = fit_baseline(context, due.period, due.period.end, due.period.end)
        _check_alarms_still_apply(context, baseline)
    except InputError as error:  # such as a dropped column that the monitor still lists; the old baseline carries on
        logger.warning("%s was accepted, but no new baseline can be fitted yet: %s", due.incident_id, error)
        return
    save_baseline(context, baseline, Origin(OriginKind.ACCEPTED, due.incident_id))


def _check_alarms_still_apply(context: RunContext, new: Baseline) -> None:
    """A mute or a threshold on a column that the new baseline lacks would stop the evaluate step."""
    settings = context.monitor.alarm_settings
    named = [mute.column for mute in settings.muted_columns] + [each.column or "" for each in settings.thresholds]
    old_columns = context.store.baselines.current().reference.schema.index
    dropped = {name.casefold() for name in old_columns if name not in new.reference.schema.index}
    for name in named:
        if name.casefold() in dropped:
            raise InputError(f"the monitor has a mute or a threshold on {name!r}, which the logs lack; remove it")


def save_baseline(context: RunContext, baseline: Baseline, origin: Origin) -> None:
    """Store a baseline as the monitor's current one."""
    baseline = structs.replace(baseline, configured_reference=edits.reference_digest(context.monitor))
    context.store.baselines.add(baseline, context.monitor.fingerprint, origin, _checksum_columns(context, baseline))


def _checksum_columns(context: RunContext, baseline: Baseline) -> list[str]:
    """The columns whose sums show that rows were rewritten: from each table of the logs, a feature and an output."""
    log = context.sources.log
    numeric_first = sorted(baseline.reference.schema.columns, key=lambda column: not isinstance(column, NumericColumn))
    by_table_and_role: dict[object, str] = {}
    for column in numeric_first:
        location = log.locate(column.name)
        if location is not None and column.name not in log.sensitive:
            by_table_and_role.setdefault((location.table, column.role == "feature"), column.name)
    names = list(by_table_and_role.values())
    return [*names, BUSINESS] if context.monitor.business else names


def adopt_new_model(context: RunContext, previous: BaselineRecord, cutover: Cutover) -> None:
    """Give the model that serves from the cutover a baseline of its own.

    Its features are compared with its training period, at limits carried over from the previous baseline.
    Its outputs and performance are learnt from the windows that it serves, since those are surely out of sample.
    """
    calendar = context.monitor.calendar
    old = context.store.baselines.load(previous.number).baseline
    trained_from = cutover.start - plan.MAX_TRAINING_ROUNDS * round_calendar(calendar, old.typical_rows).size
    if cutover.retrain.plan:
        trained_from = max(trained_from, cutover.retrain.training_plan().start)
    period = Window(calendar.at(trained_from).start, cutover.start)
    period = surviving_part(context, period) or period

    new = fit_baseline(context, period, cutover.start, calendar.at(cutover.start).end, live=True)
    if context.monitor.alarms.limits != "textbook":
        new = with_limits_of(context, previous, new, period)
    save_baseline(context, new, origin_of(cutover.retrain))
