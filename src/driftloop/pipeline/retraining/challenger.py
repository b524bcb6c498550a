"""Trains a challenger, or takes the one that the user's DAG registered, and puts it to the gate."""

import logging
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from driftloop.config.sections import RetrainConfig
from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Window, micros
from driftloop.core.retraining import feedback, gate, weights
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.registry import SavedModel
from driftloop.pipeline.retraining import lifecycle, samples
from driftloop.pipeline.retraining.model_rows import baseline_at_request, read_rows
from driftloop.pipeline.retraining.models import ModelRunner, RunnableModel, open_runner
from driftloop.pipeline.retraining.outputs import Outputs
from driftloop.pipeline.user_code import TrainingContext, UserCodeError
from driftloop.store.retrains import RetrainRecord

logger = logging.getLogger(__name__)


def lock(context: RunContext) -> AbstractContextManager[None]:
    """The lock under which a challenger is trained or gated. Monitoring does not need it, and so carries on."""
    return context.store.database.lock(f"retrain {context.monitor.name}")


def train_and_gate(context: RunContext, settings: RetrainConfig, record: RetrainRecord) -> None:
    """Train a challenger by the record's plan, put it to the gate, and register it. The caller holds the `lock`.

    A `UserCodeError` is recorded as the retrain's failure, and raised.
    """
    champion, version = _champion_at_request(context, record), None
    try:
        with open_runner(context, settings) as runner:
            evaluation = ChallengerEvaluation(context, runner, record, champion, settings.max_rows)
            model = evaluation.train(evaluation.training_rows)
            trial_outputs = evaluation.run(model)
            assessment = evaluation.assess(trial_outputs)
            if assessment.gate.passed:
                # The held-out rows are the newest, and matter most to the model that will serve.
                model = evaluation.train(evaluation.all_rows)
            refused = [record.challenger_version] if record.challenger_version else []
            version = context.registry.register_saved(model.saved, context.monitor.name, record.key, refused)
            if assessment.gate.passed:
                registered = runner.registered(version, model.features, is_new=True)
                assessment = evaluation.assess_refit(evaluation.run(registered), trial_outputs, assessment)
    except UserCodeError as error:
        lifecycle.fail(context.store, record.window_start, error.reason, challenger=version)
        raise
    lifecycle.record_assessment(context.store, record.window_start, assessment, champion=champion, challenger=version)


def delivered_version(context: RunContext, record: RetrainRecord) -> str | None:
    """The newest version that was registered since the request, and that no retrain has judged.

    One that already is the champion comes last: it may be a person's hotfix, and not the DAG's model.
    """
    judged = {other.challenger_version for other in context.store.retrains.all()} | {record.champion_version}
    versions = [each for each in context.registry.versions_since(record.exactly_requested_at) if each not in judged]
    champion = context.registry.champion()
    return min(versions, key=lambda version: version == champion, default=None)


def gate_delivered_version(context: RunContext, settings: RetrainConfig, record: RetrainRecord, version: str) -> None:
    """Put the version that the user's DAG has registered to the gate."""
    store, window_start = context.store, record.window_start
    with lock(context), open_runner(context, settings) as runner:
        if store.retrains.outcomes()[window_start] != "requested":
            return  # another run has done it meanwhile
        # If someone else has already moved the alias to it, that is not for Driftloop to undo.
        is_serving = context.registry.champion() == version
        champion = None if is_serving else _champion_at_request(context, record)
        try:
            model = runner.registered(version, baseline_at_request(context, record).baseline.features)
            evaluation = ChallengerEvaluation(context, runner, record, champion, settings.max_rows, model.features)
            assessment = evaluation.assess(evaluation.run(model))
        except UserCodeError as error:
            logger.error("%s: %s", context.monitor.name, error)
            warning = f"; someone has pointed {context.registry} at it, so move that back" if is_serving else ""
            lifecycle.fail(store, window_start, error.reason + warning, challenger=version)
        else:
            lifecycle.record_assessment(store, window_start, assessment, champion=champion, challenger=version)


def _champion_at_request(context: RunContext, record: RetrainRecord) -> str | None:
    """The version that the challenger is meant to replace. The request lacks it if MLflow was down then."""
    if record.champion_version is not None:
        return record.champion_version
    champion = context.registry.champion()
    return None if champion in context.registry.versions_since(record.exactly_requested_at) else champion


