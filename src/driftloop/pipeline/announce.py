"""Tells people what has changed since they were last told."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from driftloop.errors import DriftloopError, InputError
from driftloop.pipeline.session import Session, Warehouse

_NEWS = ("awaiting_approval", "promoted", "rejected", "declined", "failed", "rolled_back")


class Notice(NamedTuple):
    subject: str
    state: str
    title: str
    body: str
    urgent: bool


def announce(session: Session, link: str | None = None) -> int:
    """Only how things stand now is sent, so a catch-up is silent about what came and went. Returns how many.

    `link` is the address of the monitor's page.
    """
    if session.monitor.notify is None:
        return 0
    sent, failure = 0, None
    with session.database.lock(f"announce {session.monitor.name}"):
        stored = session.notices.told()
        # Each address has its own record, so that one that is down costs the others no repeats.
        for number, address in enumerate(addresses(session)):
            told = {key.partition(" ")[2]: state for key, state in stored.items() if key.startswith(f"{number} ")}
            try:
                for notice in [one for one in _notices(session, told) if told.get(one.subject) != one.state]:
                    _send(session, address, notice, link)
                    session.notices.record(f"{number} {notice.subject}", notice.state)
                    sent += 1
            except DriftloopError as error:
                failure = error
    if failure:
        raise failure
    return sent


def addresses(warehouse: Warehouse) -> list[str]:
    """Apprise URLs, apart by spaces."""
    notify = warehouse.monitor.notify
    assert notify is not None
    text = warehouse.secret(notify.conn_id) if notify.conn_id else os.environ.get(notify.url_env or "", "")
    if not text.split():
        raise InputError(f"notify: {notify.conn_id or notify.url_env} holds no address; set it to an Apprise URL")
    return text.split()


def _send(session: Session, address: str, notice: Notice, link: str | None) -> None:
    from driftloop.notify import send

    page = link and (link if notice.subject.startswith("retrain ") else f"{link}/incidents/{notice.subject}")
    more = page or session.monitors.get().tracking_url or f"For more: driftloop report {session.monitor.file}"
    send(address, notice.title, f"{notice.body}\n{more}", urgent=notice.urgent)


def _notices(session: Session, told: dict[str, str]) -> Iterator[Notice]:
    name = session.monitor.name
    for row in session.views.rows("incidents"):
        subject, kind = row["incident_id"], row["kind"].replace("_", " ")
        if row["closed_window"] is None:
            title = f"{name}: {subject} is now {kind}" if subject in told else f"{name}: {kind} incident {subject}"
            yield Notice(subject, row["kind"], title, row["summary"], row["action"] in ("fix_data", "escalate"))
        elif subject in told:
            yield Notice(subject, "closed", f"{name}: {subject} has closed", f"It was: {row['summary']}", False)
    for record in session.retrains.all()[-2:]:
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
