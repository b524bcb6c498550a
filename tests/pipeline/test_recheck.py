"""What was judged outlives its rows, a mend is restated, and each window stays on its own baseline."""

import pandas as pd
import pytest

from driftloop.config import load_monitor
from driftloop.pipeline import recheck
from driftloop.pipeline.context import open_context
from tests.support import LABELS, MODEL, between, day, evaluate_until, features, logs, write

DAYS = 38


def faulty(frame, first=30, end=32):
    return frame.assign(heat=frame["heat"].mask(between(frame, first, end)))


def probes(path):
    with open_context(load_monitor(path)) as context:
        measurements = context.store.measurements
        return [measurements.find_probe(record.window) for record in measurements.profiled_since(day(0))]


def test_no_loss_of_rows_restates_anything_and_a_restatement_says_what_it_left(tmp_path, caplog):
    frame, settings = faulty(logs(DAYS, 120)), {"comparisons": [{"lag": "1d"}]}
    path = write(tmp_path, frame, **settings)
    judged, first_probes = evaluate_until(path, DAYS), probes(path)
    assert len(judged.incidents) == 1
    assert any(probe and probe.days for probe in first_probes)
    losses = {
        "the first minutes of a window": between(frame, 0, 28.01),
        "up to the middle of the fault": between(frame, 0, 30.5),
        "a day and the hours around it": between(frame, 31.9, 33.2),
        "some hours of a day": between(frame, 34.25, 34.5),
        "the end of the log": between(frame, 36.4),
        "everything": between(frame, 0),
        "a column": None,
    }
    for name, lost in losses.items():
        write(tmp_path, frame.drop(columns="heat") if lost is None else frame[~lost], **settings)
        evaluate_until(path, DAYS, restate_from=day(0)).assert_same(judged)
        assert probes(path) == first_probes, name
    assert "demo: left 3 windows as judged, from 3 February 2025 to 5 February 2025: the logs no" in caplog.text


def test_a_purge_that_ends_in_the_first_hour_after_a_quiet_night_restates_nothing(tmp_path):
    frame = features(logs(3, 1_200))
    frame = frame[frame["ts"].dt.hour >= 20]
    settings = {"window": "1h", "reference": {"start": f"{day(0):%F}", "end": f"{day(2):%F}"}}
    judged = evaluate_until(write(tmp_path, frame, **settings), 3)
    evaluate_until(write(tmp_path, frame[between(frame, 2 + 20.1 / 24)], **settings), 3).assert_same(judged)


@pytest.mark.parametrize("table", ["inputs", "outcomes"])
def test_the_purge_of_a_joined_table_restates_nothing(table, tmp_path):
    frame = logs(DAYS, 120).reset_index(names="key")
    frame["label_ts"] += pd.to_timedelta(frame["key"] % 3, unit="D")
    tables = {"inputs": frame[["key", "heat", "plan"]], "outcomes": frame[["key", "label", "label_ts"]]}
    for name, rows in tables.items():
        rows.to_parquet(tmp_path / f"{name}.parquet")
    source = {"path": "log.parquet", "timestamp": "ts", "id": "key", "join": ["inputs.parquet"]}
    log = frame[["key", "ts", "a", "b", "score", "prediction"]]
    path = write(tmp_path, log, source=source, model=MODEL, labels=LABELS | {"path": "outcomes.parquet"})
    judged = evaluate_until(path, DAYS)
    for kept_from in (30.5, 33.5, 50):
        tables[table][frame["label_ts"] >= day(kept_from)].to_parquet(tmp_path / f"{table}.parquet")
        evaluate_until(path, DAYS, restate_from=day(0)).assert_same(judged)


@pytest.mark.parametrize("hours_later", [0, 12])
def test_a_double_load_that_is_undone_is_restated(hours_later, tmp_path):
    frame = features(logs(33, 240))
    frame = frame[frame["ts"].dt.hour < 12]
    again = frame[between(frame, 30, 31)]
    again = again.assign(ts=again["ts"] + pd.Timedelta(hours=hours_later), heat=float("nan"))
    assert evaluate_until(write(tmp_path, pd.concat([frame, again])), 33).windows["row_count"].max() == 240
    mended = evaluate_until(write(tmp_path, frame), 33)
    assert mended.windows["row_count"].tolist() == [120] * 5
    assert set(mended.windows["status"]) == {"ok"}


