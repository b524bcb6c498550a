"""The signs that retraining has stopped working, and the measures that they rest on."""

import numpy as np
from pytest import approx

from driftloop.core.retraining.feedback import Retrain, RetrainMeasures, detect_feedback_loop, measure_retrain
from driftloop.core.tasks.losses import Gain
from tests.core.retraining.support import sample_of
from tests.support import day, logs


def promotions(measures):
    return [Retrain(day(number), "promoted", measures=each) for number, each in enumerate(measures)]


def test_diminishing_returns_are_a_feedback_loop_unless_fresh_models_show_otherwise():
    history = promotions(RetrainMeasures(gain=0.05, relative_loss=loss) for loss in (0.4, 0.5, 0.6, 0.7))
    assert "recovered less" in detect_feedback_loop(history, None, fresh_models_gain=False)
    assert detect_feedback_loop(history, None, fresh_models_gain=True) is None
    assert detect_feedback_loop(history[1:], None, fresh_models_gain=False) is None


def test_a_rising_loss_is_no_feedback_loop_while_retraining_pays():
    history = promotions(RetrainMeasures(gain=0.3, relative_loss=loss) for loss in (0.4, 0.5, 0.6, 0.7))
    assert detect_feedback_loop(history, None, fresh_models_gain=False) is None


def test_the_data_narrows_only_if_both_the_label_and_the_features_do():
    both = promotions(RetrainMeasures(label_variance=0.8**n, feature_variance=0.8**n) for n in range(4))
    assert "choosing its own data" in detect_feedback_loop(both, None, fresh_models_gain=True)
    label_alone = promotions(RetrainMeasures(label_variance=0.8**n, feature_variance=1.0) for n in range(4))
    assert detect_feedback_loop(label_alone, None, fresh_models_gain=True) is None


def test_three_rejections_count_only_if_all_came_while_the_model_was_degraded():
    history = [Retrain(day(n), outcome) for n, outcome in enumerate(["rejected", "failed", "rejected", "rejected"])]
    assert "did not bring back" in detect_feedback_loop(history, day(0), fresh_models_gain=False)
    assert detect_feedback_loop(history, day(1), fresh_models_gain=False) is None
    assert detect_feedback_loop(history, None, fresh_models_gain=False) is None


def test_measures_are_of_the_held_out_rows():
    frame = logs(2, 200)
    sample, held_out = sample_of(frame, "error"), frame[200:]
    overall = Gain(first=0.4, second=0.1, z=5.0, rows=200)
    share = held_out["label"].mean()
    assert measure_retrain(sample, np.arange(200, 400), overall).as_dict() == approx(
        {
            "gain": 0.75,
            "relative_loss": 0.1 / min(share, 1 - share),
            "label_variance": 2 * share * (1 - share),
            "feature_variance": held_out["a"].std(ddof=0) * held_out["b"].std(ddof=0),
        }
    )
    assert measure_retrain(sample, np.arange(0), overall).as_dict() == {}
