"""What becomes of a request whose trainer fails."""

import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.challenge import challenge
from tests.pipeline.retraining.support import prepare
from tests.support import TRAINER, Views, day, logs, run

pytestmark = pytest.mark.usefixtures("mlflow")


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
