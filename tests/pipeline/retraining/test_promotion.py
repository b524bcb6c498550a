"""Approval, probation and rollback, with a real registry."""

import pandas as pd
import pytest

from driftloop.config import load_monitor
from driftloop.errors import InputError
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining import lifecycle, promotion
from driftloop.pipeline.steps.decide import decide
from driftloop.pipeline.steps.review import review
from driftloop.tracking.registry import Registry
from tests.pipeline.retraining.support import AUTO, PLAN, champion, pass_the_gate, prepare, record_promotion, serve
from tests.support import LABELS, MODEL, between, cli, day, logs, run, write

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


@pytest.fixture
def context(tmp_path):
    """A monitor whose registry has versions 1 to 3, of which 1 is the champion."""
    path = write(tmp_path, model=MODEL, labels=LABELS, retrain={"trainer": "train.py:train"})
    with open_context(load_monitor(path)) as context:
        client = context.mlflow.tracking.client
        client.create_registered_model("demo")
        for _ in range(3):
            client.create_model_version("demo", tmp_path.as_uri())
        context.registry.set_alias("1")
        yield context


def outcome_and_champion(context):
    return context.store.retrains.latest().outcome, context.registry.champion()


def test_approval_does_not_replace_a_champion_that_was_set_by_hand(context):
    pass_the_gate(context.store, day(30))
    context.registry.set_alias("3")
    with pytest.raises(InputError, match="moved to version 3, which version 2 was never compared with"):
        promotion.answer(context, approved=True, decline_reason="")
    assert outcome_and_champion(context) == ("declined", "3")


def test_nor_does_automatic_promotion(context, tmp_path):
    pass_the_gate(context.store, day(30))
    context.registry.set_alias("3")
    with open_context(load_monitor(write(tmp_path, model=MODEL, labels=LABELS, retrain=AUTO))) as automatic:
        review(automatic)
    assert outcome_and_champion(context) == ("declined", "3")


@pytest.mark.parametrize("interrupted", [False, True])
def test_nor_does_a_rollback(context, interrupted):
    record_promotion(context.monitor.file, asked_on=30, promoted_on=31)
    if interrupted:
        lifecycle.begin_rollback(context.store, day(30), "worse live")
    context.registry.set_alias("3")
    with pytest.raises(InputError, match="moved to version 3"):
        promotion.roll_back(context, "worse live")
    assert outcome_and_champion(context) == ("promoted", "3")


@pytest.mark.parametrize("approved", [False, True])
def test_a_retrain_whose_challenger_is_deleted_fails(context, approved):
    pass_the_gate(context.store, day(30))
    if approved:
        lifecycle.answer(context.store, day(30), approved=True)
    context.mlflow.tracking.client.delete_model_version("demo", "2")
    assert review(context) is None
    assert outcome_and_champion(context) == ("failed", "1")


def test_an_approval_that_has_not_taken_effect_can_be_taken_back(context):
    pass_the_gate(context.store, day(30))
    lifecycle.answer(context.store, day(30), approved=True)
    promotion.answer(context, approved=False, decline_reason="on second thoughts")
    assert outcome_and_champion(context) == ("declined", "1")


def test_a_request_does_not_outlive_the_retrain_block(context, tmp_path):
    lifecycle.request(context.store, day(30), PLAN, "drift")
    with open_context(load_monitor(write(tmp_path, model=MODEL, labels=LABELS))) as edited:
        decide(edited)
    assert outcome_and_champion(context) == ("failed", "1")
