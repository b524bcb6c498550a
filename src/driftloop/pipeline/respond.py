"""What a person can do about an incident."""

from driftloop.core.windows import Window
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
        return accept_now(session, incident_id, note)


def accept_now(session: Session, incident_id: str, note: str | None = None) -> Window:
    """For a caller that holds the monitor's lock."""
    incident, latest = session.responses.acceptable(incident_id), session.results.latest()
    end, origin = session.measurements.end() or latest.window_end, f"accepted {incident_id}"
    period = Window(incident.opened_window, end)
    if session.baselines.entries()[-1].origin != origin:
        adopt(session, fit_baseline(session, period, end, end), origin)
    session.responses.record(incident_id, "accepted", note or session.responses.to_accept().get(incident_id))
    session.responses.close_open(latest.window_start)
    session.responses.withdraw(incident_id)
    return period
