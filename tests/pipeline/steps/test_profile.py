"""Which windows a run measures, and measures again."""

from datetime import timedelta
from types import SimpleNamespace

import pandas as pd
import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.incidents import respond
from driftloop.pipeline.lateness import effective_lateness
from driftloop.pipeline.steps import profile
from tests.support import between, day, evaluate_until, features, logs, write


def test_late_rows_and_a_rewritten_day_end_as_if_they_had_always_been_so(tmp_path, store):
    frame = logs(38, 200)
    early = frame[~between(frame, 30, 33)].copy()
    early.loc[between(early, 34, 35), ["a", "score"]] = 0.0
    assert not evaluate_until(write(tmp_path / "late", early), 38).incidents.empty
    restated = evaluate_until(write(tmp_path / "late", frame), 38)
    undisturbed = evaluate_until(write(tmp_path / "whole", frame, name="whole"), 38)
    assert undisturbed.incidents.empty
    assert set(restated.incidents["resolution"]) == {"withdrawn"}
    for name in ("windows", "metrics", "signals", "decisions"):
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


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the time that the profile step takes for the real one."""

    def set_to(moment):
        monkeypatch.setattr(profile, "datetime", SimpleNamespace(now=lambda _zone: moment))

    return set_to


def test_a_load_that_lands_after_the_run_is_waited_for_unless_told_otherwise(tmp_path, set_clock):
    frame = features(logs(34, 100))
    for today in (31, 32, 33):
        set_clock(day(today))
        path = write(tmp_path, frame[between(frame, 0, today - 1)])
        views = evaluate_until(path, None)
        assert views.windows["row_count"].tolist() == [100] * (today - 29)
    with open_context(load_monitor(path)) as context:
        assert effective_lateness(context.monitor, context.store) == timedelta(hours=12)
    assert evaluate_until(write(tmp_path, lateness="0m"), None).windows["row_count"].iloc[-1] == 0
    set_clock(day(34))
    assert len(evaluate_until(write(tmp_path), 34).windows) == 6


def test_an_until_in_the_future_is_refused_by_the_monitors_own_clock(tmp_path, set_clock):
    set_clock(day(30))
    path = write(tmp_path, features(logs(30, 40)), timezone="America/New_York")
    with pytest.raises(InputError, match="2025-02-05 00:00, which is in the future: it is now 2025-02-04 19:00"):
        evaluate_until(path, day(30).replace(tzinfo=None))
    with open_context(load_monitor(path)) as context:
        assert context.store.monitors.get() is None


def test_a_store_that_was_run_into_the_future_recovers(tmp_path, store, set_clock):
    frame = features(logs(36, 100))
    frame.loc[between(frame, 30), "heat"] = float("nan")
    set_clock(day(60))
    path = write(tmp_path, frame[between(frame, 0, 32.5)])
    (fault, *_) = evaluate_until(path, 45).incidents["incident_id"]
    with open_context(load_monitor(path)) as context:
        respond(context.store, fault, "dismissed", "ada")
    evaluate_until(write(tmp_path, frame[between(frame, 0, 32.5)], bins=5), 46, read=False)

    set_clock(day(35))
    views = evaluate_until(write(tmp_path, frame[between(frame, 0, 35)], bins=5), None)
    assert views.windows["row_count"].tolist() == [100] * 7
    assert views.windows["baseline"].tolist() == [1] * 5 + [2] * 2
    assert views.incidents.set_index("incident_id").loc[fault, "closed_window"] == day(32)
    with open_context(load_monitor(path)) as context:
        record = context.store.monitors.get()
    assert (record.clock, record.stale_after) == (day(35), day(37))
