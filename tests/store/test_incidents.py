"""Incidents' rows, events and responses, as the evaluator and people write them."""

from contextlib import closing

import pytest
from msgspec import structs

from driftloop.core.incidents.model import Answer, Event, Incident
from driftloop.errors import InputError
from driftloop.pipeline import environment
from driftloop.store.database import Database
from driftloop.store.incident_writer import IncidentWriter
from driftloop.store.incidents import Incidents
from tests.support import day

ID = "demo-20250107-0000-1"
OPENED, CHANGED = Event(day(1), "opened", "it rose"), Event(day(3), "changed", "it rose again")
OPEN = Incident(number=1, opened=day(1), start=day(1), last_off=day(1), severity="notice", events=[OPENED])
SETTLED = structs.replace(
    OPEN, closed=day(4), resolution="settled", events=[OPENED, CHANGED, Event(day(4), "closed", "settled")]
)


@pytest.fixture
def incidents(store):
    with closing(Database(environment.store_url())) as database:
        yield Incidents(database, "demo")


def replay(incidents, first, last, *raised):
    """Go back to the day `first`, and end on the day `last` with these incidents."""
    writer = IncidentWriter(incidents.database, "demo")
    writer.begin_replay(day(first), known=[])
    with incidents.database.transaction() as connection:
        writer.save(connection, day(last), raised)
        writer.withdraw_unconfirmed(connection, day(last))


def event_names(incidents):
    return [event.event for event in incidents.events(ID)]


def test_events_are_only_ever_added_to(incidents):
    replay(incidents, 1, 1, OPEN)
    incidents.add_response(ID, "acknowledged", "ada", "looking", day(1))
    incidents.add_response(ID, "acknowledged", "bo", None, day(3))
    replay(incidents, 1, 4, SETTLED)
    events = incidents.events(ID)
    assert [(event.event, event.actor, event.note) for event in events] == [
        ("opened", None, "it rose"),
        ("acknowledged", "ada", "looking"),
        ("changed", None, "it rose again"),
        ("acknowledged", "bo", None),
        ("closed", None, "settled"),
    ]
    record = incidents.get(ID)
    assert (record.severity, record.resolution, record.note) == ("notice", "settled", "looking")
    assert record.acknowledged_at == events[3].at

    replay(incidents, 1, 4, SETTLED)
    assert incidents.events(ID) == events
    replay(incidents, 1, 5, OPEN)
    assert incidents.events(ID)[:5] == events
    assert (event_names(incidents)[5:], incidents.get(ID).resolution) == (["reopened"], None)


@pytest.mark.parametrize(("stored", "closed_day"), [(OPEN, 6), (SETTLED, 4)])
def test_what_a_replay_does_not_raise_again_is_withdrawn_once(incidents, stored, closed_day):
    replay(incidents, 1, 5, stored)
    for last in (6, 7):
        replay(incidents, 1, last)
        (record,) = incidents.all()
        assert (record.resolution, record.closed_window) == ("withdrawn", day(closed_day))
        assert incidents.events(ID)[len(stored.events) :] == [(day(6), "closed", None, "withdrawn")]


def test_a_replay_that_is_cut_short_still_withdraws_what_it_had_passed(incidents):
    replay(incidents, 1, 5, SETTLED)
    replay(incidents, 5, 6)
    assert incidents.get(ID).resolution == "settled"
    IncidentWriter(incidents.database, "demo").begin_replay(day(1), known=[])
    replay(incidents, 5, 6)
    assert incidents.get(ID).resolution == "withdrawn"


def test_a_page_stays_a_page(incidents):
    replay(incidents, 1, 1, structs.replace(OPEN, severity="page"))
    replay(incidents, 1, 2, OPEN)
    assert incidents.get(ID).pages


def test_no_replay_reopens_or_withdraws_an_answered_incident(incidents):
    other = structs.replace(OPEN, number=2)
    replay(incidents, 1, 1, OPEN, other)
    incidents.add_response(ID, "dismissed", "ada", None, day(2))
    assert incidents.answers() == [Answer(OPEN.name, "dismissed", day(2))]
    assert [record.incident_id for record in incidents.all_open()] == [f"demo-{other.name}"]

    for replayed in ([OPEN], [SETTLED], []):
        replay(incidents, 1, 5, *replayed)
        record = incidents.get(ID)
        assert (record.closed_window, record.resolution, record.accepted_at) == (day(2), "dismissed", None)
        assert event_names(incidents) == ["opened", "dismissed"]


def test_an_incident_whose_state_has_no_events_keeps_those_in_the_store(incidents):
    replay(incidents, 1, 4, SETTLED)
    replay(incidents, 1, 5, structs.replace(SETTLED, resolution=None, events=[]))
    assert (incidents.get(ID).resolution, event_names(incidents)) == ("settled", ["opened", "changed", "closed"])


def test_an_unknown_id_gets_the_nearest_open_one(incidents):
    with pytest.raises(InputError, match="None is open"):
        incidents.get(ID)
    replay(incidents, 1, 1, OPEN)
    with pytest.raises(InputError, match=f"Did you mean '{ID}'"):
        incidents.get(ID + "0")
