"""What opens an incident, what it is called, and what stays quiet. The long simulations are in benchmarks/alarms.py."""

import numpy as np
import pytest

from benchmarks import simulation
from driftloop.errors import InputError
from tests.core.incidents.support import incident_list
from tests.support import between, day, evaluate_until, features, logs, write


@pytest.mark.slow
def test_each_kind_of_change_is_caught_and_named_and_a_trivial_one_is_not():
    detections = simulation.simulate_changes("weekly", seed=100)
    assert detections.pop("none").incidents == 0
    assert detections.pop("trivial").incidents == 0
    assert detections.pop("storm").is_correct
    assert {change for change, result in detections.items() if not result.is_correct or result.delay > 12} == set()
    assert np.mean([result.incidents for result in detections.values()]) <= 1.3


@pytest.mark.slow
@pytest.mark.parametrize("background", ["small", "bad_day", "short"])
def test_quiet_logs_stay_nearly_silent(background):
    result = simulation.simulate_quiet(background, seed=100)[simulation.DEFAULT_BUDGET]
    assert result.incidents <= 3
    assert result.alert_share <= 0.1


def test_a_change_that_passes_recovers_and_an_open_notice_hides_no_fault(tmp_path):
    frame = features(logs(46, 400))
    frame.loc[between(frame, 30, 33), "b"] += 1
    frame.loc[between(frame, 37), "heat"] += 8
    frame.loc[between(frame, 39, 41), "heat"] *= 100
    views = evaluate_until(write(tmp_path, frame), 46)
    assert incident_list(views) == [("feature", "b", 30), ("feature", "heat", 37), ("data_fault", "heat", 39)]
    assert views.incidents["severity"].tolist() == ["notice", "notice", "page"]
    assert views.incidents["resolution"].tolist() == ["recovered", "settled", "recovered"]
    assert views.windows["status"].tolist()[9:14] == ["warning", "warning", "alert", "alert", "warning"]
    assert views.decisions["action"].tolist()[10:14] == ["investigate", "fix_data", "fix_data", "investigate"]


@pytest.fixture
def lasting_rise():
    frame = features(logs(50, 400))
    frame.loc[between(frame, 31), "heat"] += 6
    return frame


def test_a_harmless_change_settles_while_the_reference_still_shows_it(tmp_path, lasting_rise):
    views = evaluate_until(write(tmp_path, lasting_rise), 50)
    (notice,) = views.incidents.itertuples()
    assert (notice.severity, notice.resolution, notice.closed_window) == ("notice", "settled", day(38))
    assert "alert" not in set(views.windows["status"])
    assert views.windows["status"].iloc[-1] == "ok"
    last = views.signals[views.signals["window_start"] == day(49)].query("column_name == 'heat' and metric == 'mean'")
    assert {"we1", "we2", "we3", "we4"} <= set(last["rule"])
    assert last["center"].to_numpy() == pytest.approx(60, abs=0.3)


def test_a_kind_in_page_on_pages_until_it_settles(tmp_path, lasting_rise):
    views = evaluate_until(write(tmp_path, lasting_rise, alarms={"page_on": ["feature"]}), 50)
    assert views.incidents[["severity", "resolution"]].to_numpy().tolist() == [["page", "settled"]]
    assert views.windows.query("status == 'alert'")["window_start"].tolist() == [day(each) for each in range(31, 38)]


@pytest.mark.parametrize("first_day", [34, 44], ids=["while it is open", "after it has settled"])
def test_a_reversal_is_news_and_leaves_the_rise_a_rise(tmp_path, lasting_rise, first_day):
    lasting_rise.loc[between(lasting_rise, first_day), "heat"] -= 18
    views = evaluate_until(write(tmp_path, lasting_rise), 50)
    assert incident_list(views) == [("feature", "heat", 31), ("feature", "heat", first_day)]
    rise, fall = views.incidents["summary"]
    assert ("rose" in rise, "fell" in rise, "fell" in fall) == (True, False, True)


def test_a_slow_creep_opens_one_notice(tmp_path):
    frame = features(logs(150, 300))
    frame["heat"] += 0.04 * ((frame["ts"] - day(28)).dt.days).clip(lower=0)
    views = evaluate_until(write(tmp_path, frame), 150)
    of_heat = views.incidents.query("top_column == 'heat'")
    assert of_heat["severity"].tolist() == ["notice"]


