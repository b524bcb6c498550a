"""Each address is told each thing once, however the list of addresses changes."""

from contextlib import ExitStack

import pytest

from driftloop.errors import InputError
from driftloop.store.tables import notices
from tests.notify.pagers import ADDRESSES
from tests.notify.support import webhook
from tests.support import day


@pytest.fixture
def hooks():
    """The addresses of three webhooks, and a function that gives how many messages each has had."""
    with ExitStack() as stack:
        addresses, received = zip(*(stack.enter_context(webhook()) for _ in range(3)), strict=True)
        yield addresses, lambda: [len(messages) for messages in received]


def test_reordering_adding_removing_and_doubling_addresses_repeats_and_skips_nothing(store, monitor, hooks):
    (first, second, third), counts = hooks
    monitor.save_incident()
    for addresses, expected in [
        ((first, second), [1, 1, 0]),
        ((second, first), [1, 1, 0]),
        ((third, third, second, first), [1, 1, 1]),
        ((second,), [1, 1, 1]),
    ]:
        monitor.addresses(*addresses)
        monitor.notify()
        assert counts() == expected
    monitor.close_incident()
    monitor.addresses(second, first, first)
    monitor.notify()
    assert counts() == [2, 2, 1]
    assert "127.0.0.1" not in str(monitor.store.database.read(notices.select()))


def test_an_invalid_address_does_not_keep_the_others_from_being_told(monitor, hooks):
    addresses, counts = hooks
    monitor.save_incident()
    monitor.addresses("hunter2://", addresses[0])
    with pytest.raises(InputError, match="not an Apprise URL"):
        monitor.notify()
    assert counts() == [1, 0, 0]


def test_records_by_position_pass_to_the_addresses(store, monitor, hooks):
    (first, second, third), counts = hooks
    incident = monitor.save_incident()
    for position in ("0", "2", "3"):
        monitor.store.sent_messages.mark_sent(position, incident, "feature")
    monitor.addresses(first, second, first)
    monitor.notify()
    assert counts() == [0, 1, 0]
    monitor.addresses(second, first, second, third)
    monitor.notify()
    assert counts() == [0, 1, 1]


def test_opsgenie_gets_the_incidents_that_an_earlier_version_only_recorded(monitor, service):
    dropped, delivered = monitor.save_incident(1), monitor.save_incident(2, action="fix_data")
    for incident in (dropped, delivered):
        monitor.store.sent_messages.mark_sent("0", incident, "feature")
    monitor.addresses(ADDRESSES["opsgenie"])
    monitor.notify()
    assert service.states() == [(dropped, "open")]


def test_an_incident_that_an_earlier_version_deleted_is_told_as_withdrawn(monitor):
    monitor.store.sent_messages.mark_sent("0", "demo-20250101-0000-1", "feature")
    monitor.store.sent_messages.mark_sent("0", "demo-20250102-0000-1", "closed")
    with webhook() as (address, received):
        monitor.addresses(address)
        assert [monitor.notify(), monitor.notify()] == [1, 0]
    assert received[0]["title"] == "demo: demo-20250101-0000-1 has closed"
    assert received[0]["message"].startswith("Resolution: withdrawn. ")


def test_the_answer_to_an_approval_is_told_however_many_retrains_have_followed(monitor):
    def set_outcome(number, outcome):
        monitor.store.retrains.write_outcome(day(number), outcome, reason=f"of day {number}", requested_at=day(number))

    set_outcome(19, "rejected")
    set_outcome(20, "awaiting_approval")
    set_outcome(21, "triggered")
    set_outcome(22, "triggered")
    with webhook() as (address, received):
        monitor.addresses(address)
        monitor.notify()
        set_outcome(20, "declined")
        monitor.notify()
    assert [message["title"] for message in received] == ["demo: retrain awaiting approval", "demo: retrain declined"]
