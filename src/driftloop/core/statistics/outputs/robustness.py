"""How often the served model's prediction flips when its numeric inputs move a little."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, ratio
from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Model, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import head
from driftloop.core.tasks.registry import task_spec
from driftloop.errors import DriftloopError, first_line

if TYPE_CHECKING:
    from pandas import DataFrame

STEP = 0.05  # how far each feature is moved, in reference standard deviations
_REGRESSION_FLIP = 0.25  # how far a numeric prediction must move, in standard deviations of the predictions
# These bound the cost, which is two calls of the model for each feature.
_MAX_ROWS = 500
_MAX_MOVED_FEATURES = 50
_KEYS = (("", "", "flip_rate_random"), ("", "", "flip_rate_worst"))


class _ClassifierResponse:
    """How a classifier's predictions of some rows change when the rows are moved."""

    def __init__(self, model: Model, rows: "DataFrame") -> None:
        self._model = model
        self._predictions = np.asarray(model.predict(rows))
        self._predict_proba = getattr(model, "predict_proba", None)
        self._chosen_classes = self._predict_proba(rows).argmax(axis=1) if self._predict_proba else None

    def objective(self, moved: "DataFrame") -> Floats:
        """What the worst direction lowers: the chosen class's probability, or 1 and 0 from a model that gives none."""
        if self._predict_proba:
            return np.asarray(self._predict_proba(moved)[np.arange(len(moved)), self._chosen_classes])
        return np.where(self.flips(moved), 0.0, 1.0)

    def flips(self, moved: "DataFrame") -> Bools:
        return np.asarray(self._model.predict(moved)) != self._predictions


class _RegressorResponse:
    """How a regression's predictions of some rows change when the rows are moved."""

    def __init__(self, model: Model, rows: "DataFrame") -> None:
        self._model = model
        self._predictions = np.asarray(model.predict(rows))

    def objective(self, moved: "DataFrame") -> Floats:
        """What the worst direction lowers: the prediction itself."""
        return np.asarray(self._model.predict(moved), float)

    def flips(self, moved: "DataFrame") -> Bools:
        change = np.abs(np.asarray(self._model.predict(moved)) - self._predictions)
        return change > _REGRESSION_FLIP * self._predictions.std()


class Robustness(Statistic):
    """Detects traffic that has moved to where the model is fragile, such as next to its decision boundary.

    Formula: every numeric feature is moved up or down by 0.05 reference standard deviations. `flip_rate_random` = the
    share of rows whose prediction flips when the directions are random. `flip_rate_worst` takes for each feature the
    direction that a central difference shows to be worse. A regression's prediction flips when it moves by over a
    quarter of the predictions' standard deviation.

    >>> from driftloop.core.statistics.example import show
    >>> class IsAdult:
    ...     def predict(self, rows):
    ...         return rows["age"] >= 18
    >>> reference, window = {"age": [10, 20, 30, 40]}, {"age": [17.9, 18.1, 18.2, 40]}
    >>> show("robustness", reference, window, model=IsAdult(), metrics=["flip_rate_worst"])
    flip_rate_worst = 0.75 (version 1)
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._features = [column.name for column in self.schema.columns if column.role == "feature"]
        sds = np.sqrt(ratio(reference.profile.squares[0], reference.profile.present[0], 0))
        varying = [
            position
            for position, column in self.schema.columns_of(NumericColumn)
            if column.role == "feature" and sds[position]
        ]
        moved = varying[:_MAX_MOVED_FEATURES]
        self._moved_features = [self.schema.columns[position].name for position in moved]
        self._steps = STEP * sds[moved]
        self._response = _RegressorResponse if task_spec(reference.settings.task).numeric else _ClassifierResponse

    def series(self) -> Iterator[Series]:
        for _, _, metric in _KEYS:
            yield Series(
                segment="", column="", metric=metric, family="detector", noise="share", unit=0.2, side=1, about="output"
            )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Run the model on some of the sample. If that fails, the rates are undefined and the note says why."""
        sample = head(data.sample, _MAX_ROWS)
        if data.resources is None or not len(sample):
            yield Block.undefined(_KEYS, len(sample))
            return
        try:
            model, version = data.resources.model(sample)
            rates = self._flip_rates(model, data.resources.frame(sample)[self._features])
        except Exception as error:  # the model is users' code, and MLflow may be down
            cause = first_line(error) if isinstance(error, DriftloopError) else type(error).__name__
            yield Block.undefined(_KEYS, len(sample), Note(f"the model could not be run: {cause}", []))
        else:
            yield Block(keys=_KEYS, values=rates, sizes=len(sample), note=Note(f"version {version}", []))

    def _flip_rates(self, model: Model, rows: "DataFrame") -> tuple[float, float]:
        """The shares of rows that flip in random directions, and in the worst ones."""
        response = self._response(model, rows)
        if not self._moved_features:
            return np.nan, np.nan
        slopes = np.column_stack(
            [
                response.objective(self._move(rows, one_feature)) - response.objective(self._move(rows, -one_feature))
                for one_feature in np.eye(len(self._moved_features))
            ]
        )
        random_directions = np.random.default_rng(0).choice([-1.0, 1.0], (len(rows), len(self._moved_features)))
        worst_directions = np.where(slopes == 0, random_directions, -np.sign(slopes))
        random_flips = response.flips(self._move(rows, random_directions))
        worst_flips = response.flips(self._move(rows, worst_directions))
        return float(random_flips.mean()), float(worst_flips.mean())

    def _move(self, rows: "DataFrame", directions: Floats) -> "DataFrame":
        """Move each feature by -1, 0 or 1 steps. `directions` is by feature, or by row and feature."""
        moved = rows[self._moved_features].to_numpy(float) + self._steps * directions
        return rows.assign(**dict(zip(self._moved_features, moved.T, strict=True)))
