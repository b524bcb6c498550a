"""With no setting, no personal value is stored or shown, and the columns that hold them are watched all the same."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import driftloop
from driftloop.config import load_monitor
from driftloop.pipeline import environment
from driftloop.pipeline.context import open_context
from driftloop.pipeline.generated_suite import export_suite
from driftloop.pipeline.scanning import pushdown
from driftloop.report import pages
from driftloop.store.database import Database
from tests.personal_logs import BURST_FROM, DAYS, PERSONAL, personal_logs, personal_monitor, stored_text
from tests.support import between, evaluate_until, run

CHECK = """
def by_person(rows):
    return rows.groupby("last_name")["a"].mean().to_dict() | rows.groupby("owner")["a"].mean().to_dict()
"""


def test_bursts_are_found_and_described_without_the_value_whatever_the_salt(tmp_path, monkeypatch):
    limit = {"metric": "missing_rate", "column": "a", "segment": "owner=ann@clinic.example", "upper": 0.5}
    path = personal_monitor(tmp_path, alarms={"thresholds": [limit]})
    views = evaluate_until(path, DAYS)
    summaries = dict(zip(views.incidents["top_column"], views.incidents["summary"], strict=True))
    assert summaries.keys() == {"email", "phone"}
    assert summaries["email"].startswith("email had values that the reference lacks in 60% of rows")
    assert summaries["phone"].startswith("phone looked the same in about 60% of rows")
    assert set(views.metrics["segment"]) > {"plan=free", "owner=(hidden 1)", "owner=(hidden 2)", "phone=(range 4)"}
    assert views.metric("accuracy", segment="owner=(hidden 1)")["value"].notna().any()
    with closing(Database(environment.store_url())) as database, open_context(load_monitor(path)) as context:
        shown = pages.monitor_page(database, "demo") + json.dumps(export_suite(context))
    assert not PERSONAL.findall(stored_text() + shown)

    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "live"))
    for until in (BURST_FROM + 1, BURST_FROM + 2):
        evaluate_until(path, until, read=False)
    evaluate_until(path, DAYS).assert_same(views)


@pytest.mark.parametrize("pushes_down", [False, True])
def test_personal_values_that_stray_into_ordinary_columns_are_hidden(tmp_path, monkeypatch, pushes_down):
    monkeypatch.setattr(pushdown, "MAX_STREAMED_ROWS", 50)
    frame = personal_logs()[["ts", "a", "plan", "prediction", "label", "label_ts", "owner", "last_name"]].copy()
    frame[["label", "prediction"]] = frame[["label", "prediction"]].astype(str)
    frame["version"], frame["city"] = "9e107d9d372bb6826bd81d3542a419d6", np.where(frame["a"] > 0, "York", "Lagos")
    strays = between(frame, BURST_FROM) & (frame.index % 2 == 0)
    frame.loc[strays, ["plan", "label", "prediction", "version"]] = "jane.doe@clinic.example"
    frame.loc[strays, "city"] = [f"Okafor{number}" for number in range(strays.sum())]
    (tmp_path / "checks.py").write_text(CHECK)
    path = personal_monitor(
        tmp_path,
        frame,
        source={"path": "log.parquet", "timestamp": "ts", "pushdown": pushes_down},
        model={"task": "multiclass", "prediction": "prediction", "version": "version"},
        checks=["checks.py:by_person"],
    )
    views = evaluate_until(path, BURST_FROM + 2)
    assert views.metric("unseen_rate", "plan")["value"].tolist() == [0, 0, 0.5, 0.5]
    assert {"share:York", "share:free", f"share:{frame['version'][0]}"} <= set(views.metrics["metric"])
    assert views.metrics["metric"].str.startswith("custom:by_person:(hidden").any()
    assert not PERSONAL.findall(stored_text())
    assert "hidden #" not in " ".join(views.incidents["summary"])


def test_the_users_suite_sees_raw_values_and_keeps_none(tmp_path, mlflow):
    expectations = [
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "email", "regex": "@clinic"}},
        {"type": "expect_column_max_to_be_between", "kwargs": {"column": "phone", "min_value": 4e9}},
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": expectations}))
    path = personal_monitor(tmp_path, validation={"suite": "suite.json"})
    evaluate_until(path, BURST_FROM - 1, read=False)  # which skips validation
    results = run(path, BURST_FROM).validations.query("suite == 'user'")
    assert results["success"].tolist() == [True, True]
    assert not PERSONAL.findall(stored_text())


def test_compare_hides_them_too():
    frame = personal_logs().drop(columns=["ts", "label_ts"])
    rows = driftloop.compare(frame[:1400], frame[1600:])
    verdicts = rows[rows["metric"] == "verdict"].set_index("column_name")
    assert verdicts.loc[["email", "phone"], "status"].tolist() == ["alert", "alert"]
    assert verdicts.loc["email", "reason"] == "the share of one new level in email rose from 0% to 60%"
    assert not PERSONAL.findall(rows.to_csv(float_format="%f"))
    pd.testing.assert_frame_equal(rows, driftloop.compare(frame[:1400], frame[1600:]))
