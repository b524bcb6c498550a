"""The same logs give the same rows from every kind of source."""

import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest

from driftloop.errors import InputError, ServiceError
from driftloop.warehouse.prediction_log import PredictionLog
from tests import postgres as pg
from tests.support import LABELS, MODEL, Views, between, day, features, judge, logs, write

DAYS = 31
FRAME = logs(DAYS, 60).rename(columns={"heat": "Loan Amt", "plan": "order"}).assign(key=lambda frame: frame.index)
FRAME["Loan Amt"] = FRAME["Loan Amt"].round(2).mask(FRAME.index % 17 == 0)
SETTINGS = {"model": MODEL, "labels": LABELS, "segments": ["region"]}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTLOOP_HOME", str(folder))
        patch.delenv("DRIFTLOOP_STORE_URL", raising=False)
        return judge(
            write(folder, FRAME, source={"path": "log.parquet", "timestamp": "ts", "id": "key"}, **SETTINGS), DAYS
        )


def check(tmp_path, expected, source, **settings):
    source = {"timestamp": "ts", "id": "key"} | source
    judge(write(tmp_path, source=source, **SETTINGS | settings), DAYS).assert_same(expected, ["windows", "metrics"])


def naive(frame):
    return frame.assign(**{name: frame[name].dt.tz_localize(None) for name in ("ts", "label_ts") if name in frame})


def save(engine, tables, tmp_path, request, monkeypatch):
    """Returns the source's keys, but for the table."""
    if engine == "postgres":
        url = request.getfixturevalue("postgres")
        for name, frame in tables.items():
            pg.load(url, name, frame)
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", url.replace("postgresql", "postgres") + "?cursor=dictcursor")
        return {"conn_id": "warehouse"}
    path = tmp_path / f"warehouse.{engine}"
    with closing(duckdb.connect(path) if engine == "duckdb" else sqlite3.connect(path)) as connection:
        for name, frame in tables.items():
            connection.from_df(frame).create(name) if engine == "duckdb" else naive(frame).to_sql(
                name, connection, index=False
            )
    monkeypatch.setenv("WAREHOUSE", f"{engine}:///{path}")
    return {"url_env": "WAREHOUSE"}


@pytest.mark.parametrize("engine", ["postgres", "duckdb", "sqlite"])
@pytest.mark.parametrize("layout", ["table", "query", "joined"])
def test_databases(engine, layout, tmp_path, expected, request, monkeypatch):
    shuffled = FRAME.sample(frac=1, random_state=0)
    if layout != "joined":
        source = save(engine, {"log": shuffled}, tmp_path, request, monkeypatch)
        query = "SELECT * FROM log WHERE \"order\" NOT LIKE '%:x%' -- all of it\n;"
        return check(tmp_path, expected, source | ({"table": "log"} if layout == "table" else {"query": query}))
    inputs, labels = shuffled[["key", "a", "b", "Loan Amt", "order"]], shuffled[["key", "label", "label_ts"]]
    tables = {
        "log": shuffled[["key", "ts", "region", "score", "prediction"]],
        "inputs": pd.concat([inputs, inputs[:99]]),
    }
    source = save(engine, tables | {"outcomes": pd.concat([labels, labels[:99]])}, tmp_path, request, monkeypatch)
    # The sample's order follows the columns', so they are named.
    names = ["a", "b", "Loan Amt", "order", "region"]
    return check(
        tmp_path,
        expected,
        source | {"table": "log", "join": ["inputs"]},
        labels=LABELS | {"table": "outcomes"},
        features=names,
    )


