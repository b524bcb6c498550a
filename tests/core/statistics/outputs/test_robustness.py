"""Flip rates of real models."""

import numpy as np
from pytest import approx
from scipy import stats
from sklearn.linear_model import LogisticRegression

from driftloop.config import load_monitor
from driftloop.core.data.settings import MeasurementSettings
from driftloop.core.statistics.example import show
from driftloop.pipeline.context import open_context
from tests.support import evaluate_until, logs, write


def test_robustness_runs_the_registered_model(tmp_path, mlflow):
    frame = logs(31, 300)
    path = write(tmp_path, frame, features=["a", "b"], checks=["robustness"])
    with open_context(load_monitor(path)) as context:
        model = LogisticRegression().fit(frame[["a", "b"]], frame["label"])
        context.registry.set_alias(context.registry.register(model, "demo", "first"))
    views = evaluate_until(path, 31)
    random, worst = (views.metric(f"flip_rate_{way}") for way in ("random", "worst"))
    # Moving both features by 0.05 sd flips the rows within 0.07 sd of the boundary.
    assert worst["value"].mean() == approx(2 * stats.norm.cdf(0.1 / 2**0.5) - 1, abs=0.025)
    assert (random["value"] < worst["value"]).all()
    assert set(worst["reason"]) == {"version 1"}


def test_a_regression_flips_only_where_it_is_steep(capsys):
    class Step:
        def predict(self, rows):
            return rows["x"] + np.where(rows["x"] > 0, 100, 0)

    reference, window = {"x": [-1.0, 1.0]}, {"x": [-1, -0.5, 0.01, 1]}
    settings = MeasurementSettings(task="regression")
    show("robustness", reference, window, model=Step(), settings=settings, metrics=["flip_rate_worst"])
    assert capsys.readouterr().out == "flip_rate_worst = 0.25 (version 1)\n"


def test_a_model_that_raises_gives_a_note_that_quotes_no_row(capsys):
    class Broken:
        def predict(self, rows):
            raise ValueError(f"cannot score {rows}")

    show("robustness", {"x": [-1.0, 1.0]}, {"x": [0.5]}, model=Broken(), metrics=["flip_rate_worst"])
    assert capsys.readouterr().out == "flip_rate_worst = nan (the model could not be run: ValueError)\n"
