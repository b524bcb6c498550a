"""Estimates of performance follow covariate shift, and loss beyond them is concept drift."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

from tests.core.performance.support import metric_values
from tests.support import between, day, evaluate_until, features, logs, write


def regression_log(harder_from=99, biased_from=99):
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
    frame, settings = regression_log(harder_from=30)
    views, rows = evaluate_until(write(tmp_path, frame, **settings), 36), frame[between(frame, 35)]
    expected = {
        "mae": sk.mean_absolute_error(rows["y"], rows["guess"]),
        "rmse": sk.root_mean_squared_error(rows["y"], rows["guess"]),
    }
    assert metric_values(views, expected, number=35) == approx(expected)
    realised, estimated = views.metric("mae")["value"], views.metric("estimated_mae")["value"]
    assert estimated.iloc[-1] > 1.2 * estimated.iloc[0]
    assert estimated[2:].mean() == approx(realised[2:].mean(), rel=0.04)
    assert views.incidents["kind"].tolist() == ["feature"]


def test_a_regression_that_goes_wrong_is_concept_drift(tmp_path):
    frame, settings = regression_log(biased_from=32)
    views = evaluate_until(write(tmp_path, frame, **settings), 36)
    assert (views.incidents["kind"].tolist(), views.decisions["action"].iloc[-1]) == (["concept"], "retrain")


def confidence_based_estimates(rows):
    """The metrics to expect if each row's label is 1 with its calibrated probability, which is CBPE's method."""
    twice, labels = pd.concat([rows, rows]), np.repeat([1, 0], len(rows))
    weights = np.concatenate([rows["calibrated"], 1 - rows["calibrated"]])
    return {
        "accuracy": sk.accuracy_score(labels, twice["prediction"], sample_weight=weights),
        "roc_auc": sk.roc_auc_score(labels, twice["predicted_probability"], sample_weight=weights),
        "f1": sk.f1_score(labels, twice["prediction"], sample_weight=weights),
    }


@pytest.mark.slow
def test_estimates_on_the_census_beat_confidence_based_estimation(shared, tmp_path):
    frame = pd.read_parquet(shared("data/census_ma_employment.parquet")).drop(columns=["id", "year"])
    analysis = frame.pop("partition") == "analysis"
    day_number = np.where(analysis, 35 + (analysis.cumsum() - 1) // 2000, np.arange(len(frame)) // 2000)
    frame["ts"] = day(0) + pd.to_timedelta(day_number, unit="D")
    path = write(
        tmp_path,
        frame,
        model={"task": "binary", "score": "predicted_probability", "prediction": "prediction"},
        labels={"column": "employed"},
        reference={"start": f"{day(0):%F}", "end": f"{day(35):%F}"},
    )
    views = evaluate_until(path, 139)

    reference = frame[~analysis]
    calibration = IsotonicRegression(out_of_bounds="clip").fit(
        reference["predicted_probability"], reference["employed"]
    )
    frame["calibrated"] = calibration.predict(frame["predicted_probability"])
    windows = frame[between(frame, 35, 139)].groupby("ts")
    confidence_based = pd.DataFrame({start: confidence_based_estimates(rows) for start, rows in windows}).T
    error_ratios = []
    for name in confidence_based:
        realised, ours = views.metric(name)["value"], views.metric(f"estimated_{name}")["value"]
        error_ratios.append((ours - realised).abs().mean() / (confidence_based[name] - realised).abs().mean())
    assert np.mean(error_ratios) <= 0.95
    assert max(error_ratios) <= 1
