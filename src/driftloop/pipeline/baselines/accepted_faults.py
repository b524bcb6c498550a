"""When an accepted data fault calls for a new baseline.

After a new unit, new codes or a dropped column is accepted, the reference's bins no longer fit the column. Nothing
else that a person accepts or dismisses needs a new baseline.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from driftloop.core.data.windows import Window
from driftloop.pipeline.baselines.fit import MAX_REFERENCE_WINDOWS
from driftloop.store.records import BaselineRecord, IncidentRecord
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
    incidents = store.incidents.all()
    baselines = store.baselines.all()
    waiting = [incident for incident in incidents if incident.redefined_column and not _is_learnt(incident, baselines)]
    if not waiting:
        return None
    # Whatever an open incident is about, or a window that is yet to be evaluated shows, would become normal too.
    latest = store.results.latest()
    if any(incident.is_open for incident in incidents):
        return None
    if latest is None or latest.window_end != store.measurements.profiled_until():
        return None

    last_unfit = max(_last_unfit_window(incident) for incident in incidents if incident.kind == "data_fault")
    windows = [window for window in store.results.since(last_unfit) if window.window_start > last_unfit]
    windows = windows[-MAX_REFERENCE_WINDOWS:]
    if sum(window.row_count > 0 for window in windows) < MIN_REFERENCE_WINDOWS:
        return None
    period = Window(windows[0].window_start, latest.window_end)
    # An hour's grace, since the clocks may have gone forward.
    is_long_enough = period.end - period.start >= MIN_REFERENCE_TIME - timedelta(hours=1)
    return NewReference(period, waiting[-1].incident_id) if is_long_enough else None


def _is_learnt(fault: IncidentRecord, baselines: list[BaselineRecord]) -> bool:
    """Has a baseline been fitted only on rows from after the fault began?"""
    return any(record.reference_start and record.reference_start >= fault.estimated_start for record in baselines)


def _last_unfit_window(fault: IncidentRecord) -> datetime:
    """The start of the last window that a fault keeps out of a reference.

    If a person called it normal, that is only the window in which it began, which may hold rows from before it.
    """
    return fault.estimated_start if fault.resolution in ("accepted", "dismissed") else fault.last_off_window
