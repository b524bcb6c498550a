"""What is particular to PostgreSQL: its types, read-only transactions and outages."""

import pytest

from driftloop.errors import InputError, ServiceError
from tests.postgres import execute, free_port
from tests.support import Views, evaluate_until, write

TABLE_OF_MANY_TYPES = """
    CREATE TYPE mood AS ENUM ('good', 'bad');
    CREATE SCHEMA ml;
    CREATE TABLE ml."My Log" AS SELECT DATE '2025-01-06' + n / 30 AS ts,
        (ARRAY[3.25, 3.75, 4.5])[n % 3 + 1]::DECIMAL(8, 2) AS price,
        (ARRAY['good', 'bad'])[n % 2 + 1]::mood AS "a""b", n % 5 = 0 AS flag,
        md5(n::text)::uuid AS request, ARRAY[n] AS list
    FROM generate_series(0, 869) AS n
"""


def test_types_of_every_kind_are_read(postgres, tmp_path, monkeypatch):
    execute(postgres, TABLE_OF_MANY_TYPES)
    monkeypatch.setenv("WAREHOUSE", postgres)
    views = evaluate_until(
        write(tmp_path, source={"url_env": "WAREHOUSE", "table": "ml.My Log", "timestamp": "ts"}), 29
    )
    assert views.metric("mean", "price")["value"].item() == pytest.approx(23 / 6)
    assert views.metric("share:good", 'a"b')["value"].item() == pytest.approx(0.5)
    assert views.metric("share:true", "flag")["value"].item() == pytest.approx(0.2)
    assert views.incidents["summary"].tolist() == []


def test_a_query_cannot_write(postgres, tmp_path, monkeypatch):
    execute(postgres, "CREATE SEQUENCE counter")
    monkeypatch.setenv("WAREHOUSE", postgres)
    source = {"url_env": "WAREHOUSE", "query": "SELECT now() AS ts, nextval('counter') AS x", "timestamp": "ts"}
    with pytest.raises(InputError, match="read-only"):
        evaluate_until(write(tmp_path, source=source), 31)


def test_a_warehouse_that_is_down_is_a_service_error_with_no_password(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x")
    path = write(tmp_path, source={"url_env": "WAREHOUSE", "table": "t", "timestamp": "ts"})
    with pytest.raises(ServiceError) as raised:
        evaluate_until(path, 31)
    assert "hunter2" not in str(raised.value)
    assert Views(path).windows.empty