def test_a_fault_that_began_before_the_lookback_clears_when_it_is_mended(tmp_path):
    frame = features(logs(DAYS, 100))
    broken = evaluate_until(write(tmp_path, faulty(frame, 29, DAYS), lookback="1d"), DAYS)
    assert broken.windows["status"].tolist() == ["ok"] + ["alert"] * 9
    assert set(evaluate_until(write(tmp_path, frame, lookback="1d"), DAYS).windows["status"]) == {"ok"}


def test_in_a_large_log_only_the_lookback_is_hashed_and_older_windows_are_compared_by_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(recheck, "_MAX_HASHED_VALUES", 0)
    frame, settings = logs(33, 40), {"lookback": "1d", "features": ["a", "heat"]}
    before = evaluate_until(write(tmp_path, frame, **settings), 33).metric("mean", "heat")["value"]
    frame["heat"] += 1
    frame.loc[between(frame, 28, 29), "a"] += 0.1
    after = evaluate_until(write(tmp_path, frame, **settings), 33).metric("mean", "heat")["value"]
    assert (after - before).round(6).tolist() == [1, 0, 0, 1, 1]


def test_windows_from_before_an_edit_get_their_labels_and_are_mended_on_their_own_baseline(tmp_path):
    frame = logs(34, 100, delay=2)
    evaluate_until(write(tmp_path, faulty(frame, 30, 31), sensitive=["plan"]), 32, read=False)
    after = evaluate_until(write(tmp_path, frame, sensitive=["plan"], bins=5), 34)
    assert after.windows["baseline"].tolist() == [1, 1, 1, 1, 2, 2]
    assert after.windows["label_coverage"].tolist()[:4] == [1] * 4
    assert after.metric("missing_rate", "heat")["value"].tolist() == [0] * 6


@pytest.mark.parametrize(
    "edit",
    [{"sensitive": ["heat"]}, {"window": "12h"}, {"source": {"path": "log.parquet", "timestamp": "loaded_at"}}],
    ids=["masking", "calendar", "source"],
)
def test_windows_that_an_edit_makes_unreadable_keep_their_results(edit, tmp_path):
    frame = features(logs(33, 100))
    frame["loaded_at"] = frame["ts"] + pd.Timedelta(hours=5)
    before = evaluate_until(write(tmp_path, frame), 31)
    after = evaluate_until(write(tmp_path, frame.assign(a=frame["a"] + 0.01), **edit), 33)
    pd.testing.assert_frame_equal(after.metrics[after.metrics["window_start"] < day(31)], before.metrics)


def test_windows_whose_details_retention_has_dropped_are_final(tmp_path, caplog):
    frame, settings = features(logs(168, 12)), {"window": "1w", "retention": {"profiles": "1d", "metrics": "1d"}}
    evaluate_until(write(tmp_path, frame, **settings), 161, read=False)
    judged = evaluate_until(tmp_path / "monitor.yaml", 168)
    evaluate_until(tmp_path / "monitor.yaml", 168, restate_from=day(0)).assert_same(judged)
    assert "left 5 windows as judged, from 3 February 2025 to 9 March 2025: `retention` has dropped" in caplog.text


def test_a_window_that_was_much_thinned_out_is_restated_when_a_person_asks(tmp_path):
    frame = features(logs(31, 240))
    evaluate_until(write(tmp_path, frame), 31, read=False)
    path = write(tmp_path, frame[(frame.index % 3 > 0) | ~between(frame, 29)])
    assert evaluate_until(path, 31).windows["row_count"].tolist() == [240, 240, 240]
    assert evaluate_until(path, 31, restate_from=day(28)).windows["row_count"].tolist() == [240, 160, 160]
