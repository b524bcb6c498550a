import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from driftloop.config import load_monitor
from driftloop.pipeline import suite_evidence
from driftloop.pipeline.context import open_context
from driftloop.pipeline.run import run
from tests.quality.support import EXISTS, NOT_NULL, RANGE
from tests.support import Views, between, day, features, logs, write


def suite_results_after_run(path, until):
    with open_context(load_monitor(path)) as context:
        run(replace(context, mlflow=None), day(until))
        views = context.store.views
        return pd.DataFrame(views.rows("suite_results"), columns=views.columns("suite_results"))


def log_with_fault(days=34):
    """Half of `heat` is missing on day 30."""
    frame = features(logs(days, 200))
    frame.loc[between(frame, 30, 31) & (frame.index % 2 == 0), "heat"] = np.nan
    return frame


def test_it_runs_on_the_newest_window_and_where_a_fault_opens(tmp_path, store):
    results = suite_results_after_run(write(tmp_path, log_with_fault()), 34)
    assert results["window_start"].unique().tolist() == [day(30), day(33)]
    (failure,) = results[~results["success"]].to_dict("records")
    assert (failure["window_start"], failure["column_name"], failure["expectation"]) == (day(30), "heat", NOT_NULL)
    assert (failure["sample_size"], failure["unexpected_count"], failure["observed"]) == (200, 100, 0.5)
    assert 0 < failure["tolerance"] < 0.1


def test_the_newest_window_is_not_read_again_and_a_rerun_needs_no_great_expectations(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(suite_evidence, "WindowScanner", None)
    path = write(tmp_path, log_with_fault())
    results = suite_results_after_run(path, 31)
    assert Views(path).incidents["opened_window"].tolist() == [day(30)]
    assert results["window_start"].unique().tolist() == [day(30)]
    monkeypatch.setitem(sys.modules, "driftloop.quality.runner", None)
    pd.testing.assert_frame_equal(suite_results_after_run(path, 31), results)
    assert "could not be run" not in caplog.text


def test_results_go_when_a_windows_rows_change(tmp_path):
    path = write(tmp_path, log_with_fault())
    assert not suite_results_after_run(path, 31)["success"].all()
    write(tmp_path, features(logs(34, 200)).drop(index=30 * 200))  # repaired, and with one row fewer
    assert suite_results_after_run(path, 32)["window_start"].unique().tolist() == [day(31)]


def test_a_failure_of_great_expectations_is_logged_and_changes_nothing(tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("no such metric")

    path = write(tmp_path, log_with_fault())
    suite_results_after_run(path, 34)
    with_evidence = Views(path)
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "failing"))
    monkeypatch.setattr("driftloop.quality.runner.run_suite", fail)
    assert suite_results_after_run(path, 34).empty
    assert "the generated suite could not be run: no such metric" in caplog.text
    Views(path).assert_same(with_evidence, Views.NAMES)


def test_absent_and_retyped_columns_are_explained_and_no_value_is_stored(tmp_path):
    frame = logs(30, 100)
    path = write(tmp_path, frame)
    assert suite_results_after_run(path, 29)["success"].all()
    write(tmp_path, frame.drop(columns="a").assign(heat="private", plan="private"))
    results = suite_results_after_run(path, 30)
    reasons = results[results["window_start"] == day(29)].set_index(["column_name", "expectation"])["reason"]
    assert reasons["a", EXISTS] == "the column is absent"
    assert reasons["heat", RANGE] == "the column's type is str"
    assert "private" not in results.to_csv()


@pytest.mark.parametrize(("until", "fault_is_newest"), [(31, True), (32, False)])
def test_past_the_limit_on_columns_the_one_to_blame_comes_first(tmp_path, monkeypatch, until, fault_is_newest):
    monkeypatch.setattr(suite_evidence, "MAX_COLUMNS", 1)
    results = suite_results_after_run(write(tmp_path, log_with_fault()), until)
    columns = results.groupby("window_start")["column_name"].agg(set).to_dict()
    assert columns == ({day(30): {"heat"}} if fault_is_newest else {day(30): {"heat"}, day(31): {"a"}})
