"""The two saved stores hold `personal_monitor` up to day 19, as the releases with those schemas wrote it."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from driftloop.pipeline import environment
from driftloop.pipeline.forget import forget_column
from driftloop.store import tables
from driftloop.store.database import Database
from driftloop.store.erasure.rows import hide_stored_values
from tests.personal_logs import DAYS, PERSONAL, personal_monitor, stored_text
from tests.support import Views, day, evaluate_until


def restore(name, home):
    """Into the store that the environment names. Returns how many rows of v_metrics show an address."""
    home.mkdir()
    with closing(sqlite3.connect(home / "store.db")) as connection:
        connection.executescript(gzip.decompress((Path(__file__).parent / f"{name}.sql.gz").read_bytes()).decode())
        (shown,) = connection.execute("SELECT COUNT(*) FROM v_metrics WHERE metric LIKE '%@clinic%'").fetchone()
    with (
        closing(Database(f"sqlite:///{home / 'store.db'}")) as saved,
        closing(Database(environment.store_url())) as own,
    ):
        if not own.is_sqlite:
            with own.transaction() as connection:
                for table in tables.metadata.tables.values():
                    if rows := saved.read(sa.select(table)):
                        connection.execute(table.insert(), [row._asdict() for row in rows])
    return shown


@pytest.mark.parametrize(("name", "store"), [("schema0002", "sqlite"), ("schema0004", "postgres")], indirect=["store"])
def test_an_old_store_loses_what_no_view_shows_and_the_rest_when_told_to_forget(tmp_path, home, store, name):
    shown, path = restore(name, home), personal_monitor(tmp_path)
    before = Views(path)
    with closing(Database(environment.store_url())) as database:
        with database.transaction() as connection:
            hide_stored_values(connection)
        Views(path).assert_same(before, Views.NAMES)
        assert before.metrics["metric"].str.contains("@clinic").sum() == shown > 0
        assert not PERSONAL.findall(stored_text(views=False))

        after = evaluate_until(path, DAYS)
        assert after.incidents["incident_id"].tolist() == before.incidents["incident_id"].tolist()
        assert after.incidents["closed_window"].isna().all()
        assert after.metric("unseen_rate", "email")["value"].tolist()[-4:] == [0.6] * 4
        assert after.metric("unseen_rate", "last_name")["value"].max() == 0
        assert after.metric("accuracy", segment="owner=(hidden 1)")["value"].notna().any()
        new_rows = [view[view["window_start"] >= day(19)] for view in (after.metrics, after.signals, after.decisions)]
        assert not PERSONAL.findall("".join(rows.to_csv(float_format="%f") for rows in new_rows))

        for column in ("email", "owner", "phone", "last_name", "request_id", "payload"):
            forget_column(database, "demo", column)
    assert not PERSONAL.findall(stored_text())
    assert len(Views(path).metrics) == len(after.metrics)


def test_an_old_checksum_of_labels_loses_only_the_personal_class(home):
    restore("schema0002", home)
    with closing(Database(environment.store_url())) as database, database.transaction() as connection:
        connection.execute(tables.profiles.update().values(labels_census="0:47;1:52;ann@clinic.example:1|True|False"))
        hide_stored_values(connection)
        stored = connection.scalars(sa.select(tables.profiles.c.labels_census)).all()
    assert set(stored) == {"(hidden):1;0:47;1:52|True|False"}
