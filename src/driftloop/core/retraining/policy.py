"""What to do after a window: a pure function of its incidents, its regret, and earlier retrains."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from driftloop.core.data.results import Status
from driftloop.core.data.settings import Action, Threshold
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.incidents.model import Incident
from driftloop.core.retraining.feedback import IN_FLIGHT, Retrain, too_soon
from driftloop.core.retraining.probe import Regret

_URGENCY: tuple[Action, ...] = ("fix_data", "escalate", "retrain", "investigate", "wait")
_MONTH = timedelta(days=30)


class Decision(NamedTuple):
    action: Action
    reason: str
    incident: str | None = None


@dataclass(frozen=True)
class Policy:
    round: timedelta
    since: datetime  # the start of the baseline
    fresh_start: datetime = EPOCH  # when a person last set a baseline; retrains before it tell nothing of a spiral
    acts: bool = False  # False where a `retrain` decision is only advice
    history: tuple[Retrain, ...] = ()
    cooldown: timedelta | None = None
    min_labels: int = 100
    every: timedelta | None = None
    max_per_month: int | None = None
    when: tuple[Threshold, ...] = ()

    def before(self, window: Window) -> list[Retrain]:
        return [retrain for retrain in self.history if retrain.window_start < window.start]

    def decide(
        self, window: Window, status: Status, reason: str | None, incidents: list[Incident], regret: Regret
    ) -> Decision:
        """`incidents` are the open ones."""
        asks = [self._ask(incident, window) for incident in incidents if _stands(incident)]
        if regret.worth_it and not self.when:
            asks.append(
                Decision(
                    "retrain", f"A fresh model would do better: a quick one cut the latest loss by {regret.gain:.0%}."
                )
            )
        started = [retrain.window_start + self.round for retrain in self.before(window) if retrain.outcome != "failed"]
        if self.every and window.end - max(started, default=self.since) >= self.every:
            asks.append(Decision("retrain", "A scheduled retrain is due."))
        if not asks:
            if status == "not_evaluated":
                return Decision("wait", f"The window could not be judged: {reason}.")
            if incidents:
                return Decision("wait", "Back within limits; waiting to see that it lasts.", incidents[0].name)
            return Decision("none", "No incident is open.")
        decision = min(asks, key=lambda ask: _URGENCY.index(ask.action))
        if decision.action == "retrain" and (hold := self._hold(window, status, reason, incidents)):
            return Decision("wait", f"Retraining is due, but {hold}. {decision.reason}", decision.incident)
        return decision

    def _ask(self, incident: Incident, window: Window) -> Decision:
        action, why = incident.action, incident.summary
        if incident.kind == "reality" and action == "escalate" and self.acts and incident.escalated:
            action = "retrain"
        if self.when and action not in ("fix_data", "escalate"):
            tripped = any(f.out_of_control and rule.covers(*f.key) for f in incident.findings for rule in self.when)
            return Decision(
                "retrain" if tripped else "investigate" if action == "retrain" else action, why, incident.name
            )
        if action == "retrain" and incident.labels is not None and incident.labels < self.min_labels:
            return Decision("wait", f"Only {incident.labels} labels have come since the change. {why}", incident.name)
        refused = [
            r
            for r in self.before(window)
            if r.window_start >= incident.opened and r.outcome in ("rejected", "declined")
        ]
        if action == "retrain" and refused and window.start - refused[-1].window_start < 3 ** len(refused) * self.round:
            return Decision(
                "wait", f"The last challenger was {refused[-1].outcome}; waiting for more labels. {why}", incident.name
            )
        return Decision(action, why, incident.name)

    def _hold(self, window: Window, status: Status, reason: str | None, incidents: list[Incident]) -> str | None:
        history = self.before(window)
        if status == "not_evaluated":
            return f"the window could not be judged: {reason}"
        if any(fault.active for incident in incidents for fault in incident.faults):
            return "a data fault has only just cleared"
        if any(retrain.outcome in IN_FLIGHT for retrain in history):
            return "another retrain is in flight"
        if any(retrain.outcome == "promoted" and retrain.window_start >= self.since for retrain in history):
            return "the logs are still from the model that was last replaced"
        if too_soon(history, window.start, self.round, self.cooldown):
            return "the last retrain's cooldown is not over"
        this_month = sum(r.outcome != "failed" and window.start - r.window_start < _MONTH for r in history)
        if self.max_per_month is not None and this_month >= self.max_per_month:
            return f"the cap of {self.max_per_month} in 30 days has been reached"
        return None


def _stands(incident: Incident) -> bool:
    """A fault asks for a fix only while the feed is broken; drift stands until it is shown to have ended."""
    if incident.faults:
        return any(fault.out_of_control for fault in incident.faults)
    return any(finding.active for finding in incident.findings)
