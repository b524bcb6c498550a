"""What a person can do about an incident."""

from driftloop.core.data.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.steps.profile import save_baseline
from driftloop.store.store import Store


def acknowledge(store: Store | RunContext, incident_id: str, note: str | None = None) -> None:
    """Record that someone is looking into an incident. It stays open, and still blocks what it blocked."""
    if isinstance(store, RunContext):  # OLD-API
        store = store.store
    store.incidents.incident(incident_id)  # raises if there is no such incident
    store.incidents.record(incident_id, "acknowledged", note)


def check_acceptable(store: Store, incident_id: str) -> None:
    """Raise an `InputError` unless the incident may become the new normal."""
    incident = store.incidents.incident(incident_id)
    if incident.closed_window is not None:
        raise InputError(f"{incident_id} is closed, so there is nothing to accept")
    if incident.kind == "data_fault":
        return
    for other in store.incidents.open_incidents():
        if other.kind == "data_fault":
            raise InputError(f"the data fault {other.incident_id} would become normal too; fix or accept it first")


def request_acceptance(store: Store, incident_id: str, note: str | None = None) -> None:
    """Ask the monitor's next run to accept an incident. This is for callers that cannot read the warehouse."""
    check_acceptable(store, incident_id)
    store.incidents.record(incident_id, "to_accept", note)


def accept(context: RunContext, incident_id: str, note: str | None = None) -> Window:
    """The windows since the incident opened become the reference of a new baseline. Returns their span."""
    with context.lock():
        return accept_now(context, incident_id, note)


def accept_now(context: RunContext, incident_id: str, note: str | None = None) -> Window:
    """For a caller that holds the monitor's lock."""
    check_acceptable(context.store, incident_id)
    incident, latest = context.store.incidents.incident(incident_id), context.store.results.latest()
    end, origin = context.store.measurements.end() or latest.window_end, f"accepted {incident_id}"
    period = Window(incident.opened_window, end)
    if context.store.baselines.entries()[-1].origin != origin:
        save_baseline(context, fit_baseline(context.sources, period, end, end), origin)
    context.store.incidents.record(
        incident_id, "accepted", note or context.store.incidents.to_accept().get(incident_id)
    )
    context.store.incidents.close_open(latest.window_start)
    context.store.incidents.withdraw(incident_id)
    return period
