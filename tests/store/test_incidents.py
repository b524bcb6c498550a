"""Incidents' rows, events and responses, as the evaluator and people write them."""

from contextlib import closing

import pytest
from msgspec import structs

from driftloop.core.incidents.model import Answer, Event, Incident
from driftloop.errors import InputError
from driftloop.pipeline import environment
from driftloop.store.database import Database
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


def save(incidents, window, *changed):
    with incidents.database.transaction() as connection:
        incidents.save(connection, day(window), list(changed))


def event_names(incidents):
    return [event.event for event in incidents.events(ID)]


def test_a_replay_rewrites_the_evaluators_events_and_keeps_peoples(incidents):
    save(incidents, 1, OPEN)
    incidents.add_response(ID, "acknowledged", "ada", "looking", day(1))
    incidents.add_response(ID, "acknowledged", "bo", None, day(3))
    save(incidents, 4, SETTLED)
    assert [(event.event, event.actor, event.note) for event in incidents.events(ID)] == [
        ("opened", None, "it rose"),
        ("acknowledged", "ada", "looking"),
        ("changed", None, "it rose again"),
        ("acknowledged", "bo", None),
        ("closed", None, "settled"),
    ]
    record = incidents.get(ID)
    assert (record.severity, record.resolution, record.note) == ("notice", "settled", "looking")
    assert record.acknowledged_at == incidents.events(ID)[3].at

    save(incidents, 2, OPEN)
    assert event_names(incidents) == ["opened", "acknowledged", "acknowledged"]
    assert (incidents.get(ID).resolution, incidents.answers()) == (None, [])


def test_no_replay_reopens_or_deletes_an_answered_incident(incidents):
    other = structs.replace(OPEN, number=2)
    save(incidents, 1, OPEN, other)
    incidents.add_response(ID, "dismissed", "ada", None, day(2))
    assert incidents.answers() == [Answer(OPEN.name, "dismissed", day(2))]
    assert [record.incident_id for record in incidents.all_open()] == [f"demo-{other.name}"]

    for replayed in ([OPEN], [SETTLED], []):
        save(incidents, 1, *replayed)
        (record,) = incidents.all()
        assert (record.closed_window, record.resolution, record.accepted_at) == (day(2), "dismissed", None)
        assert event_names(incidents) == ["opened", "dismissed"]
    assert incidents.events(f"demo-{other.name}") == []


def test_an_incident_whose_state_has_no_events_keeps_those_in_the_store(incidents):
    save(incidents, 4, SETTLED)
    save(incidents, 5, structs.replace(SETTLED, resolution=None, events=[]))
    assert (incidents.get(ID).resolution, event_names(incidents)) == ("settled", ["opened", "changed", "closed"])
    save(incidents, 3, structs.replace(OPEN, events=[CHANGED]))
    assert event_names(incidents) == ["opened", "changed"]


def test_an_unknown_id_gets_the_nearest_open_one(incidents):
    with pytest.raises(InputError, match="None is open"):
        incidents.get(ID)
    save(incidents, 1, OPEN)
    with pytest.raises(InputError, match=f"Did you mean '{ID}'"):
        incidents.get(ID + "0")
