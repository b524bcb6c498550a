"""Harm is a lasting fall in performance, and ends when performance is back."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from driftloop.core.data.windows import HOUR, Calendar, Window
from tests.core.health.support import (
    BINARY,
    DAYS,
    REGRESSION,
    brier,
    episodes,
    measure,
    names,
    rare_logs,
    regression_logs,
    reverse,
)
from tests.support import between, day, logs

HARM = ("harm", "loss", "")


def test_a_large_change_is_harm_on_the_fourth_day_of_its_labels():
    frame = logs(24, 300, flip_from=17)
    (found,) = episodes(measure(frame))
    assert (found.name, found.opened, found.first.rows) == (HARM, 21, Window(day(17), day(21)))
    assert found.first.sentence == (
        f"From 23 January 2025 to 26 January 2025 the Brier score was {brier(frame[between(frame, 17, 21)]):.3f}, "
        f"against {brier(frame[between(frame, 0, 14)]):.3f} from 6 January 2025 to 19 January 2025."
    )


def test_storms_of_up_to_three_days_are_not_harm():
    frame = logs(36, 400)
    assert not episodes(measure(reverse(frame, between(frame, 16, 19) | between(frame, 26, 28))))


def test_harm_ends_once_when_performance_is_back_but_not_for_one_good_day():
    frame = logs(38, 300, delay=0)
    (found,) = episodes(measure(reverse(frame, between(frame, 15, 22) | between(frame, 23, 27))))
    assert (found.opened, found.closed, found.last.rows) == (18, 30, Window(day(15), day(27)))


def test_unfit_rows_are_no_evidence_and_the_sentence_says_that_they_are_left_out():
    measured = measure(logs(24, 300, flip_from=17, delay=0))
    assert not episodes(measured, unfit=[(17, 21)])
    (found,) = episodes(measured, unfit=[(18, 20)])
    assert found.opened == 22
    assert "28 January 2025, leaving out 2 days, the Brier" in found.first.sentence


def test_harder_rows_are_not_harm_while_the_model_is_right():
    frame = logs(24, 1000, delay=0)
    frame.loc[between(frame, 16), ["a", "b"]] *= 0.5
    frame["score"] = expit(1.5 * frame["a"] + 1.5 * frame["b"])
    frame["label"] = (np.random.default_rng(3).random(len(frame)) < frame["score"]).astype(int)
    assert brier(frame[between(frame, 16)]) > 1.3 * brier(frame[between(frame, 0, 16)])
    assert not episodes(measure(frame))


def test_a_larger_error_is_not_harm_where_a_constant_guess_would_lose_as_much_more():
    frame = regression_logs()
    frame.loc[between(frame, 16), ["label", "prediction"]] *= 2
    assert not episodes(measure(frame, REGRESSION))


def test_a_regression_is_judged_by_its_mean_absolute_error():
    frame = regression_logs()
    frame.loc[between(frame, 16), "label"] += 6
    (found,) = episodes(measure(frame, REGRESSION))
    error = (frame["label"] - frame["prediction"]).abs()[between(frame, 16, 20)].mean()
    assert f"the mean absolute error was {error:.2f}, against" in found.first.sentence


def shuffled(frame, first, columns):
    later = frame.index[between(frame, first)]
    frame.loc[later, columns] = frame.loc[np.random.default_rng(0).permutation(later), columns].to_numpy()
    return frame


def test_lost_ranking_is_harm_where_positives_are_rare():
    frame = shuffled(rare_logs(), 18, ["label"])
    (found,) = episodes(measure(frame))
    rows = frame[frame["ts"].between(*found.first.rows, inclusive="left")]
    assert found.opened <= 23
    assert f"the ROC AUC was {roc_auc_score(rows['label'], rows['score']):.2f}, against" in found.first.sentence


def test_lost_recall_is_harm_where_positives_are_rare_and_no_score_is_logged():
    frame = rare_logs(rows=4_000)
    frame.loc[between(frame, 18), "prediction"] = 0
    (found,) = episodes(measure(frame, structs.replace(BINARY, scores={})))
    assert "recall was 0%, against" in found.first.sentence


def test_lost_calibration_is_harm_where_positives_are_rare():
    frame = rare_logs()
    frame.loc[between(frame, 18), "score"] /= 10
    (found,) = episodes(measure(frame))
    assert "positive where the scores predicted 0.03" in found.first.sentence


@pytest.mark.parametrize("segments", [[], ["plan"]], ids=["a slice", "a declared segment"])
def test_harm_that_is_confined_names_its_group(segments):
    frame = logs(24, 600, delay=0)
    frame = reverse(frame, between(frame, 16) & (frame["plan"] == "pro"))
    (found,) = episodes(measure(frame, segments=segments))
    assert found.name == ("harm", "loss", "plan=pro")
    rows = frame[frame["ts"].between(*found.first.rows, inclusive="left") & (frame["plan"] == "pro")]
    assert f"the Brier score for plan=pro was {brier(rows):.3f}, against" in found.first.sentence


def test_harm_that_spreads_from_a_group_is_reported_for_all_rows_too():
    frame = logs(28, 600, delay=0)
    frame = reverse(frame, (between(frame, 15) & (frame["plan"] == "pro")) | between(frame, 22))
    assert names(episodes(measure(frame))) == [("harm", "loss", "plan=pro"), HARM]


@pytest.mark.parametrize("plans", [["pro"], ["free", "basic", "pro"]], ids=["in a slice", "in all rows"])
def test_accepted_harm_is_the_standard_and_going_back_is_not_harm(plans):
    frame = logs(40, 600, delay=0)
    measured = measure(reverse(frame, between(frame, 15, 32) & frame["plan"].isin(plans)))
    checker = measured.checker()
    (found,) = episodes(measured, checker, end=22)
    checker.accept(found.last)
    assert not episodes(measured, checker, first=22)


def test_hourly_windows_count_days_and_not_windows():
    frame = logs(16, 480, delay=0).drop(columns=["heat", "plan", "region"])
    frame = reverse(frame, between(frame, 5.2, 5.9) | between(frame, 8, 12))
    (found,) = episodes(measure(frame, reference=(0, 5), calendar=Calendar(HOUR, DAYS.zone)))
    assert 11 <= found.opened < 12 < found.closed


def test_weekly_windows_count_windows():
    frame = logs(70, 60, flip_from=35, delay=0)
    (found,) = episodes(measure(frame, reference=(0, 28), calendar=Calendar(timedelta(weeks=1), DAYS.zone)))
    assert found.opened == 56


def test_labels_that_trickle_in_are_judged_by_when_their_rows_were_logged():
    frame = logs(30, 600, delay=0)
    frame["label_ts"] += pd.to_timedelta(frame.index % 6, unit="D")
    assert not episodes(measure(reverse(frame, between(frame, 17, 19))))


def test_harm_in_a_group_ends_when_the_group_has_gone():
    frame = logs(30, 600, delay=0)
    is_pro = frame["plan"] == "pro"
    frame = reverse(frame, between(frame, 15) & is_pro)[~(between(frame, 21) & is_pro)]
    (found,) = episodes(measure(frame))
    assert (found.name, found.closed) == (("harm", "loss", "plan=pro"), 27)


def test_a_loss_that_has_doubled_for_twelve_days_is_harm_however_the_reference_swung():
    frame = regression_logs(32, 100)
    noise = frame["label"] - frame["prediction"]
    frame["label"] += noise * (5 * between(frame, 3, 5) + 2.5 * between(frame, 16))
    (found,) = episodes(measure(frame, REGRESSION))
    assert found.opened <= 27


def test_a_model_that_ranks_days_and_not_the_rows_within_them_is_not_harmed():
    frame = logs(30, 400, delay=0)
    of_the_day = np.where(frame["ts"].dt.day % 2, 0.85, 0.15)
    frame["score"] = of_the_day + frame["a"] / 100
    frame["prediction"] = (frame["score"] >= 0.5).astype(int)
    frame["label"] = (np.random.default_rng(0).random(len(frame)) < of_the_day).astype(int)
    assert not episodes(measure(frame))
