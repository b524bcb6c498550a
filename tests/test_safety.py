"""Outages, secrets, limits, and stores that earlier versions wrote."""

import gzip
import resource
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg2
import pyarrow as pa
import pytest
import sqlalchemy as sa

from benchmarks import crashes
from driftloop.config import load_monitor
from driftloop.errors import ServiceError
from driftloop.pipeline import environment
from driftloop.pipeline.context import open_context
from driftloop.report import pages
from driftloop.store import tables, views
from driftloop.store.database import Database
from driftloop.store.results import Results
from tests import postgres as pg
from tests.support import TRAINER, Views, between, cli, day, features, judge, logs, write

FIXTURES = Path(__file__).parent / "stores"


def test_a_run_that_is_killed_at_random_points_ends_as_an_undisturbed_one():
    done = subprocess.run(
        [sys.executable, "-m", crashes.__name__, "--kills", "8"],
        cwd=FIXTURES.parents[1],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_postgres_restarting_in_the_middle_of_a_write_loses_nothing(tmp_path, server, monkeypatch):
    frame = features(logs(36, 100))
    with pg.Server(server.binaries) as own:
        monkeypatch.setenv("WAREHOUSE", url := own.new_database())
        pg.load(url, "log", frame)
        path, save = (
            write(tmp_path, source={"url_env": "WAREHOUSE", "table": "log", "timestamp": "ts"}),
            Results._finish_window,
        )
        undisturbed = judge(path, 36)
        monkeypatch.setenv("DRIFTLOOP_STORE_URL", url)
        with monkeypatch.context() as patch, pytest.raises(ServiceError, match="store"):
            patch.setattr(
                Results,
                "_finish_window",
                lambda self, c, start: (start == day(31) and own.stop(), save(self, c, start)),
            )
            judge(path, 36)
        own.start()
        assert len(Views(path).windows) == 3
        judge(path, 36).assert_same(undisturbed)


def test_a_store_that_is_slow_times_out(postgres):
    with pytest.raises(ServiceError, match="timeout"):
        Database(postgres, timeout=1).read(sa.select(sa.func.pg_sleep(30)))


def test_an_mlflow_that_never_answers_does_not_stop_monitoring(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        done = cli("run", path := write(tmp_path, features(logs(30, 100))), "--until", f"{day(30):%F}")
    assert (done.returncode, len(Views(path).windows), "hunter2" in done.stderr) == (3, 2, False)


def test_a_whole_run_opens_no_connection(tmp_path):
    (tmp_path / "train.py").write_text(TRAINER)
    path = write(tmp_path, logs(35, 300, flip_from=30), retrain={"trainer": "train.py:train", "promote": "auto"})
    script = f"""
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print(event, arguments, file=sys.stderr)
        os._exit(9)
sys.addaudithook(refuse)
sys.argv = ["driftloop", "run", {str(path)!r}, "--until", "{day(35):%F}"]
import driftloop.__main__
"""
    # Libraries keep their telemetry quiet where they see a test or CI, so they are not told.
    plain = {"DRIFTLOOP_HOME": str(environment.home()), "HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=plain, capture_output=True, text=True)
    assert (done.returncode, "promoted" in done.stdout) == (0, True), done.stderr


def test_the_bi_role_reads_the_views_and_nothing_under_them(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", postgres)
    judge(write(tmp_path, features(logs(30, 50))), 30)
    views.grant(Database(postgres), 'B"I %s')
    role = 'SET ROLE "B""I %s"; '
    assert pg.execute(postgres, role + "SELECT COUNT(*) FROM driftloop.v_windows") == [(2,)]
    for forbidden in (
        "SELECT sample FROM driftloop.profiles",
        "SELECT * FROM driftloop.baselines",
        "DELETE FROM driftloop.v_windows",
    ):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            pg.execute(postgres, role + forbidden)
    uncommented = """
        SELECT attname FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
        WHERE relkind = 'v' AND relnamespace = 'driftloop'::regnamespace AND col_description(c.oid, attnum) IS NULL"""
    assert pg.execute(postgres, uncommented) == []


def test_a_sensitive_column_is_watched_but_its_values_are_stored_nowhere(tmp_path):
    frame = features(logs(32, 300))
    frame["Illness"] = np.where(between(frame, 31), "secret-new", "secret-" + frame.pop("plan"))
    frame["salary"] = frame.pop("heat").round() * 1000 + 0.625
    (tmp_path / "suite.json").write_text('{"expectations": []}')
    path = write(tmp_path, frame, sensitive=["illness", "salary"], validation={"suite": "suite.json"})
    assert judge(path, 32).incidents["top_column"].tolist() == ["Illness"]
    with closing(Database(environment.store_url())) as database:
        cells = [
            cell for table in tables.metadata.tables.values() for row in database.read(sa.select(table)) for cell in row
        ]
        shown = pages.monitor_page(database, "demo")
        samples = [pa.ipc.open_stream(row[0]).read_all() for row in database.read(sa.select(tables.profiles.c.sample))]
    blobs = [cell for cell in cells if isinstance(cell, bytes) and cell.startswith(b"\1\0")]
    opened = [pa.decompress(blob[10:], int.from_bytes(blob[2:10], "little"), "zstd", asbytes=True) for blob in blobs]
    assert "secret" not in f"{cells}{opened}{shown}{[sample.to_pydict() for sample in samples]}"
    assert all(value.startswith("group ") for sample in samples for value in sample["salary"].to_pylist())


def test_retention_drops_old_profiles_and_metrics_but_keeps_the_record(tmp_path):
    path = write(tmp_path, features(logs(140, 40)), retention={"profiles": "1d", "metrics": "100d"})
    judge(path, 60)
    found = judge(path, 140)
    assert (len(found.windows), len(found.decisions), found.metrics["window_start"].min()) == (112, 112, day(40))
    with open_context(load_monitor(path)) as context:
        assert [context.store.measurements.profile_on(1, day(number)) is None for number in (30, 60)] == [True, False]
        assert "Timeline" in pages.monitor_page(context.store.database, "demo")


@pytest.mark.parametrize(
    ("frame", "status", "words"),
    [
        (lambda: pd.DataFrame(np.zeros((2, 6000))).rename(columns=str), 2, "the limit is 5,000"),
        (
            lambda: pd.DataFrame({"x": (np.arange(1_500_000) // 3 * 7919 % 500_000).astype(str)}),
            0,
            "over 100,000 levels",
        ),
    ],
    ids=["columns", "levels"],
)
def test_past_a_limit_it_refuses_or_pools_under_a_cap_on_memory_and_time(tmp_path, frame, status, words):
    frame().to_parquet(tmp_path / "big.parquet")

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)

    done = cli(
        "compare",
        "big.parquet",
        "big.parquet",
        "--categorical",
        "x",
        "--format",
        "csv",
        cwd=tmp_path,
        preexec_fn=cap,
        timeout=60,
    )
    assert (done.returncode, words in done.stdout + done.stderr) == (status, True), done.stderr


def test_too_many_segments_are_cut_to_the_largest_and_it_says_so(tmp_path, caplog):
    frame = features(logs(29, 400)).assign(shop=lambda rows: (rows.index % 400).astype(str))
    found = judge(write(tmp_path, frame, segments=["shop"], features=["a"]), 29)
    assert found.metrics["segment"].nunique() == 51
    assert "shop has 400 levels" in caplog.text


@pytest.mark.parametrize("store", sorted(FIXTURES.glob("*.sql.gz")), ids=lambda path: path.name)
def test_a_store_that_an_earlier_version_wrote_opens_whole_and_carries_on(tmp_path, home, store):
    from tests.stores.make import DAYS, monitor

    home.mkdir()
    with closing(sqlite3.connect(home / "store.db")) as connection:
        connection.executescript(gzip.decompress(store.read_bytes()).decode())
        metrics = connection.execute("SELECT COUNT(*), TOTAL(value) FROM v_metrics").fetchone()
    before = Views(path := monitor(tmp_path))
    assert (len(before.metrics), before.metrics["value"].sum()) == pytest.approx(metrics)
    with open_context(load_monitor(path)) as context:
        assert context.store.baselines.entries()[-1].fingerprint == context.monitor.fingerprint
        assert "Evidence for" in pages.monitor_page(context.store.database, "demo")
    after = judge(path, DAYS + 2)
    assert after.windows["baseline"].tolist() == [1] * (len(before.windows) + 2)
    assert after.incidents["incident_id"].tolist() == before.incidents["incident_id"].tolist()
