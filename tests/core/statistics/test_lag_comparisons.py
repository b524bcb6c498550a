"""Comparisons with earlier periods, through a whole monitor."""

from pytest import approx
from scipy import stats

from tests.support import between, day, evaluate_until, features, logs, write


def test_a_lagged_and_a_rolling_comparison(tmp_path):
    frame = features(logs(37, 500))
    views = evaluate_until(write(tmp_path, frame, comparisons=[{"lag": "1w"}, {"rolling": "3d"}]), 37)
    now = frame[between(frame, 36)]["a"]
    for metric, span in {"ks_vs_1w": (29, 30), "ks_vs_last_3d": (33, 36)}.items():
        expected = stats.ks_2samp(frame[between(frame, *span)]["a"], now).statistic
        assert views.metric(metric, "a")["value"][day(36)] == approx(expected, abs=0.005)
