"""A monitor with a trainer and a registered champion, and a stand-in for the system that serves it."""

from driftloop.config import load_monitor
from driftloop.core.retraining.feedback import RetrainMeasures
from driftloop.core.retraining.gate import GateResult
from driftloop.core.retraining.plan import Plan
from driftloop.core.tasks.losses import Gain
from driftloop.pipeline.context import open_context
from driftloop.pipeline.retraining import lifecycle
from driftloop.pipeline.user_code import load_function
from tests.support import TRAINER, between, day, write

AUTO = {"trainer": "train.py:train", "promote": "auto"}
PLAN = Plan(start=day(20), holdout=day(28), end=day(30), as_of=day(31), excluded=[], mode="from_scratch", reason="")


def prepare(folder, frame, trainer=TRAINER, **settings):
    """Write a monitor and return its path. Its champion is version 1, which was right in the reference."""
    (folder / "train.py").write_text(trainer)
    (folder / "first.py").write_text(TRAINER)
    path = write(folder, frame, **{"retrain": AUTO} | settings)
    reference = frame[~between(frame, 28)]
    first_model = load_function("first.py:train", folder)(reference[["a", "b"]], reference["label"], None)
    with open_context(load_monitor(path)) as context:
        context.registry.set_alias(context.registry.register(first_model, "demo", "first"))
    return path


def champion(path):
    """The version that the registry's alias points to."""
    with open_context(load_monitor(path)) as context:
        return context.registry.champion()


def pass_the_gate(store, window_start, champion="1", challenger="2"):
    """Record a retrain whose challenger awaits approval."""
    lifecycle.request(store, window_start, PLAN, "drift")
    result = GateResult(True, Gain(first=0.2, second=0.1, z=3.0, rows=500), "it is better")
    assessment = lifecycle.Assessment(result, "brier", RetrainMeasures())
    return lifecycle.record_assessment(store, window_start, assessment, champion=champion, challenger=challenger)


def record_promotion(path, asked_on, promoted_on):
    """Record that version 2 has replaced version 1."""
    with open_context(load_monitor(path)) as context:
        pass_the_gate(context.store, day(asked_on))
        lifecycle.answer(context.store, day(asked_on), approved=True)
        lifecycle.finish_promotion(
            context.store, day(asked_on), effective_at=day(promoted_on), newest_window=day(promoted_on - 1)
        )


def serve(path, frame, since):
    """Log the days from `since` with the champion."""
    with open_context(load_monitor(path)) as context:
        version = context.registry.champion()
        model = context.registry.load(version)
    later = between(frame, since)
    frame.loc[later, "score"] = model.predict_proba(frame.loc[later, ["a", "b"]])[:, 1]
    frame.loc[later, "version"] = version
    frame["prediction"] = (frame["score"] >= 0.5).astype(int)
    frame.to_parquet(path.parent / "log.parquet")
