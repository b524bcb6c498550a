"""Realised performance against scikit-learn, with labels that come late, twice, in part or not at all."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, softmax
from sklearn import metrics as sk

from tests.core.performance.support import metric_values
from tests.support import LABELS, MODEL, between, day, evaluate_until, features, logs, write

JOINED = {
    "source": {"path": "log.parquet", "timestamp": "ts", "id": "key"},
    "labels": LABELS | {"path": "labels.parquet"},
}


def binary_metrics(rows):
    y, prediction, score = rows["label"], rows["prediction"], rows["score"]
    return {
        "accuracy": sk.accuracy_score(y, prediction),
        "precision": sk.precision_score(y, prediction),
        "recall": sk.recall_score(y, prediction),
        "f1": sk.f1_score(y, prediction),
        "roc_auc": sk.roc_auc_score(y, score),
        "log_loss": sk.log_loss(y, score),
        "brier": sk.brier_score_loss(y, score),
    }


def test_binary_metrics_by_window_segment_and_version(tmp_path):
    frame = logs(29, 600, delay=0).assign(
        version=lambda rows: np.where(between(rows, 28) & (rows.index % 3 == 0), "v2", "v1")
    )
    frame["label"] = frame["label"].mask(frame.index % 5 == 0)
    views = evaluate_until(write(tmp_path, frame, segments=["region"], model=MODEL | {"version": "version"}), 29)
    known = frame[between(frame, 28)].dropna()
    for segment, rows in {
        "": known,
        "region=north": known.query("region == 'north'"),
        "version=v2": known.query("version == 'v2'"),
    }.items():
        assert metric_values(views, binary_metrics(rows), segment) == approx(binary_metrics(rows), rel=1e-6)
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
    views = evaluate_until(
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
    assert metric_values(views, expected) == approx(expected, rel=1e-6)
    assert views.metric("roc_auc:cat")["reason"][day(29)] == "no label is cat"
    assert views.metric("roc_auc")["value"][day(29)] > 0.8
    assert views.incidents[["kind", "opened_window"]].to_numpy().tolist() == [["label", day(31)]]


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
    assert evaluate_until(path, 29).metric("accuracy")["reason"].tolist() == ["no labels have arrived"]
    assert evaluate_until(path, 31).metric("accuracy")["value"].iloc[0] == approx(
        ((truth["label"] ^ wrong[truth.index]) == truth["prediction"]).mean()
    )
    views = evaluate_until(path, 50)
    assert metric_values(views, binary_metrics(truth)) == approx(binary_metrics(truth), rel=1e-6)
    assert views.windows[["row_count", "label_coverage"]].to_numpy().tolist()[0] == [200, 1]


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_business_lift_cutoffs_confidence_and_a_baseline_model(tmp_path, form):
    frame = logs(35, 2000, delay=0).assign(arm=lambda rows: np.where(rows.index % 4 == 0, "control", "model"), cost=1.0)
    frame["revenue"] = np.random.default_rng(1).exponential(5, len(frame)) + 3 * (
        (frame["arm"] == "model") & ~between(frame, 31)
    )
    frame["old"] = expit(frame["a"])
    frame.to_csv(tmp_path / "log.csv", index=False)
    model, business = (
        MODEL | {"cutoffs": [0.8], "baseline": {"score": "old"}},
        {"metric": "revenue - cost", "control": "arm = 'control'"},
    )
    views = evaluate_until(
        write(tmp_path, frame, source={"path": f"log.{form}", "timestamp": "ts"}, model=model, business=business), 35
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
    assert metric_values(views, expected) == approx(expected, rel=1e-6)
    assert views.incidents[["kind", "action"]].to_numpy().tolist() == [["concept", "retrain"]]
    assert not {"revenue", "arm", "old"} & set(views.metrics["column_name"])
