from urllib.parse import urlsplit

import pytest
import requests
from apprise import NotifyBase
from msgspec import structs

from driftloop.config import load_monitor
from driftloop.core.incidents.model import Incident
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.notify import notify
from driftloop.store.incident_writer import IncidentWriter
from tests.notify.pagers import paging_service
from tests.notify.support import NOTIFY
from tests.support import day, write


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """No request leaves this machine, and Apprise does not pause between requests."""
    send, stopped = requests.Session.send, []

    def send_if_local(session, request, **options):
        if urlsplit(request.url).hostname != "127.0.0.1":
            stopped.append(request.url)
            raise requests.ConnectionError
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", send_if_local)
    monkeypatch.setattr(NotifyBase, "request_rate_per_sec", 0)
    yield
    assert stopped == []


@pytest.fixture
def service(monkeypatch):
    with paging_service(monkeypatch) as running:
        yield running


class ScriptedMonitor:
    """A monitor whose incidents the test writes."""

    def __init__(self, context, monkeypatch):
        self.context, self.store, self._monkeypatch = context, context.store, monkeypatch
        self.store.monitors.save_settings(timezone="UTC", window=context.monitor.window, label=None)
        self.store.monitors.save_clock(day(29), live=False)

    def addresses(self, *addresses):
        self._monkeypatch.setenv(NOTIFY["url_env"], " ".join(addresses))

    def save_incident(self, number=1, **fields):
        """Store an incident that pages and is not urgent, and return its id."""
        incident = Incident(number, opened=day(28), start=day(28), last_off=day(28), summary=f"Change {number}.")
        with self.store.database.transaction() as connection:
            IncidentWriter(self.store.database, "demo").save(connection, day(29), [structs.replace(incident, **fields)])
        return f"demo-{incident.name}"

    def close_incident(self, number=1, resolution="recovered"):
        self.save_incident(number, closed=day(29), resolution=resolution)

    def notify(self):
        return notify(self.context, "http://airflow.invalid/page")


@pytest.fixture
def monitor(tmp_path, monkeypatch):
    with open_context(load_monitor(write(tmp_path, notify=NOTIFY))) as context:
        yield ScriptedMonitor(context, monkeypatch)
