"""When an accepted data fault calls for a new baseline.

After a new unit, new codes or a dropped column is accepted, the reference's bins no longer fit the column. Nothing
else that a person accepts or dismisses needs a new baseline.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from driftloop.core.data.windows import HOUR, Window
from driftloop.pipeline.baselines.fit import MAX_REFERENCE_WINDOWS
from driftloop.store.records import BaselineRecord, IncidentRecord, WindowRecord
from driftloop.store.store import Store

# A sound reference has each weekday twice, and enough windows to show how much they vary.
MIN_REFERENCE_TIME = timedelta(days=14)
MIN_REFERENCE_WINDOWS = 7


class NewReference(NamedTuple):
    """The period to fit a baseline on, and the accepted fault that calls for it."""

    period: Window
    incident_id: str


def due_reference(store: Store) -> NewReference | None:
    """The reference for a new baseline, if an accepted fault is waiting for one and now is the time to fit it."""
    incidents = [incident for incident in store.incidents.all() if incident.resolution != "withdrawn"]
    baselines = store.baselines.all()
    waiting = [incident for incident in incidents if incident.redefined_column and not _is_learnt(incident, baselines)]
    if not waiting or not _all_is_known_to_be_normal(store):
        return None
    last_unfit = max(_last_unfit_window(incident) for incident in incidents if incident.kind == "data_fault")
    windows = store.results.since(last_unfit + timedelta(seconds=1))[-MAX_REFERENCE_WINDOWS:]
    if not are_enough(windows):
        return None
    return NewReference(Window(windows[0].window_start, windows[-1].window_end), waiting[-1].incident_id)


def _all_is_known_to_be_normal(store: Store) -> bool:
    """Whatever an open incident is about, or a window that is yet to be evaluated holds, would be learnt too."""
    latest = store.results.latest()
    all_are_evaluated = latest is not None and latest.window_end == store.measurements.profiled_until()
    return all_are_evaluated and not store.incidents.all_open()


def have_enough_rows(windows: list[WindowRecord]) -> bool:
    """Do enough of these windows have rows to show how much windows vary?"""
    return sum(window.row_count > 0 for window in windows) >= MIN_REFERENCE_WINDOWS


def are_enough(windows: list[WindowRecord]) -> bool:
    """Would these consecutive windows make a sound reference?"""
    if not have_enough_rows(windows):
        return False
    # An hour's grace, since the clocks may have gone forward.
    return windows[-1].window_end - windows[0].window_start >= MIN_REFERENCE_TIME - HOUR


def _is_learnt(fault: IncidentRecord, baselines: list[BaselineRecord]) -> bool:
    """Has a baseline been fitted only on rows from after the fault began?"""
    return any(record.reference_start and record.reference_start >= fault.estimated_start for record in baselines)


def _last_unfit_window(fault: IncidentRecord) -> datetime:
    """The start of the last window that a fault keeps out of a reference.

    If a person called it normal, that is only the window in which it began, which may hold rows from before it.
    """
    return fault.estimated_start if fault.resolution in ("accepted", "dismissed") else fault.last_off_window
