"""Trains a challenger, or takes the one that the user's DAG registered, and puts it to the gate."""

import json
import logging
import math
from datetime import datetime
from typing import Any

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import Floats, Ints, nanmean, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.results import number
from driftloop.core.data.windows import Window, micros
from driftloop.core.retraining import gate, plan
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.core.tasks.losses import Gain, row_losses
from driftloop.errors import DriftloopError, InputError, first_line
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import to_frame, unmasked
from driftloop.pipeline.retraining import evaluation, promotion, samples
from driftloop.pipeline.user_code import TrainingContext, call_trainer, load_function
from driftloop.store.retrains import plan_of

logger = logging.getLogger(__name__)


class ChallengerEvaluation:
    """A plan's rows, and what can be done with them."""

    def __init__(self, context: RunContext, chosen: plan.Plan) -> None:
        monitor, self.plan = context.monitor, chosen
        assert monitor.retrain is not None
        self.baseline: Baseline = context.store.baselines.current()
        span = Window(chosen.start, chosen.end)
        rounds = math.ceil((span.end - span.start) / samples.rounds_of(context.sources, self.baseline).size)
        most = max(monitor.retrain.max_rows // rounds, 1)
        self.recent: LabelledSample = samples.read(
            context.sources, self.baseline, span, most, unmasked(context.sources.log)
        )
        rows = self.recent.known(span, chosen.as_of)
        self.rows = rows[plan.not_excluded(self.recent.arrivals.time[rows], chosen.excluded)]
        early = self.recent.arrivals.time[self.rows] < micros(chosen.holdout)
        self.training, self.held = self.rows[early], self.rows[~early]
        self._frame = to_frame(self.recent.chunk.table, context.sources.log)

    def train(self, trainer: Any, rows: Ints, champion: Any) -> Any:
        target, frame = self.baseline.target, self._frame.iloc[rows]
        training_context = TrainingContext(target.task or "", champion, self.plan.mode, plan.weights(self.recent, rows))
        return call_trainer(trainer, frame[self.baseline.features], frame[target.label], training_context)

    def losses(self, model: Any) -> Floats:
        target, features = self.baseline.target, self._frame.iloc[self.held][self.baseline.features]
        return evaluation.losses(
            model, features, self.recent.chunk.table[target.label].take(self.held), target, self.recent.loss
        )

    def judge(self, challenger: Any, champion: Any) -> dict[str, Any]:
        """The champion is judged on its logged predictions: they were made before it could have seen these labels."""
        recent, schema = self.recent, self.baseline.reference.schema
        if recent.loss in ("brier", "log_loss") and not hasattr(challenger, "predict_proba"):
            recent.loss, recent.served = "error", row_losses(recent.scored, "error")
        served = recent.served[self.held]
        if champion is not None and np.isnan(served).all():
            served = self.losses(champion)
        segments = dict(
            zip(schema.segments[1:], schema.members(Chunk(recent.chunk.table.take(self.held))), strict=True)
        )
        gate_result = gate.judge(served, self.losses(challenger), segments, recent.loss)
        return {
            "outcome": "awaiting_approval" if gate_result.passed else "rejected",
            "metric": recent.loss,
            "reason": gate_result.reason,
            "champion_score": number(gate_result.overall.first),
            "challenger_score": number(gate_result.overall.second),
            "measures": json.dumps(self._measures(gate_result.overall)),
        }

    def _measures(self, overall: Gain) -> dict[str, float]:
        """What tells, over several retrains, whether they still work and whether the data is narrowing."""
        recent, scored = self.recent, self.recent.scored.take(self.held)
        if not len(self.held):
            return {}
        if scored.numeric:
            variance = scored.label.var()
            guess = variance if recent.loss == "mse" else np.abs(scored.label - np.median(scored.label)).mean()
        else:
            shares = np.bincount(scored.label) / len(scored.label)
            variance = 1 - shares @ shares
            entropy = -shares[shares > 0] @ np.log(shares[shares > 0])
            guess = {"error": 1 - shares.max(), "log_loss": entropy}.get(
                recent.loss, variance / (2 if len(scored.scores) == 1 else 1)
            )
        columns = recent.features[self.held]
        spreads = nanmean((columns - nanmean(columns)) ** 2)
        found = {
            "gain": overall.relative,
            "relative_loss": ratio(min(overall.first, overall.second), guess),
            "label_variance": variance,
            "feature_variance": np.exp(nanmean(np.log(spreads[spreads > 0]))),
        }
        return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def challenge(context: RunContext, window_start: datetime) -> str:
    """Run the monitor's trainer for a request. Returns the outcome; a repeat changes nothing."""
    retrain = context.monitor.retrain
    # Not the monitor's own lock: monitoring carries on while a model trains.
    with context.store.database.lock(f"retrain {context.monitor.name}"):
        record = context.store.retrains.get(window_start)
        if record is None or retrain is None:
            raise InputError(
                f"{context.monitor.name} has no retrain request for {window_start}; a monitor's decision makes one"
            )
        newest = record.window_start == context.store.retrains.all()[-1].window_start
        if (
            retrain.trainer
            and record.plan
            and (record.outcome == "requested" or (record.outcome == "failed" and newest))
        ):
            try:
                _train(context, record, retrain.trainer)
            except Exception as error:
                # What users' code raised may quote a row, so the store gets only its type.
                cause = first_line(error).partition(": ")[0] if error.__cause__ else first_line(error)
                context.store.retrains.record(window_start, "failed", reason=cause)
                raise
    return promotion.advance(context, window_start)


def _train(context: RunContext, record: Any, spec: str) -> None:
    monitor, registry = context.monitor, context.registry
    trainer, trial, version = (
        load_function(spec, monitor.file.parent),
        ChallengerEvaluation(context, plan_of(record)),
        registry.champion(),
    )

    def champion() -> Any:
        """A copy each time, since fine-tuning may change it."""
        return version and registry.load(version)

    model = trial.train(trainer, trial.training, champion())
    gate_result = trial.judge(model, champion() if not trial.baseline.target.has_outputs else None)
    if gate_result["outcome"] != "rejected":
        model = trial.train(trainer, trial.rows, champion())  # the newest rows matter most
    challenger = registry.register(model, monitor.name, promotion.key(record))
    context.store.retrains.record(
        record.window_start, **gate_result, champion_version=version, challenger_version=challenger
    )


def judge_registered(context: RunContext, record: Any, challenger: str) -> None:
    """The user's DAG has registered a version. It meets the same gate."""
    registry, trial = context.registry, ChallengerEvaluation(context, plan_of(record))
    version = registry.champion()
    try:
        champion = registry.load(version) if version and not trial.baseline.target.has_outputs else None
        gate_result = trial.judge(registry.load(challenger), champion)
    except DriftloopError:
        raise
    except Exception as error:  # the model is users' code
        logger.exception("Version %s could not be run", challenger)
        gate_result = {
            "outcome": "failed",
            "reason": f"version {challenger} raised {type(error).__name__} on the held-out rows",
        }
    context.store.retrains.record(
        record.window_start,
        **gate_result,
        champion_version=version if version != challenger else None,
        challenger_version=challenger,
    )
