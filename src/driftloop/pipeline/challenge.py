"""Trains a challenger, or takes the one that the user's DAG registered, and puts it to the gate."""

import json
import logging
import math
from datetime import datetime
from typing import Any

import numpy as np

from driftloop.core.arrays import Floats, Ints, nanmean, ratio
from driftloop.core.baseline import Baseline
from driftloop.core.chunk import Chunk
from driftloop.core.results import number
from driftloop.core.retraining import gate, plan
from driftloop.core.retraining.losses import Gain, row_losses
from driftloop.core.retraining.rows import Recent
from driftloop.core.windows import Window, micros
from driftloop.errors import DriftloopError, InputError, first_line
from driftloop.pipeline import promotion, prospects, serving
from driftloop.pipeline.frames import to_frame, unmasked
from driftloop.pipeline.session import Session
from driftloop.pipeline.trainer import USER_MODULES, TrainingContext, call_trainer, load_function
from driftloop.store.retrains import plan_of

logger = logging.getLogger(__name__)


class Trial:
    """A plan's rows, and what can be done with them."""

    def __init__(self, session: Session, chosen: plan.Plan) -> None:
        monitor, self.plan = session.monitor, chosen
        assert monitor.retrain is not None
        self.baseline: Baseline = session.baselines.current()
        span = Window(chosen.start, chosen.end)
        rounds = math.ceil((span.end - span.start) / prospects.rounds_of(session, self.baseline).size)
        most = max(monitor.retrain.max_rows // rounds, 1)
        self.recent: Recent = prospects.read(session, self.baseline, span, most, unmasked(session.log))
        rows = self.recent.known(span, chosen.as_of)
        self.rows = rows[plan.outside(self.recent.arrivals.time[rows], chosen.excluded)]
        early = self.recent.arrivals.time[self.rows] < micros(chosen.holdout)
        self.training, self.held = self.rows[early], self.rows[~early]
        self._frame = to_frame(self.recent.chunk.table, session.log)

    def train(self, trainer: Any, rows: Ints, champion: Any) -> Any:
        target, frame = self.baseline.target, self._frame.iloc[rows]
        context = TrainingContext(target.task or "", champion, self.plan.mode, plan.weights(self.recent, rows))
        return call_trainer(trainer, frame[self.baseline.features], frame[target.label], context)

    def losses(self, model: Any) -> Floats:
        target, features = self.baseline.target, self._frame.iloc[self.held][self.baseline.features]
        return serving.losses(
            model, features, self.recent.chunk.table[target.label].take(self.held), target, self.recent.loss
        )

    def judge(self, challenger: Any, champion: Any) -> dict[str, Any]:
        """The champion is judged on its logged predictions: they were made before it could have seen these labels."""
        recent, grid = self.recent, self.baseline.reference.grid
        if recent.loss in ("brier", "log_loss") and not hasattr(challenger, "predict_proba"):
            recent.loss, recent.served = "error", row_losses(recent.scored, "error")
        served = recent.served[self.held]
        if champion is not None and np.isnan(served).all():
            served = self.losses(champion)
        segments = dict(zip(grid.segments[1:], grid.members(Chunk(recent.chunk.table.take(self.held))), strict=True))
        ruling = gate.judge(served, self.losses(challenger), segments, recent.loss)
        return {
            "outcome": "awaiting_approval" if ruling.passed else "rejected",
            "metric": recent.loss,
            "reason": ruling.reason,
            "champion_score": number(ruling.overall.first),
            "challenger_score": number(ruling.overall.second),
            "measures": json.dumps(self._measures(ruling.overall)),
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


def challenge(session: Session, window_start: datetime) -> str:
    """Run the monitor's trainer for a request. Returns the outcome; a repeat changes nothing."""
    retrain = session.monitor.retrain
    # Not the monitor's own lock: monitoring carries on while a model trains.
    with session.database.lock(f"retrain {session.monitor.name}"):
        record = session.retrains.get(window_start)
        if record is None or retrain is None:
            raise InputError(
                f"{session.monitor.name} has no retrain request for {window_start}; a monitor's decision makes one"
            )
        newest = record.window_start == session.retrains.all()[-1].window_start
        if (
            retrain.trainer
            and record.plan
            and (record.outcome == "requested" or (record.outcome == "failed" and newest))
        ):
            try:
                _train(session, record, retrain.trainer)
            except Exception as error:
                # What users' code raised may quote a row, so the store gets only its type.
                cause = first_line(error).partition(": ")[0] if error.__cause__ else first_line(error)
                session.retrains.record(window_start, "failed", reason=cause)
                raise
    return promotion.advance(session, window_start)


def _train(session: Session, record: Any, spec: str) -> None:
    monitor, registry = session.monitor, session.registry
    trainer, trial, version = (
        load_function(spec, monitor.file.parent),
        Trial(session, plan_of(record)),
        registry.champion(),
    )

    def champion() -> Any:
        """A copy each time, since fine-tuning may change it."""
        return version and registry.load(version)

    model = trial.train(trainer, trial.training, champion())
    ruling = trial.judge(model, champion() if not trial.baseline.target.has_outputs else None)
    if ruling["outcome"] != "rejected":
        model = trial.train(trainer, trial.rows, champion())  # the newest rows matter most
    challenger = registry.register(model, monitor.name, promotion.key(record), USER_MODULES)
    session.retrains.record(record.window_start, **ruling, champion_version=version, challenger_version=challenger)


def judge_registered(session: Session, record: Any, challenger: str) -> None:
    """The user's DAG has registered a version. It meets the same gate."""
    registry, trial = session.registry, Trial(session, plan_of(record))
    version = registry.champion()
    try:
        champion = registry.load(version) if version and not trial.baseline.target.has_outputs else None
        ruling = trial.judge(registry.load(challenger), champion)
    except DriftloopError:
        raise
    except Exception as error:  # the model is users' code
        logger.exception("Version %s could not be run", challenger)
        ruling = {
            "outcome": "failed",
            "reason": f"version {challenger} raised {type(error).__name__} on the held-out rows",
        }
    session.retrains.record(
        record.window_start,
        **ruling,
        champion_version=version if version != challenger else None,
        challenger_version=challenger,
    )
