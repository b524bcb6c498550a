"""Sends people a message for each paging incident or retrain that has changed. It is part of the publish step."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from driftloop.config import Monitor
from driftloop.core.data.settings import Action
from driftloop.core.retraining.feedback import Outcome
from driftloop.errors import DriftloopError, InputError
from driftloop.pipeline.context import RunContext
from driftloop.report.words import RESOLUTIONS
from driftloop.warehouse.connect import Connections, from_environment, password_of

_URGENT_ACTIONS: tuple[Action, ...] = ("fix_data", "escalate")
_URGENT_OUTCOMES: tuple[Outcome, ...] = ("failed", "rolled_back")
_NOTIFIED_OUTCOMES: tuple[Outcome, ...] = ("awaiting_approval", "promoted", "rejected", "declined", *_URGENT_OUTCOMES)
# Only the newest retrains are news, so an address that is added later is not sent the whole history.
_NOTIFIED_RETRAINS = 2


class Message(NamedTuple):
    """Something to tell people. It is sent unless the address has already been sent this state of this subject."""

    subject: str  # the incident or the retrain
    state: str
    title: str
    body: str
    urgent: bool = False
    page_path: str = ""  # of the subject's own page, under the monitor's


def notify(context: RunContext, page_url: str | None = None) -> int:
    """Send what has changed since the last messages, and return how many were sent.

    Only how things stand now is sent, so a catch-up is silent about what came and went. `page_url` is the address
    of the monitor's page.
    """
    monitor = context.monitor
    if monitor.notify is None:
        return 0
    sent_count, failure = 0, None
    with context.store.database.lock(f"announce {monitor.name}"):
        # Each address has its own records, so one that is down costs the others no repeats.
        for position, address in enumerate(read_addresses(monitor, context.connections)):
            record_prefix = f"{position} "
            try:
                for message in _unsent_messages(context, record_prefix):
                    _send(context, address, message, page_url)
                    context.store.sent_messages.mark_sent(record_prefix + message.subject, message.state)
                    sent_count += 1
            except DriftloopError as error:
                failure = error
    if failure:
        raise failure
    return sent_count


def read_addresses(monitor: Monitor, connections: Connections = from_environment) -> list[str]:
    """The monitor's Apprise URLs. They are secrets, kept in a connection's password or an environment variable."""
    settings = monitor.notify
    if settings is None:
        return []
    if settings.conn_id:
        addresses = password_of(connections(settings.conn_id)).split()
    else:
        addresses = os.environ.get(settings.url_env or "", "").split()
    if not addresses:
        raise InputError(f"notify: {settings.conn_id or settings.url_env} holds no address; set it to an Apprise URL")
    return addresses


def _unsent_messages(context: RunContext, record_prefix: str) -> list[Message]:
    """The messages that one address has not had. Its records in the store are those with this prefix."""
    sent_states = {
        key.removeprefix(record_prefix): state
        for key, state in context.store.sent_messages.sent().items()
        if key.startswith(record_prefix)
    }
    messages = [*_incident_messages(context, sent_states), *_retrain_messages(context)]
    return [message for message in messages if sent_states.get(message.subject) != message.state]


def _incident_messages(context: RunContext, sent_states: dict[str, str]) -> Iterator[Message]:
    """A message for each open incident that pages, and for each closed one that the address has heard of."""
    name = context.monitor.name
    for incident in context.store.incidents.all():
        subject, kind = incident.incident_id, incident.kind.replace("_", " ")
        page_path = f"/incidents/{subject}"
        was_announced = subject in sent_states
        if incident.is_open and incident.pages:
            yield Message(
                subject=subject,
                state=incident.kind,
                title=f"{name}: {subject} is now {kind}" if was_announced else f"{name}: {kind} incident {subject}",
                body=incident.summary,
                urgent=incident.action in _URGENT_ACTIONS or incident.kind == "release",
                page_path=page_path,
            )
        elif was_announced and not incident.is_open:
            resolution = incident.resolution
            ending = f"Resolution: {resolution}. {RESOLUTIONS[resolution]}\n" if resolution else ""
            yield Message(
                subject=subject,
                state="closed",
                title=f"{name}: {subject} has closed",
                body=f"{ending}It was: {incident.summary}",
                page_path=page_path,
            )


def _retrain_messages(context: RunContext) -> Iterator[Message]:
    """A message for each of the newest retrains that has ended, or that needs a person's answer."""
    settings = context.monitor.retrain
    promotes_itself = settings is not None and settings.promote == "auto"
    for record in context.store.retrains.all()[-_NOTIFIED_RETRAINS:]:
        if record.outcome == "awaiting_approval" and promotes_itself:
            continue  # it is between the gate and its promotion, and nobody is being asked
        if record.outcome in _NOTIFIED_OUTCOMES:
            version = f"Version {record.challenger_version}: " if record.challenger_version else ""
            yield Message(
                subject=f"retrain {record.window_start.isoformat()}",
                state=record.outcome,
                title=f"{context.monitor.name}: retrain {record.outcome.replace('_', ' ')}",
                body=f"{version}{record.reason}.",
                urgent=record.outcome in _URGENT_OUTCOMES,
            )


def _send(context: RunContext, address: str, message: Message, page_url: str | None) -> None:
    """Send a message, with the best link to more that there is."""
    from driftloop.notify import send  # it loads Apprise, which is slow to import

    if page_url:
        footer = page_url + message.page_path
    else:
        footer = context.store.monitors.tracking_url() or f"For more: driftloop report {context.monitor.file}"
    send(address, message.title, f"{message.body}\n{footer}", urgent=message.urgent)
