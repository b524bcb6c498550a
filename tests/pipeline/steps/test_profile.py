"""Which windows a run measures, and measures again."""

import pandas as pd

from tests.support import between, day, evaluate_until, features, logs, write


def test_late_rows_and_a_rewritten_day_end_as_if_they_had_always_been_so(tmp_path, store):
    frame = logs(38, 200)
    early = frame[~between(frame, 30, 33)].copy()
    early.loc[between(early, 34, 35), ["a", "score"]] = 0.0
    assert not evaluate_until(write(tmp_path / "late", early), 38).incidents.empty
    restated = evaluate_until(write(tmp_path / "late", frame), 38)
    undisturbed = evaluate_until(write(tmp_path / "whole", frame, name="whole"), 38)
    for name in ("windows", "metrics", "signals", "incidents", "decisions"):
        pd.testing.assert_frame_equal(
            *(getattr(views, name).drop(columns="monitor") for views in (restated, undisturbed))
        )


def test_lateness_holds_a_window_back_unless_until_is_given(tmp_path):
    today = pd.Timestamp.now("UTC").floor("D")
    frame = features(logs(31, 40))
    frame["ts"] += today - day(31)
    reference = {"start": f"{frame['ts'].min():%F}", "end": f"{today - pd.Timedelta(days=3):%F}"}
    path = write(tmp_path, frame, reference=reference, lateness="1d")
    assert len(evaluate_until(path, None).windows) == 2
    assert len(evaluate_until(path, today.to_pydatetime()).windows) == 3
