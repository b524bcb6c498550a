"""Sends each of a monitor's addresses its news, and records what was sent."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from driftloop.config import Monitor
from driftloop.errors import DriftloopError, InputError, ServiceError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.steps.news import ATTEMPTED, CurrentState, News
from driftloop.store.sent_messages import Sent, SentMessages
from driftloop.warehouse.connect import Connections, from_environment, password_of

if TYPE_CHECKING:
    from driftloop.notify.channels import Channel

logger = logging.getLogger(__name__)


def notify(context: RunContext, page_url: str | None = None) -> int:
    """Send what has changed since the last messages, and return how many were sent.

    An address or a message that fails keeps no other from being sent, and the first failure is raised at the end.
    `page_url` is the address of the monitor's page.
    """
    monitor, records = context.monitor, context.store.sent_messages
    if monitor.notify is None or context.store.monitors.get() is None:
        return 0
    from driftloop.notify.channels import open_channel  # it loads Apprise, which is slow to import

    addresses = read_addresses(monitor, context.connections)
    sent_count = 0
    failures: list[DriftloopError] = []
    with context.store.database.lock(f"announce {monitor.name}"):
        current = CurrentState(context, page_url)
        _adopt_positional_records(records, addresses, current)
        for address in dict.fromkeys(addresses):
            try:
                channel = open_channel(address)
            except InputError as error:
                failures.append(error)
                continue
            recipient = records.recipient_of(address)
            sent = records.sent_to(recipient)
            for news in current.news_for(sent, keeps_alerts=channel.keeps_alerts):
                try:
                    _send(channel, news, records, recipient, sent.get(news.subject))
                except DriftloopError as error:
                    failures.append(error)
                else:
                    records.mark_sent(recipient, news.subject, news.state, current.clock)
                    sent_count += 1
    if failures:
        raise failures[0]
    return sent_count


@contextmanager
def notifying_afterwards(context: RunContext, page_url: str | None = None) -> Iterator[None]:
    """Notify people as soon as the block has ended or failed, unless it is interrupted."""
    try:
        yield
    except Exception:
        _try_to_notify(context, page_url)
        raise
    _try_to_notify(context, page_url)


@contextmanager
def notifying_after_outage(context: RunContext, page_url: str | None = None) -> Iterator[None]:
    """If a service fails in the block, the run ends there. What earlier runs left unsent still goes out."""
    try:
        yield
    except ServiceError:
        _try_to_notify(context, page_url)
        raise


def _try_to_notify(context: RunContext, page_url: str | None) -> None:
    """A failure is only logged, since the next publish step tries again, and fails if it cannot send either."""
    try:
        notify(context, page_url)
    except DriftloopError as error:
        logger.warning("%s: %s", context.monitor.name, error)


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


def _send(channel: "Channel", news: News, records: SentMessages, recipient: str, last: Sent | None) -> None:
    """Send one message. An opening is noted first, so that its end is told even if this process is killed now."""
    is_opening = news.message.alert_action == "open"
    if is_opening:
        records.mark_sent(recipient, news.subject, ATTEMPTED)
    try:
        channel.send(news.message)
    except DriftloopError:
        # A request that timed out may still have opened an alert, and resolving one that is not there is harmless.
        if is_opening and not channel.keeps_alerts:
            if last is None:
                records.remove(recipient, news.subject)
            else:
                records.mark_sent(recipient, news.subject, *last)
        raise


def _adopt_positional_records(records: SentMessages, addresses: list[str], current: CurrentState) -> None:
    """Carry on from an earlier version, which kept its records by each address's position in the list.

    It also recorded messages to Opsgenie that were not urgent, although Apprise had dropped them.
    """
    from driftloop.notify.channels import is_opsgenie

    positions = records.positional_recipients()
    if not positions:
        return
    for position, address in enumerate(addresses):
        if is_opsgenie(address):
            for subject in current.subjects_not_urgent():
                records.remove(str(position), subject)
    records.adopt_positional(positions, addresses)