class ChallengerEvaluation:
    """A plan's rows, split into those to train on and those held out for the gate."""

    def __init__(
        self,
        context: RunContext,
        runner: ModelRunner,
        record: RetrainRecord,
        champion_version: str | None,
        max_rows: int,
        challenger_inputs: Sequence[str] = (),
    ) -> None:
        self._runner = runner
        self._champion_version = champion_version
        self._plan = plan = record.training_plan()
        self._baseline = baseline = context.store.baselines.current()
        # The champion is scored by its logged outputs, which were made before it could have seen these labels.
        # It is run only if the logs have no outputs.
        self._champion = None
        if champion_version and not baseline.target.has_outputs:
            self._champion = runner.registered(champion_version, baseline_at_request(context, record).baseline.features)

        span = Window(plan.start, plan.end)
        round_count = math.ceil((plan.end - plan.start) / samples.rounds_of(context.sources, baseline).size)
        inputs = [*challenger_inputs, *(self._champion.features if self._champion else ())]
        self._sample, self._data = read_rows(context, record, span, inputs, max(max_rows // round_count, 1))

        self.all_rows = self._sample.labelled_rows(span, plan.as_of, plan.excluded)
        before_holdout = self._sample.arrivals.time[self.all_rows] < micros(plan.holdout)
        self.training_rows = self.all_rows[before_holdout]
        self.held_out_rows = self.all_rows[~before_holdout]
        # A model must serve the rows that have no label, too.
        self._served_rows = self._sample.rows_in(span, plan.excluded)
        self._require_rows(self.held_out_rows)

    def train(self, rows: Ints) -> RunnableModel:
        self._require_rows(rows)
        training_context = TrainingContext(
            task=self._baseline.target.task or "",
            mode=self._plan.mode,
            weights=weights.training_weights(self._sample, rows),
        )
        return self._runner.train(self._data, rows, training_context, self._saved_champion)

    def run(self, challenger: RunnableModel) -> Outputs:
        """Run a challenger on every row, which checks it, and return its outputs for the held-out ones."""
        outputs = self._runner.outputs(challenger, self._data, self._served_rows)
        positions = np.searchsorted(self._served_rows, self.held_out_rows)
        return {column: values.take(positions) for column, values in outputs.items()}

    def assess(self, challenger: Outputs) -> lifecycle.Assessment:
        """Compare a challenger's outputs with the champion's, on the held-out rows."""
        sample, rows, schema = self._sample, self.held_out_rows, self._baseline.reference.schema
        sample.set_loss(self._data.loss_for(challenger, sample.loss))
        held_out = Chunk(sample.chunk.table.take(rows))
        # The first segment is all the rows.
        rows_by_segment = dict(zip(schema.segments[1:], schema.segment_rows(held_out), strict=True))
        labels = sample.outputs.label[rows]
        result = gate.evaluate(self._champion_losses, self._losses(challenger), labels, rows_by_segment, sample.loss)
        return lifecycle.Assessment(result, sample.loss, feedback.measure_retrain(sample, rows, result.overall))

    def assess_refit(self, refit: Outputs, trial: Outputs, assessment: lifecycle.Assessment) -> lifecycle.Assessment:
        """The trial model's assessment, unless the model that was refitted on all the rows has gone wrong."""
        if refit.keys() != trial.keys():
            raise UserCodeError("only one of the trainer's two models has probabilities", "Correct retrain.trainer")
        result = gate.evaluate_refit(
            assessment.gate, self._champion_losses, self._losses(trial), self._losses(refit), assessment.loss
        )
        return assessment._replace(gate=result)

    def _losses(self, outputs: Outputs) -> Floats:
        return self._data.losses(outputs, self.held_out_rows, self._sample.loss)

    @cached_property
    def _champion_losses(self) -> Floats:
        if self._champion is None:
            return self._sample.logged_losses[self.held_out_rows]
        return self._losses(self._runner.outputs(self._champion, self._data, self.held_out_rows))

    @cached_property
    def _saved_champion(self) -> SavedModel | None:
        return self._runner.fetch(self._champion_version) if self._champion_version else None

    @staticmethod
    def _require_rows(rows: Ints) -> None:
        if len(rows) == 0:
            raise UserCodeError("the logs no longer hold the plan's rows", "A later window will ask for a new retrain")
