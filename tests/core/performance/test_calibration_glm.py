"""The calibration model recovers known relations, and its stored coefficients keep their meaning."""

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from scipy.special import expit

from driftloop.core.data.chunk import Chunk
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.performance.calibration_glm import CalibrationGLM
from driftloop.core.tasks.base import CalibrationInput, CalibrationOutcome
from tests.core.performance.support import fit_schema

ROWS = 6_000


def binned_features(**columns):
    chunk = Chunk(pa.table(columns))
    return BinnedFeatures(fit_schema(chunk, categorical=list(columns)), chunk)


def unpredicted(output):
    return CalibrationInput(output, predicted=np.zeros(len(output), bool))


@pytest.mark.parametrize("link", ["logit", "identity", "log"])
def test_it_learns_the_curve_and_only_the_feature_that_matters(link):
    rng = np.random.default_rng(0)
    output, shop, noise = rng.uniform(-2, 2, ROWS), rng.choice(["a", "b"], ROWS), rng.choice(["x", "y"], ROWS)
    linear = np.abs(output) - 1 + 0.8 * (shop == "b")
    if link == "logit":
        mean = expit(linear)
        outcome = (rng.random(ROWS) < mean).astype(float)
    elif link == "log":
        mean = np.exp(linear)
        outcome = rng.exponential(mean)
    else:
        mean = linear
        outcome = rng.normal(mean)
    binned = binned_features(noise=noise, shop=shop)
    model = CalibrationGLM.fit(unpredicted(output), CalibrationOutcome(link, outcome), binned)
    assert model.features == ["shop"]
    assert np.abs(model.predict(unpredicted(output), binned) - mean).mean() < 0.12 * mean.std()


def test_with_no_score_it_learns_the_rate_for_each_prediction():
    predicted = np.arange(1000) < 400
    outcome = np.where(predicted, np.arange(1000) % 10 < 9, np.arange(1000) % 10 < 2).astype(float)
    inputs, binned = CalibrationInput(np.zeros(1000), predicted), binned_features(shop=["a"] * 1000)
    model = CalibrationGLM.fit(inputs, CalibrationOutcome("logit", outcome), binned)
    assert model.predict(inputs, binned)[[0, -1]] == approx([0.9, 0.2], abs=0.005)


@pytest.mark.parametrize(("link", "value"), [("logit", 1.0), ("identity", -3.0), ("log", 7.0)])
def test_an_outcome_that_never_varied_is_predicted_as_it_was(link, value):
    inputs, binned = unpredicted(np.linspace(0, 1, 50)), binned_features(shop=["a"] * 50)
    model = CalibrationGLM.fit(inputs, CalibrationOutcome(link, np.full(50, value)), binned)
    assert model.predict(inputs, binned) == approx(value, abs=2e-4)


def test_stored_coefficients_keep_their_order_and_scale():
    binned = binned_features(shop=["a", "a", "a", "b", "a"])
    spline, unused, step = [0.0, 0.1, 0.3], [99.0], [0.0, 100.0]
    offsets, slopes = [0, 1000, 0, 0, 0], [0, 10_000, 0, 0, 0]  # of a, b, rare, unseen and missing
    coefficients = np.array([*spline, *unused, *step, *offsets, *slopes])
    model = CalibrationGLM("identity", False, np.array([0.0, 1.0, 3.0]), ["shop"], coefficients, intercept=0.5)
    output, predicted = np.array([-5, 0.5, 9, 2, np.nan]), np.array([False, False, True, False, False])
    expected = [0.5, 0.5 + 1, 0.5 + 6 + 100, 0.5 + 4 + 1000 + 10_000 / 2, np.nan]
    assert model.predict(CalibrationInput(output, predicted), binned) == approx(expected, nan_ok=True)
