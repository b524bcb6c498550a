"""Trains a challenger, or takes the one that the user's DAG registered, and puts it to the gate."""

import logging
import math
from contextlib import AbstractContextManager

import numpy as np

from driftloop.config.sections import RetrainConfig
from driftloop.core.data.arrays import Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Window, micros
from driftloop.core.retraining import feedback, gate, weights
from driftloop.core.retraining.plan import Plan
from driftloop.core.tasks.registry import PROBABILITY_LOSSES
from driftloop.errors import DriftloopError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import unmasked_columns
from driftloop.pipeline.registry import Model
from driftloop.pipeline.retraining import lifecycle, samples
from driftloop.pipeline.retraining.evaluation import ModelData
from driftloop.pipeline.user_code import Trainer, TrainingContext, load_function
from driftloop.store.retrains import RetrainRecord

logger = logging.getLogger(__name__)


def lock(context: RunContext) -> AbstractContextManager[None]:
    """The lock under which a challenger is trained or gated. Monitoring does not need it, and so carries on."""
    return context.store.database.lock(f"retrain {context.monitor.name}")


def train_and_gate(context: RunContext, settings: RetrainConfig, record: RetrainRecord, trainer_spec: str) -> None:
    """Train a challenger by the record's plan, put it to the gate, and register it. The caller holds the `lock`."""
    trainer = load_function(trainer_spec, context.monitor.file.parent)
    evaluation = ChallengerEvaluation(context, record.training_plan(), settings.max_rows)
    model = evaluation.train(trainer, evaluation.training_rows)
    assessment = evaluation.assess(model)
    if assessment.gate.passed:
        # The held-out rows are the newest, and matter most to the model that will serve.
        model = evaluation.train(trainer, evaluation.all_rows)
    version = context.registry.register(model, context.monitor.name, record.key)
    lifecycle.record_assessment(
        context.store, record.window_start, assessment, champion=evaluation.champion_version, challenger=version
    )


def gate_registered_version(context: RunContext, settings: RetrainConfig, record: RetrainRecord, version: str) -> None:
    """Put the version that the user's DAG has registered to the gate."""
    store, window_start = context.store, record.window_start
    with lock(context):
        if store.retrains.outcomes()[window_start] != "requested":
            return  # another run has done it meanwhile
        evaluation = ChallengerEvaluation(context, record.training_plan(), settings.max_rows)
        # If the DAG has moved the alias itself, it is not known which version came before.
        champion = None if evaluation.champion_version == version else evaluation.champion_version
        try:
            assessment = evaluation.assess(context.registry.load(version))
        except DriftloopError:
            raise
        except Exception as error:  # the model is users' code
            logger.exception("Version %s could not be run", version)
            reason = f"version {version} raised {type(error).__name__} on the held-out rows"
            lifecycle.fail_challenger(store, window_start, reason, champion=champion, challenger=version)
        else:
            lifecycle.record_assessment(store, window_start, assessment, champion=champion, challenger=version)


class ChallengerEvaluation:
    """A plan's rows, split into those to train on and those held out for the gate."""

    def __init__(self, context: RunContext, plan: Plan, max_rows: int) -> None:
        self._registry = context.registry
        self._plan = plan
        self._baseline = baseline = context.store.baselines.current()
        log, span = context.sources.log, Window(plan.start, plan.end)
        round_count = math.ceil((plan.end - plan.start) / samples.rounds_of(context.sources, baseline).size)
        self._sample = samples.read(
            context.sources,
            baseline,
            span,
            rows_per_round=max(max_rows // round_count, 1),
            extra_columns=unmasked_columns(log),
        )
        self._data = ModelData(self._sample.chunk.table, log, baseline.features, baseline.target)

        self.all_rows = self._sample.labelled_rows(span, plan.as_of, plan.excluded)
        before_holdout = self._sample.arrivals.time[self.all_rows] < micros(plan.holdout)
        self.training_rows = self.all_rows[before_holdout]
        self.held_out_rows = self.all_rows[~before_holdout]
        self.champion_version = context.registry.champion()

    def train(self, trainer: Trainer, rows: Ints) -> Model:
        training_context = TrainingContext(
            task=self._baseline.target.task or "",
            champion=self._load_champion(),
            mode=self._plan.mode,
            weights=weights.training_weights(self._sample, rows),
        )
        return self._data.train(trainer, rows, training_context)

    def assess(self, challenger: Model) -> lifecycle.Assessment:
        """Compare the challenger with the champion on the held-out rows.

        The champion is scored by its logged outputs, which were made before it could have seen these labels.
        It is run only if the logs have no outputs.
        """
        sample, rows, schema = self._sample, self.held_out_rows, self._baseline.reference.schema
        if sample.loss in PROBABILITY_LOSSES and not hasattr(challenger, "predict_proba"):
            sample.set_loss(sample.task.spec.prediction_loss)
        champion_losses = sample.logged_losses[rows]
        if self.champion_version and not self._baseline.target.has_outputs and np.isnan(champion_losses).all():
            champion_losses = self._data.losses(self._load_champion(), rows, sample.loss)
        challenger_losses = self._data.losses(challenger, rows, sample.loss)

        held_out = Chunk(sample.chunk.table.take(rows))
        # The first segment is all the rows.
        rows_by_segment = dict(zip(schema.segments[1:], schema.segment_rows(held_out), strict=True))
        labels = sample.outputs.label[rows]
        result = gate.evaluate(champion_losses, challenger_losses, labels, rows_by_segment, sample.loss)
        return lifecycle.Assessment(result, sample.loss, feedback.measure_retrain(sample, rows, result.overall))

    def _load_champion(self) -> Model:
        """The champion, or None if there is none. It is loaded afresh each time, since fine-tuning may change it."""
        return self._registry.load(self.champion_version) if self.champion_version else None
