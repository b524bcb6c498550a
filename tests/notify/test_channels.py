"""Paging services get one alert for each incident or retrain, and each alert is resolved."""

import json
from datetime import UTC, datetime

import pytest
import requests

from driftloop.errors import ServiceError
from driftloop.notify.channels import open_channel
from driftloop.notify.message import Message
from driftloop.store.tables import retrains
from tests.notify.pagers import ADDRESSES
from tests.support import day

every_service = pytest.mark.parametrize("address", ADDRESSES.values(), ids=ADDRESSES)
RETRAIN = "demo-retrain-20250203T0000"


def set_retrain(monitor, outcome, number=28):
    monitor.store.retrains.write_outcome(day(number), outcome, reason="why", requested_at=datetime.now(UTC))
    return monitor.notify()


@every_service
def test_each_incident_is_one_alert_that_is_updated_and_resolved(monitor, service, address):
    monitor.addresses(address)
    first, second = monitor.save_incident(1), monitor.save_incident(2, kind="data_fault", action="fix_data")
    assert [monitor.notify(), monitor.notify()] == [2, 0]
    monitor.save_incident(1, kind="concept")
    assert monitor.notify() == 1
    assert service.states() == [(first, "open"), (second, "open")]
    assert "is now concept" in service.alerts[0].texts[-1]

    monitor.close_incident(1, "withdrawn")
    assert [monitor.notify(), monitor.notify()] == [1, 0]
    assert service.states() == [(first, "resolved"), (second, "open")]

    monitor.save_incident(1)
    assert monitor.notify() == 1
    assert service.states()[2:] == [(first, "open")]
    assert "has reopened" in service.alerts[2].texts[0]


@every_service
def test_a_long_summary_is_cut_to_fit_and_keeps_its_link(monitor, service, address):
    monitor.addresses(address)
    incident = monitor.save_incident(summary="It moved a lot. " * 1000)
    monitor.notify()
    assert service.alerts[0].texts[0].endswith(f" ...\nhttp://airflow.invalid/page/incidents/{incident}")


@every_service
def test_what_is_refused_is_sent_later_and_holds_up_nothing_else(monitor, service, address):
    monitor.addresses(f"{address}?optional=yes")
    first, second = monitor.save_incident(1), monitor.save_incident(2)
    service.refused = first
    with pytest.raises(ServiceError) as raised:
        monitor.notify()
    assert "hunter2" not in str(raised.value)
    assert service.states() == [(second, "open")]

    service.refused = None
    assert monitor.notify() == 1
    monitor.close_incident(1)
    service.refused = ""
    with pytest.raises(ServiceError):
        monitor.notify()
    service.refused = None
    assert monitor.notify() == 1
    assert service.states() == [(second, "open"), (first, "resolved")]


@pytest.mark.parametrize(
    "address", [f"{ADDRESSES['pagerduty']}?dedup=mine", "opsgenie://hunter2?alias=mine&action=note"]
)
def test_a_key_or_action_in_the_address_does_not_merge_or_drop_incidents(monitor, service, address):
    monitor.addresses(address)
    incidents = [monitor.save_incident(number) for number in (1, 2)]
    monitor.notify()
    assert service.states() == [(incident, "open") for incident in incidents]


def test_opsgenie_pages_every_responder(monitor, service):
    monitor.addresses(ADDRESSES["opsgenie"])
    monitor.save_incident()
    monitor.notify()
    assert [responder["username"] for responder in service.alerts[0].responders] == ["ada", "bob"]


def test_an_alert_that_opened_just_before_a_kill_is_still_resolved(monitor, service, monkeypatch):
    monitor.addresses(ADDRESSES["pagerduty"])
    incident, channel = monitor.save_incident(), type(open_channel(ADDRESSES["pagerduty"]))
    send = channel.send

    def send_and_die(*arguments):
        send(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(channel, "send", send_and_die)
        monitor.notify()
    monitor.close_incident()
    monitor.notify()
    assert service.states() == [(incident, "resolved")]


@every_service
@pytest.mark.parametrize("answer", ["promoted", "declined"])
def test_the_alert_for_an_approval_is_resolved_by_the_answer(monitor, service, address, answer):
    monitor.addresses(address)
    assert [set_retrain(monitor, outcome) for outcome in ("requested", "awaiting_approval", "promoting")] == [0, 1, 0]
    assert service.states() == [(RETRAIN, "open")]
    assert [set_retrain(monitor, answer), monitor.notify()] == [1, 0]
    assert service.states() == [(RETRAIN, "resolved")]


def test_a_retrain_that_needs_nobody_pages_nobody(monitor, service):
    monitor.addresses(ADDRESSES["pagerduty"])
    monitor.store.retrains.write_outcome(day(20), "failed", reason="long ago", requested_at=day(20))
    monitor.store.retrains.execute(retrains.update().values(updated_at=day(20)))
    assert [monitor.notify(), set_retrain(monitor, "rejected"), set_retrain(monitor, "promoted", 29)] == [0, 0, 0]
    assert service.request_count == 0


@pytest.mark.parametrize("outcome", ["failed", "rolled_back"])
def test_the_alert_for_a_failure_is_resolved_after_a_day_or_by_the_next_retrain(monitor, service, outcome):
    monitor.addresses(ADDRESSES["pagerduty"])
    assert [set_retrain(monitor, outcome), monitor.notify()] == [1, 0]
    monitor.store.monitors.save_clock(day(30), live=False)
    assert [monitor.notify(), monitor.notify()] == [1, 0]
    assert [set_retrain(monitor, outcome, 30), set_retrain(monitor, "requested", 31)] == [1, 1]
    assert service.states() == [(RETRAIN, "resolved"), ("demo-retrain-20250205T0000", "resolved")]


@pytest.mark.parametrize(
    ("address", "key_field", "state_field", "resolved"),
    [
        ("pagertree://int_abcdefgh", "id", "event_type", "resolve"),
        ("signl4://hunter2", "X-S4-ExternalID", "X-S4-Status", "resolved"),
        ("ilert://hunter2hunter2", "alertKey", "eventType", "RESOLVE"),
        ("incidentio://source/hunter2", "deduplication_key", "status", "resolved"),
    ],
)
def test_other_paging_services_get_the_key_and_the_resolution(monkeypatch, address, key_field, state_field, resolved):
    bodies = []

    def accept(_session, request, **_options):
        bodies.append(json.loads(request.body))
        response = requests.Response()
        response.status_code = 200 if "signl4" in address else 202
        return response

    monkeypatch.setattr(requests.Session, "send", accept)
    for action in ("open", "resolve"):
        open_channel(address).send(Message("demo-1", action, f"title to {action}", "body"))
    assert [(body[key_field], body.get(state_field) == resolved) for body in bodies] == [
        ("demo-1", False),
        ("demo-1", True),
    ]
