"""Reads the rows on which a retrain's models are trained, gated, and compared during probation."""

from collections.abc import Sequence
from typing import NamedTuple

from driftloop.core.data.windows import Window
from driftloop.core.retraining.labelled_sample import LabelledSample
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import unmasked_columns
from driftloop.pipeline.retraining import samples
from driftloop.pipeline.retraining.evaluation import ModelData
from driftloop.store.baselines import LoadedBaseline
from driftloop.store.retrains import RetrainRecord


class ModelRows(NamedTuple):
    """The same rows, as Driftloop reads them and as users' models take them."""

    sample: LabelledSample
    data: ModelData


def read_rows(
    context: RunContext, record: RetrainRecord, span: Window, inputs: Sequence[str], rows_per_round: int | None = None
) -> ModelRows:
    """Sample a span of the logs. It has the columns `inputs`, which a model takes, even if they are not watched."""
    baseline, log = context.store.baselines.current(), context.sources.log
    logged_inputs = [name for name in inputs if log.locate(name)]
    sample = samples.read(
        context.sources,
        baseline,
        span,
        rows_per_round=rows_per_round,
        extra_columns=[*logged_inputs, *unmasked_columns(log)],
    )
    labels = baseline_at_request(context, record).labels
    earlier_classes = labels.estimator.classes if labels else None
    return ModelRows(
        sample, ModelData(sample.chunk.table, log, baseline.features, baseline.target, earlier_classes or ())
    )


def baseline_at_request(context: RunContext, record: RetrainRecord) -> LoadedBaseline:
    """The baseline of the window that asked for the retrain. Its features are taken for the champion's of that time."""
    baselines = context.store.baselines
    numbers = [baseline.number for baseline in baselines.all() if baseline.starts_at <= record.window_start]
    return baselines.load(max(numbers, default=1))
