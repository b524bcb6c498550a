"""What to do after a window: a pure function of its incidents, the regret, and earlier retrains."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from driftloop.core.data.results import Status
from driftloop.core.data.settings import Action, Threshold
from driftloop.core.data.windows import EPOCH, Window
from driftloop.core.incidents.model import Incident
from driftloop.core.retraining.feedback import IN_FLIGHT, Retrain
from driftloop.core.retraining.probe import Regret

_MOST_URGENT_FIRST: tuple[Action, ...] = ("fix_data", "escalate", "retrain", "investigate", "wait")
_MONTH = timedelta(days=30)
_BACKOFF = 3  # the rounds to wait are multiplied by this with each challenger that an incident has had turned down

# With no cooldown set, a token bucket paces retrains. Each takes one token.
_TOKENS_PER_ROUND = 0.19  # just under one retrain in five rounds, on average
_MAX_TOKENS = 2
_MIN_ROUNDS_APART = 2


class Decision(NamedTuple):
    """What to do, why, and on account of which incident."""

    action: Action
    reason: str
    incident: str | None = None


@dataclass(frozen=True)
class Policy:
    """The rules for one baseline's decisions. The fields from `cooldown` on are the monitor's `retrain` settings."""

    round_size: timedelta
    baseline_start: datetime
    feedback_start: datetime = EPOCH  # when a person last set a baseline; earlier retrains show no feedback loop
    can_retrain: bool = False  # False where a `retrain` decision is only advice
    history: tuple[Retrain, ...] = ()  # oldest first
    cooldown: timedelta | None = None
    min_labels: int = 100
    every: timedelta | None = None
    max_per_month: int | None = None
    when: tuple[Threshold, ...] = ()

    def retrains_before(self, window: Window) -> list[Retrain]:
        """The retrains that earlier windows asked for. A window that is evaluated again must not see later ones."""
        return [retrain for retrain in self.history if retrain.window_start < window.start]

    def decide(
        self, window: Window, status: Status, reason: str | None, incidents: list[Incident], regret: Regret
    ) -> Decision:
        """The most urgent action that anything calls for. `reason` explains `status`; `incidents` are those open."""
        proposals = self._proposals(window, incidents, regret)
        if not proposals:
            return _without_proposals(status, reason, incidents)
        decision = min(proposals, key=lambda proposal: _MOST_URGENT_FIRST.index(proposal.action))
        if decision.action != "retrain":
            return decision
        obstacle = _obstacle_in_data(status, reason, incidents) or self._obstacle_in_history(window)
        if obstacle:
            return Decision("wait", f"Retraining is due, but {obstacle}. {decision.reason}", decision.incident)
        return decision

    def _proposals(self, window: Window, incidents: list[Incident], regret: Regret) -> list[Decision]:
        """What each incident, the probes and the schedule call for."""
        proposals = [self._proposal_for(incident, window) for incident in incidents if _needs_action(incident)]
        if regret.justifies_retraining and not self.when:
            reason = f"A fresh model would do better: a quick one cut the latest loss by {regret.gain:.0%}."
            proposals.append(Decision("retrain", reason))
        if self._is_scheduled(window):
            proposals.append(Decision("retrain", "A scheduled retrain is due."))
        return proposals

    def _proposal_for(self, incident: Incident, window: Window) -> Decision:
        action = self._action_for(incident)
        if action == "retrain" and not self.when and (why := self._why_wait_for_labels(incident, window)):
            return Decision("wait", f"{why} {incident.summary}", incident.name)
        return Decision(action, incident.summary, incident.name)

    def _action_for(self, incident: Incident) -> Action:
        """The incident's own action, as the monitor's settings alter it."""
        action = incident.action
        # A change in the world goes to a person first. Once it has, retraining may go ahead.
        if incident.kind == "reality" and action == "escalate" and incident.escalated and self.can_retrain:
            action = "retrain"
        if not self.when or action in ("fix_data", "escalate"):
            return action
        if self._trips_a_rule(incident):
            return "retrain"
        return "investigate" if action == "retrain" else action

    def _trips_a_rule(self, incident: Incident) -> bool:
        alarming = [finding for finding in incident.findings if finding.out_of_control]
        return any(rule.covers(*finding.key) for finding in alarming for rule in self.when)

    def _why_wait_for_labels(self, incident: Incident, window: Window) -> str | None:
        if incident.labels is not None and incident.labels < self.min_labels:
            return f"Only {incident.labels} labels have come since the change."
        turned_down = [
            retrain
            for retrain in self.retrains_before(window)
            if retrain.window_start >= incident.opened and retrain.outcome in ("rejected", "declined")
        ]
        if turned_down and window.start - turned_down[-1].window_start < _BACKOFF ** len(turned_down) * self.round_size:
            return f"The last challenger was {turned_down[-1].outcome}; waiting for more labels."
        return None

    def _attempts_before(self, window: Window) -> list[datetime]:
        """When earlier retrains were asked for. One that failed does not count against any limit."""
        return [retrain.window_start for retrain in self.retrains_before(window) if retrain.outcome != "failed"]

    def _is_scheduled(self, window: Window) -> bool:
        if not self.every:
            return False
        attempts = self._attempts_before(window)
        last_trained = max(attempts) + self.round_size if attempts else self.baseline_start
        return window.end - last_trained >= self.every

    def _obstacle_in_history(self, window: Window) -> str | None:
        """Why earlier retrains rule out another now, if they do."""
        history, attempts = self.retrains_before(window), self._attempts_before(window)
        if any(retrain.outcome in IN_FLIGHT for retrain in history):
            return "another retrain is in flight"
        if any(retrain.outcome == "promoted" and retrain.window_start >= self.baseline_start for retrain in history):
            return "the logs are still from the model that was last replaced"
        if self._is_cooling_down(attempts, window.start):
            return "the last retrain's cooldown is not over"
        this_month = [attempt for attempt in attempts if window.start - attempt < _MONTH]
        if self.max_per_month is not None and len(this_month) >= self.max_per_month:
            return f"the cap of {self.max_per_month} in 30 days has been reached"
        return None

    def _is_cooling_down(self, attempts: list[datetime], now: datetime) -> bool:
        if not attempts:
            return False
        if self.cooldown is not None:
            return now - attempts[-1] < self.cooldown
        tokens = 1.0
        for earlier, later in pairwise([*attempts, now]):
            earned = _TOKENS_PER_ROUND * ((later - earlier) / self.round_size)
            tokens = min(max(tokens - 1, 0) + earned, _MAX_TOKENS)
        return tokens < 1 or now - attempts[-1] < _MIN_ROUNDS_APART * self.round_size


def _needs_action(incident: Incident) -> bool:
    """A fault asks for a fix only while the feed is broken; drift stands until it is shown to have ended."""
    if incident.faults:
        return any(fault.out_of_control for fault in incident.faults)
    return any(finding.active for finding in incident.findings)


def _without_proposals(status: Status, reason: str | None, incidents: list[Incident]) -> Decision:
    if status == "not_evaluated":
        return Decision("wait", f"The window could not be judged: {reason}.")
    if incidents:
        return Decision("wait", "Back within limits; waiting to see that it lasts.", incidents[0].name)
    return Decision("none", "No incident is open.")


def _obstacle_in_data(status: Status, reason: str | None, incidents: list[Incident]) -> str | None:
    """Why the newest rows are not fit to train on, if they are not."""
    if status == "not_evaluated":
        return f"the window could not be judged: {reason}"
    if any(fault.active for incident in incidents for fault in incident.faults):
        return "a data fault has only just cleared"
    return None
