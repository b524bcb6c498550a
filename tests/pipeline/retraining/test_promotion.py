"""Approval, probation and rollback, with a real registry."""

import pandas as pd
import pytest

from driftloop.tracking.registry import Registry
from tests.pipeline.retraining.support import champion, prepare, serve
from tests.support import between, cli, logs, run

pytestmark = pytest.mark.usefixtures("mlflow")


def test_approval_and_rollback_on_the_command_line(tmp_path):
    path = prepare(tmp_path, logs(36, 300, flip_from=30), retrain={"trainer": "train.py:train"})
    assert (run(path, 35).retrains["outcome"].tolist(), champion(path)) == (["awaiting_approval"], "1")
    assert "in flight" in run(path, 36).decisions["reason"].iloc[-1]
    assert (cli("approve", path).returncode, champion(path)) == (0, "2")
    assert (cli("rollback", path).returncode, champion(path)) == (0, "1")
    assert cli("rollback", path).returncode == 2


def test_a_model_that_does_worse_live_is_rolled_back(tmp_path):
    frame = pd.concat(
        [logs(35, 300, flip_from=30), logs(40, 300, seed=1).pipe(lambda rows: rows[between(rows, 35)])],
        ignore_index=True,
    )
    path = prepare(tmp_path, frame)
    assert (len(run(path, 35).retrains), champion(path)) == (1, "2")
    serve(path, frame.assign(version=""), 35)
    for until in (37, 38):
        views = run(path, until)
    assert (views.retrains["outcome"].tolist(), champion(path)) == (["rolled_back"], "1")


@pytest.mark.parametrize("step", ["register_saved", "set_alias"])
def test_a_crash_just_after_a_registry_call_ends_with_one_champion_and_one_record(tmp_path, monkeypatch, step):
    path, real = prepare(tmp_path, logs(35, 300, flip_from=30)), getattr(Registry, step)

    def crash(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Registry, step, crash)
        run(path, 35)
    assert run(path, 35).retrains[["outcome", "champion_version", "challenger_version"]].to_numpy().tolist() == [
        ["promoted", "1", "2"]
    ]
    assert champion(path) == "2"
