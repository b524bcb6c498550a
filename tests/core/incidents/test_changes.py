"""What alarms, what it is called, and what stays quiet. The long simulations are in benchmarks/alarms.py."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from benchmarks import alarms as benchmark
from benchmarks import real_data, replay
from driftloop.core.alarms.limits import Limits
from driftloop.errors import InputError
from tests.support import START, between, day, features, judge, logs, write


def story(views):
    """Each incident's kind, top column, and first day."""
    return [(row.kind, row.top_column, (row.opened_window - START).days) for row in views.incidents.itertuples()]


def test_each_kind_of_change_is_caught_and_named():
    found = benchmark.changed("weekly", seed=100)
    found.pop("trivial")
    assert {change for change, (delay, _, right) in found.items() if not right or delay > 12} == set()
    assert np.mean([incidents for _, incidents, _ in found.values()]) <= 1.3


@pytest.mark.parametrize("background", ["small", "bad_day", "short"])
def test_quiet_logs_stay_nearly_silent(background):
    incidents, _, alerts, windows = benchmark.quiet(background, seed=100)[4]
    assert incidents <= 3
    assert alerts <= 0.1 * windows


@pytest.mark.parametrize("mean", [0.05, 0.5, 3, 40])
def test_limits_for_small_counts_keep_their_tail_probability(mean):
    limits = Limits(np.array([mean]), np.array([mean**0.5]), np.array([mean**-0.5]), np.ones(1))
    assert limits.standardise(limits.bound(4)) == approx(4, abs=1e-3)
    assert stats.poisson.sf(limits.bound(4), mean) < 4 * stats.norm.sf(4)


def test_a_weekend_pattern_is_learnt_and_the_same_shift_on_a_tuesday_is_caught(tmp_path):
    frame = features(logs(46, 400))
    frame["a"] += 0.8 * ((frame["ts"].dt.day_of_week >= 5) | between(frame, 43, 44))
    assert story(judge(write(tmp_path, frame), 46)) == [("feature", "a", 43)]


def test_a_daily_cycle_in_hourly_windows_is_learnt(tmp_path):
    frame = logs(10, 2400)[["ts", "a"]]
    frame["a"] += np.sin(frame["ts"].dt.hour * np.pi / 12) + 1.5 * (frame["ts"] >= day(9.5))
    views = judge(write(tmp_path, frame, window="1h", reference={"start": f"{START:%F}", "end": f"{day(8):%F}"}), 10)
    assert views.incidents["opened_window"].tolist() == [day(9.5)]


def test_a_change_opens_one_incident_which_closes_and_hides_no_other(tmp_path):
    frame = features(logs(56, 400))
    frame.loc[between(frame, 30, 46), "heat"] += 8
    frame.loc[between(frame, 35, 38), "b"] *= 2
    frame.loc[between(frame, 41, 43), "heat"] *= 100
    views = judge(write(tmp_path, frame), 56)
    assert story(views) == [("feature", "heat", 30), ("feature", "b", 35), ("data_fault", "heat", 41)]
    assert (views.incidents["closed_window"] <= [day(52), day(41), day(45)]).all()
    assert "multiplied by 100" in views.incidents["summary"][2]
    assert views.decisions["action"].tolist()[12:16] == ["investigate", "fix_data", "fix_data", "investigate"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda day_: day_.assign(heat=(day_["heat"] - 32) / 1.8),
            "heat fell from about 60 to 1[56] on 5 February 2025; it fits Fahrenheit to Celsius",
        ),
        (lambda day_: day_.assign(heat=day_["heat"] / 2), "heat fell.*scaled by 0.[45]"),
        (lambda day_: day_.assign(heat=day_["heat"].where(day_.index % 30 > 0, -9999)), "as far out as -9999"),
        (lambda day_: day_.assign(plan="free"), "plan was stuck at free"),
        (lambda day_: day_.assign(plan=day_["plan"].str.upper()), r"new values \(FREE, BASIC, PRO\)"),
        (lambda day_: pd.concat([day_, day_]), "400 to 800.*duplicated"),
        (lambda day_: day_[:150], "400 to 150"),
        (lambda day_: day_[:0], "No rows were logged"),
    ],
    ids=["unit", "scale", "sentinel", "stuck level", "recoded", "doubled", "lost", "stale"],
)
def test_a_broken_feed_is_a_data_fault_told_with_real_values(tmp_path, damage, words):
    frame = features(logs(31, 400))
    views = judge(write(tmp_path, pd.concat([frame[~between(frame, 30)], damage(frame[between(frame, 30)])])), 31)
    assert views.incidents["kind"].tolist() == ["data_fault"]
    assert views.incidents["summary"].str.contains(words).tolist() == [True], views.incidents["summary"][0]


def test_late_labels_of_a_past_fault_do_not_call_for_retraining(tmp_path):
    frame = logs(48, 400, delay=9)
    broken = between(frame, 30, 32)
    frame.loc[broken, ["a", "score", "prediction"]] = [np.nan, 0.9, 1]
    views = judge(write(tmp_path, frame), 48)
    assert story(views) == [("data_fault", "a", 30)]
    assert "retrain" not in set(views.decisions["action"])


