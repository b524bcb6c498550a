import inspect
import json
import sqlite3
from contextlib import closing

import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.warehouse.connect import connect, from_environment, password_of
from driftloop.warehouse.engines import ENGINES, engine_class
from driftloop.warehouse.engines.base import Engine
from tests.support import write


def connect_to(folder, **source):
    monitor = load_monitor(write(folder, source=source | {"table": "log", "timestamp": "ts"}))
    return connect(monitor, monitor.source, from_environment)


@pytest.mark.parametrize("scheme", ENGINES)
def test_every_registered_engine_is_complete(scheme):
    assert issubclass(engine_class(scheme), Engine)
    assert not inspect.isabstract(engine_class(scheme))


def test_a_database_file_may_have_any_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "100%41? #1.db")) as connection:
        connection.execute("CREATE TABLE log AS SELECT 7 AS x")
    with closing(connect_to(tmp_path, path="100%41? #1.db")) as engine:
        assert engine.head("log").to_pydict() == {"x": [7]}


@pytest.mark.parametrize(
    ("url", "message"),
    [("", "WAREHOUSE is not set"), ("hunter2", "WAREHOUSE is not a database URL"), ("odd://", "no driver for odd")],
)
def test_a_bad_url_is_refused_with_the_cause(url, message, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", url)
    with pytest.raises(InputError, match=message):
        connect_to(tmp_path, url_env="WAREHOUSE")


def test_a_connection_may_be_airflows_json(monkeypatch):
    fields = {"conn_type": "postgres", "host": "db", "login": "me", "password": "p@ss", "schema": "ml"}
    monkeypatch.setenv("AIRFLOW_CONN_LOGS", json.dumps(fields | {"extra": '{"sslmode": "require"}'}))
    assert from_environment("logs") == "postgres://me:p%40ss@db/ml?sslmode=require"
    assert password_of(from_environment("logs")) == "p@ss"
