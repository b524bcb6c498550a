"""The schema, and stores that earlier versions wrote."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pandas as pd
import psycopg2
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from driftloop.config import load_monitor
from driftloop.core.incidents.model import Answer
from driftloop.errors import ServiceError
from driftloop.pipeline import environment
from driftloop.pipeline.context import open_context
from driftloop.report import pages
from driftloop.store import tables, views
from driftloop.store.database import VERSION_TABLE, Database
from driftloop.store.incidents import Incidents
from tests import postgres as pg
from tests.notify.support import webhook
from tests.stores import in_use, make
from tests.support import Views, day, evaluate_until

SAVED_STORES = sorted(Path(make.__file__).parent.glob("*.sql.gz"))


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with closing(Database(environment.store_url())) as database, database.transaction() as connection:
        if store == "postgres":
            connection.exec_driver_sql("SET LOCAL search_path TO driftloop")
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_a_store_from_a_newer_version_is_refused(store):
    schema = "driftloop." if store == "postgres" else ""
    with closing(Database(environment.store_url())) as database, database.transaction() as connection:
        connection.exec_driver_sql(f"UPDATE {schema}{VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ServiceError, match="upgrade Driftloop"):
        Database(environment.store_url())


def restore(saved_store):
    """Load a dump into the empty store that the environment names."""
    dump, url = gzip.decompress(saved_store.read_bytes()).decode(), environment.store_url()
    if not url.startswith("sqlite"):
        pg.execute(url, dump)
        return
    environment.home().mkdir(exist_ok=True)
    with closing(sqlite3.connect(environment.home() / "store.db")) as connection:
        connection.executescript(dump)


def read_views(like=None):
    """Each view's rows as a BI tool reads them, without Driftloop. `like` limits the views and columns to its own."""
    engine = sa.create_engine(environment.store_url().replace("postgresql:", "postgresql+psycopg2:"))
    schema = None if engine.dialect.name == "sqlite" else tables.SCHEMA
    with engine.connect() as connection:
        frames = {
            name: pd.read_sql(f"SELECT * FROM {schema or 'main'}.{name}", connection)
            for name in like or sa.inspect(connection).get_view_names(schema)
        }
    engine.dispose()
    frames = {name: frame[like[name].columns] if like else frame for name, frame in frames.items()}
    return {name: frame.sort_values(list(frame.columns), ignore_index=True) for name, frame in frames.items()}


def assert_same_rows(after, before):
    for name, frame in before.items():
        pd.testing.assert_frame_equal(after[name], frame, check_exact=True, check_dtype=False, obj=name)


def before_day(frames, number):
    """The rows about the windows before a day."""
    return {
        name: frame[pd.to_datetime(frame["window_start"], utc=True) < day(number)].reset_index(drop=True)
        for name, frame in frames.items()
        if "window_start" in frame
    }


@pytest.mark.parametrize("saved_store", SAVED_STORES, ids=lambda path: path.name)
def test_a_store_that_an_earlier_version_wrote_opens_whole_and_carries_on(tmp_path, saved_store):
    restore(saved_store)
    old_rows = read_views()
    path = make.monitor(tmp_path)
    before = Views(path)
    assert_same_rows(read_views(like=old_rows), old_rows)
    with open_context(load_monitor(path)) as context:
        assert context.store.baselines.all()[-1].fingerprint == context.monitor.fingerprint
        assert "Evidence for" in pages.monitor_page(context.store.database, "demo")
    after = evaluate_until(path, make.DAYS + 2)
    assert after.windows["baseline"].tolist() == [1] * (len(before.windows) + 2)
    assert after.incidents["incident_id"].tolist() == before.incidents["incident_id"].tolist()


def test_a_store_that_was_in_use_keeps_its_rows_and_repeats_no_message(tmp_path, store, monkeypatch):
    restore(in_use.FOLDER / f"e0d1073.{store}.sql.gz")
    old_rows = read_views()
    assert old_rows["v_incidents"]["note"].tolist() == ["the sensor is down", "a new sensor", ANY, "it is down again"]
    assert old_rows["v_retrains"]["outcome"].tolist() == ["promoted"]
    path = in_use.monitor(tmp_path)

    with webhook() as (first, to_first), webhook() as (second, to_second):
        monkeypatch.setenv("DRIFT_NOTIFY", f"{first} {second}")
        evaluate_until(path, in_use.LAST_DAY, read=False)
        assert_same_rows(read_views(like=old_rows), old_rows)
        assert to_first == to_second == []

        monkeypatch.setenv("DRIFT_NOTIFY", f"{second} {first}")
        evaluate_until(path, in_use.DAYS, read=False)
    assert [message["title"] for message in to_first + to_second] == ["demo: demo-20250218-0000-1 has closed"] * 2

    new_rows = read_views(like=old_rows)
    last_window = in_use.LAST_DAY - 1  # its labels were still to come
    assert_same_rows(before_day(new_rows, last_window), before_day(old_rows, last_window))
    assert new_rows["v_incidents"]["incident_id"].tolist() == old_rows["v_incidents"]["incident_id"].tolist()
    assert_same_rows({"closed": new_rows["v_incidents"][:-1]}, {"closed": old_rows["v_incidents"][:-1]})


