"""Works out what one address has yet to be told, from how things stand and what it was last sent."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from driftloop.core.data.settings import Action
from driftloop.core.incidents.model import Resolution
from driftloop.core.retraining.feedback import IN_FLIGHT, Outcome
from driftloop.notify.message import AlertAction, Message
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining.lifecycle import PROBATION_NOTE
from driftloop.report.words import RESOLUTIONS
from driftloop.store.records import IncidentRecord, Todo
from driftloop.store.retrains import RetrainRecord
from driftloop.store.sent_messages import Sent

# The states that are recorded, besides an open incident's kind and a retrain's outcome.
CLOSED = "closed"
ATTEMPTED = "attempted"  # a first message that may or may not have arrived

_RETRAIN_PREFIX = "retrain "  # of a retrain's subject; an incident's is its id
_URGENT_ACTIONS: tuple[Action, ...] = ("fix_data", "escalate")
_URGENT_OUTCOMES: tuple[Outcome, ...] = ("failed", "rolled_back")
# Only the newest retrains are news, so an address that is added later is not sent the whole history.
_NEWEST_RETRAINS = 2
# Nothing ever ends a failure or a rollback, so its alert is resolved once people have had this long to see it.
_URGENT_ALERT_LIFETIME = timedelta(days=1)
# One that is older than this pages nobody, as when a paging service is added long after it.
_OLDEST_URGENT_OUTCOME = timedelta(days=7)


class News(NamedTuple):
    """A message, and what to record once it is sent."""

    subject: str
    state: str
    message: Message


class CurrentState:
    """How a monitor's incidents and retrains stand now. What came and went between two runs is not news."""

    def __init__(self, context: RunContext, page_url: str | None) -> None:
        store = context.store
        self._context = context
        self._name = context.monitor.name
        self._page_url = page_url
        self._retrains = store.retrains.all()
        self.clock = store.monitors.clock() or datetime.now(UTC)
        self._incidents = {incident.incident_id: incident for incident in store.incidents.all()}
        # Partway through a replay, incidents stand as they did in the past.
        waiting, latest = store.measurements.waiting(Todo.EVALUATE), store.results.latest()
        self._is_replaying = bool(waiting and latest and waiting[0].window_start <= latest.window_start)

    def news_for(self, sent: Mapping[str, Sent], *, keeps_alerts: bool) -> list[News]:
        """What an address has not had. `keeps_alerts` says that it is a paging service."""
        current = [] if self._is_replaying else list(self._incident_news(sent))
        current += self._retrain_alerts(sent) if keeps_alerts else self._retrain_news(sent)
        return [news for news in current if news.subject not in sent or sent[news.subject].state != news.state]

    def subjects_not_urgent(self) -> list[str]:
        """The open incidents that are not urgent, and the retrains that await an answer."""
        incidents = [incident for incident in self._incidents.values() if incident.is_open and not _is_urgent(incident)]
        retrains = [record for record in self._retrains if self._needs_answer(record)]
        return [incident.incident_id for incident in incidents] + [_subject(record) for record in retrains]

    def _incident_news(self, sent: Mapping[str, Sent]) -> Iterator[News]:
        """Each open incident that pages, and each closed one that the address has heard of."""
        for subject, incident in self._incidents.items():
            if incident.is_open and incident.pages:
                yield self._open_incident(incident, sent[subject].state if subject in sent else None)
            elif not incident.is_open and subject in sent:
                body = f"{_ending(incident.resolution)}It was: {incident.summary}"
                yield self._closed_incident(subject, body, f"/incidents/{subject}")
        # Earlier versions deleted an incident when a restatement removed its cause.
        for subject in sent:
            if subject not in self._incidents and not subject.startswith(_RETRAIN_PREFIX):
                yield self._closed_incident(subject, _ending("withdrawn").strip(), "")

    def _open_incident(self, incident: IncidentRecord, last_state: str | None) -> News:
        subject, kind = incident.incident_id, incident.kind.replace("_", " ")
        action: AlertAction = "open"
        if last_state in (None, ATTEMPTED):
            title = f"{kind} incident {subject}"
        elif last_state == CLOSED:
            title = f"{kind} incident {subject} has reopened"
        else:
            action, title = "update", f"{subject} is now {kind}"
        footer = self._footer(f"/incidents/{subject}")
        message = Message(subject, action, f"{self._name}: {title}", incident.summary, _is_urgent(incident), footer)
        return News(subject, incident.kind, message)

    def _closed_incident(self, subject: str, body: str, page_path: str) -> News:
        title = f"{self._name}: {subject} has closed"
        return News(subject, CLOSED, Message(subject, "resolve", title, body, footer=self._footer(page_path)))

    def _retrain_news(self, sent: Mapping[str, Sent]) -> Iterator[News]:
        """Each retrain that awaits an answer, and the outcomes of the newest and of any the address has heard of."""
        newest = self._retrains[-_NEWEST_RETRAINS:]
        for record in self._retrains:
            is_of_interest = record in newest or _subject(record) in sent
            if self._needs_answer(record):
                yield self._retrain(record, "open", record.outcome)
            elif _has_ended(record) and is_of_interest:
                # A probation that cannot be held is news of a promotion that has already been announced.
                is_unchecked = PROBATION_NOTE in (record.reason or "")
                yield self._retrain(
                    record, "resolve", f"{record.outcome}, unchecked" if is_unchecked else record.outcome
                )

    def _retrain_alerts(self, sent: Mapping[str, Sent]) -> Iterator[News]:
        """A paging service gets an alert only for a retrain that needs a person, and each alert is resolved."""
        for record in self._retrains:
            last = sent.get(_subject(record))
            resolved_state = f"{record.outcome}, {CLOSED}"
            has_alert = last is not None and last.state in (ATTEMPTED, "awaiting_approval", *_URGENT_OUTCOMES)
            if last is not None and last.state == resolved_state:
                continue
            if self._needs_answer(record) or self._is_still_urgent(record, last):
                is_update = has_alert and last is not None and last.state != ATTEMPTED
                yield self._retrain(record, "update" if is_update else "open", record.outcome)
            elif has_alert and record.outcome not in ("promoting", "rolling_back"):
                yield self._retrain(record, "resolve", resolved_state)

    def _needs_answer(self, record: RetrainRecord) -> bool:
        """With `promote: auto` nobody is asked, although a crash may leave a retrain awaiting approval."""
        settings = self._context.monitor.retrain
        promotes_itself = settings is not None and settings.promote == "auto"
        return record.outcome == "awaiting_approval" and not promotes_itself

    def _is_still_urgent(self, record: RetrainRecord, last: Sent | None) -> bool:
        """Whether it failed or was rolled back lately, and no retrain has been asked for since."""
        if record.outcome not in _URGENT_OUTCOMES:
            return False
        later = [other for other in self._retrains if other.window_start > record.window_start]
        if any(other.requested_at >= record.updated_at for other in later):
            return False
        if last is not None and last.state == record.outcome:
            return self.clock - last.sent_at < _URGENT_ALERT_LIFETIME
        return datetime.now(UTC) - record.updated_at < _OLDEST_URGENT_OUTCOME

    def _retrain(self, record: RetrainRecord, action: AlertAction, state: str) -> News:
        version = f"Version {record.challenger_version}: " if record.challenger_version else ""
        message = Message(
            alert_key=f"{self._name}-{record.key}",
            alert_action=action,
            title=f"{self._name}: retrain {record.outcome.replace('_', ' ')}",
            body=f"{version}{record.reason}.",
            urgent=record.outcome in _URGENT_OUTCOMES,
            footer=self._footer(""),
        )
        return News(_subject(record), state, message)

    def _footer(self, page_path: str) -> str:
        """The best link to more that there is. `page_path` is of the subject's own page, under the monitor's."""
        if self._page_url:
            return self._page_url + page_path
        if run_url := self._context.store.monitors.tracking_url():
            return run_url.partition("/runs/")[0]  # the experiment's page, since a restatement replaces the run
        return f"For more: driftloop report {self._context.monitor.file}"


def _is_urgent(incident: IncidentRecord) -> bool:
    return incident.action in _URGENT_ACTIONS or incident.kind == "release"


def _ending(resolution: Resolution | None) -> str:
    return f"Resolution: {resolution}. {RESOLUTIONS[resolution]}\n" if resolution else ""


def _subject(record: RetrainRecord) -> str:
    return _RETRAIN_PREFIX + record.window_start.isoformat()


def _has_ended(record: RetrainRecord) -> bool:
    """A retrain that only triggered the user's DAG has no outcome to tell."""
    return record.outcome not in (*IN_FLIGHT, "triggered")
