"""What to do after a window: a pure function of its incidents and of earlier retrains."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from driftloop.core.diagnosis.incident import Incident
from driftloop.core.settings import Action
from driftloop.core.results import Status
from driftloop.core.windows import Window

_URGENCY: tuple[Action, ...] = ("fix_data", "escalate", "retrain", "investigate", "wait")


class Decision(NamedTuple):
    action: Action
    reason: str
    incident: str | None = None


@dataclass(frozen=True)
class Policy:
    cooldown: timedelta
    retrains: tuple[datetime, ...] = ()  # the windows whose decisions really started one

    def decide(self, window: Window, status: Status, reason: str | None, incidents: list[Incident]) -> Decision:
        """`incidents` are the open ones."""
        live = [incident for incident in incidents if _stands(incident)]
        if not live:
            if status == "not_evaluated":
                return Decision("wait", f"The window could not be judged: {reason}.")
            if incidents:
                return Decision("wait", "Back within limits; waiting to see that it lasts.", incidents[0].name)
            return Decision("none", "No incident is open.")
        worst = min(live, key=lambda incident: _URGENCY.index(incident.action))
        if worst.action == "retrain":
            if status == "not_evaluated":
                return Decision("wait", f"Retraining is due, but the window could not be judged: {reason}.", worst.name)
            if any(fault.active for incident in incidents for fault in incident.faults):
                return Decision("wait", "Retraining is due, but a data fault has only just cleared.", worst.name)
            if any(window.start - self.cooldown < started < window.start for started in self.retrains):
                return Decision("wait", "Retraining is due, but the last retrain's cooldown is not over.", worst.name)
        return Decision(worst.action, worst.summary, worst.name)


def _stands(incident: Incident) -> bool:
    """A fault asks for a fix only while the feed is broken; drift stands until it is shown to have ended."""
    if incident.faults:
        return any(fault.off for fault in incident.faults)
    return any(finding.active for finding in incident.findings)
