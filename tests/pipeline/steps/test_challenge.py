"""What becomes of a request whose trainer or model fails."""

import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.challenge import challenge
from driftloop.pipeline.steps.decide import decide
from tests.pipeline.retraining.support import AUTO, champion, prepare
from tests.support import TRAINER, Views, between, day, evaluate_until, logs, run, write

pytestmark = pytest.mark.usefixtures("mlflow")
# A good model but for one method. `is_refit` tells the model that would be promoted from the one that meets the gate.
FLAWED = """
import os, sys, time
import numpy as np
from sklearn.linear_model import LogisticRegression

class Good:
    classes_ = [0, 1]
    def __init__(self, X, y):
        self.model = LogisticRegression().fit(X[["a", "b"]], y)
        self.is_refit = os.path.exists(__file__ + ".trained")
        open(__file__ + ".trained", "w").close()
    def predict(self, X):
        return self.model.predict(X[["a", "b"]])
    def predict_proba(self, X):
        return self.model.predict_proba(X[["a", "b"]])

class Flawed(Good):
    {method}

def train(X, y, context):
    return Flawed(X, y)
"""
FLAWS = {
    "def __init__(self, X, y): sys.exit(X['plan'][0])": "the trainer raised SystemExit",
    "def __init__(self, X, y): os._exit(0)": "the trainer exited with status 0",
    "def __getstate__(self): raise OSError('basic')": "saving the trainer's model raised OSError",
    "def __setstate__(self, state): raise OSError('basic')": "loading the challenger raised OSError",
    "def predict(self, X): return X['plan'].astype(float)": "the challenger raised ValueError",
    "def predict(self, X): os._exit(1)": "the challenger exited with status 1",
    "def predict(self, X): return np.where(X['a'] == X['a'].iloc[0], np.nan, 1)": "a missing prediction for 1 of",
    "def predict(self, X): return np.full(len(X), np.nan if self.is_refit else 1)": "version 2 gave a missing",
}


def test_a_failed_trainer_releases_the_hold(tmp_path):
    path = prepare(
        tmp_path, logs(36, 300, flip_from=30), "def train(X, y, context):\n    raise KeyError('a raw value')"
    )
    with pytest.raises(InputError, match="the trainer raised KeyError"):
        run(path, 35)
    assert Views(path).retrains[["outcome", "reason"]].to_numpy().tolist() == [
        ["failed", "the trainer raised KeyError"]
    ]
    (tmp_path / "train.py").write_text(TRAINER)
    assert run(path, 36).retrains["outcome"].tolist() == ["failed", "promoted"]


def test_a_failed_request_can_be_retried_and_a_repeat_changes_nothing(tmp_path):
    path = prepare(tmp_path, logs(35, 300, flip_from=30), "def train(X, y, context):\n    return None")
    with pytest.raises(InputError, match="must return a model"):
        run(path, 35)
    (tmp_path / "train.py").write_text(TRAINER)
    with open_context(load_monitor(path)) as context:
        retried = challenge(context, day(34))
        assert (retried.outcome, retried.challenger_version) == ("promoted", "2")
        assert challenge(context, day(34)) == retried


@pytest.fixture
def requested(tmp_path):
    """A monitor whose window of day 34 has asked for a retrain."""
    path = prepare(tmp_path, logs(35, 300, flip_from=30))
    evaluate_until(path, 35, read=False)
    with open_context(load_monitor(path)) as context:
        assert decide(context).action == "retrain"
    return path


def retrain_with(path, trainer):
    (path.parent / "train.py").write_text(trainer)
    (path.parent / "train.py.trained").unlink(missing_ok=True)
    with open_context(load_monitor(path)) as context:
        return challenge(context, day(34))


def failure_of(path, trainer):
    """The reason that is stored when a retrain with this trainer fails."""
    with pytest.raises(InputError) as raised:
        retrain_with(path, trainer)
    with open_context(load_monitor(path)) as context:
        record = context.store.retrains.latest()
    assert (record.outcome, champion(path)) == ("failed", "1")
    assert str(raised.value).startswith(record.reason)
    return record.reason


def test_no_flawed_model_is_promoted_or_quoted_and_a_mended_one_gets_a_new_version(requested, capfd):
    for method, expected in FLAWS.items():
        reason = failure_of(requested, FLAWED.format(method=method))
        assert expected in reason
        assert not {"free", "basic", "pro"} & set(reason.replace("'", " ").split())
    assert "could not convert string to float" in capfd.readouterr().err

    # A class from a file beside the trainer is stored with the model, which is checked without that file.
    (requested.parent / "own_models.py").write_text(FLAWED.format(method="pass"))
    record = retrain_with(requested, "from own_models import train")
    assert (record.outcome, record.challenger_version, champion(requested)) == ("promoted", "3", "3")


def test_a_hang_or_purged_rows_fail_the_retrain_and_a_refit_gone_wrong_is_rejected(requested, tmp_path):
    frame = logs(35, 300, flip_from=30)
    write(tmp_path, frame, retrain=AUTO | {"timeout": "1s"})
    assert failure_of(requested, "import time; time.sleep(600)") == "the trainer timed out after 0:00:01"

    write(tmp_path, frame[between(frame, 34)], retrain=AUTO)
    assert failure_of(requested, TRAINER) == "the logs no longer hold the plan's rows"

    write(tmp_path, frame, retrain=AUTO)
    reversed_refit = "def predict_proba(self, X): return super().predict_proba(X)[:, :: -1 if self.is_refit else 1]"
    record = retrain_with(requested, FLAWED.format(method=reversed_refit))
    assert (record.outcome, champion(requested)) == ("rejected", "1")
    assert record.reason.startswith("the model refitted on all the rows is no better")
