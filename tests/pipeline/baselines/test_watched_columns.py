"""Long tails, running ids and calendar columns in a monitor."""

import numpy as np
import pytest
from pytest import approx

from driftloop.config import load_monitor
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import open_context
from tests.support import between, day, evaluate_until, features, logs, write

DAYS, ROWS = 40, 300


def awkward_log():
    """Nothing changes in it but the date. A customer comes on one day only, or else is a regular."""
    frame, rng = features(logs(DAYS, ROWS)), np.random.default_rng(1)
    count, times = len(frame), frame["ts"].dt
    weights = 1 / np.arange(1, 3001)
    passer_by = 1000 + np.arange(count) // 20
    return frame.assign(
        town=[f"t{code}" for code in rng.choice(3000, count, p=weights / weights.sum())],
        customer=[f"c{code}" for code in np.where(rng.random(count) < 0.2, passer_by, rng.integers(0, 25, count))],
        store=[f"s{code}" for code in rng.integers(0, 120, count)],
        ticket=np.cumsum(rng.integers(0, 3, count)),
        period=times.month,
        dom=times.day,
        name=times.day_name(),
        hour=times.hour,
    )


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    monitor = load_monitor(write(folder, awkward_log(), segments=["region", "name"]))
    with open_context(monitor, store_url=f"sqlite:///{folder / 'store.db'}") as context:
        return fit_baseline(context, monitor.period, None, day(DAYS))


def test_calendar_columns_reach_the_trainer_and_ids_do_not(baseline):
    assert {"period", "dom", "name", "hour"} <= set(baseline.features)
    assert "ticket" not in baseline.features


def test_a_training_table_is_judged_by_its_own_times(tmp_path):
    frame = awkward_log()[["ts", "a", "ticket", "period"]]
    frame[between(frame, 0, 30)].sample(frac=1, random_state=0).to_parquet(tmp_path / "train.parquet", index=False)
    monitor = load_monitor(write(tmp_path, frame[between(frame, 30)], reference={"path": "train.parquet"}))
    with open_context(monitor) as context:
        columns = fit_baseline(context, None, None, day(DAYS)).reference.schema.columns
    assert [(column.role, column.calendar) for column in columns] == [
        ("feature", ""),
        ("identifier", ""),
        ("feature", "month"),
    ]


def test_a_calendar_column_is_charted_only_for_being_broken(baseline):
    charted = [series for series in baseline.series if series.family != "none"]
    of_calendar = [each for each in charted if {each.column, each.partner} & {"period", "dom", "name"}]
    assert {series.metric for series in of_calendar} == {"missing_rate", "nonfinite_rate", "invalid_rate"}
    assert not [series for series in charted if series.segment.startswith("name=")]
    assert ("", "hour", "rank_mean") in [series.key for series in charted]  # every day has every hour


@pytest.mark.parametrize("column", ["town", "customer"])
def test_the_references_windows_have_as_many_unseen_levels_as_later_ones(baseline, column):
    frame = awkward_log()
    later = ~frame[column][between(frame, 28)].isin(frame[column][between(frame, 0, 28)])
    position = [series.key for series in baseline.series].index(("", column, "unseen_rate"))
    assert baseline.history.values[:, position].mean() == approx(later.mean(), abs=0.02)


def test_only_the_shift_over_many_stores_opens_an_incident(tmp_path):
    frame = awkward_log()
    moved = between(frame, 36)
    weights = np.tile([1, 6], 60)
    codes = np.random.default_rng(2).choice(120, moved.sum(), p=weights / weights.sum())
    frame.loc[moved, "store"] = [f"s{code}" for code in codes]
    incidents = evaluate_until(write(tmp_path, frame), DAYS).incidents
    assert incidents[["kind", "top_column"]].to_numpy().tolist() == [["feature", "store"]]
