"""Which rows of a sample may be used, and when a quick model can be fitted."""

import numpy as np

from tests.core.retraining.support import days, sample_of
from tests.support import day, logs


def test_rows_come_in_time_order_without_late_labels_or_excluded_spans():
    frame = logs(8, 10, delay=2).sample(frac=1, random_state=0)
    rows = sample_of(frame).labelled_rows(days(1, 8), as_of=day(6.95), excluded=[days(2, 3)])
    assert frame.index[rows].tolist() == [*range(10, 20), *range(30, 50)]


def test_no_quick_model_is_fitted_to_too_few_rows_or_to_one_class():
    frame = logs(1, 200)
    sample, test = sample_of(frame), np.arange(150, 200)
    assert np.isfinite(sample.quick_model_losses(np.arange(40), test)).all()
    assert np.isnan(sample.quick_model_losses(np.arange(39), test)).all()
    assert np.isnan(sample.quick_model_losses(np.flatnonzero(frame["label"]), test)).all()


def test_a_change_of_loss_applies_to_the_logged_outputs():
    frame = logs(1, 50)
    sample = sample_of(frame)
    assert sample.loss == "brier"
    sample.set_loss("error")
    assert sample.logged_losses.tolist() == (frame["label"] != frame["prediction"]).tolist()