def test_roles_that_read_the_views_of_schema_0002_can_read_the_newer_views(postgres, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("driftloop.store.database.REVISION", "0002")
        patch.delitem(views.VIEWS, "suite_results")
        patch.delitem(views.VIEWS, "events")
        with closing(Database(postgres)) as database:
            views.grant(database, 'old "BI" %s')
    pg.execute(
        postgres,
        "CREATE ROLE fleet_only; GRANT USAGE ON SCHEMA driftloop TO fleet_only; "
        "GRANT SELECT ON driftloop.v_fleet TO fleet_only",
    )
    pg.execute(postgres, "CREATE VIEW public.mine AS SELECT * FROM driftloop.v_incidents")
    Database(postgres).close()
    assert pg.execute(postgres, "SELECT * FROM public.mine") == []
    assert pg.execute(postgres, "SET ROLE fleet_only; SELECT severity FROM driftloop.v_fleet") == []
    for view in ("v_suite_results", "v_events", "v_incidents"):
        query = f"SELECT COUNT(*) FROM driftloop.{view}"
        assert pg.execute(postgres, f'SET ROLE "old ""BI"" %s"; {query}') == [(0,)]
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            pg.execute(postgres, f"SET ROLE fleet_only; {query}")


ROWS_OF_SCHEMA_0003 = """
    INSERT INTO windows (monitor, window_start) VALUES ('m', '2025-01-15 00:00:00');
    INSERT INTO retrains (monitor, window_start, settled_window)
        VALUES ('m', '2025-01-09 00:00:00', '2025-01-10 00:00:00');
    INSERT INTO incidents (monitor, incident_id, kind, last_off_window, closed_window) VALUES
        ('m', 'm-open', 'feature', '2025-01-15 00:00:00', NULL),
        ('m', 'm-requested', 'feature', '2025-01-15 00:00:00', NULL),
        ('m', 'm-recovered', 'data_fault', '2025-01-08 00:00:00', '2025-01-10 00:00:00'),
        ('m', 'm-retrained', 'concept', '2025-01-10 00:00:00', '2025-01-10 00:00:00'),
        ('m', 'm-accepted', 'feature', '2025-01-12 00:00:00', '2025-01-12 00:00:00'),
        ('m', 'm-closed-with-it', 'concept', '2025-01-12 00:00:00', '2025-01-12 00:00:00');
    UPDATE incidents SET opened_window = '2025-01-07 00:00:00', "columns" = '[]', segments = '[]', evidence = '[]';
    INSERT INTO responses (monitor, incident_id, response, responded_at, note) VALUES
        ('m', 'm-accepted', 'acknowledged', '2025-01-08 09:00:00', 'looking'),
        ('m', 'm-accepted', 'to_accept', '2025-01-13 08:00:00', NULL),
        ('m', 'm-accepted', 'accepted', '2025-01-13 09:00:00', NULL),
        ('m', 'm-requested', 'to_accept', '2025-01-16 09:00:00', 'ada: meant')"""


def test_the_incidents_of_schema_0003_get_resolutions_and_events(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("driftloop.store.database.REVISION", "0003")
        with closing(Database(environment.store_url())) as database, database.transaction() as connection:
            if store == "postgres":
                connection.exec_driver_sql("SET LOCAL search_path TO driftloop; SET LOCAL TIME ZONE 'UTC'")
            for statement in ROWS_OF_SCHEMA_0003.split(";"):
                connection.exec_driver_sql(statement)
    with closing(Database(environment.store_url())) as database:
        incidents = Incidents(database, "m")
        endings = {
            record.incident_id: (record.resolution, [event.event for event in incidents.events(record.incident_id)])
            for record in incidents.all()
        }
        assert endings == {
            "m-open": (None, ["opened"]),
            "m-requested": ("accepted", ["opened", "accepted"]),
            "m-recovered": ("recovered", ["opened", "closed"]),
            "m-retrained": ("retrained", ["opened", "closed"]),
            "m-accepted": ("accepted", ["opened", "acknowledged", "accepted"]),
            "m-closed-with-it": (None, ["opened", "closed"]),
        }
        assert {record.severity for record in incidents.all()} == {"page"}
        assert incidents.answers() == [Answer("accepted", "accepted", day(6)), Answer("requested", "accepted", day(9))]
        accepted = incidents.get("m-accepted")
        assert (accepted.note, accepted.acknowledged_at.day, accepted.accepted_at.hour) == ("looking", 8, 9)
        assert incidents.get("m-requested").note == "ada: meant"
