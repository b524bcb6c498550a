"""The generated suite, run as a user would run it upstream: on their own table, read by their own tools."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests import postgres as pg
from tests.quality.support import (
    EXISTS,
    NOT_NULL,
    RANGE,
    TYPE,
    VALUE_SET,
    arguments_of,
    failures,
    load,
    suite_json,
    varied_logs,
)
from tests.support import MODEL, between, features, logs, write

CATEGORICAL = ["tier", "dose"]


@pytest.fixture(scope="module")
def log():
    return varied_logs(35)


@pytest.fixture(scope="module")
def suite(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTLOOP_STORE_URL", f"sqlite:///{folder / 'store.db'}")
        return suite_json(write(folder, log, categorical=CATEGORICAL))


def window(frame, number):
    return frame[between(frame, number, number + 1)]


@pytest.mark.parametrize("number", [28, 29, 33], ids=["monday", "tuesday", "saturday"])
def test_a_healthy_window_passes_even_before_its_labels_arrive(suite, log, number):
    assert failures(suite, window(log, number).assign(label=None)) == set()


def test_a_calendar_column_may_take_values_that_the_reference_lacks(suite, log):
    assert failures(suite, window(log, 29).assign(month=9, month_name="September")) == set()


def test_ordinary_drift_passes(suite, log):
    rows = window(log, 28)
    drifted = rows.assign(a=rows["a"] + 1, heat=rows["heat"] * 1.15, cents=rows["cents"] * 1.5, plan="pro")
    assert failures(suite, drifted) == set()


def test_each_break_in_the_feed_fails_its_own_expectation_and_no_other(suite, log):
    rows = window(log, 28)
    broken = rows.assign(
        a=rows["a"].mask(rows.index % 5 == 0),
        heat=(rows["heat"] - 32) / 1.8,
        cents=rows["cents"] / 100,
        score=rows["score"] * 100,
        plan=rows["plan"].str.upper(),
        tier=rows["tier"] - 1,
    )
    assert failures(suite, broken) == {
        ("a", NOT_NULL),
        ("heat", RANGE),
        ("cents", RANGE),
        ("score", RANGE),
        ("plan", VALUE_SET),
        ("tier", VALUE_SET),
    }


def test_a_dropped_or_retyped_column_fails(suite, log):
    rows = window(log, 28)
    broken = rows.drop(columns=["b", "label"]).assign(
        visits=rows["visits"].astype(str), member=rows["member"].astype(int), region=1
    )
    failed = failures(suite, broken)
    assert failed >= {("b", EXISTS), ("label", EXISTS), ("visits", TYPE), ("member", TYPE), ("region", VALUE_SET)}
    assert {column for column, _ in failed} == {"b", "label", "visits", "member", "region"}


def test_value_sets_have_the_columns_own_types(suite):
    columns = ("plan", "member", "tier", "dose", "prediction")
    value_sets = [json.dumps(arguments_of(suite, column)[VALUE_SET]["value_set"]) for column in columns]
    assert value_sets == ['["basic", "free", "pro"]', "[false, true]", "[1, 2, 3]", "[0.5, 1.0, 2.5]", "[0, 1]"]


def test_pandas_other_types_for_the_same_values_pass(suite, log):
    rows = window(log, 28)
    assert failures(suite, rows.convert_dtypes()) == set()
    narrow = {"plan": "category", "region": object, "member": object, "a": "float32", "tier": "int8", "visits": float}
    assert failures(suite, rows.astype(narrow)) == set()


def test_columns_whose_new_values_are_normal_get_no_value_set(tmp_path):
    frame = logs(28, 100)
    frame["key"] = [f"row-{number}" for number in frame.index]
    frame["counter"] = frame.index
    frame["version"] = "v1"
    frame["search"] = np.where(frame.index % 25 == 0, frame["key"], "common")
    suite = suite_json(write(tmp_path, frame, model=MODEL | {"version": "version"}))
    for column in ("key", "version", "search"):
        assert set(arguments_of(suite, column)) == {EXISTS, NOT_NULL}
    assert set(arguments_of(suite, "counter")) == {EXISTS, NOT_NULL, TYPE}


def test_a_sensitive_column_neither_leaks_nor_fails(tmp_path):
    frame = features(logs(29, 100))
    frame["Illness"] = "secret-" + frame.pop("plan")
    suite = suite_json(write(tmp_path, frame, sensitive=["illness", "heat"]))
    assert set(arguments_of(suite, "Illness")) == set(arguments_of(suite, "heat")) == {EXISTS, NOT_NULL}
    assert "secret" not in json.dumps(suite)
    assert failures(suite, window(frame, 28)) == set()


def test_it_names_columns_as_the_table_does_and_leaves_out_labels_that_are_elsewhere(tmp_path):
    frame = logs(29, 100).rename(columns={"heat": "Body Heat"}).assign(key=lambda rows: rows.index)
    frame[["key", "label"]].to_parquet(tmp_path / "labels.parquet")
    frame = frame.drop(columns=["label", "label_ts"])
    source = {"path": "log.parquet", "timestamp": "ts", "id": "key"}
    labels = {"path": "labels.parquet", "column": "label"}
    suite = suite_json(write(tmp_path, frame, source=source, labels=labels, features=["body_heat"]))
    assert RANGE in arguments_of(suite, "Body Heat")
    assert failures(suite, window(frame, 28)) == set()


def test_a_csv_log_passes_as_pandas_reads_it(tmp_path):
    frame = varied_logs(29, 100)
    frame["zip"] = np.where(frame.index % 2, "01067", "80331")
    frame["grade"] = np.where(frame.index % 3, frame["tier"].astype(str), "NA")
    frame.to_csv(tmp_path / "log.csv", index=False)
    source = {"path": "log.csv", "timestamp": "ts"}
    suite = suite_json(write(tmp_path, source=source, model=MODEL, categorical=[*CATEGORICAL, "grade"]))
    rows = pd.read_csv(tmp_path / "log.csv").tail(100)
    assert failures(suite, rows) == set()
    broken = rows.assign(heat=rows["heat"] * 10, member="Y", grade=9)
    assert failures(suite, broken) == {("heat", RANGE), ("member", VALUE_SET), ("grade", VALUE_SET)}


def test_a_table_as_the_reference(tmp_path):
    varied_logs(5, 400).drop(columns=["ts", "label_ts", "score", "prediction"]).to_csv(
        tmp_path / "train.csv", index=False
    )
    frame = varied_logs(3, 100)
    frame["price"] = [Decimal(number % 50) / 4 for number in frame.index]
    suite = suite_json(write(tmp_path, frame, reference="train.csv", categorical=CATEGORICAL))
    rows = window(frame, 2)
    assert failures(suite, rows) == set()
    assert failures(suite, rows.assign(score=np.nan, tier=7)) == {("score", NOT_NULL), ("tier", VALUE_SET)}


def test_decimals_pass_as_pandas_reads_them(tmp_path):
    frame = features(logs(29, 100))
    frame["price"] = [Decimal(number % 50) / 4 for number in frame.index]
    suite, rows = suite_json(write(tmp_path, frame)), window(frame, 28)
    assert failures(suite, rows) == set()
    assert failures(suite, rows.astype({"price": str})) == {("price", RANGE)}


def test_it_runs_inside_postgres(tmp_path, postgres, monkeypatch):
    from driftloop.quality.runner import gx

    monkeypatch.setenv("WAREHOUSE", postgres)
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")
    pg.load(postgres, "log", varied_logs(29, 100).assign(padded="ab"))
    pg.execute(
        postgres,
        "ALTER TABLE log ALTER plan TYPE varchar(20), ALTER padded TYPE char(4), ALTER cents TYPE numeric(12, 2), "
        "ALTER b TYPE real, ALTER tier TYPE smallint",
    )
    source = {"url_env": "WAREHOUSE", "table": "log", "timestamp": "ts"}
    suite = suite_json(write(tmp_path, source=source, model=MODEL, categorical=CATEGORICAL))
    pg.execute(postgres, "CREATE TABLE broken AS SELECT * FROM log")
    pg.execute(postgres, "UPDATE broken SET cents = cents / 100, plan = upper(plan), a = NULL")
    url = postgres.replace("postgresql://", "postgresql+psycopg2://")
    database = gx.get_context(mode="ephemeral").data_sources.add_postgres("warehouse", connection_string=url)

    def failed(table):
        batch = database.add_table_asset(table, table_name=table).add_batch_definition_whole_table("all").get_batch()
        configs = [result.expectation_config for result in batch.validate(load(suite)).results if not result.success]
        return {(config.kwargs["column"], config.type) for config in configs}

    assert failed("log") == set()
    assert failed("broken") == {("cents", RANGE), ("plan", VALUE_SET), ("a", NOT_NULL)}
