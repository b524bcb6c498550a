"""Broken labels are a fault, and calm days are not."""

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

from driftloop.core.data.windows import Window
from tests.core.health.support import (
    BINARY,
    NO_MODEL,
    REGRESSION,
    episodes,
    measure,
    names,
    rare_logs,
    regression_logs,
)
from tests.support import between, day, logs

STUCK = ("fault", "stuck", "")
MULTICLASS = structs.replace(BINARY, task="multiclass", scores={}, positive=None)


def zeroed(frame, rows):
    frame.loc[rows, "label"] = 0
    return frame


@pytest.mark.parametrize("target", [BINARY, NO_MODEL])
def test_stuck_labels_are_a_fault_as_soon_as_they_arrive_and_never_harm(target):
    frame = logs(30, 200, delay=2)
    (found,) = episodes(measure(zeroed(frame, between(frame, 17, 23)), target))
    assert (found.name, found.first.column, found.opened, found.closed) == (STUCK, "label", 19, 25)
    assert found.last.rows == Window(day(17), day(23))


def test_the_sentence_gives_the_day_and_the_usual_share():
    frame = logs(18, 200, delay=0)
    (found,) = episodes(measure(zeroed(frame, between(frame, 17))))
    usual = frame[between(frame, 0, 17)]["label"].mean()
    assert found.first.sentence == f"On 23 January 2025 no label was 1, though about {usual:.0%} usually are."


def test_a_fault_that_starts_and_ends_at_noon_covers_those_days_too():
    frame = logs(24, 400, delay=0)
    (found,) = episodes(measure(zeroed(frame, between(frame, 16.5, 19.5))))
    assert found.last.rows == Window(day(16), day(20))


def test_labels_zeroed_in_one_segment_name_it():
    frame = logs(24, 300, delay=0)
    frame = zeroed(frame, between(frame, 17) & (frame["region"] == "south"))
    (found,) = episodes(measure(frame, segments=["region", "plan"]))
    assert (found.name, found.opened) == (("fault", "stuck", "region=south"), 17)


def test_broken_days_are_found_in_the_middle_of_a_weekly_delivery():
    frame = logs(28, 200).assign(label_ts=lambda rows: rows["ts"].where(between(rows, 0, 14), day(22.5)))
    frame = frame[between(frame, 0, 22) | between(frame, 24)].assign(
        label_ts=lambda rows: rows[["ts", "label_ts"]].max(axis=1)
    )
    (found,) = episodes(measure(zeroed(frame, between(frame, 16, 19))))
    assert (found.opened, found.closed, found.last.rows) == (22, 23, Window(day(16), day(19)))


def test_rare_positives_need_several_days_without_any():
    frame = rare_logs()
    assert not episodes(measure(zeroed(frame, between(frame, 16, 17)), segments=["region"]))
    (found,) = episodes(measure(zeroed(frame, between(frame, 22)), segments=["region"]))
    assert (found.name, found.first.rows.start) == (STUCK, day(22))
    assert 23 <= found.opened <= 25


def test_calm_spells_are_no_fault_where_labels_come_in_spells():
    frame = logs(40, 200, delay=0)
    dry = np.logical_or.reduce([between(frame, first, end) for first, end in ((2, 4), (8, 11), (20, 23), (30, 34))])
    assert not episodes(measure(zeroed(frame, dry), NO_MODEL))


def test_calm_days_of_another_season_do_not_hide_stuck_labels():
    frame = logs(50, 200, delay=0)
    calm_days = between(frame, 2, 5) | between(frame, 9, 11)
    (found,) = episodes(measure(zeroed(frame, calm_days | between(frame, 45, 47))))
    assert (found.name, found.opened) == (STUCK, 45)


def test_a_segment_that_is_always_zero_is_no_fault():
    frame = regression_logs()
    assert not episodes(measure(zeroed(frame, frame["plan"] == "free"), NO_MODEL, segments=["plan"]))


@pytest.mark.parametrize("value", [0.0, 47.5])
def test_a_numeric_label_that_sticks_is_found_in_a_day_of_24_rows(value):
    frame = regression_logs(rows=24)
    frame.loc[between(frame, 18, 21), "label"] = value
    (found,) = episodes(measure(frame, REGRESSION))
    assert (found.name, found.opened, found.closed) == (STUCK, 18, 21)
    assert f"every label was {value:g}" in found.first.sentence


@pytest.mark.parametrize(("factor", "expected"), [(100, "rescaled"), (1 / 60, "rescaled"), (1.5, "loss")])
def test_a_label_in_another_unit_is_a_fault_unless_the_world_could_have_done_it(factor, expected):
    frame = regression_logs()
    frame.loc[between(frame, 17), "label"] *= factor
    (found,) = episodes(measure(frame, REGRESSION))
    assert (found.first.check, found.last.rows) == (expected, Window(day(17), day(24)))


def test_one_wild_label_is_not_another_unit():
    frame = regression_logs()
    frame.loc[frame.index[between(frame, 17)][0], "label"] = 1e7
    assert not episodes(measure(frame, REGRESSION))


def test_swapped_classes_are_a_fault_only_if_one_was_rare():
    rare, even = rare_logs(22, 500), logs(22, 300, delay=0)
    for frame in (rare, even):
        frame.loc[between(frame, 17), "label"] ^= 1
    assert {episode.first.kind for episode in episodes(measure(rare))} == {"fault"}
    assert names(episodes(measure(even))) == [("harm", "loss", "")]


def test_a_class_that_was_a_tenth_and_is_now_nine_tenths_is_flipped():
    frame = logs(22, 300, delay=0).assign(label=lambda rows: (rows["a"] > 1.3).astype(int))
    frame.loc[between(frame, 17, 20), "label"] ^= 1
    (found,) = episodes(measure(frame, NO_MODEL))
    assert (found.first.check, found.opened, found.closed) == ("flipped", 17, 20)


def test_classes_that_are_spelt_anew_are_recoded():
    frame = logs(22, 200, delay=0).drop(columns="score")
    frame["label"] = frame["prediction"] = pd.cut(frame["a"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(
        str
    )
    frame.loc[between(frame, 17), "label"] = frame["label"].str.upper()
    (found,) = episodes(measure(frame, MULTICLASS))
    assert found.first.sentence == "On 23 January 2025 100% of the labels were of classes that the reference never had."


def test_accepted_labels_are_normal_and_so_is_going_back():
    frame = logs(30, 200, delay=0)
    measured = measure(zeroed(frame, between(frame, 16, 25)), NO_MODEL)
    checker = measured.checker()
    (found,) = episodes(measured, checker, end=18)
    checker.accept(found.last)
    assert not episodes(measured, checker, first=18)


def test_accepting_a_stuck_feature_leaves_stuck_labels_a_fault():
    frame = logs(22, 200, delay=0)
    measured = measure(zeroed(frame, between(frame, 16)), NO_MODEL)
    checker = measured.checker()
    (found,) = episodes(measured, checker, end=18)
    checker.accept(found.last._replace(column="heat"))
    assert names(episodes(measured, checker, first=18)) == [STUCK]
