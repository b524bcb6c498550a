"""The limits that a monitor learns from its logs, and the settings that change them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from driftloop.errors import InputError
from tests.core.incidents.support import incident_list
from tests.support import START, between, day, evaluate_until, features, logs, write


def test_a_weekend_pattern_is_learnt_and_the_same_shift_on_a_tuesday_is_caught(tmp_path):
    frame = features(logs(46, 400))
    frame["a"] += 0.8 * ((frame["ts"].dt.day_of_week >= 5) | between(frame, 43, 44))
    assert incident_list(evaluate_until(write(tmp_path, frame), 46)) == [("feature", "a", 43)]


def test_a_daily_cycle_in_hourly_windows_is_learnt(tmp_path):
    frame = logs(10, 2400)[["ts", "a"]]
    frame["a"] += np.sin(frame["ts"].dt.hour * np.pi / 12) + 1.5 * (frame["ts"] >= day(9.5))
    views = evaluate_until(
        write(tmp_path, frame, window="1h", reference={"start": f"{START:%F}", "end": f"{day(8):%F}"}), 10
    )
    assert views.incidents["opened_window"].tolist() == [day(9.5)]


def test_a_bad_day_in_the_reference_does_not_blunt_the_limits(tmp_path):
    frame = features(logs(31, 1000))
    frame.loc[between(frame, 10, 11), "a"] += 1e6
    frame.loc[between(frame, 30), "a"] += 0.3
    assert incident_list(evaluate_until(write(tmp_path, frame), 31)) == [("feature", "a", 30)]


def test_a_training_table_gives_wide_limits_that_say_so_and_tighten(tmp_path):
    frame = logs(45, 500, flip_from=40)
    logs(10, 500, seed=1)[["a", "b", "heat", "plan", "region", "label"]].to_csv(tmp_path / "training.csv", index=False)
    views = evaluate_until(write(tmp_path, frame, reference="training.csv"), 45)
    widths = views.metric("rank_mean", "a").eval("upper_limit - lower_limit")
    assert widths.iloc[0] > 2 * widths.iloc[30]
    assert "limits are wide" in views.windows["reason"][2]
    assert [kind for kind, _, _ in incident_list(views)] == ["concept"]


def test_muted_windows_raise_nothing_and_are_not_called_ok(tmp_path):
    frame = features(logs(35, 400))
    frame.loc[between(frame, 30, 32), "a"] += 2
    views = evaluate_until(
        write(
            tmp_path, frame, alarms={"mute": [{"start": f"{day(30):%F}", "end": f"{day(32):%F}", "reason": "a sale"}]}
        ),
        35,
    )
    assert views.incidents.empty
    assert views.windows[["status", "reason"]].to_numpy().tolist()[2:4] == [["not_evaluated", "muted: a sale"]] * 2


def test_a_threshold_replaces_a_limit_on_any_metric(tmp_path):
    frame = logs(32, 400)
    frame.loc[between(frame, 29), "heat"] = frame["heat"].mask(frame.index % 4 == 0)
    thresholds = [
        {"metric": "missing_rate", "upper": 0.5},
        {"metric": "accuracy", "lower": 0.95},
        {"column": "b", "metric": "psi", "upper": 1e-9},
    ]
    views = evaluate_until(write(tmp_path, frame, alarms={"thresholds": thresholds}), 32)
    assert set(views.signals.query("status == 'alert'")["metric"]) == {"arrived_accuracy", "psi"}
    with pytest.raises(InputError, match="Did you mean 'psi'"):
        evaluate_until(write(tmp_path, frame, alarms={"thresholds": [{"metric": "pssi", "upper": 1}]}), 33)


@pytest.mark.parametrize(
    "alarms", [{}, {"limits": "textbook", "rules": "nelson", "charts": ["ewma", "cusum", "moving_average"]}]
)
def test_single_points_that_fall_signal_downwards(tmp_path, alarms):
    frame = pd.DataFrame(
        {"ts": pd.date_range(START, periods=100), "x": np.random.default_rng(0).normal(np.repeat([8, 2], 50))}
    )
    views = evaluate_until(
        write(tmp_path, frame, alarms=alarms, reference={"start": f"{START:%F}", "end": f"{day(50):%F}"}), 100
    )
    signals = views.signals.query("metric == 'mean' and rule.str.startswith('we')")
    assert set(signals["rule"]) == {"we1", "we2", "we3", "we4"}
    assert set(signals["direction"]) == {"down"}
    assert signals["center"].to_numpy() == approx(8, abs=0.5)
    assert views.incidents["opened_window"][0] <= day(53)


def test_textbook_limits_are_those_of_the_xbar_s_and_p_charts(tmp_path):
    frame = features(logs(29, 100))
    views = evaluate_until(write(tmp_path, frame, alarms={"limits": "textbook"}), 29)
    reference = frame[~between(frame, 28)]
    mean_sd, share = reference.groupby(reference["ts"].dt.date)["a"].std().mean(), (reference["plan"] == "pro").mean()
    upper_limits = [
        views.metric(*key)["upper_limit"].item() for key in (("mean", "a"), ("std", "a"), ("share:pro", "plan"))
    ]
    a3, b4 = 0.3008, 1.2135  # for samples of 100
    assert upper_limits == approx(
        [reference["a"].mean() + a3 * mean_sd, b4 * mean_sd, share + 0.3 * (share * (1 - share)) ** 0.5], rel=1e-3
    )
