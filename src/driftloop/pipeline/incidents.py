"""What a person can do about an incident. Each response touches only that incident, and needs only the store."""

from driftloop.errors import InputError
from driftloop.store.records import IncidentRecord, Response
from driftloop.store.store import Store


def respond(store: Store, incident_id: str, response: Response, actor: str, note: str | None = None) -> IncidentRecord:
    """Record a response to an open incident, and return the incident as it then stands.

    Acknowledging changes nothing else. Accepting or dismissing closes the incident at once, and the evaluator takes
    that into account from the next window on.
    """
    # Not the monitor's lock, which a run may hold for far longer than a page can wait.
    with store.database.lock(f"respond {incident_id}"):
        incident = store.incidents.get(incident_id)
        if not incident.is_open:
            ending = f" as {incident.resolution}" if incident.resolution else ""
            raise InputError(f"{incident_id} has already closed{ending}, so it cannot be {response}")
        latest = store.results.latest()
        assert latest is not None  # the incident opened in an evaluated window
        store.incidents.add_response(incident_id, response, actor, note or None, latest.window_start)
        return store.incidents.get(incident_id)
