"""Fits the baseline that an edit to the monitor's file calls for. It changes what the edit names, and nothing else.

Unless `reference` itself was edited, the new baseline is fitted to the same rows as the current one, which may be those
that a promotion or an acceptance chose.
"""

import hashlib
import logging
from datetime import datetime

from msgspec import structs

from driftloop.config import Monitor
from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.baselines.limits import with_learnt_history
from driftloop.pipeline.baselines.recent_reference import recent_reference, surviving_part
from driftloop.pipeline.baselines.schema_check import find_schema_problems
from driftloop.pipeline.context import RunContext
from driftloop.store.records import BaselineRecord
from driftloop.warehouse.counts import count_rows

logger = logging.getLogger(__name__)

# A reference that has kept this share of its rows is still the same reference. Some go when duplicates are removed.
_MIN_SURVIVING_SHARE = 0.9
# A reference table's outputs and labels come from the log, and need about this many windows.
_WINDOWS_FOR_OUTPUTS = 14


class EditMustWaitError(InputError):
    """No baseline can be fitted for the edit yet. The message says why, and what to do."""


def reference_digest(monitor: Monitor) -> str:
    """It changes only when the `reference` section names other rows."""
    named = monitor.reference.model_dump_json(include={"path", "table", "query", "start", "end"})
    return hashlib.sha256(named.encode()).hexdigest()[:16]


def fit_after_edit(context: RunContext, current: BaselineRecord, complete_until: datetime) -> Baseline:
    """The baseline to follow the current one, from the next window on."""
    old = context.store.baselines.load(current.number).baseline
    next_window = context.store.measurements.profiled_until()
    if next_window is None or reference_was_edited(context):
        return fit_baseline(context, context.monitor.period, next_window, complete_until)

    _check_no_column_would_be_dropped(context, old)
    continued = {"start": max(next_window, old.start), "continued_start": old.first_start}
    if _rows_survive(context, old):
        # A configured period is read again, since its dates may now be in another zone.
        period = context.monitor.period if old.period == _configured_period(context) else old.period
        new = fit_baseline(context, period, old.first_start, max(complete_until, next_window), live=old.live)
        return with_learnt_history(context, current, structs.replace(new, **continued))
    return _fit_to_recent_windows(context, old, next_window, complete_until)


def _configured_period(context: RunContext) -> Window | None:
    """The period of the latest baseline that was fitted to the monitor's own `reference`."""
    for record in reversed(context.store.baselines.all()):
        if record.origin.is_configured:
            baseline = context.store.baselines.load(record.number).baseline
            if baseline.continued_start is None:
                return baseline.period
    return None


def reference_was_edited(context: RunContext) -> bool:
    """Since the current baseline was fitted. One from an earlier release has no digest, so its period is compared."""
    if digest := context.store.baselines.current().configured_reference:
        return digest != reference_digest(context.monitor)
    return _configured_period(context) != context.monitor.period


def _check_no_column_would_be_dropped(context: RunContext, old: Baseline) -> None:
    """A baseline that is fitted while a column is absent or retyped would take that for normal, and end the fault."""
    listed = context.monitor.features
    at_fault = {column for incident in context.store.incidents.all_open() for column in incident.columns}
    answered = {
        column
        for incident in context.store.incidents.all()
        if incident.resolution in ("accepted", "dismissed")
        for column in incident.columns
    }
    for name, problem in find_schema_problems(context.sources.log, old).items():
        is_still_wanted = name in old.features and (listed is None or name in listed)
        is_retyped_on_purpose = problem == "retyped" and name in context.monitor.categorical
        if is_still_wanted and not is_retyped_on_purpose and (name in at_fault or name not in answered):
            raise EditMustWaitError(
                f"the column {name!r} is {problem} in the logs. Mend that, accept its incident, "
                "or leave it out of `features`"
            )


def _rows_survive(context: RunContext, old: Baseline) -> bool:
    """Do the logs still hold what the baseline was fitted to?"""
    if old.period is None:
        first_window = context.monitor.calendar.at(old.first_start)
        return surviving_part(context, first_window) is not None
    (rows,) = count_rows(context.sources.log, [old.period])
    return bool(rows >= _MIN_SURVIVING_SHARE * old.reference.profile.rows[0])


def _fit_to_recent_windows(
    context: RunContext, old: Baseline, next_window: datetime, complete_until: datetime
) -> Baseline:
    """Stand in for rows that have expired with the latest sound ones that this model served."""
    monitor, calendar = context.monitor, context.monitor.calendar
    window_count = len(list(calendar.cover(*old.period))) if old.period else _WINDOWS_FOR_OUTPUTS
    period = recent_reference(context, Window(old.first_start, next_window), window_count)
    if period is None:
        raise EditMustWaitError(
            "the logs no longer hold the reference's rows, and too few later windows are free of faults. "
            "Set `reference` to a sound period that they do hold"
        )
    logger.warning(
        "%s: the logs no longer hold the reference's rows, so those %s stand in for them",
        monitor.name,
        calendar.period(period),
    )
    complete_until = max(complete_until, next_window)
    if old.period is None:  # the features' reference is a table, and only the outputs' has expired
        new = fit_baseline(context, None, period.start, complete_until)
        return structs.replace(new, start=next_window, continued_start=period.start)
    new = fit_baseline(context, period, next_window, complete_until)
    return structs.replace(new, continued_start=old.first_start)