def test_a_change_that_outlasts_a_fault_gets_its_own_incident(tmp_path):
    frame = logs(42, 400, flip_from=30)
    frame.loc[between(frame, 30, 32), "a"] = np.nan
    views = judge(write(tmp_path, frame), 42)
    assert views.incidents["kind"].tolist() == ["data_fault", "concept"]
    assert views.decisions["action"].iloc[-1] == "retrain"


def test_a_constant_column_is_silent_and_then_drift_not_a_fault(tmp_path):
    frame = features(logs(40, 100)).assign(flat=3.0, channel="web")
    frame.loc[between(frame, 37), "flat"] += frame["a"] * 50
    views = judge(write(tmp_path, frame), 40)
    assert story(views) == [("feature", "flat", 37)]
    assert views.signals.query("column_name in ('flat', 'channel')")["window_start"].min() == day(37)


def test_a_bad_day_in_the_reference_does_not_blunt_the_limits(tmp_path):
    frame = features(logs(31, 1000))
    frame.loc[between(frame, 10, 11), "a"] += 1e6
    frame.loc[between(frame, 30), "a"] += 0.3
    assert story(judge(write(tmp_path, frame), 31)) == [("feature", "a", 30)]


def test_a_training_table_gives_wide_limits_that_say_so_and_tighten(tmp_path):
    frame = logs(45, 500, flip_from=40)
    logs(10, 500, seed=1)[["a", "b", "heat", "plan", "region", "label"]].to_csv(tmp_path / "training.csv", index=False)
    views = judge(write(tmp_path, frame, reference="training.csv"), 45)
    widths = views.metric("rank_mean", "a").eval("upper_limit - lower_limit")
    assert widths.iloc[0] > 2 * widths.iloc[30]
    assert "limits are wide" in views.windows["reason"][2]
    assert [kind for kind, _, _ in story(views)] == ["concept"]


def test_muted_windows_raise_nothing_and_are_not_called_ok(tmp_path):
    frame = features(logs(35, 400))
    frame.loc[between(frame, 30, 32), "a"] += 2
    views = judge(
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
    views = judge(write(tmp_path, frame, alarms={"thresholds": thresholds}), 32)
    assert set(views.signals.query("status == 'alert'")["metric"]) == {"arrived_accuracy", "psi"}
    with pytest.raises(InputError, match="Did you mean 'psi'"):
        judge(write(tmp_path, frame, alarms={"thresholds": [{"metric": "pssi", "upper": 1}]}), 33)


@pytest.mark.parametrize(
    "alarms", [{}, {"limits": "textbook", "rules": "nelson", "charts": ["ewma", "cusum", "moving_average"]}]
)
def test_single_points_that_fall_signal_downwards(tmp_path, alarms):
    frame = pd.DataFrame(
        {"ts": pd.date_range(START, periods=100), "x": np.random.default_rng(0).normal(np.repeat([8, 2], 50))}
    )
    views = judge(
        write(tmp_path, frame, alarms=alarms, reference={"start": f"{START:%F}", "end": f"{day(50):%F}"}), 100
    )
    signals = views.signals.query("metric == 'mean' and rule.str.startswith('we')")
    assert set(signals["rule"]) == {"we1", "we2", "we3", "we4"}
    assert set(signals["direction"]) == {"down"}
    assert signals["center"].to_numpy() == approx(8, abs=0.5)
    assert views.incidents["opened_window"][0] <= day(53)


def test_textbook_limits_are_those_of_the_xbar_s_and_p_charts(tmp_path):
    frame = features(logs(29, 100))
    views = judge(write(tmp_path, frame, alarms={"limits": "textbook"}), 29)
    reference = frame[~between(frame, 28)]
    mean_sd, share = reference.groupby(reference["ts"].dt.date)["a"].std().mean(), (reference["plan"] == "pro").mean()
    found = [views.metric(*key)["upper_limit"].item() for key in (("mean", "a"), ("std", "a"), ("share:pro", "plan"))]
    a3, b4 = 0.3008, 1.2135  # for samples of 100
    assert found == approx(
        [reference["a"].mean() + a3 * mean_sd, b4 * mean_sd, share + 0.3 * (share * (1 - share)) ** 0.5], rel=1e-3
    )


@pytest.mark.parametrize(
    ("case", "until", "expected"),
    [
        ("bike, a year of reference", "2012-11-05", [("2012-10-29", "data_fault")]),
        ("metro, a year of reference", "2015-07", [("2014-01-31", "data_fault"), ("2014-08-09", "data_fault")]),
        ("fremont, with a model", "2020-05", [("2020-03", "concept")]),
    ],
)
def test_known_events_in_public_data_are_found(shared, tmp_path, case, until, expected):
    log, *rest = next(found[1:] for found in real_data.cases(shared("data")) if found[0] == case)
    monitor, observed = real_data.observe(tmp_path, log[log["ts"] < until], *rest)
    incidents = replay.judge(monitor, *observed)[0]
    assert all(any(f"{i.opened:%F}".startswith(date) and i.kind == kind for i in incidents) for date, kind in expected)
    assert len(incidents) <= 10


@pytest.mark.parametrize("seed", range(6))
def test_a_charts_memory_of_a_fault_is_not_taken_for_concept_drift(tmp_path, seed):
    frame = logs(40, 400, seed)
    frame.loc[between(frame, 29, 34), ["a", "score", "prediction"]] = [np.nan, 0.9, 1]
    views = judge(write(tmp_path, frame), 40)
    assert "concept" not in set(views.incidents["kind"])
