"""Replaying windows gives the same results, however the runs fall."""

import numpy as np
import pytest

from driftloop.store.results import Results
from tests.support import between, day, evaluate_until, features, logs, troubled_logs, write


@pytest.mark.parametrize("reference_days", [28, 9])
def test_catching_up_equals_running_live(tmp_path, monkeypatch, reference_days):
    reference = {"start": f"{day(28 - reference_days):%F}", "end": f"{day(28):%F}"}
    path = write(
        tmp_path, troubled_logs(), segments=["region"], checks=["ddm"], comparisons=[{"lag": "1w"}], reference=reference
    )
    at_once = evaluate_until(path, 44)
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "live"))
    for until in range(28, 45):
        live = evaluate_until(path, until)
    live.assert_same(at_once)
    assert live.incidents["kind"].tolist() == ["data_fault", "concept"]


def test_a_crash_between_windows_loses_nothing(tmp_path, monkeypatch):
    path, save = write(tmp_path, troubled_logs()), Results.save
    undisturbed = evaluate_until(path, 44)
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "crashed"))

    def save_until_day_32(self, measurement, *rest, **options):
        if measurement.window.start >= day(32):
            raise RuntimeError("crash")
        save(self, measurement, *rest, **options)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="crash"):
        patch.setattr(Results, "save", save_until_day_32)
        evaluate_until(path, 44)
    evaluate_until(path, 44).assert_same(undisturbed)


def test_a_window_that_could_not_be_evaluated_never_looks_healthy(tmp_path):
    frame = features(logs(34, 400))
    views = evaluate_until(
        write(tmp_path, frame[~between(frame, 29, 30) & ~(between(frame, 33) & (frame.index % 34 > 0))]), 34
    )
    assert views.windows["status"].tolist()[1::4] == ["not_evaluated", "alert"]
    assert views.decisions["action"].tolist()[1::4] == ["fix_data"] * 2
    assert (views.metrics["value"].notna() | views.metrics["reason"].notna()).all()


def test_one_column_with_no_reference_does_not_stop_the_others(tmp_path):
    views = evaluate_until(write(tmp_path, features(logs(30, 100)).assign(empty=np.nan)), 30)
    assert views.metric("psi", "empty")["reason"].tolist() == ["no values in the reference"] * 2
    assert views.metric("missing_rate", "empty")["value"].tolist() == [1, 1]
    assert views.metric("psi", "a")["value"].notna().all()
    assert views.windows["status"].tolist() == ["warning"] * 2


def test_an_edit_raises_no_settled_change_again_and_leaves_a_fault_open(tmp_path):
    frame = features(logs(48, 200))
    frame.loc[between(frame, 30), "heat"] += 8
    frame.loc[between(frame, 40), "a"] = None
    evaluate_until(write(tmp_path, frame), 42)
    views = evaluate_until(write(tmp_path, frame, segments=["region"]), 48)
    assert views.windows["baseline"].iloc[-1] == 2
    assert views.incidents["resolution"].fillna("open").tolist() == ["settled", "open"]
