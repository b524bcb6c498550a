"""A sample of recent rows, on which quick models show what a fresh model could do."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, Ints
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Window, micros
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.registry import Loss
from driftloop.core.tasks.target import Target

MIN_TRAINING_ROWS = 40  # a tree's leaf needs 20, so fewer allow no split
MIN_TEST_ROWS = 20
# These two bound the time that a quick model takes.
_MAX_TRAINING_ROWS = 12_000
_MAX_FEATURES = 100
_MAX_MAGNITUDE = 1e30  # scikit-learn's decision trees work in 32-bit floats, and refuse infinities


def quick_model_columns(schema: ProfileSchema, influence: Mapping[str, float]) -> list[Column]:
    """The features that quick models read, in the schema's order. Of too many, those that most influence the output."""
    features = [column for column in schema.columns if column.role == "feature"]
    strongest = sorted((column.name for column in features), key=lambda name: -influence.get(name, 0))
    kept = set(strongest[:_MAX_FEATURES])
    return [column for column in features if column.name in kept]


class LabelledSample:
    """Rows of the log with their labels, and the loss by which models are compared on them.

    Rows are passed around as indices into `chunk`. With no `loss` given, the task chooses one.
    """

    def __init__(
        self,
        chunk: Chunk,
        schema: ProfileSchema,
        target: Target,
        loss: Loss | None,
        influence: Mapping[str, float] | None = None,
    ) -> None:
        self.chunk = chunk
        self.schema = schema
        self._influence = influence or {}
        self.task = task_for(target)
        self.arrivals = Arrivals.of(chunk)
        self.outputs = self.task.read(chunk)
        self.set_loss(loss or self.task.default_loss(self.outputs))

    def set_loss(self, loss: Loss) -> None:
        """Use this loss from now on, for the logged outputs too."""
        self.loss = loss
        self.logged_losses = self.task.row_losses(self.outputs, loss)

    def labelled_rows(self, span: Window, as_of: datetime, excluded: Sequence[Window] = ()) -> Ints:
        """The span's rows whose labels had arrived by then, in time order, without those of the excluded spans."""
        rows = self.rows_in(span, excluded)
        rows = rows[(self.arrivals.valid(micros(as_of)) & self.outputs.has_label)[rows]]
        return rows[np.argsort(self.arrivals.time[rows], kind="stable")]

    def rows_in(self, span: Window, excluded: Sequence[Window] = ()) -> Ints:
        """The span's rows, labelled or not, in the sample's order, without those of the excluded spans."""
        wanted = self._in_span(span)
        for excluded_span in excluded:
            wanted &= ~self._in_span(excluded_span)
        return np.flatnonzero(wanted)

    def _in_span(self, span: Window) -> Bools:
        return (self.arrivals.time >= micros(span.start)) & (self.arrivals.time < micros(span.end))

    @cached_property
    def features(self) -> Floats:
        """The features as trees take them, by row and feature. With no features there is one column of zeros."""
        columns = quick_model_columns(self.schema, self._influence)
        if not columns:
            return np.zeros((len(self.chunk), 1))
        matrix = np.column_stack([column.tree_input(self.chunk) for column in columns])
        return np.clip(matrix, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)

    def quick_model_losses(self, train: Ints, test: Ints) -> Floats:
        """The losses on the `test` rows of a quick model fitted to the `train` rows; NaN if none can be fitted."""
        no_losses = np.full(len(test), np.nan)
        if len(train) < MIN_TRAINING_ROWS or len(test) < MIN_TEST_ROWS:
            return no_losses
        train = train[:: len(train) // _MAX_TRAINING_ROWS + 1]
        labels = self.outputs.label[train]
        has_values = np.isfinite(self.features[train]).any(axis=0)
        if not has_values.any() or labels.min() == labels.max():
            return no_losses
        outputs = self.task.quick_model_outputs(
            train_features=self.features[np.ix_(train, has_values)],
            train_labels=labels,
            test_features=self.features[np.ix_(test, has_values)],
            test=self.outputs.take(test),
        )
        return self.task.row_losses(outputs, self.loss)
