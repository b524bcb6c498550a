"""Labels are charted as they arrive, each value under its own series."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from msgspec import structs
from pytest import approx
from sklearn import metrics as sk

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import MeasurementSettings, Sequential
from driftloop.core.data.windows import Window
from driftloop.core.performance.arrived_labels import DELAY
from driftloop.core.performance.label_baseline import draft_label_baseline
from driftloop.core.performance.label_scorer import LabelScorer
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.tasks.target import Target
from tests.core.performance.support import fit_schema, metric_values
from tests.support import between, day, evaluate_until, logs, write


@pytest.fixture(scope="module")
def arrival():
    """A label baseline with segments, slices, fairness gaps and a detector, and its own rows as arrived labels."""
    frame = logs(4, 500)
    chunk = Chunk(pa.Table.from_pandas(frame))
    settings = MeasurementSettings(groups=("region",), sequential=(Sequential("ddm"),))
    schema = fit_schema(chunk, numeric=["a", "b"], categorical=["plan", "region"], segments=["region"])
    inputs = Reference(schema, Profile.of(schema, chunk), settings)
    label_schema = fit_schema(chunk, categorical=["label"], role="label")
    baseline = draft_label_baseline(
        Target("binary", "label", "prediction", {"1": "score"}, positive="1"),
        inputs=inputs,
        influence={},
        labels=Reference(label_schema, Profile.of(label_schema, chunk)),
        sample=chunk,
        since=day(4),
        hold=timedelta(0),
        delay=timedelta(0),
    )
    scorer = LabelScorer(inputs, baseline.estimator, baseline.slices, chunk, baseline.estimator.task.read(chunk))
    rows = np.arange(len(frame))
    return frame, baseline, scorer.measure(rows, times=rows, delay_hours=24, logged=Window(day(0), day(4)))


def test_each_value_belongs_to_its_series(arrival):
    frame, baseline, arrived = arrival
    measured = baseline.metric_values(arrived)
    keys = [series.key for series in baseline.series]
    values, sizes = dict(zip(keys, measured.values, strict=True)), dict(zip(keys, measured.sizes, strict=True))
    assert values["region=south", "label", "arrived_share:1"] == approx(
        frame.query("region == 'south'")["label"].mean()
    )
    assert sizes["plan=pro", "label", "excess_loss"] == (frame["plan"] == "pro").sum()
    assert values["", "label", DELAY] == 24
    assert values["", "label", "arrived_f1"] == approx(sk.f1_score(frame["label"], frame["prediction"]))
    recall = frame.query("label == 1").groupby("region")["prediction"].mean()
    assert values["region=north", "label", "arrived_equal_opportunity"] == approx(recall["north"] - recall["south"])
    assert np.isnan(values["", "label", "ddm"])
    # The series were declared on these same rows, so each mean must be its own series' centre.
    means = baseline.series[: len(arrived.sums)]
    assert [values[series.key] for series in means] == approx([series.center for series in means], abs=1e-12)


@pytest.mark.parametrize("surplus", [-1, 1])
def test_one_sum_too_many_or_too_few_is_refused(arrival, surplus):
    _, baseline, arrived = arrival
    size = len(arrived.sums) + surplus
    shifted = structs.replace(arrived, sums=np.resize(arrived.sums, size), counts=np.resize(arrived.counts, size))
    with pytest.raises(ValueError, match="do not match"):
        baseline.metric_values(shifted)
    with pytest.raises(ValueError, match="cannot merge"):
        arrived.merge(shifted)


def test_a_missing_group_is_refused(arrival):
    _, baseline, arrived = arrival
    accumulators = {name: arrived.accumulators[name] for name in ("", "region=south")}
    with pytest.raises(ValueError, match="do not match"):
        baseline.metric_values(structs.replace(arrived, accumulators=accumulators))


def test_a_window_in_which_no_label_arrived_has_no_values(arrival):
    _, baseline, _ = arrival
    measured = baseline.metric_values(None)
    assert np.isnan(measured.values).tolist() == [True] * len(baseline.series)
    assert not measured.sizes.any()


def test_one_class_arriving_first_is_not_drift_even_as_traffic_moves(tmp_path):
    frame = logs(56, 500)
    frame["label_ts"] += pd.to_timedelta(9 * (frame["label"] == 0), unit="D")
    views = evaluate_until(write(tmp_path, frame[~between(frame, 40) | (frame.index % 5 > 0)]), 56)
    assert views.incidents.empty
    assert views.metric("accuracy")["status"].iloc[-5] == "not_evaluated"


@pytest.mark.slow
def test_labels_slower_than_the_reference_is_long_are_waited_for(tmp_path, monkeypatch):
    path = write(tmp_path, logs(100, 150, flip_from=62, delay=30))
    at_once = evaluate_until(path, 100)
    assert at_once.incidents[["kind", "estimated_start"]].to_numpy().tolist() == [["concept", day(62)]]
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "live"))
    for until in range(30, 100, 12):
        evaluate_until(path, until)
    evaluate_until(path, 100).assert_same(at_once)


def test_a_widening_gap_between_groups_is_bias(tmp_path):
    frame = logs(33, 1000, delay=0)
    frame.loc[between(frame, 30) & (frame["region"] == "south") & (frame["score"] < 0.85), "score"] *= 0.55
    frame["prediction"] = (frame["score"] >= 0.5).astype(int)
    views = evaluate_until(write(tmp_path, frame, fairness={"groups": ["region"]}), 33)
    rows = frame[between(frame, 32)]
    gaps = {
        name: part.groupby("region")[column].mean().diff()["south"]
        for name, part, column in (
            ("demographic_parity", rows, "prediction"),
            ("equal_opportunity", rows.query("label == 1"), "prediction"),
            ("predictive_parity", rows.query("prediction == 1"), "label"),
        )
    }
    assert metric_values(views, gaps, "region=south", 32) == approx(gaps)
    assert views.metric("equalised_odds", segment="region=south")["standard_error"].between(0.01, 0.1).all()
    assert views.incidents[["kind", "opened_window"]].to_numpy().tolist() == [["bias", day(30)]]
