"""What is particular to each column store. tests/pipeline/scanning checks that they aggregate correctly."""

from importlib.util import find_spec

import pandas as pd
import pytest
import sqlglot

from driftloop.errors import InputError, ServiceError
from driftloop.pipeline.scanning import pushdown
from tests import engines
from tests.postgres import free_port
from tests.support import day, evaluate_until, features, logs, write


def cloud_engine(scheme):
    return engines.recording_engine(scheme, pd.DataFrame())


@pytest.mark.parametrize("scheme", ["snowflake", "bigquery", "redshift", "trino", "databricks"])
def test_a_row_hash_parses_and_covers_every_column(scheme):
    row_hash = sqlglot.parse_one(cloud_engine(scheme).row_hash(["c0", "c1"]), scheme)
    assert {column.name for column in row_hash.find_all(sqlglot.exp.Column)} == {"c0", "c1"}


def test_native_sql_is_filled_in_untranslated():
    sql = cloud_engine("bigquery").transpile("SELECT CAST(x AS DOUBLE) FROM dl_rows", dl_rows="`my project.log`")
    assert sql == "SELECT CAST(x AS FLOAT64) FROM `my project.log`"


@pytest.mark.parametrize("scheme", ["snowflake", "redshift"])
def test_a_large_literal_is_a_double_where_it_would_be_fixed_point(scheme):
    assert cloud_engine(scheme).transpile("x < 1.5e+300") == "x < CAST('1.5e+300' AS DOUBLE PRECISION)"


def test_snowflake_gets_unquoted_names_back_in_upper_case():
    assert [cloud_engine("snowflake").quote(name) for name in ("price", "Loan Amt")] == ['"PRICE"', '"Loan Amt"']


def test_clickhouses_own_types_are_read(tmp_path, request, monkeypatch):
    features(logs(3, 300)).to_parquet(tmp_path / "log.parquet")
    url, prefix = engines.load("clickhouse", {"log": tmp_path / "log.parquet"}, request)
    monkeypatch.setenv("WAREHOUSE", url)
    query = f"""
        SELECT toDateTime(assumeNotNull(ts), 'Asia/Tokyo') AS at,
               CAST(region AS Enum8('north' = 1, 'south' = 2)) AS side,
               toLowCardinality(plan) AS level, toDecimal64(3.25, 2) AS price FROM {prefix}log"""
    source = {"url_env": "WAREHOUSE", "query": query, "timestamp": "at"}
    monkeypatch.setattr(pushdown, "MAX_STREAMED_ROWS", 100)  # so that these few rows are pushed down
    views = evaluate_until(
        write(tmp_path, source=source, reference={"start": f"{day(0):%F}", "end": f"{day(2):%F}"}), 3
    )
    assert views.windows["row_count"].tolist() == [300]
    assert {"share:north", "share:pro"} <= set(views.metrics["metric"])
    assert views.metric("mean", "price")["value"].item() == 3.25
    with pytest.raises(InputError, match="refused"):
        evaluate_until(write(tmp_path, source=source | {"query": "SELECT * FROM absent"}), 3)


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "driver"), [("clickhouse", "clickhouse_connect"), ("sc", "pyspark")])
def test_a_column_store_that_is_down_is_a_service_error(scheme, driver, tmp_path, monkeypatch):
    engines.require(driver, find_spec(driver))
    monkeypatch.setenv("WAREHOUSE", f"{scheme}://127.0.0.1:{free_port()}")
    with pytest.raises(ServiceError, match="Check that it is up"):
        evaluate_until(write(tmp_path, source={"url_env": "WAREHOUSE", "table": "t", "timestamp": "ts"}), 3)
