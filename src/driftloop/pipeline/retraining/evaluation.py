"""Rows of the logs as users' models take them, and the losses of those models' outputs.

The gate, probation and the backtest all go through here.
"""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd
import pyarrow as pa
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.values import class_name
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.registry import PROBABILITY_LOSSES, Loss
from driftloop.core.tasks.target import Target
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.retraining.outputs import OutputReader, Outputs
from driftloop.warehouse.prediction_log import PredictionLog

# Where a model's predictions go if the monitor's logs have no column for them.
_DEFAULT_PREDICTION_COLUMN = "driftloop_prediction"


class ModelData:
    """Features and labels in the form that users' models take. `rows` are positions in the table."""

    def __init__(
        self,
        table: pa.Table,
        log: PredictionLog,
        features: list[str],
        target: Target,
        other_classes: Iterable[str] = (),
    ) -> None:
        """`other_classes` are those that a model may predict although the table lacks them."""
        self.frame = to_frame(table, log)
        self.features = features
        self.prediction_column = target.prediction or _DEFAULT_PREDICTION_COLUMN
        self._table = table
        self._label_column = target.label or ""
        self._other_classes = list(other_classes)
        self._task = task_for(structs.replace(target, prediction=self.prediction_column))

    def features_of(self, rows: Ints, names: list[str] | None = None) -> pd.DataFrame:
        """Those of the named columns that the logs have, by default the features. A model is never given the label."""
        wanted = self.features if names is None else names
        columns = [name for name in wanted if name in self.frame and name != self._label_column]
        return self.frame[columns].iloc[rows]

    def labels_of(self, rows: Ints) -> pd.Series:
        return self.frame[self._label_column].iloc[rows]

    def output_reader(self, subject: str) -> OutputReader:
        """What runs a model and checks its outputs. `subject` is what errors call the model."""
        return OutputReader(self._task, self._known_classes, subject)

    def losses(self, outputs: Outputs, rows: Ints, loss: Loss) -> Floats:
        """A model's loss on each of these rows, given its outputs for them, as if it had served them."""
        labels = self._table[self._label_column].take(rows)
        served = Chunk(pa.table({**outputs, self._label_column: labels}))
        return self._task.row_losses(self._task.read(served), loss)

    def loss_for(self, outputs: Outputs, wanted: Loss) -> Loss:
        """The wanted loss, unless that needs scores and the outputs have none."""
        has_scores = any(column in outputs for column in self._task.target.scores.values())
        return wanted if has_scores or wanted not in PROBABILITY_LOSSES else self._task.spec.prediction_loss

    @cached_property
    def _known_classes(self) -> frozenset[str]:
        """The classes among the labels and the logged predictions, and those that the monitor names."""
        spec, target = self._task.spec, self._task.target
        if spec.numeric:
            return frozenset()
        names: list[object] = [*self._other_classes, *target.scores, target.positive]
        for column in (self._label_column, self.prediction_column):
            if column in self.frame:
                names += self.frame[column].dropna().unique().tolist()
        if spec.has_positive_class:
            names += ["0", "1"]  # predictions may say 1 where labels say "yes"
        return frozenset(filter(None, map(class_name, names)))
