"""What a person can do about an incident: acknowledge it, or accept it as the new normal."""

import logging

from driftloop.core.data.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline.baselines import manager
from driftloop.pipeline.context import RunContext
from driftloop.store.records import IncidentRecord
from driftloop.store.store import Store

logger = logging.getLogger(__name__)


def acknowledge(store: Store, incident_id: str, note: str | None = None) -> None:
    """Record that someone is looking into an incident. It stays open, and still blocks what it blocked."""
    incident = store.incidents.get(incident_id)
    store.incidents.save_response(incident.incident_id, "acknowledged", note)


def accept(context: RunContext, incident_id: str, note: str | None = None) -> Window:
    """Make the windows since the incident opened the reference of a new baseline, and return their span."""
    with context.lock():
        return _accept(context, incident_id, note)


def request_acceptance(store: Store, incident_id: str, note: str | None = None) -> None:
    """Ask the monitor's next run to accept an incident. This is for callers that cannot read the warehouse."""
    incident = _get_acceptable(store, incident_id)
    store.incidents.save_response(incident.incident_id, "to_accept", note)


def accept_requested(context: RunContext) -> None:
    """Carry out what `request_acceptance` has asked for. The caller holds the monitor's lock."""
    for incident_id in context.store.incidents.acceptance_requests():
        try:
            _accept(context, incident_id, note=None)
        except InputError as error:  # things have moved on since it was asked for
            logger.warning("%s was not accepted: %s", incident_id, error)
            context.store.incidents.delete_acceptance_request(incident_id)


def _get_acceptable(store: Store, incident_id: str) -> IncidentRecord:
    """The incident, or an `InputError` if it may not become the new normal."""
    incident = store.incidents.get(incident_id)
    if not incident.is_open:
        raise InputError(f"{incident_id} is closed, so there is nothing to accept")
    open_faults = [other.incident_id for other in store.incidents.all_open() if other.kind == "data_fault"]
    if open_faults and incident.kind != "data_fault":
        raise InputError(f"the data fault {open_faults[0]} would become normal too; fix or accept it first")
    return incident


def _accept(context: RunContext, incident_id: str, note: str | None) -> Window:
    """Accept an incident. The new baseline closes every other open incident too."""
    store = context.store
    incident = _get_acceptable(store, incident_id)
    latest = store.results.latest()
    assert latest is not None  # the incident opened in an evaluated window
    period = Window(incident.opened_window, store.measurements.profiled_until() or latest.window_end)
    manager.adopt_period(context, period, incident_id)

    requested_note = store.incidents.acceptance_requests().get(incident_id)
    store.incidents.save_response(incident_id, "accepted", note or requested_note)
    store.incidents.close_open(latest.window_start)
    store.incidents.delete_acceptance_request(incident_id)
    return period
