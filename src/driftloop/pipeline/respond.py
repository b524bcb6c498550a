"""What a person can do about an incident."""

from driftloop.core.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline.fit import fit_baseline
from driftloop.pipeline.profile import adopt
from driftloop.pipeline.session import Session


def acknowledge(session: Session, incident_id: str, note: str | None = None) -> None:
    """Someone is looking into it. It stays open, and still blocks what it blocked."""
    session.responses.incident(incident_id)
    session.responses.record(incident_id, "acknowledged", note)


def accept(session: Session, incident_id: str, note: str | None = None) -> Window:
    """The windows since the incident opened become the reference of a new baseline. Returns their span."""
    with session.alone():
        incident, latest = session.responses.incident(incident_id), session.results.latest()
        if incident.closed_window is not None:
            raise InputError(f"{incident_id} is closed, so there is nothing to accept")
        for other in session.responses.open_incidents():
            if other.kind == "data_fault" and other.incident_id != incident_id and incident.kind != "data_fault":
                raise InputError(f"the data fault {other.incident_id} would become normal too; fix or accept it first")
        end = session.measurements.end() or latest.window_end
        period = Window(incident.opened_window, end)
        adopt(session, fit_baseline(session, period, end, end), f"accepted {incident_id}")
        session.responses.record(incident_id, "accepted", note)
        session.responses.close_open(latest.window_start)
        return period