def csv(frame, **options):
    return naive(frame).to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("name", "text", "keys"),
    [
        ("log.csv", FRAME.to_csv(index=False), {}),
        (
            "log.csv",
            "\ufeff" + csv(FRAME, sep=";", decimal=",", lineterminator="\r\n", date_format="%d.%m.%Y %H:%M"),
            {},
        ),
        ("log.tsv", "Export of the log\n\n" + csv(FRAME, sep="\t") + "\n" + "\t" * 10 + "\n", {}),
        (
            "log.csv",
            "Export,,,,,,,,,,\n" + csv(FRAME.rename(columns={"ts": " TS ", "score": "Score"}), na_rep="NA"),
            {},
        ),
        ("log.csv", csv(FRAME, date_format="%d/%m/%Y %H:%M"), {"timestamp_format": "%d/%m/%Y %H:%M"}),
        ("log.csv", csv(FRAME).replace("\n", ",\n").replace(",-", ",\N{MINUS SIGN}"), {}),
        ("log.csv", csv(FRAME).replace("\n", "\r\n", 9), {}),
        ("log.csv", csv(FRAME).replace("\n", "\n  \n", 9), {}),
        ("log.jsonl", FRAME.to_json(orient="records", lines=True, date_format="iso", double_precision=15), {}),
    ],
    ids=[
        "csv",
        "european",
        "title and blanks",
        "padded title and other case",
        "declared dates",
        "trailing separator",
        "mixed line ends",
        "lines of spaces",
        "json lines",
    ],
)
def test_files_as_people_save_them(name, text, keys, tmp_path, expected):
    (tmp_path / name).write_bytes(text.encode())
    check(tmp_path, expected, {"path": name} | keys)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ts,x\n04/05/2025,1\n23/05/2025,2\n", "ambiguous.*timestamp_format"),
        ("ts,x\n1736121600,1\n", "epoch_s"),
        ("ts;x\n2025-01-06;1,234\n2025-01-07;2,500\n", "decimal"),
        ("when,x\n2025-01-06,1\n", "source.timestamp is 'ts'.*Choose from: when, x"),
        ("ts,x\n2030-01-06,1\n", "no rows from 6 January 2025"),
        ("ts,x\n" + "2025-01-06,1\n" * 300 + "Total,300\n", "Total"),
        ("ts,x,X\n2025-01-06,1,2\n", "two columns"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        judge(write(tmp_path, source={"path": "log.csv", "timestamp": "ts"}), DAYS)


@pytest.mark.parametrize("first", ["a", "z"])
def test_a_file_that_lacks_a_column_gives_missing_values(first, tmp_path):
    frame = features(logs(29, 50))
    odd = between(frame, 28) & (frame.index % 2 == 0)
    frame[odd].drop(columns="heat").to_parquet(tmp_path / f"{first}.parquet")
    frame[~odd].to_parquet(tmp_path / "m.parquet")
    views = judge(write(tmp_path, source={"path": "*.parquet", "timestamp": "ts"}), 29)
    assert views.metric("missing_rate", "heat")["value"].tolist() == [0.5]


@pytest.mark.parametrize("engine", ["postgres", "duckdb", "sqlite"])
def test_times_without_a_zone_are_the_monitors_and_a_short_day_is_no_fault(engine, tmp_path, request, monkeypatch):
    ts = pd.date_range("2025-03-01", "2025-04-02", freq="5min", tz="Europe/Berlin", inclusive="left").tz_localize(None)
    frame = pd.DataFrame({"ts": ts, "x": np.random.default_rng(0).normal(size=len(ts))})
    source = save(engine, {"log": frame}, tmp_path, request, monkeypatch) | {"table": "log", "timestamp": "ts"}
    path = write(
        tmp_path, source=source, timezone="Europe/Berlin", reference={"start": "2025-03-01", "end": "2025-03-29"}
    )
    views = judge(path, datetime(2025, 4, 2))
    assert views.windows["row_count"].tolist() == [288, 276, 288, 288]
    assert views.signals.query("metric == 'count'").empty


def test_postgres_types_of_every_kind(postgres, tmp_path, monkeypatch):
    pg.execute(postgres, """
        CREATE TYPE mood AS ENUM ('good', 'bad');
        CREATE SCHEMA ml;
        CREATE TABLE ml."My Log" AS SELECT DATE '2025-01-06' + n / 30 AS ts,
            (ARRAY[3.25, 3.75, 4.5])[n % 3 + 1]::DECIMAL(8, 2) AS price,
            (ARRAY['good', 'bad'])[n % 2 + 1]::mood AS "a""b", n % 5 = 0 AS flag,
            md5(n::text)::uuid AS request, ARRAY[n] AS list
        FROM generate_series(0, 869) AS n""")  # fmt: skip
    monkeypatch.setenv("WAREHOUSE", postgres)
    views = judge(write(tmp_path, source={"url_env": "WAREHOUSE", "table": "ml.My Log", "timestamp": "ts"}), 29)
    found = [
        views.metric(*key)["value"].item() for key in (("mean", "price"), ("share:good", 'a"b'), ("share:true", "flag"))
    ]
    assert found == pytest.approx([23 / 6, 0.5, 0.2])
    assert views.incidents["summary"].tolist() == []


def test_a_query_cannot_write(postgres, tmp_path, monkeypatch):
    pg.execute(postgres, "CREATE SEQUENCE counter")
    monkeypatch.setenv("WAREHOUSE", postgres)
    source = {"url_env": "WAREHOUSE", "query": "SELECT now() AS ts, nextval('counter') AS x", "timestamp": "ts"}
    with pytest.raises(InputError, match="read-only"):
        judge(write(tmp_path, source=source), DAYS)


def test_a_warehouse_that_is_down_is_a_service_error_with_no_password(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"postgresql://me:hunter2@127.0.0.1:{pg.free_port()}/x")
    path = write(tmp_path, source={"url_env": "WAREHOUSE", "table": "t", "timestamp": "ts"})
    with pytest.raises(ServiceError) as raised:
        judge(path, DAYS)
    assert "hunter2" not in str(raised.value)
    assert Views(path).windows.empty


def test_a_catch_up_is_one_scan(tmp_path, monkeypatch):
    path, scans, scan = write(tmp_path, logs(70, 30)), [], PredictionLog.scan
    judge(path, 28)
    monkeypatch.setattr(PredictionLog, "scan", lambda self, span, names: scans.append(span) or scan(self, span, names))
    assert len(judge(path, 70).windows) == 42
    assert scans == [(day(28), day(70))]
