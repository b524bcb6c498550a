"""What opens an incident, what it is called, and what stays quiet. The long simulations are in benchmarks/alarms.py."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import real_data, simulation
from tests.core.incidents.support import incident_list
from tests.support import between, day, evaluate_until, features, logs, write


def test_each_kind_of_change_is_caught_and_named_and_a_trivial_one_is_not():
    detections = simulation.simulate_changes("weekly", seed=100)
    assert detections.pop("none").incidents == 0
    assert detections.pop("trivial").incidents == 0
    assert {change for change, result in detections.items() if not result.is_correct or result.delay > 12} == set()
    assert np.mean([result.incidents for result in detections.values()]) <= 1.3


@pytest.mark.parametrize("background", ["small", "bad_day", "short"])
def test_quiet_logs_stay_nearly_silent(background):
    result = simulation.simulate_quiet(background, seed=100)[simulation.DEFAULT_BUDGET]
    assert result.incidents <= 3
    assert result.alert_share <= 0.1


def test_a_change_opens_one_incident_which_closes_and_hides_no_other(tmp_path):
    frame = features(logs(56, 400))
    frame.loc[between(frame, 30, 46), "heat"] += 8
    frame.loc[between(frame, 35, 38), "b"] *= 2
    frame.loc[between(frame, 41, 43), "heat"] *= 100
    views = evaluate_until(write(tmp_path, frame), 56)
    assert incident_list(views) == [("feature", "heat", 30), ("feature", "b", 35), ("data_fault", "heat", 41)]
    assert (views.incidents["closed_window"] <= [day(52), day(41), day(45)]).all()
    assert "multiplied by 100" in views.incidents["summary"][2]
    assert views.decisions["action"].tolist()[12:16] == ["investigate", "fix_data", "fix_data", "investigate"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda rows: rows.assign(heat=(rows["heat"] - 32) / 1.8),
            "heat fell from about 60 to 1[56] on 5 February 2025; it fits Fahrenheit to Celsius",
        ),
        (lambda rows: rows.assign(heat=rows["heat"] / 2), "heat fell.*scaled by 0.[45]"),
        (lambda rows: rows.assign(heat=rows["heat"].where(rows.index % 30 > 0, -9999)), "as far out as -9999"),
        (lambda rows: rows.assign(plan="free"), "plan was stuck at free"),
        (lambda rows: rows.assign(plan=rows["plan"].str.upper()), r"new values \(FREE, BASIC, PRO\)"),
        (lambda rows: pd.concat([rows, rows]), "400 to 800.*duplicated"),
        (lambda rows: rows[:150], "400 to 150"),
        (lambda rows: rows[:0], "No rows were logged"),
    ],
    ids=["unit", "scale", "sentinel", "stuck level", "recoded", "doubled", "lost", "stale"],
)
def test_a_broken_feed_is_a_data_fault_told_with_real_values(tmp_path, damage, words):
    frame = features(logs(31, 400))
    views = evaluate_until(
        write(tmp_path, pd.concat([frame[~between(frame, 30)], damage(frame[between(frame, 30)])])), 31
    )
    assert views.incidents["kind"].tolist() == ["data_fault"]
    assert views.incidents["summary"].str.contains(words).tolist() == [True], views.incidents["summary"][0]


def test_late_labels_of_a_past_fault_do_not_call_for_retraining(tmp_path):
    frame = logs(48, 400, delay=9)
    broken = between(frame, 30, 32)
    frame.loc[broken, ["a", "score", "prediction"]] = [np.nan, 0.9, 1]
    views = evaluate_until(write(tmp_path, frame), 48)
    assert incident_list(views) == [("data_fault", "a", 30)]
    assert "retrain" not in set(views.decisions["action"])


def test_a_change_that_outlasts_a_fault_gets_its_own_incident(tmp_path):
    frame = logs(42, 400, flip_from=30)
    frame.loc[between(frame, 30, 32), "a"] = np.nan
    views = evaluate_until(write(tmp_path, frame), 42)
    assert views.incidents["kind"].tolist() == ["data_fault", "concept"]
    assert views.decisions["action"].iloc[-1] == "retrain"


def test_a_constant_column_is_silent_and_then_drift_not_a_fault(tmp_path):
    frame = features(logs(40, 100)).assign(flat=3.0, channel="web")
    frame.loc[between(frame, 37), "flat"] += frame["a"] * 50
    views = evaluate_until(write(tmp_path, frame), 40)
    assert incident_list(views) == [("feature", "flat", 37)]
    assert views.signals.query("column_name in ('flat', 'channel')")["window_start"].min() == day(37)


@pytest.mark.parametrize(
    ("case", "until", "expected"),
    [
        ("bike_year", "2012-11-05", [("2012-10-29", "data_fault")]),
        ("metro_year", "2015-07", [("2014-01-31", "data_fault"), ("2014-08-09", "data_fault")]),
        ("fremont_model", "2020-05", [("2020-03", "concept")]),
    ],
)
def test_known_events_in_public_data_are_found(shared, case, until, expected):
    incidents = real_data.monitor_case(real_data.CASES[case]._replace(until=until), shared("data")).incidents
    assert all(any(f"{i.opened:%F}".startswith(date) and i.kind == kind for i in incidents) for date, kind in expected)
    assert len(incidents) <= 10


@pytest.mark.parametrize("seed", range(6))
def test_a_charts_memory_of_a_fault_is_not_taken_for_concept_drift(tmp_path, seed):
    frame = logs(40, 400, seed)
    frame.loc[between(frame, 29, 34), ["a", "score", "prediction"]] = [np.nan, 0.9, 1]
    views = evaluate_until(write(tmp_path, frame), 40)
    assert "concept" not in set(views.incidents["kind"])
