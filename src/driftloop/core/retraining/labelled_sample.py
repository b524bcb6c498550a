"""A sample of recent rows, and a quick model of our own that shows what a fresh one could do with them."""

from dataclasses import replace
from datetime import datetime
from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import Loss
from driftloop.core.data.windows import Window, micros
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.losses import row_losses
from driftloop.core.tasks.target import LabelledOutputs, Target

LEAST_ROWS = 40
_MOST_ROWS = 12_000
_MOST_FEATURES = 100
_LEVELS = 60


class LabelledSample:
    def __init__(self, chunk: Chunk, schema: ProfileSchema, target: Target, loss: Loss | None) -> None:
        self.chunk, self.schema, self.arrivals = chunk, schema, Arrivals.of(chunk)
        self.scored = LabelledOutputs.of(target, chunk, None if target.task == "regression" else [])
        self.loss = loss or task_for(target).default_loss(self.scored)
        self.served = row_losses(self.scored, self.loss)  # of the logged predictions
        self._features = [column for column in schema.columns if column.role == "feature"][:_MOST_FEATURES]

    def known(self, span: Window, as_of: datetime) -> Ints:
        """The span's rows whose labels had arrived, in time order."""
        time = self.arrivals.time
        inside = (time >= micros(span.start)) & (time < micros(span.end))
        rows = np.flatnonzero(inside & self.arrivals.valid(micros(as_of)) & self.scored.known(self.scored.label))
        return rows[np.argsort(time[rows], kind="stable")]

    def matrix(self, chunk: Chunk) -> Floats:
        columns = [
            chunk.numbers(c.name)[0] if c.numeric else np.minimum(c.bin_rows(chunk), _LEVELS) for c in self._features
        ]
        return np.clip(np.column_stack(columns or [np.zeros(len(chunk))]), -1e30, 1e30)

    @cached_property
    def features(self) -> Floats:
        return self.matrix(self.chunk)

    def fresh_losses(self, train: Ints, test: Ints) -> Floats:
        """The losses on `test` of small boosted trees fitted to `train`."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        if min(len(train), 2 * len(test)) < LEAST_ROWS:
            return np.full(len(test), np.nan)
        train = train[:: len(train) // _MOST_ROWS + 1]
        scored, labels = self.scored.take(test), self.scored.label[train]
        usable = np.isfinite(self.features[train]).any(0)
        rows, tested = self.features[np.ix_(train, usable)], self.features[np.ix_(test, usable)]
        if not usable.any() or labels.min() == labels.max():
            return np.full(len(test), np.nan)
        settings = {
            "max_iter": 40 if scored.numeric or len(scored.classes) < 3 else 15, "learning_rate": 0.2, "max_bins": 63,
            "max_leaf_nodes": 24, "early_stopping": False, "random_state": 0,
        }  # fmt: skip
        if scored.numeric:
            said = HistGradientBoostingRegressor(**settings).fit(rows, labels).predict(tested)
            return row_losses(replace(scored, prediction=said), self.loss)
        model = HistGradientBoostingClassifier(**settings, l2_regularization=1.0).fit(rows, labels)
        chances = np.zeros((len(test), len(scored.classes)))
        chances[:, model.classes_] = model.predict_proba(tested)
        scores = {index: chances[:, index] for index in scored.scores}
        return row_losses(replace(scored, prediction=chances.argmax(1), scores=scores), self.loss)
