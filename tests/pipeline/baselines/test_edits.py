"""An edit to the monitor's file changes what it names, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from driftloop.errors import InputError
from tests.pipeline.test_incidents import answer
from tests.support import between, day, evaluate_until, features, logs, write

SEGMENTS = {"segments": ["region"]}


def in_celsius_from(first, days):
    frame = features(logs(days, 120))
    frame.loc[between(frame, first), "heat"] = (frame["heat"] - 32) / 1.8
    return frame


def standings(views):
    return views.incidents["resolution"].fillna("open").tolist()


def test_labels_for_rows_from_before_an_edit_still_count(tmp_path, monkeypatch):
    frame, results = logs(43, 200, flip_from=33, delay=5), []
    for name, edit in (("unedited", {}), ("edited", SEGMENTS | {"features": ["a", "b"]})):
        monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / name))
        evaluate_until(write(tmp_path, frame), 39, read=False)
        evaluate_until(write(tmp_path, frame, **edit), 41, read=False)
        results.append(evaluate_until(tmp_path / "monitor.yaml", 43))
    unedited, edited = results
    assert edited.decisions["action"].iloc[-1] == "retrain"
    assert edited.decisions["action"].equals(unedited.decisions["action"])
    assert edited.incidents["incident_id"].equals(unedited.incidents["incident_id"])


def test_an_edit_keeps_the_reference_that_an_acceptance_gave(tmp_path):
    frame = in_celsius_from(29, 50)
    path = write(tmp_path, frame)
    answer(path, *evaluate_until(path, 30).incidents["incident_id"], "accepted")
    evaluate_until(path, 45, read=False)
    evaluate_until(path, 46, read=False)
    views = evaluate_until(write(tmp_path, frame, **SEGMENTS), 50)
    assert (views.windows["baseline"].iloc[-1], standings(views)) == (3, ["accepted"])
    assert views.metric("psi", "heat")["value"].iloc[-1] < 0.3


def test_limits_that_were_learnt_after_a_short_reference_stay(tmp_path):
    frame, reference = features(logs(40, 120)), {"start": f"{day(0):%F}", "end": f"{day(7):%F}"}
    evaluate_until(write(tmp_path, frame, reference=reference), 38, read=False)
    views = evaluate_until(write(tmp_path, frame, reference=reference, features=["a", "b"]), 40)
    assert pd.isna(views.windows["reason"].iloc[-1])
    assert "limits are wide" in views.windows["reason"].iloc[0]


def test_a_fault_stays_open_through_an_edit_until_its_column_is_no_longer_watched(tmp_path):
    frame = in_celsius_from(30, 38)
    evaluate_until(write(tmp_path, frame), 32, read=False)
    assert standings(evaluate_until(write(tmp_path, frame, **SEGMENTS), 36)) == ["open"]
    assert standings(evaluate_until(write(tmp_path, frame, features=["a"]), 38)) == ["dismissed"]


def test_an_edit_waits_while_a_column_is_absent(tmp_path, caplog):
    frame = features(logs(40, 120))
    evaluate_until(write(tmp_path, frame), 30, read=False)
    evaluate_until(write(tmp_path, frame.drop(columns="heat")), 32, read=False)
    path = write(tmp_path, frame.drop(columns="heat"), **SEGMENTS)
    views = evaluate_until(path, 36)
    assert (set(views.windows["baseline"]), standings(views)) == ({1}, ["open"])
    assert "the column 'heat' is absent" in caplog.text
    answer(path, *views.incidents["incident_id"], "accepted")
    views = evaluate_until(path, 38)
    assert views.windows[["baseline", "status"]].iloc[-1].tolist() == [2, "ok"]


def test_sound_recent_windows_stand_in_for_a_reference_that_has_expired(tmp_path, caplog):
    frame = in_celsius_from(43, 50)
    evaluate_until(write(tmp_path, frame), 46, read=False)
    views = evaluate_until(write(tmp_path, frame[between(frame, 27.9)], **SEGMENTS), 50)
    assert "those from 3 February 2025 to 17 February 2025 stand in" in caplog.text
    assert (views.windows["baseline"].iloc[-1], standings(views)) == (2, ["open"])


def test_expected_performance_outlives_the_rows_that_it_was_learnt_from(tmp_path, monkeypatch):
    frame, estimates = logs(46, 150), []
    chance = expit(1.5 * frame["a"] + 1.5 * frame["b"] + 2 * (frame["heat"] > 65))  # the estimator must learn heat
    frame["label"] = (np.random.default_rng(1).random(len(frame)) < chance).astype(int)
    for name, edit in (("unedited", {}), ("edited", SEGMENTS | {"bins": 6})):
        monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / name))
        evaluate_until(write(tmp_path, frame), 43, read=False)
        path = write(tmp_path, frame[between(frame, 27.9)], **edit)
        evaluate_until(path, 44, read=False)
        views = evaluate_until(path, 46)
        estimates.append(views.metric("estimated_accuracy")["value"].iloc[-3:].tolist())
    assert views.windows["baseline"].iloc[-1] == 2
    assert estimates[1] == pytest.approx(estimates[0])


def test_with_nothing_to_stand_in_the_old_baseline_carries_on_if_it_can(tmp_path, caplog):
    frame = features(logs(34, 120))
    evaluate_until(write(tmp_path, frame), 30, read=False)
    surviving = frame[between(frame, 27.9)]
    views = evaluate_until(write(tmp_path, surviving, **SEGMENTS), 32)
    assert views.windows[["baseline", "status"]].to_numpy().tolist() == [[1, "ok"]] * 4
    assert "the edit cannot take effect yet" in caplog.text
    with pytest.raises(InputError, match=r"no longer hold the reference's rows.*or undo the edit"):
        evaluate_until(write(tmp_path, surviving, window="12h"), 34)


def test_a_reference_of_which_only_scraps_are_left_is_refused(tmp_path):
    frame = features(logs(30, 120))
    with pytest.raises(InputError, match="hold only 12 rows of it"):
        evaluate_until(write(tmp_path, frame[between(frame, 27.9)]), 30)


def test_editing_the_reference_does_change_it(tmp_path):
    frame = features(logs(46, 120))
    frame.loc[between(frame, 28), "a"] += 1
    evaluate_until(write(tmp_path, frame), 44, read=False)
    views = evaluate_until(write(tmp_path, frame, reference={"start": f"{day(28):%F}", "end": f"{day(44):%F}"}), 46)
    assert np.array_equal(views.metric("psi", "a")["value"].iloc[-3:] > 0.4, [True, False, False])


def test_a_mute_on_an_added_feature_does_not_stop_earlier_windows_from_being_mended(tmp_path):
    frame = in_celsius_from(29, 33)
    evaluate_until(write(tmp_path, frame, features=["heat"]), 31, read=False)
    edit = {"features": ["heat", "a"], "alarms": {"mute": [{"column": "a", "reason": "new"}]}}
    assert standings(evaluate_until(write(tmp_path, features(logs(33, 120)), **edit), 33)) == ["withdrawn"]


def test_restating_further_back_each_time_moves_every_window_whole(tmp_path):
    frame = features(logs(34, 60))
    evaluate_until(write(tmp_path, frame), 34, read=False)
    path = write(tmp_path, frame, **SEGMENTS)
    evaluate_until(path, 34, read=False, restate_from=day(32))
    windows = evaluate_until(path, 34, restate_from=day(28)).windows
    assert windows[["baseline", "row_count"]].to_numpy().tolist() == [[2, 60]] * 6
