"""Trains and runs users' models on rows of the logs. The gate, probation and the backtest all go through here."""

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import Target
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.registry import Model
from driftloop.pipeline.user_code import Trainer, TrainingContext, call_trainer
from driftloop.warehouse.prediction_log import PredictionLog

# Where a model's predictions go if the monitor's logs have no column for them.
_DEFAULT_PREDICTION_COLUMN = "driftloop_prediction"


class ModelData:
    """Features and labels in the form that users' models take. `rows` are positions in the table."""

    def __init__(self, table: pa.Table, log: PredictionLog, features: list[str], target: Target) -> None:
        self.frame = to_frame(table, log)
        self.prediction_column = target.prediction or _DEFAULT_PREDICTION_COLUMN
        self._table = table
        self._features = features
        self._label_column = target.label or ""
        self._task = task_for(structs.replace(target, prediction=self.prediction_column))

    def train(self, trainer: Trainer, rows: Ints, training_context: TrainingContext) -> Model:
        labels = self.frame[self._label_column].iloc[rows]
        return call_trainer(trainer, self._features_of(rows), labels, training_context)

    def outputs(self, model: Model, rows: Ints) -> dict[str, pa.Array]:
        """The model's predictions and scores for these rows, in the columns that its log would have."""
        features = self._features_of(rows)
        outputs = {self.prediction_column: np.ravel(model.predict(features))}
        outputs |= self._task.model_scores(model, features)
        return {column: pa.array(values) for column, values in outputs.items()}

    def losses(self, model: Model, rows: Ints, loss: Loss) -> Floats:
        """The model's loss on each of these rows, as if it had served them."""
        labels = self._table[self._label_column].take(rows)
        served = Chunk(pa.table({**self.outputs(model, rows), self._label_column: labels}))
        return self._task.row_losses(self._task.read(served), loss)

    def _features_of(self, rows: Ints) -> pd.DataFrame:
        return self.frame.iloc[rows][self._features]
