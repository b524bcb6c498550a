"""Tells people what has changed since they were last told."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from driftloop.config import Monitor
from driftloop.errors import DriftloopError, InputError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.sources import Sources
from driftloop.warehouse.connect import Connections, from_environment, password_of

_NEWS = ("awaiting_approval", "promoted", "rejected", "declined", "failed", "rolled_back")


class Notice(NamedTuple):
    subject: str
    state: str
    title: str
    body: str
    urgent: bool


def notify(context: RunContext, link: str | None = None) -> int:
    """Only how things stand now is sent, so a catch-up is silent about what came and went. Returns how many.

    `link` is the address of the monitor's page.
    """
    if context.monitor.notify is None:
        return 0
    sent, failure = 0, None
    with context.store.database.lock(f"announce {context.monitor.name}"):
        stored = context.store.notices.told()
        # Each address has its own record, so that one that is down costs the others no repeats.
        for number, address in enumerate(read_addresses(context.monitor, context.connections)):
            told = {key.partition(" ")[2]: state for key, state in stored.items() if key.startswith(f"{number} ")}
            try:
                for notice in [one for one in _notices(context, told) if told.get(one.subject) != one.state]:
                    _send(context, address, notice, link)
                    context.store.notices.record(f"{number} {notice.subject}", notice.state)
                    sent += 1
            except DriftloopError as error:
                failure = error
    if failure:
        raise failure
    return sent


def read_addresses(monitor: Monitor, connections: Connections = from_environment) -> list[str]:
    """The monitor's Apprise URLs. They are secrets, kept in a connection's password or an environment variable."""
    settings = monitor.notify
    if settings is None:
        return []
    text = (
        password_of(connections(settings.conn_id)) if settings.conn_id else os.environ.get(settings.url_env or "", "")
    )
    if not text.split():
        raise InputError(f"notify: {settings.conn_id or settings.url_env} holds no address; set it to an Apprise URL")
    return text.split()


def addresses(sources: Sources) -> list[str]:  # OLD-API
    return read_addresses(sources.monitor)


def _send(context: RunContext, address: str, notice: Notice, link: str | None) -> None:
    from driftloop.notify import send

    page = link and (link if notice.subject.startswith("retrain ") else f"{link}/incidents/{notice.subject}")
    more = page or context.store.monitors.get().tracking_url or f"For more: driftloop report {context.monitor.file}"
    send(address, notice.title, f"{notice.body}\n{more}", urgent=notice.urgent)


def _notices(context: RunContext, told: dict[str, str]) -> Iterator[Notice]:
    name = context.monitor.name
    for row in context.store.views.rows("incidents"):
        subject, kind = row["incident_id"], row["kind"].replace("_", " ")
        if row["closed_window"] is None:
            title = f"{name}: {subject} is now {kind}" if subject in told else f"{name}: {kind} incident {subject}"
            yield Notice(subject, row["kind"], title, row["summary"], row["action"] in ("fix_data", "escalate"))
        elif subject in told:
            yield Notice(subject, "closed", f"{name}: {subject} has closed", f"It was: {row['summary']}", False)
    for record in context.store.retrains.all()[-2:]:
        if record.outcome in _NEWS:
            title = f"{name}: retrain {record.outcome.replace('_', ' ')}"
            version = f"Version {record.challenger_version}: " if record.challenger_version else ""
            subject = f"retrain {record.window_start.isoformat()}"
            yield Notice(
                subject,
                record.outcome,
                title,
                f"{version}{record.reason}.",
                record.outcome in ("failed", "rolled_back"),
            )
