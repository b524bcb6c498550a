"""What to do after a window: a pure function of its incidents, the probes' evidence, and earlier retrains."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from driftloop.core.data.formatting import format_share
from driftloop.core.data.results import Status
from driftloop.core.data.settings import Action, Threshold
from driftloop.core.data.windows import DAY, EPOCH, HOUR, Calendar, Window
from driftloop.core.incidents.model import Incident
from driftloop.core.retraining.evidence import STORM_DAYS, GainEvidence
from driftloop.core.retraining.feedback import IN_FLIGHT, Outcome, Retrain, RetrainMeasures

_LONGEST_STORM = STORM_DAYS * DAY + HOUR  # the hour allows for a change of the clocks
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


class SeenRetrain(NamedTuple):
    """How the latest retrain stood when a window was first evaluated."""

    window_start: datetime
    outcome: Outcome


class _Situation(NamedTuple):
    """What a decision is made from."""

    window: Window
    status: Status
    reason: str | None  # for the status
    incidents: list[Incident]  # those that are open
    evidence: GainEvidence

    @property
    def showing(self) -> list[Incident]:
        """The incidents that show in this window, those that page first."""
        showing = [incident for incident in self.incidents if incident.out_of_control or incident.is_harm]
        return sorted(showing, key=lambda incident: incident.severity != "page")


@dataclass(frozen=True)
class Policy:
    """The rules for one baseline's decisions. The fields from `cooldown` on are the monitor's `retrain` settings."""

    calendar: Calendar
    round_size: timedelta
    baseline_start: datetime
    feedback_start: datetime = EPOCH  # when a person last set a baseline; earlier retrains show no feedback loop
    can_retrain: bool = False  # False where a `retrain` decision is only advice
    history: tuple[Retrain, ...] = ()  # oldest first
    seen: Mapping[datetime, SeenRetrain] = field(default_factory=dict)  # by the windows that are evaluated again
    cooldown: timedelta | None = None
    min_labels: int = 100
    every: timedelta | None = None
    max_per_month: int | None = None
    when: tuple[Threshold, ...] = ()

    def retrains_before(self, window: Window) -> list[Retrain]:
        """The retrains that earlier windows asked for. A window that is evaluated again sees them as it first did."""
        retrains = [retrain for retrain in self.history if retrain.window_start < window.start]
        seen = self.seen.get(window.start)
        if seen and retrains and retrains[-1].window_start == seen.window_start:
            measures = RetrainMeasures() if seen.outcome in ("requested", "failed") else retrains[-1].measures
            retrains[-1] = replace(retrains[-1], outcome=seen.outcome, measures=measures)
        return retrains

    def decide(
        self, window: Window, status: Status, reason: str | None, incidents: list[Incident], evidence: GainEvidence
    ) -> Decision:
        """The decision of the first rule that applies. `reason` explains `status`; `incidents` are those open."""
        now = _Situation(window, status, reason, incidents, evidence)
        rules = (_fix_broken_data, _tell_a_person, self._retrain_if_due, self._explain_harm, _follow_an_incident)
        for rule in rules:
            if decision := rule(now):
                return decision
        return _without_incidents_showing(now)

    def _retrain_if_due(self, now: _Situation) -> Decision | None:
        causes = (self._tripped_rule,) if self.when else (self._lasting_harm, self._lasting_gain)
        for cause in (*causes, self._schedule):
            if due := cause(now):
                obstacle = self._obstacle_in_data(now) or self._obstacle_in_history(now.window)
                if obstacle:
                    return Decision("wait", f"Retraining is due, but {obstacle}. {due.reason}", due.incident)
                return due
        return None

    def _tripped_rule(self, now: _Situation) -> Decision | None:
        for incident in now.showing:
            if any(rule.covers(*key) for key in incident.keys for rule in self.when):
                return Decision("retrain", incident.summary, incident.name)
        return None

    def _lasting_harm(self, now: _Situation) -> Decision | None:
        for incident in now.showing:
            if incident.is_harm and self._why_not_retrain(incident, now) is None:
                return Decision("retrain", incident.summary, incident.name)
        return None

    def _lasting_gain(self, now: _Situation) -> Decision | None:
        comparison = now.evidence.gain_worth_trying() if self.can_retrain else now.evidence.gain_worth_retraining()
        if comparison is None:
            return None
        figures = comparison.describe(self.calendar)
        return Decision("retrain", f"A fresh model would do better, by {format_share(comparison.gain)}: {figures}.")

    def _schedule(self, now: _Situation) -> Decision | None:
        return Decision("retrain", "A scheduled retrain is due.") if self._is_scheduled(now.window) else None

    def _explain_harm(self, now: _Situation) -> Decision | None:
        """Harm that starts no retrain says why. A change in the world stays with the person who was told of it."""
        for incident in now.showing:
            if incident.is_harm and incident.action == "retrain" and not self.when:
                return self._why_not_retrain(incident, now)
        return None

    def _why_not_retrain(self, harm: Incident, now: _Situation) -> Decision | None:
        """The decision on a hurt model if retraining is not the answer, or not yet."""
        if harm.rows.end - harm.rows.start <= _LONGEST_STORM:
            why = f"The harm has lasted no more than {STORM_DAYS} days, and may pass."
            return Decision("wait", f"{why} {harm.summary}", harm.name)
        if now.evidence.shows_no_gain_since(harm.rows.start):
            recent = now.evidence.recent
            figures = f": {recent.describe(self.calendar)}" if recent.days else ""
            why = f"A fresh model would do little or no better{figures}."
            return Decision("investigate", f"{why} {harm.summary}", harm.name)
        if self.can_retrain and (why_wait := self._why_wait_for_labels(harm, now.window)):
            return Decision("wait", f"{why_wait} {harm.summary}", harm.name)
        return None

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

    def _obstacle_in_data(self, now: _Situation) -> str | None:
        """Why the newest rows are not fit to train on, if they are not. Advice need not wait for better ones."""
        if any(incident.kind == "release" for incident in now.incidents):
            return "a bad release has only just cleared"
        if not self.can_retrain:
            return None
        if now.status == "not_evaluated":
            return f"the window could not be judged: {now.reason}"
        if any(incident.is_fault for incident in now.incidents):
            return "a data fault has only just cleared"
        return None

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


def _fix_broken_data(now: _Situation) -> Decision | None:
    for incident in now.showing:
        if incident.action == "fix_data":
            return Decision("fix_data", incident.summary, incident.name)
    return None


def _tell_a_person(now: _Situation) -> Decision | None:
    """Nothing retrains through a bad release or a feedback loop. A change in the world only goes to a person first."""
    for incident in now.showing:
        has_been_told = incident.kind == "reality" and incident.escalated
        if incident.action == "escalate" and not has_been_told:
            return Decision("escalate", incident.summary, incident.name)
    return None


def _follow_an_incident(now: _Situation) -> Decision | None:
    """No retrain is due, so what shows is for a person to look into."""
    if not now.showing:
        return None
    incident = min(now.showing, key=lambda incident: incident.action != "escalate")
    return Decision("escalate" if incident.action == "escalate" else "investigate", incident.summary, incident.name)


def _without_incidents_showing(now: _Situation) -> Decision:
    if now.status == "not_evaluated":
        return Decision("wait", f"The window could not be judged: {now.reason}.")
    if now.incidents:
        return Decision("wait", "Back within limits; waiting to see that it lasts.", now.incidents[0].name)
    return Decision("none", "No incident is open.")
