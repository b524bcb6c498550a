"""What is learnt, how faults follow one another, and how a run carries on."""

import numpy as np
import pytest
from msgspec import structs

from driftloop.core.statistics.forms.reader import Relations
from driftloop.store import codec
from tests.core.faults.support import Feed, both, change, overwrite, shuffle, some
from tests.support import between, day, evaluate_until, features, logs, write

CENTS = change("price", lambda prices: prices * 100)
NULLS = overwrite("age", np.nan, 0.3)


def test_a_lasting_fault_is_never_learnt_and_ends_when_mended_in_another_season():
    feed = Feed()
    for number in range(60):
        season = change("price", lambda prices, factor=1.02**number: (prices * factor).round(2))
        (fault,) = feed.day(both(season, CENTS))
        if number == 58:
            feed.restart()
    assert (fault.check, fault.rows.start, fault.rows.end) == ("units", day(28), day(88))
    assert feed.found(season, days=2) == [[]] * 2


def test_a_few_nulls_are_a_fault_only_if_they_last_and_then_from_their_first_window():
    feed, few_nulls = Feed(), overwrite("heat", np.nan, 0.1)
    assert feed.found(few_nulls) == [[]]
    (fault,) = feed.day(few_nulls)
    assert (fault.check, fault.rows.start, fault.rows.end) == ("nulls", day(28), day(30))


def test_a_second_breakage_of_a_column_is_a_second_fault():
    feed = Feed()
    feed.found(CENTS, days=3)
    assert feed.found(both(CENTS, overwrite("price", np.nan, 0.3))) == [[("units", "price"), ("nulls", "price")]]
    assert feed.found(overwrite("price", 1999, 1)) == [[("units", "price"), ("stuck", "price")]]


def test_a_feed_that_breaks_at_noon_keeps_the_name_that_it_first_got():
    feed = Feed()
    (first,) = feed.found(change("age", lambda ages: ages.mask(ages.index >= 150, ages * 2.204623)))
    assert len(first) == 1
    assert feed.found(change("age", lambda ages: ages * 2.204623), days=3) == [first] * 3


def test_a_frozen_value_that_changes_is_still_the_same_fault():
    feed = Feed()
    feed.day(overwrite("heat", 61.5, 1))
    (fault,) = feed.day(overwrite("heat", 48.5, 1))
    assert (fault.check, fault.rows.start) == ("stuck", day(28))


def test_a_broken_feature_explains_the_outputs_only_if_the_model_rests_on_it():
    assert Feed().found(both(overwrite("heat", 1e4, 1), NULLS)) == [[("nulls", "age"), ("stuck", "heat")]]
    assert Feed().found(both(NULLS, shuffle("score", "prediction"))) == [[("nulls", "age"), ("shuffled", "score")]]


def test_a_column_that_is_reported_as_absent_is_not_reported_again():
    assert Feed().found(lambda frame: frame.drop(columns="age"), schema_breaks={"age"}) == [[]]


def test_what_was_not_raised_is_learnt_and_a_muted_window_is_not():
    feed = Feed()
    for _ in range(2):
        feed.day(NULLS, learns=False)
    assert feed.found(NULLS, learns=False) == [[("nulls", "age")]]
    feed.checker.learn([])
    feed.day(NULLS, learns=False)
    feed.checker.learn([])
    assert feed.found(NULLS) == [[]]


@pytest.mark.parametrize(
    "damage",
    [CENTS, NULLS, change("price", np.round), change("city", lambda names: names.str.lower()), overwrite("age", 0, 1)],
)
def test_an_accepted_fault_is_normal_and_so_is_the_way_back(damage):
    feed = Feed()
    (fault,) = feed.day(damage)
    feed.checker.accept(fault)
    feed.restart()
    assert feed.found(damage, days=3) + feed.found(days=2) == [[]] * 5


def test_the_way_back_from_an_accepted_unit_is_normal_long_after():
    feed = Feed()
    feed.checker.accept(*feed.day(CENTS))
    feed.found(CENTS, days=57)
    assert feed.found(days=3) == [[]] * 3


def test_a_worse_fault_than_the_accepted_one_is_reported():
    feed = Feed()
    feed.checker.accept(*feed.day(NULLS))
    assert feed.found(overwrite("age", np.nan, 0.9)) == [[("nulls", "age")]]


def test_resuming_after_every_window_gives_what_one_run_does():
    def canary(frame):
        return frame.assign(version=np.where(some(frame, 0.8), "2", "1"))

    days = [CENTS, both(CENTS, NULLS), lambda frame: frame[:0], NULLS, canary, shuffle("country"), canary, CENTS]
    long_run, resumed = Feed(), Feed()
    for damage in days:
        resumed.restart()
        assert resumed.day(damage) == long_run.day(damage)
        assert codec.encode(resumed.checker.state) == codec.encode(long_run.checker.state)


def test_a_new_baseline_keeps_the_open_faults_and_the_recent_windows():
    feed = Feed()
    half_missing = overwrite("items", np.nan, 0.5)
    for _ in range(2):
        feed.day(half_missing, learns=False)
        feed.checker.learn([])
    feed.day(CENTS)
    feed.restart(structs.replace(feed.baseline, start=day(31)))
    (fault,) = feed.day(both(CENTS, half_missing))
    assert (fault.column, fault.rows.start) == ("price", day(30))


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda frame: frame, []),
        (NULLS, [("nulls", "age")]),
        (CENTS, [("units", "price")]),
        (overwrite("heat", 0, 0.7), [("stuck", "heat")]),
        (change("plan", lambda names: names.str.upper()), [("recoded", "plan")]),
    ],
)
def test_the_first_window_is_checked_against_a_table_or_a_baseline_without_forms(damage, expected):
    assert Feed("table").found(damage) == [expected]
    feed = Feed()
    feed.restart(structs.replace(feed.baseline, forms=[], relations=Relations(), start=day(27)))
    assert feed.found(damage, has_form=False) == [expected]


def test_columns_that_are_constant_in_a_window_are_not_stuck_against_a_table():
    assert Feed("table").found(days=8) == [[]] * 8


def test_catching_up_equals_running_live_through_the_store(tmp_path):
    frame = features(logs(36, 100))
    frame.loc[between(frame, 30, 34), "heat"] *= 100
    caught_up = evaluate_until(write(tmp_path / "once", frame, name="once"), 36)
    path = write(tmp_path / "live", frame, name="live")
    for until in (31, 33, 36):
        live = evaluate_until(path, until)
    assert live.incidents["summary"].tolist() == caught_up.incidents["summary"].tolist()
    assert live.windows["status"].tolist() == caught_up.windows["status"].tolist()
    assert live.incidents["kind"].tolist() == ["data_fault"]


def test_a_model_that_logs_no_score_and_predicts_one_class_has_stopped_following_its_features(tmp_path):
    frame = logs(29, 300).drop(columns=["score", "label", "label_ts"])
    frame.loc[between(frame, 28), "prediction"] = 0
    incidents = evaluate_until(
        write(tmp_path, frame, model={"task": "binary", "prediction": "prediction"}), 29
    ).incidents
    assert incidents[["kind", "top_column"]].to_numpy().tolist() == [["data_fault", "prediction"]]
