"""A monitor with every optional check on at once."""

from pytest import approx
from scipy import stats

from driftloop.core.statistics import registry
from tests.support import between, day, evaluate_until, logs, write


def test_with_every_check_on_quiet_logs_stay_quiet_and_a_change_is_one_incident(tmp_path):
    every = [name for name in (*registry.OPTIONAL, *registry.SEQUENTIAL) if name != "robustness"]
    every.append({"name": "page_hinkley", "column": "heat", "metric": "mean"})
    frame = logs(70, 300, flip_from=66)
    views = evaluate_until(write(tmp_path, frame, checks=every), 70)
    assert views.incidents["kind"].tolist() == ["concept"]
    assert {"adwin", "lfr"} <= set(views.signals[views.signals["window_start"] > day(66)]["rule"])
    fisher = views.metric("fisher:1", "prediction")["p_value"][day(28)]
    counts = [frame[between(frame, *span)]["prediction"].value_counts().sort_index() for span in ((28, 29), (0, 28))]
    assert fisher == approx(stats.fisher_exact(counts).pvalue)
