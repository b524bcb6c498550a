"""Backtests of a monitor's history."""

import pytest

from driftloop.config import load_monitor
from driftloop.pipeline.backtest.run import backtest
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.user_code import load_function
from tests.pipeline.retraining.support import AUTO
from tests.support import TRAINER, between, day, logs, write


def test_a_backtest_needs_only_features_and_labels_and_leaves_no_trace(tmp_path, home):
    frame = logs(56, 200, flip_from=38, delay=2).drop(columns=["score", "prediction"])
    (tmp_path / "train.py").write_text(TRAINER)
    path, before = write(tmp_path, frame, model={"task": "binary"}, retrain=AUTO), sorted(home.rglob("*"))
    with Sources(load_monitor(path)) as sources:
        rows = {row["policy"]: row for row in backtest(sources).rows()}
    reference = frame[frame["label_ts"] <= day(28)]
    first = load_function("train.py:train", tmp_path)(reference[["a", "b"]], reference["label"], None)
    later = frame[between(frame, 28)]
    assert rows["never"]["loss"] == pytest.approx(1 - first.score(later[["a", "b"]], later["label"]))
    assert rows["driftloop"]["loss"] < min(rows[policy]["loss"] for policy in ("never", "always", "periodic"))
    assert rows["driftloop"]["retrains"] == rows["periodic"]["retrains"] <= 3
    assert sorted(home.rglob("*")) == before
