"""Performance against scikit-learn, with labels that come late, twice, in part or not at all."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics as sk

from tests.support import LABELS, MODEL, between, day, features, judge, logs, write

JOINED = {
    "source": {"path": "log.parquet", "timestamp": "ts", "id": "key"},
    "labels": LABELS | {"path": "labels.parquet"},
}


def values(views, expected, segment="", number=28):
    return {name: views.metric(name, segment=segment)["value"][day(number)] for name in expected}


def binary(rows):
    y, said, score = rows["label"], rows["prediction"], rows["score"]
    return {
        "accuracy": sk.accuracy_score(y, said),
        "precision": sk.precision_score(y, said),
        "recall": sk.recall_score(y, said),
        "f1": sk.f1_score(y, said),
        "roc_auc": sk.roc_auc_score(y, score),
        "log_loss": sk.log_loss(y, score),
        "brier": sk.brier_score_loss(y, score),
    }


def test_binary_metrics_by_window_segment_and_version(tmp_path):
    frame = logs(29, 600, delay=0).assign(
        version=lambda rows: np.where(between(rows, 28) & (rows.index % 3 == 0), "v2", "v1")
    )
    frame["label"] = frame["label"].mask(frame.index % 5 == 0)
    views = judge(write(tmp_path, frame, segments=["region"], model=MODEL | {"version": "version"}), 29)
    known = frame[between(frame, 28)].dropna()
    for segment, rows in {
        "": known,
        "region=north": known.query("region == 'north'"),
        "version=v2": known.query("version == 'v2'"),
    }.items():
        assert values(views, binary(rows), segment) == approx(binary(rows), rel=1e-6)
    accuracy = views.metric("accuracy").iloc[0]
    assert accuracy["standard_error"] == approx((accuracy["value"] * (1 - accuracy["value"]) / 480) ** 0.5)
    assert views.windows["label_coverage"].tolist() == [0.8]
    assert views.incidents.empty


def test_multiclass_metrics_with_a_class_absent_and_then_a_new_one(tmp_path):
    frame, rng, classes = features(logs(32, 300)), np.random.default_rng(0), np.array(["ant", "bee", "cat"])
    chances = softmax(2 * np.c_[frame["a"], frame["b"], -frame["a"]], axis=1)
    frame[list(classes)], frame["kind"] = chances, classes[(rng.random((len(frame), 1)) > chances.cumsum(1)).sum(1)]
    frame.loc[between(frame, 29, 30) & (frame["kind"] == "cat"), "kind"] = None
    frame.loc[between(frame, 31) & (frame.index % 6 == 0), "kind"] = "dog"
    model = {"task": "multiclass", "score": dict(zip(classes.tolist(), classes.tolist(), strict=True))}
    views = judge(
        write(
            tmp_path,
            frame,
            model=model,
            labels={"column": "kind"},
            alarms={"mute": [{"start": f"{day(29):%F}", "end": f"{day(30):%F}"}]},
        ),
        32,
    )
    rows = frame[between(frame, 28, 29)]
    y, scores = rows["kind"], rows[list(classes)]
    expected = {
        "accuracy": sk.accuracy_score(y, scores.idxmax(axis=1)),
        "f1": sk.f1_score(y, scores.idxmax(axis=1), average="macro"),
        "roc_auc": sk.roc_auc_score(y, scores, multi_class="ovr"),
        "log_loss": sk.log_loss(y, scores),
        "brier": sk.brier_score_loss(y, scores),
    }
    assert values(views, expected) == approx(expected, rel=1e-6)
    assert views.metric("roc_auc:cat")["reason"][day(29)] == "no label is cat"
    assert views.metric("roc_auc")["value"][day(29)] > 0.8
    assert views.incidents[["kind", "opened_window"]].to_numpy().tolist() == [["label", day(31)]]


def regression(harder_from=99, biased_from=99):
    """The model is right, and its errors grow with `b`, which it does not use."""
    frame = features(logs(36, 1000))
    frame["b"] += between(frame, harder_from) * 1.0
    frame["guess"] = 10 + 3 * frame["a"]
    frame["y"] = (
        frame["guess"]
        + np.random.default_rng(1).normal(size=len(frame)) * (1 + 3 * expit(2 * frame["b"]))
        + 4 * between(frame, biased_from)
    )
    return frame, {"model": {"task": "regression", "prediction": "guess"}, "labels": {"column": "y"}}


def test_harder_cases_are_expected_and_are_no_reason_to_retrain(tmp_path):
    frame, settings = regression(harder_from=30)
    views, rows = judge(write(tmp_path, frame, **settings), 36), frame[between(frame, 35)]
    expected = {
        "mae": sk.mean_absolute_error(rows["y"], rows["guess"]),
        "rmse": sk.root_mean_squared_error(rows["y"], rows["guess"]),
    }
    assert values(views, expected, number=35) == approx(expected)
    realised, estimated = views.metric("mae")["value"], views.metric("estimated_mae")["value"]
    assert estimated.iloc[-1] > 1.2 * estimated.iloc[0]
    assert estimated[2:].mean() == approx(realised[2:].mean(), rel=0.04)
    assert views.incidents["kind"].tolist() == ["feature"]


def test_a_regression_that_goes_wrong_is_concept_drift(tmp_path):
    frame, settings = regression(biased_from=32)
    views = judge(write(tmp_path, frame, **settings), 36)
    assert (views.incidents["kind"].tolist(), views.decisions["action"].iloc[-1]) == (["concept"], "retrain")


def test_labels_restate_their_window_as_they_come_and_are_corrected(tmp_path):
    frame = logs(30, 200).assign(key=lambda rows: rows.index)
    first = frame[["key", "label"]].assign(label_ts=frame["label_ts"] + pd.Timedelta(seconds=1))
    wrong = between(frame, 28, 29) & (frame.index % 4 == 0)
    corrections = first[wrong].assign(label_ts=pd.Timestamp(day(33.5)))
    too_late = first[wrong].assign(label=0, label_ts=pd.Timestamp(day(45)))
    pd.concat([first.assign(label=first["label"] ^ wrong), first[~wrong], corrections, too_late]).to_parquet(
        tmp_path / "labels.parquet"
    )
    path = write(
        tmp_path,
        frame.drop(columns=["label", "label_ts"]),
        **JOINED | {"labels": JOINED["labels"] | {"horizon": "10d"}},
    )
    truth = frame[between(frame, 28, 29)]
    assert judge(path, 29).metric("accuracy")["reason"].tolist() == ["no labels have arrived"]
    assert judge(path, 31).metric("accuracy")["value"].iloc[0] == approx(
        ((truth["label"] ^ wrong[truth.index]) == truth["prediction"]).mean()
    )
    views = judge(path, 50)
    assert values(views, binary(truth)) == approx(binary(truth), rel=1e-6)
    assert views.windows[["row_count", "label_coverage"]].to_numpy().tolist()[0] == [200, 1]


def test_one_class_arriving_first_is_not_drift_even_as_traffic_moves(tmp_path):
    frame = logs(56, 500)
    frame["label_ts"] += pd.to_timedelta(9 * (frame["label"] == 0), unit="D")
    views = judge(write(tmp_path, frame[~between(frame, 40) | (frame.index % 5 > 0)]), 56)
    assert views.incidents.empty
    assert views.metric("accuracy")["status"].iloc[-5] == "not_evaluated"


def test_labels_slower_than_the_reference_is_long_are_waited_for(tmp_path, monkeypatch):
    path = write(tmp_path, logs(100, 150, flip_from=62, delay=30))
    at_once = judge(path, 100)
    assert at_once.incidents[["kind", "estimated_start"]].to_numpy().tolist() == [["concept", day(62)]]
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "live"))
    [judge(path, until) for until in range(30, 100, 12)]
    judge(path, 100).assert_same(at_once)


def test_a_slice_that_nobody_declared_is_found(tmp_path):
    frame = logs(33, 1000)
    frame.loc[between(frame, 29) & (frame["plan"] == "pro"), "label"] ^= 1
    views = judge(write(tmp_path, frame), 33)
    assert views.incidents[["kind", "segment"]].to_numpy().tolist() == [["concept", "plan=pro"]]


def test_estimates_on_the_census_beat_confidence_based_estimation(shared, tmp_path):
    frame = pd.read_parquet(shared("data/census_ma_employment.parquet")).drop(columns=["id", "year"])
    analysis = frame.pop("partition") == "analysis"
    number = np.where(analysis, 35 + (analysis.cumsum() - 1) // 2000, np.arange(len(frame)) // 2000)
    model = {"task": "binary", "score": "predicted_probability", "prediction": "prediction"}
    frame["ts"] = day(0) + pd.to_timedelta(number, unit="D")
    path = write(
        tmp_path,
        frame,
        model=model,
        labels={"column": "employed"},
        reference={"start": f"{day(0):%F}", "end": f"{day(35):%F}"},
    )
    views, theirs = judge(path, 139), {"accuracy": 0.0071, "roc_auc": 0.0061, "f1": 0.0088}  # NannyML 0.13.1's CBPE
    ratios = [
        (views.metric(f"estimated_{name}")["value"] - views.metric(name)["value"]).abs().mean() / error
        for name, error in theirs.items()
    ]
    assert np.mean(ratios) <= 0.95
    assert max(ratios) <= 1


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_business_lift_cutoffs_confidence_and_a_baseline_model(tmp_path, form):
    frame = logs(33, 2000, delay=0).assign(arm=lambda rows: np.where(rows.index % 4 == 0, "control", "model"), cost=1.0)
    frame["revenue"] = np.random.default_rng(1).exponential(5, len(frame)) + 3 * (
        (frame["arm"] == "model") & ~between(frame, 31)
    )
    frame["old"] = expit(frame["a"])
    frame.to_csv(tmp_path / "log.csv", index=False)
    model, business = (
        MODEL | {"cutoffs": [0.8], "baseline": {"score": "old"}},
        {"metric": "revenue - cost", "control": "arm = 'control'"},
    )
    views = judge(
        write(tmp_path, frame, source={"path": f"log.{form}", "timestamp": "ts"}, model=model, business=business), 33
    )
    rows = frame[between(frame, 28, 29)]
    margin = rows.groupby("arm")["revenue"].mean() - 1
    expected = {
        "business_metric": margin["model"],
        "lift": margin["model"] - margin["control"],
        "share_above:0.8": (rows["score"] > 0.8).mean(),
        "average_confidence": np.maximum(rows["score"], 1 - rows["score"]).mean(),
        "baseline_gap": (rows["score"] - rows["old"]).abs().mean(),
        "roc_auc_over_baseline": sk.roc_auc_score(rows["label"], rows["score"])
        - sk.roc_auc_score(rows["label"], rows["old"]),
    }
    assert values(views, expected) == approx(expected, rel=1e-6)
    assert views.incidents[["kind", "opened_window", "action"]].to_numpy().tolist() == [["concept", day(31), "retrain"]]
    assert not {"revenue", "arm", "old"} & set(views.metrics["column_name"])


def test_a_widening_gap_between_groups_is_bias(tmp_path):
    frame = logs(33, 1000, delay=0)
    frame.loc[between(frame, 30) & (frame["region"] == "south") & (frame["score"] < 0.85), "prediction"] = 0
    views = judge(write(tmp_path, frame, fairness={"groups": ["region"]}), 33)
    rows = frame[between(frame, 32)]
    gaps = {
        name: part.groupby("region")[column].mean().diff()["south"]
        for name, part, column in (
            ("demographic_parity", rows, "prediction"),
            ("equal_opportunity", rows.query("label == 1"), "prediction"),
            ("predictive_parity", rows.query("prediction == 1"), "label"),
        )
    }
    assert values(views, gaps, "region=south", 32) == approx(gaps)
    assert views.metric("equalised_odds", segment="region=south")["standard_error"].between(0.01, 0.1).all()
    assert views.incidents[["kind", "opened_window"]].to_numpy().tolist() == [["bias", day(30)]]
