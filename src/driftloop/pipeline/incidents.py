"""What a person can do about an incident."""

from driftloop.core.data.windows import Window
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.steps.profile import save_baseline


def acknowledge(context: RunContext, incident_id: str, note: str | None = None) -> None:
    """Someone is looking into it. It stays open, and still blocks what it blocked."""
    context.store.incidents.incident(incident_id)
    context.store.incidents.record(incident_id, "acknowledged", note)


def accept(context: RunContext, incident_id: str, note: str | None = None) -> Window:
    """The windows since the incident opened become the reference of a new baseline. Returns their span."""
    with context.lock():
        return accept_now(context, incident_id, note)


def accept_now(context: RunContext, incident_id: str, note: str | None = None) -> Window:
    """For a caller that holds the monitor's lock."""
    incident, latest = context.store.incidents.acceptable(incident_id), context.store.results.latest()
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
