"""A window's status, and the reason for it."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.status import NO_LIMITS_YET
from driftloop.core.data.results import Status
from driftloop.core.data.series import VOLUME
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Incident
from driftloop.core.incidents.severity import pages_now
from driftloop.core.performance.arrived_labels import DELAY
from driftloop.core.performance.label_baseline import LabelBaseline

_FEW_ROWS = 30  # a window with fewer is too small to call ok
_TYPICAL_ROWS_SHARE = 1 / 2  # unless it has this share of its expected rows, since then small windows are normal
_NAMES_LISTED = 3
_WINDOWS_WITHOUT_LABELS = 3  # in a row, after which they have stopped
_REGULAR_LABELS_SHARE = 0.9  # of the reference's windows had labels, or a gap in them is nothing new


class WindowStatus(NamedTuple):
    """A status, with the reason that is shown beside it."""

    status: Status
    reason: str | None = None


def decide_window_status(
    context: DiagnosisContext,
    open_incidents: list[Incident],
    *,
    rows: int,
    mute_reason: str | None,
    label_baseline: LabelBaseline | None,
) -> WindowStatus:
    """The first status that applies to a window whose incidents are up to date."""
    if not rows:
        return WindowStatus("not_evaluated", "no rows")
    if mute_reason:
        return WindowStatus("not_evaluated", f"muted: {mute_reason}")
    if alerts := [_headline(incident) for incident in open_incidents if pages_now(incident, context.settings)]:
        return WindowStatus("alert", "; ".join(alerts))
    has_typical_rows = rows >= _TYPICAL_ROWS_SHARE * context.inputs.expected_and_value(VOLUME).expected
    if rows < _FEW_ROWS and not has_typical_rows:
        return WindowStatus("not_evaluated", f"too little data: {rows} rows")
    if holiday := context.settings.holiday(context.window):
        return WindowStatus("not_evaluated", f"holiday: {holiday}")
    if np.isnan(context.inputs.z[-1]).all():
        return WindowStatus("not_evaluated", NO_LIMITS_YET)
    if warnings := _warnings(context, open_incidents, label_baseline):
        return WindowStatus("warning", "; ".join(warnings))
    return WindowStatus("ok")


def _headline(incident: Incident) -> str:
    return f"{incident.kind}: {_first_few(incident.columns) or 'all rows'}"


def _warnings(
    context: DiagnosisContext, open_incidents: list[Incident], label_baseline: LabelBaseline | None
) -> list[str]:
    warnings = [f"notice of {_headline(incident)}" for incident in open_incidents if incident.out_of_control]
    if open_incidents and not warnings:
        warnings.append("back within limits, but an incident is still open")
    if near_misses := _near_miss_columns(context):
        warnings.append(f"close to an alarm: {_first_few(near_misses)}")
    if uncompared := _uncompared_columns(context):
        warnings.append(f"could not be compared: {_first_few(uncompared)}")
    if label_baseline is not None and _labels_have_stopped(context, label_baseline):
        warnings.append("labels have stopped arriving")
    return warnings


def _near_miss_columns(context: DiagnosisContext) -> list[str]:
    """A series that is in alarm and in no incident was dismissed, or had too few rows to count."""
    names = [
        result.series[position].column or "volume"
        for result in context.chart_results
        for position in np.flatnonzero(result.near_miss & (result.alarms == 0))
    ]
    return list(dict.fromkeys(names))


def _uncompared_columns(context: DiagnosisContext) -> list[str]:
    """The unmuted columns with no PSI, which every column has if it has values on both sides."""
    values, index = context.inputs.metric_values.values, context.inputs.index
    mutes = context.settings.column_mutes(context.window)
    watched = [name for name in context.schema.index if not any(mute.covers(name) for mute in mutes)]
    return [name for name in watched if np.isnan(values[index["", name, "psi"]])]


def _labels_have_stopped(context: DiagnosisContext, label_baseline: LabelBaseline) -> bool:
    """Have the last few windows had no labels, though they came regularly in the reference and are due by now?"""
    if context.labels is None or not label_baseline.history.windows:
        return False
    delays = label_baseline.history.values[:, context.labels.index[context.label_key(DELAY)]]
    longest_delay = timedelta(hours=float(np.nanmax(np.append(delays, 0))))
    first_due = max(label_baseline.since, context.baseline.start) + longest_delay
    were_due = context.labels.recent[-_WINDOWS_WITHOUT_LABELS:][0].start > first_due
    none_came = not any(point.metric_values.sizes.any() for point in context.labels.points[-_WINDOWS_WITHOUT_LABELS:])
    came_regularly = np.isfinite(delays).mean() > _REGULAR_LABELS_SHARE
    return bool(were_due and none_came and came_regularly)


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_LISTED])
