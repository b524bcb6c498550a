"""When probes run, and that catching up gives the same ones as running live."""

import re
from datetime import timedelta

import pandas as pd
import pytest

from driftloop.config import load_monitor
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining.probes import ProbeRunner
from driftloop.pipeline.scanning import pushdown
from tests import engines
from tests.core.retraining.support import days, gain_of
from tests.support import between, day, evaluate_until, logs, write

DELAY = timedelta(days=2)


def probes_by_window(path, until, *, live=False):
    """Each probe by the end of its window. A live run has a new runner for each window."""
    monitor = load_monitor(path)
    with open_context(monitor) as context:
        baseline = fit_baseline(context, monitor.period, None, day(until))
        catch_up = ProbeRunner(context.sources, baseline, DELAY, day(until))
        probes = {}
        for window in monitor.calendar.complete(baseline.start, day(until)):
            runner = ProbeRunner(context.sources, baseline, DELAY, window.end) if live else catch_up
            probes[window.end] = runner.probe_after(window)
    return {end: probe for end, probe in probes.items() if probe}


def test_each_week_is_probed_once_with_the_labels_that_had_come_by_then(tmp_path):
    frame = logs(52, 150, flip_from=30, delay=2)
    frame.loc[::10, "label_ts"] += pd.Timedelta(days=9)
    path = write(tmp_path, frame)
    probes = probes_by_window(path, 52)
    assert {end: (probe.trained, probe.tested) for end, probe in probes.items()} == {
        day(end + 2): (days(0, end - 7), days(end - 7, end)) for end in (35, 42, 49)
    }
    assert {losses.rows for probe in probes.values() for losses in probe.days} == {135}
    assert probes == probes_by_window(path, 52, live=True)


def test_a_column_store_samples_large_weeks_alike_live_and_in_a_catch_up(tmp_path, request, monkeypatch):
    frame = logs(44, 150, flip_from=0, delay=2)
    frame = frame[~between(frame, 15, 21)]  # this week is small enough to be streamed
    frame.to_parquet(tmp_path / "log.parquet")
    url, prefix = engines.load("clickhouse", {"log": tmp_path / "log.parquet"}, request)
    monkeypatch.setenv("WAREHOUSE", url)
    monkeypatch.setattr(pushdown, "MAX_STREAMED_ROWS", 500)
    path = write(tmp_path, frame, source={"url_env": "WAREHOUSE", "table": f"{prefix}log", "timestamp": "ts"})
    probes = probes_by_window(path, 44)
    assert [gain_of(probe) > 0.4 for probe in probes.values()] == [True, True]
    assert sum(losses.rows for losses in probes[day(44)].days) == pytest.approx(500, rel=0.2)
    assert probes == probes_by_window(path, 44, live=True)


@pytest.mark.parametrize("timezone", ["America/New_York", "Africa/Casablanca"])
def test_a_change_of_the_clocks_neither_delays_a_probe_nor_repeats_it(tmp_path, timezone):
    probes = probes_by_window(write(tmp_path, logs(75, 130, delay=2), timezone=timezone), 75)
    waits = [round((end - probe.tested.end) / timedelta(days=1)) for end, probe in probes.items()]
    assert waits == [2] * 6


def test_a_model_that_was_always_wrong_is_advised_to_retrain_with_true_figures_and_no_page(tmp_path):
    frame = logs(37, 150, flip_from=0)
    views = evaluate_until(write(tmp_path, frame), 37)
    assert views.decisions["action"].tolist()[-3:] == ["none", "retrain", "retrain"]
    assert "alert" not in set(views.windows["status"])
    reason, tested = views.decisions["reason"].iloc[-1], frame[between(frame, 28, 35)]
    assert f"on {len(tested):,} of the rows logged from 3 February 2025 to 9 February 2025, the Brier" in reason
    quoted = float(re.search(r"against ([\d.]+) for the logged", reason)[1])
    assert quoted == pytest.approx(((tested["score"] - tested["label"]) ** 2).mean(), abs=0.005)


def test_labels_with_no_arrival_time_that_are_filled_in_later_reach_the_probe(tmp_path):
    frame, labels = logs(36, 150, flip_from=0).drop(columns="label_ts"), {"column": "label"}
    path = write(tmp_path, frame.assign(label=frame["label"].mask(between(frame, 28))), labels=labels)
    assert "retrain" not in set(evaluate_until(path, 36).decisions["action"])
    write(tmp_path, frame, labels=labels)
    assert evaluate_until(path, 36).decisions["action"].tolist()[-2:] == ["retrain", "retrain"]
