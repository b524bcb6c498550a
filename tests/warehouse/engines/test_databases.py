"""The same log gives the same results from every database that is streamed."""

import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

from tests import postgres
from tests.support import LABELS, evaluate_until, write
from tests.warehouse.support import awkward_log, monitor_source, without_zones

SHUFFLED = awkward_log().sample(frac=1, random_state=0)


@pytest.fixture(params=["postgres", "duckdb", "sqlite"])
def load(request, tmp_path, monkeypatch):
    """Puts DataFrames in a database as tables, and returns the keys of `source` that reach it."""

    def into_postgres(**tables):
        url = request.getfixturevalue("postgres")
        for name, frame in tables.items():
            postgres.load(url, name, frame)
        # As Airflow would spell it, with an extra that libpq does not know.
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", url.replace("postgresql", "postgres") + "?cursor=dictcursor")
        return {"conn_id": "warehouse"}

    def into_duckdb(**tables):
        with closing(duckdb.connect(tmp_path / "warehouse.duckdb")) as connection:
            for name, frame in tables.items():
                connection.from_df(frame).create(name)
        monkeypatch.setenv("WAREHOUSE", f"duckdb:///{tmp_path}/warehouse.duckdb")
        return {"url_env": "WAREHOUSE"}

    def into_sqlite(**tables):
        with closing(sqlite3.connect(tmp_path / "warehouse.sqlite")) as connection:
            for name, frame in tables.items():
                without_zones(frame).to_sql(name, connection, index=False)
        monkeypatch.setenv("WAREHOUSE", f"sqlite:///{tmp_path}/warehouse.sqlite")
        return {"url_env": "WAREHOUSE"}

    return {"postgres": into_postgres, "duckdb": into_duckdb, "sqlite": into_sqlite}[request.param]


@pytest.mark.parametrize(
    "relation",
    [{"table": "log"}, {"query": "SELECT * FROM log WHERE \"order\" NOT LIKE '%:x%' -- all of it\n;"}],
    ids=["table", "query"],
)
def test_a_table_or_query_gives_what_parquet_does(relation, load, tmp_path, views_from_parquet):
    views = monitor_source(tmp_path, load(log=SHUFFLED) | relation)
    views.assert_same(views_from_parquet, ["windows", "metrics"])


def test_joined_tables_with_repeated_rows_give_what_parquet_does(load, tmp_path, views_from_parquet):
    inputs = SHUFFLED[["key", "a", "b", "Loan Amt", "order"]]
    labels = SHUFFLED[["key", "label", "label_ts"]]
    source = load(
        log=SHUFFLED[["key", "ts", "region", "score", "prediction"]],
        inputs=pd.concat([inputs, inputs[:99]]),
        outcomes=pd.concat([labels, labels[:99]]),
    )
    views = monitor_source(
        tmp_path,
        source | {"table": "log", "join": ["inputs"]},
        labels=LABELS | {"table": "outcomes"},
        features=["a", "b", "Loan Amt", "order", "region"],  # named, since the sample depends on their order
    )
    views.assert_same(views_from_parquet, ["windows", "metrics"])


def test_times_without_a_zone_are_the_monitors_and_a_short_day_is_no_fault(load, tmp_path):
    times = pd.date_range("2025-03-01", "2025-04-02", freq="5min", tz="Europe/Berlin", inclusive="left")
    frame = pd.DataFrame({"ts": times.tz_localize(None), "x": np.random.default_rng(0).normal(size=len(times))})
    path = write(
        tmp_path,
        source=load(log=frame) | {"table": "log", "timestamp": "ts"},
        timezone="Europe/Berlin",
        reference={"start": "2025-03-01", "end": "2025-03-29"},
    )
    views = evaluate_until(path, datetime(2025, 4, 2))
    assert views.windows["row_count"].tolist() == [288, 276, 288, 288]
    assert views.signals.query("metric == 'count'").empty