def test_seasons_raise_a_few_notices_and_a_jump_is_still_seen(tmp_path):
    frame = features(logs(240, 200))
    frame["heat"] += 15 * np.sin((frame["ts"] - day(14)).dt.days * 2 * np.pi / 365) - 20 * between(frame, 220)
    opened = [first_day for _, _, first_day in incident_list(evaluate_until(write(tmp_path, frame), 240))]
    assert len(opened) <= 4
    assert 220 in opened


def test_a_blip_that_has_passed_twice_is_no_longer_news_unless_it_lasts(tmp_path):
    frame = features(logs(75, 300))
    for first, end in [(30, 31), (40, 41), (50, 51), (60, 61), (70, 75)]:
        frame.loc[between(frame, first, end), "heat"] += 12
    opened = [first_day for _, _, first_day in incident_list(evaluate_until(write(tmp_path, frame), 75))]
    assert opened[:2] == [30, 40]
    assert 71 <= opened[2] <= 73


def test_a_lasting_change_in_traffic_is_a_notice(tmp_path):
    frame = features(logs(42, 400))
    views = evaluate_until(write(tmp_path, frame[~between(frame, 31) | (frame.index % 2 == 0)]), 42)
    assert views.incidents[["kind", "severity", "resolution"]].to_numpy().tolist() == [["feature", "notice", "settled"]]
    assert "it was 200 on 6 February 2025, where about 400" in views.incidents["summary"][0]


@pytest.mark.parametrize("days", [1, 3])
def test_a_storm_is_a_notice_and_no_reason_to_retrain(tmp_path, days):
    frame = logs(46, 400)
    frame.loc[between(frame, 32, 32 + days), "label"] = logs(46, 400, flip_from=0)["label"]
    views = evaluate_until(write(tmp_path, frame), 46)
    assert views.incidents[["kind", "severity", "resolution"]].to_numpy().tolist() == [["label", "notice", "recovered"]]
    assert "retrain" not in set(views.decisions["action"])


def test_a_hurt_model_pages_and_never_settles(tmp_path):
    views = evaluate_until(write(tmp_path, logs(70, 200, flip_from=31)), 70)
    assert incident_list(views) == [("concept", "label", 32)]
    assert set(views.windows["status"][7:]) == {"alert"}
    assert set(views.decisions["action"][7:]) == {"retrain"}


def test_a_muted_window_is_no_sign_that_a_fault_has_ended(tmp_path):
    frame = features(logs(40, 200))
    frame.loc[between(frame, 30), "heat"] = np.nan
    sale = {"start": f"{day(33):%F}", "end": f"{day(37):%F}", "reason": "a sale"}
    views = evaluate_until(write(tmp_path, frame, alarms={"mute": [sale]}), 40)
    assert views.incidents["closed_window"].isna().tolist() == [True]


def test_a_holiday_raises_nothing_but_a_broken_feed(tmp_path):
    frame = features(logs(44, 300))
    presidents_day = between(frame, 42, 43)
    frame.loc[presidents_day, "heat"] += 10
    frame.loc[presidents_day, "a"] = np.nan
    views = evaluate_until(
        write(tmp_path, frame[~presidents_day | (frame.index % 3 == 0)], alarms={"holidays": "US"}), 44
    )
    assert incident_list(views) == [("data_fault", "a", 42)]


def test_a_muted_column_raises_nothing_and_the_others_still_do(tmp_path):
    frame = features(logs(36, 300))
    frame.loc[between(frame, 30), "heat"] += 10
    frame.loc[between(frame, 32), "heat"] = np.nan
    frame.loc[between(frame, 34), "b"] += 1
    path = write(tmp_path, frame, alarms={"mute": [{"column": "Heat", "reason": "a new sensor"}]})
    assert incident_list(evaluate_until(path, 36)) == [("feature", "b", 34)]
    with pytest.raises(InputError, match="Did you mean 'heat'"):
        evaluate_until(write(tmp_path, frame, alarms={"mute": [{"column": "haet", "reason": "a new sensor"}]}), 37)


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


@pytest.mark.parametrize("seed", range(3))
def test_a_charts_memory_of_a_fault_is_not_taken_for_concept_drift(tmp_path, seed):
    frame = logs(40, 400, seed)
    frame.loc[between(frame, 29, 34), ["a", "score", "prediction"]] = [np.nan, 0.9, 1]
    views = evaluate_until(write(tmp_path, frame), 40)
    assert "concept" not in set(views.incidents["kind"])
