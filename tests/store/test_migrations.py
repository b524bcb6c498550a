"""The schema, and stores that earlier versions wrote."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from driftloop.config import load_monitor
from driftloop.errors import ServiceError
from driftloop.pipeline import environment
from driftloop.pipeline.context import open_context
from driftloop.report import pages
from driftloop.store import tables, views
from driftloop.store.database import VERSION_TABLE, Database
from tests import postgres as pg
from tests.stores import make
from tests.support import Views, evaluate_until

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


@pytest.mark.parametrize("saved_store", SAVED_STORES, ids=lambda path: path.name)
def test_a_store_that_an_earlier_version_wrote_opens_whole_and_carries_on(tmp_path, home, saved_store):
    home.mkdir()
    with closing(sqlite3.connect(home / "store.db")) as connection:
        connection.executescript(gzip.decompress(saved_store.read_bytes()).decode())
        metric_totals = connection.execute("SELECT COUNT(*), TOTAL(value) FROM v_metrics").fetchone()
        view_names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")]
        row_counts = {name: connection.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in view_names}
    path = make.monitor(tmp_path)
    before = Views(path)
    assert (len(before.metrics), before.metrics["value"].sum()) == pytest.approx(metric_totals)
    with open_context(load_monitor(path)) as context:
        for view in views.VIEWS:
            assert len(list(context.store.views.rows(view))) == row_counts.get(f"v_{view}", 0)
        assert context.store.baselines.all()[-1].fingerprint == context.monitor.fingerprint
        assert "Evidence for" in pages.monitor_page(context.store.database, "demo")
    after = evaluate_until(path, make.DAYS + 2)
    assert after.windows["baseline"].tolist() == [1] * (len(before.windows) + 2)
    assert after.incidents["incident_id"].tolist() == before.incidents["incident_id"].tolist()


def test_roles_that_read_the_views_of_schema_0002_can_read_the_suite_results(postgres, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("driftloop.store.database.REVISION", "0002")
        patch.delitem(views.VIEWS, "suite_results")
        with closing(Database(postgres)) as database:
            views.grant(database, 'old "BI" %s')
    pg.execute(
        postgres,
        "CREATE ROLE fleet_only; GRANT USAGE ON SCHEMA driftloop TO fleet_only; "
        "GRANT SELECT ON driftloop.v_fleet TO fleet_only",
    )
    Database(postgres).close()
    query = "SELECT COUNT(*) FROM driftloop.v_suite_results"
    assert pg.execute(postgres, f'SET ROLE "old ""BI"" %s"; {query}') == [(0,)]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        pg.execute(postgres, f"SET ROLE fleet_only; {query}")
