"""Aggregation in the warehouse gives what streaming does, within the stated tolerances."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot
from pytest import approx

from driftloop.config import load_monitor
from driftloop.core.data.windows import Window
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.pipeline.scanning import pushdown
from driftloop.warehouse.aggregates import Aggregates
from driftloop.warehouse.engines.duckdb import DuckDB
from driftloop.warehouse.histogram_sql import Quantity
from driftloop.warehouse.prediction_log import PredictionLog
from driftloop.warehouse.sampling import fetch_sample
from tests import engines
from tests.awkward import REFERENCE, awkward
from tests.support import LABELS, MODEL, between, day, evaluate_until, features, logs, write

ENGINES = ["duckdb", "clickhouse", pytest.param("spark", marks=[pytest.mark.xdist_group("spark"), pytest.mark.slow])]
BY_RANK = ("ks", "roc_auc", "baseline_roc_auc", "roc_auc_over_baseline")
BY_VALUE = ("wasserstein", "median", "iqr")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with engines.spark_server(tmp_path_factory.mktemp("spark")) as address:
        yield address


@pytest.fixture(autouse=True)
def small_windows_are_pushed_down(monkeypatch):
    monkeypatch.setattr(pushdown, "MAX_STREAMED_ROWS", 100)


def save(folder, **frames):
    for name, frame in frames.items():
        table = pa.Table.from_pandas(frame, preserve_index=False)
        if "holes" in frame:  # NaN, and not NULL
            table = table.set_column(list(frame).index("holes"), "holes", pa.array(frame["holes"].to_numpy()))
        pq.write_table(table, folder / f"{name}.parquet")
    return {name: folder / f"{name}.parquet" for name in frames}


def both_ways(engine, tables, request, settings, until=3):
    """The last window streamed, and then measured again on the same baseline by push-down."""
    folder, (url, prefix) = tables["log"].parent, engines.load(engine, tables, request)
    request.getfixturevalue("monkeypatch").setenv("WAREHOUSE", url)
    source = {"url_env": "WAREHOUSE", "table": f"{prefix}log", "timestamp": "ts", "id": "key"}
    paths = (
        write(folder, source=source | {"pushdown": way}, reference=REFERENCE, **settings(prefix))
        for way in (False, True)
    )
    streamed, pushed = evaluate_until(next(paths), until), evaluate_until(next(paths), until, restate_from=day(2))
    key = ["segment", "column_name", "metric"]
    values = pd.concat([views.metrics.set_index(key)["value"] for views in (streamed, pushed)], axis=1).astype(float)
    for (segment, column, metric), (ours, theirs) in values.iterrows():
        tolerance = {"rel": 1e-5, "abs": 1e-7}
        if metric in BY_RANK:
            tolerance = {"abs": 0.002}
        elif metric in BY_VALUE:
            tolerance = {"rel": 0.01, "abs": 0.005 * (values.iloc[:, 0]["", column, "iqr"] or 1)}
        if not metric.startswith(("median_", "iqr_", "repeat_")):
            assert theirs == approx(ours, nan_ok=True, **tolerance), (segment, column, metric)
    streamed.assert_same(pushed, ["windows"])
    return streamed


@pytest.mark.parametrize("engine", ENGINES)
def test_awkward_columns_with_joined_and_corrected_labels(engine, tmp_path, request):
    frame = awkward()
    labels = frame[["key", "label", "label_ts"]][frame.index % 7 > 0]
    corrected = labels[::150].assign(label=1, label_ts=lambda rows: rows["label_ts"] + pd.Timedelta(hours=5))
    offline = frame[["key", "a", "plan"]].assign(a=lambda rows: rows["a"] + (rows.index % 300 == 0))
    log = frame.drop(columns=["label", "label_ts"])
    tables = save(tmp_path, log=log, labels=pd.concat([labels, corrected]), offline=offline)

    def settings(prefix):
        return {
            "model": MODEL | {"version": "version", "cutoffs": [0.8], "baseline": {"score": "old"}},
            "labels": LABELS | {"table": f"{prefix}labels"},
            "segments": ["region"],
            "sensitive": ["secret"],
            "business": {"metric": "revenue - 1", "control": "key % 4 = 0"},
            "skew": {"offline": f"{prefix}offline"},
        }

    found = both_ways(engine, tables, request, settings)
    assert {"ks", "log_loss", "lift", "mismatch_rate", "excess_loss"} <= set(
        found.metrics.dropna(subset="value")["metric"]
    )


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("task", ["regression", "multiclass"])
def test_other_tasks(engine, task, tmp_path, request):
    frame = features(logs(3, 4000)).assign(key=lambda rows: rows.index)
    frame["said"], frame["y"] = 3 * frame["a"], 3 * frame["a"] + frame["b"] ** 3
    if task == "multiclass":
        frame[["said", "y"]] = np.digitize(frame[["said", "y"]], [-1, 1])
    settings = {"model": {"task": task, "prediction": "said"}, "labels": {"column": "y"}, "segments": ["plan"]}
    found = both_ways(engine, save(tmp_path, log=frame), request, lambda _: settings)
    assert found.metric("mae" if task == "regression" else "f1")["value"].notna().all()


def test_a_baseline_and_its_windows_fetch_only_groups_and_samples(tmp_path, monkeypatch):
    frame = logs(3, 400_000, flip_from=2, delay=0)
    frame["ts"] = frame["label_ts"] = day(0) + pd.to_timedelta(frame.index // 400_000, unit="D")
    sizes, stream = [], DuckDB.stream

    def counted(self, sql):
        batches = list(stream(self, sql))
        sizes.append(sum(map(len, batches)))
        return iter(batches)

    monkeypatch.setattr(DuckDB, "stream", counted)
    source = {"path": "log.parquet", "timestamp": "ts", "pushdown": True}
    views = evaluate_until(write(tmp_path, frame, source=source, reference=REFERENCE), 3)
    now, reference = frame[between(frame, 2)], frame[~between(frame, 2)]
    assert max(sizes) < 110_000
    assert views.metric("accuracy")["value"].item() == approx((now["label"] == now["prediction"]).mean())
    beyond = ~now["heat"].between(reference["heat"].min(), reference["heat"].max())
    assert views.metric("out_of_range_rate", "heat")["value"].item() == beyond.mean()
    assert views.metric("ks", "heat")["value"].item() < 0.005


def test_rows_that_cannot_be_told_apart_are_streamed(tmp_path, caplog):
    frame = pd.DataFrame({"ts": np.repeat([day(0), day(1), day(2)], 50_000), "x": np.tile([1, 2, 2, 5], 37_500)})
    source = {"path": "log.parquet", "timestamp": "ts", "pushdown": True}
    assert (
        evaluate_until(write(tmp_path, frame, source=source, reference=REFERENCE), 3).metric("mean")["value"].item()
        == 2.5
    )
    assert "set source.id" in caplog.text


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "redshift", "trino", "databricks"])
def test_cloud_dialects_get_sql_that_parses_and_prunes(dialect, tmp_path):
    frame = logs(1, 5).assign(key=1).rename(columns={"a": "order"})
    engine = engines.recording_engine(dialect, frame)
    source = {"conn_id": "c", "table": "ml.log", "timestamp": "ts", "id": "key"}
    log = PredictionLog(engine, load_monitor(write(tmp_path, source=source, labels=LABELS | {"table": "ml.labels"})))
    aggregates = Aggregates(log, Window(day(0), day(1))).labelled_by(day(2))
    aggregates.histograms([Quantity(["order"], edges=np.array([-5e-324, 1]), scale=1, is_probability=True)], ["region"])
    aggregates.level_counts([["plan", "region"]])
    mismatch = DerivedMetric("mismatch", "b", "mismatch_rate", ["b", "heat", "prediction"])
    aggregates.histograms([Quantity(mismatch.inputs, mismatch.formula)])
    fetch_sample(aggregates, ["order"], 1000)
    assert len(engine.statements) == 5
    for sql in engine.statements:
        bounds = [
            one for one in sqlglot.parse_one(sql, dialect).find_all(sqlglot.exp.GTE) if one.left.name.lower() == "ts"
        ]
        assert bounds
        assert all(isinstance(one.left, sqlglot.exp.Column) for one in bounds)


def test_a_pushed_down_window_is_counted_once(tmp_path, monkeypatch):
    source = {"path": "log.parquet", "timestamp": "ts", "pushdown": True}
    evaluate_until(path := write(tmp_path, logs(3, 4000, delay=0), source=source, reference=REFERENCE), 2)
    sent, stream = [], DuckDB.stream
    monkeypatch.setattr(DuckDB, "stream", lambda self, sql: sent.append(sql) or stream(self, sql))
    assert evaluate_until(path, 3).windows["row_count"].tolist() == [4000]
    assert any("VAR_POP" in sql for sql in sent)
    counts = [sql for sql in sent if re.match(r"SELECT (w, )?COUNT\(\*\) (AS t0 )?FROM", sql)]
    assert ["IS NOT NULL" in sql for sql in counts] == [False, True]  # all the rows, and then the labelled ones
