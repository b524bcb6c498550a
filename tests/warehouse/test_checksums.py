"""What a window's checksums notice, on each engine."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot

from driftloop.config import load_monitor
from driftloop.core.data.windows import Window
from driftloop.pipeline.sources import Sources
from driftloop.warehouse.checksums import ChecksumColumns, same_rows, window_checksums
from tests import engines, postgres
from tests.support import LABELS, day, write
from tests.warehouse.support import open_log, without_zones

LOG = pd.DataFrame({"key": [1, 2, 3], "ts": day(0), "x": [0.1, 0.2, None], "prediction": 1})
# The second prediction's label is delivered twice, and the third's comes after day 5.
OUTCOMES = pd.DataFrame({"key": [1, 2, 2, 3], "label": [1, 0, 1, 1], "label_ts": [day(1), day(1), day(2), day(9)]})
WINDOWS = [Window(day(0), day(1)), Window(day(1), day(2))]

ROWS = pd.DataFrame(
    {
        "ts": [day(0), day(0), day(0.5), day(0.5), day(0.5)],
        "x": [1.0, 2.0, np.inf, 1.7e308, 1.7e308],
        "y": [3.0, 4.0, 5.0, 6.0, None],
        "z": [7.0, 8.0, 9.0, None, 1.0],
        "plan": ["free", "paid", None, "free", "free"],
        "flag": [True, False, True, True, True],
        "label": [0, 1, 1, 0, 0],
    }
)
COLUMNS = ChecksumColumns(summed=["x", "plan"], watched=["x", "y", "z", "plan", "flag"], with_label=["x"])
LABELLED = {"model": {"task": "binary", "prediction": "flag"}, "labels": {"column": "label"}}
REWRITES = {
    "a number beside an infinity": {"x": [1.5, 2.0, np.inf, 1.7e308, 1.7e308]},
    "a text": {"plan": ["free", "gold", None, "free", "free"]},
    "a boolean": {"flag": [True, True, True, True, True]},
    "two rows' values": {"z": [8.0, 7.0, 9.0, None, 1.0]},
    "two columns": {"y": ROWS["z"], "z": ROWS["y"]},
    "a value and the NULL beside it": {"y": [3.0, 4.0, 5.0, None, None], "z": [7.0, 8.0, 9.0, 6.0, 1.0]},
}


@pytest.mark.parametrize(("task", "label_totals"), [("binary", "0:1;1:2"), ("regression", "0:3,2")])
def test_rows_count_once_and_labels_count_once_they_have_arrived(task, label_totals, tmp_path):
    """Earlier versions stored these totals, so their text must not change."""
    settings = {"model": {"task": task, "prediction": "prediction"}, "labels": LABELS | {"path": "outcomes.parquet"}}
    with open_log(tmp_path, {"log": LOG, "outcomes": OUTCOMES}, {"id": "key"}, **settings) as log:
        checksums = window_checksums(log, WINDOWS, day(5), ChecksumColumns(["x", "absent"]))
    assert [(each.rows.totals, each.labels.totals) for each in checksums] == [("3,0.3", label_totals), ("0,0", "")]
    assert [(each.rows.count, each.labels.count) for each in checksums] == [(3, 3), (0, 0)]


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "clickhouse"])
def checksums_of(request, tmp_path, monkeypatch):
    """Loads each of some frames as a table, and gives its first day's checksums."""

    def load(frames):
        if request.param == "postgres":
            url = request.getfixturevalue("postgres")
            for name, frame in frames.items():
                postgres.load(url, name, frame)
            return url, ""
        if request.param == "sqlite":
            with closing(sqlite3.connect(tmp_path / "log.sqlite")) as connection:
                for name, frame in frames.items():
                    without_zones(frame).to_sql(name, connection, index=False)
            return f"sqlite:///{tmp_path}/log.sqlite", ""
        for name, frame in frames.items():
            frame.to_parquet(tmp_path / f"{name}.parquet", index=False, coerce_timestamps="us")
        return engines.load(request.param, {name: tmp_path / f"{name}.parquet" for name in frames}, request)

    def checksums(frames, columns):
        url, prefix = load({f"log{number}": frame for number, frame in enumerate(frames)})
        monkeypatch.setenv("WAREHOUSE", url)
        for number in range(len(frames)):
            source = {"url_env": "WAREHOUSE", "table": f"{prefix}log{number}", "timestamp": "ts"}
            with Sources(load_monitor(write(tmp_path, source=source, **LABELLED))) as sources:
                yield window_checksums(sources.log, WINDOWS, day(5), columns)[0]

    return checksums


def test_any_rewrite_is_noticed_but_not_the_order_of_rows_or_an_unwatched_column(checksums_of):
    reordered, relabelled = ROWS[::-1].assign(unwatched=1), ROWS.assign(label=[1, 0, 1, 0, 0])
    frames = [ROWS, reordered, relabelled, *(ROWS.assign(**change) for change in REWRITES.values())]
    first, reordered, relabelled, *rewritten = checksums_of(frames, COLUMNS)
    assert same_rows('{"totals":"5,3,0","settings":"on DuckDB, which sums text"}', first.rows)
    assert sorted(first.rows.slots.values()) == [2, 3]
    assert (reordered.rows.digest, reordered.labels.digest) == (first.rows.digest, first.labels.digest)
    assert relabelled.rows.digest == first.rows.digest
    assert relabelled.labels.digest != first.labels.digest
    assert [name for name, each in zip(REWRITES, rewritten, strict=True) if each.rows.digest == first.rows.digest] == []


@pytest.mark.parametrize("checksums_of", ["duckdb", "sqlite", "postgres"], indirect=True)
def test_a_wide_table_is_within_the_engines_limits(checksums_of):
    names = [f"f{number}" for number in range(1_500)]
    wide = pd.concat([ROWS, pd.DataFrame(1, index=ROWS.index, columns=names, dtype="int16").astype(str)], axis=1)
    before, after = checksums_of([wide, wide.assign(f1499="2")], ChecksumColumns([], names))
    assert before.rows.digest != after.rows.digest


def test_a_nan_hides_no_change_and_a_copy_in_another_format_has_the_same_rows(tmp_path):
    def checksum(path, x):
        table = pa.table({"ts": [day(0)] * 3, "x": [np.nan, 0.1, x]})
        pq.write_table(table, tmp_path / "log.parquet")
        table.to_pandas().to_csv(tmp_path / "log.csv", index=False)
        with Sources(load_monitor(write(tmp_path, source={"path": path, "timestamp": "ts"}))) as sources:
            return window_checksums(sources.log, WINDOWS, day(5), ChecksumColumns(["x"], ["x"]))[0].rows

    stored = str(checksum("log.parquet", 0.2))
    assert same_rows(stored, checksum("log.csv", 0.2))
    assert not same_rows(stored, checksum("log.parquet", 0.3))


@pytest.mark.parametrize("scheme", ["snowflake", "bigquery", "redshift", "trino", "databricks", "mysql"])
def test_the_one_query_parses_in_each_other_dialect(scheme, tmp_path):
    engine = engines.recording_engine(scheme, ROWS)
    monitor = load_monitor(write(tmp_path, source={"url_env": "NONE", "table": "log", "timestamp": "ts"}, **LABELLED))
    window_checksums(Sources(monitor, log_engine=engine).log, WINDOWS, day(5), COLUMNS)
    (statement,) = engine.statements
    hashes = sqlglot.parse_one(statement, scheme).find(sqlglot.exp.Sum)
    assert len({column.name for column in hashes.find_all(sqlglot.exp.Column)}) == 1 + len(COLUMNS.watched)
