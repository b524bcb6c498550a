"""Tells people what has changed since they were last told."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from driftloop.errors import InputError
from driftloop.pipeline.session import Session

_NEWS = ("awaiting_approval", "promoted", "rejected", "declined", "failed", "rolled_back")


class Notice(NamedTuple):
    subject: str
    state: str
    title: str
    body: str
    urgent: bool


def announce(session: Session, link: str | None = None) -> int:
    """Only how things stand now is sent, so a catch-up is silent about what came and went. Returns how many."""
    notify = session.monitor.notify
    if notify is None:
        return 0
    with session.database.lock(f"announce {session.monitor.name}"):
        told = session.notices.told()
        notices = [notice for notice in _notices(session, told) if told.get(notice.subject) != notice.state]
        for notice in notices:
            from driftloop.notify import send

            addresses = session.secret(notify.conn_id) if notify.conn_id else os.environ.get(notify.url_env or "")
            if not addresses:
                raise InputError(
                    f"notify: {notify.conn_id or notify.url_env} holds no address; set it to an Apprise URL"
                )
            send(addresses, notice.title, f"{notice.body}\n{link}" if link else notice.body, urgent=notice.urgent)
            session.notices.record(notice.subject, notice.state)
        return len(notices)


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
