"""What a probe shows of a week, for each kind of model."""

import msgspec
import numpy as np
import pytest
from msgspec import structs
from scipy.special import expit

from driftloop.core.retraining.probe import RetrainProbe
from driftloop.core.tasks.target import Target
from tests.core.retraining.support import TARGET, days, gain_of, probe_of
from tests.support import between, logs

WITHOUT_SCORES = structs.replace(TARGET, scores={})


def rare_logs(*, is_right, intercept=-7.5):
    """About 0.3% of the rows are positive. The model flags 1%, and its scores are calibrated at this intercept."""
    frame = logs(28, 4_000)
    truth = expit(1.5 * frame["a"] + 1.2 * frame["b"] - 7.5)
    frame["label"] = (np.random.default_rng(1).random(len(frame)) < truth).astype(int)
    frame["score"] = expit(1.5 * frame["a"] + (1.2 if is_right else -1.2) * frame["b"] + intercept)
    return frame.assign(prediction=(frame["score"] > frame["score"].quantile(0.99)).astype(int))


def test_a_fresh_model_gains_only_on_a_model_that_is_wrong():
    assert -0.1 < gain_of(probe_of(logs(28, 200))) < 0
    assert gain_of(probe_of(logs(28, 200, flip_from=0))) > 0.4


def test_a_fresh_model_gains_little_by_a_change_of_the_last_few_days():
    frame = logs(28, 200, flip_from=18)
    assert gain_of(probe_of(frame)) < gain_of(probe_of(logs(28, 200, flip_from=0))) / 2


def test_each_day_served_by_this_model_has_the_loss_of_its_own_rows():
    frame = logs(28, 100)
    probe = probe_of(frame, serving_since=25)
    assert [(day.day, day.rows) for day in probe.days] == [(days(first, first + 1), 100) for first in (25, 26, 27)]
    last_day = frame[between(frame, 27)]
    assert probe.days[-1].logged == pytest.approx(((last_day["score"] - last_day["label"]) ** 2).sum())


def test_the_monitors_own_loss_is_used():
    assert [probe_of(logs(28, 20), loss=loss).loss for loss in (None, "log_loss")] == ["brier", "log_loss"]


def test_days_of_stuck_labels_are_neither_learnt_nor_tested():
    frame = logs(28, 200, flip_from=0)
    stuck = between(frame, 8, 23)
    probe = probe_of(frame.assign(label=frame["label"].mask(stuck, 0)))
    assert probe.days[0].day == days(23, 24)
    assert gain_of(probe) == pytest.approx(gain_of(probe_of(frame[~stuck])), abs=0.02)


@pytest.mark.parametrize(
    "spoil", [lambda frame: frame.assign(label=0), lambda frame: frame[between(frame, 20.5)], lambda frame: frame[:500]]
)
def test_one_class_too_little_history_or_an_empty_week_shows_nothing(spoil):
    assert probe_of(spoil(logs(28, 50))) == RetrainProbe(days(21, 28))


def test_a_regression_and_a_model_of_several_classes_are_probed():
    frame = logs(28, 100)
    numbers = frame.assign(label=frame["a"] - frame["b"], prediction=frame["a"] + frame["b"])
    probe = probe_of(numbers, Target("regression", "label", "prediction", {}))
    assert (probe.loss, gain_of(probe) > 0.7) == ("mae", True)
    names = np.array(["low", "middle", "high"])
    classes = frame.assign(label=names[np.digitize(frame["a"], [-0.5, 0.5])], prediction="middle")
    probe = probe_of(classes, Target("multiclass", "label", "prediction", {}))
    assert (probe.loss, gain_of(probe) > 0.7) == ("error", True)


@pytest.mark.parametrize(
    ("target", "intercept", "loss"),
    [(TARGET, -7.5, "log_loss"), (TARGET, -2, "miss_rate"), (WITHOUT_SCORES, -7.5, "miss_rate")],
    ids=["probabilities", "class weights", "no scores"],
)
def test_with_rare_positives_only_a_better_model_gains(target, intercept, loss):
    right, wrong = (probe_of(rare_logs(is_right=is_right, intercept=intercept), target) for is_right in (True, False))
    assert (right.loss, wrong.loss) == (loss, loss)
    assert gain_of(right) < 0.02
    assert gain_of(wrong) > 0.1


def test_a_stored_probe_with_no_days_is_read_as_showing_nothing():
    stored = msgspec.msgpack.encode({"tested": days(0, 1), "gain": 0.3, "z": 2.0})
    assert msgspec.msgpack.decode(stored, type=RetrainProbe).days == []
