"""Runs a model on some rows, and refuses it unless every row gets an output that is fit to serve."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from driftloop.core.data.arrays import Array, Bools, Floats
from driftloop.core.data.values import class_name
from driftloop.core.tasks.base import Task
from driftloop.pipeline.registry import Model
from driftloop.pipeline.user_code import UserCodeError

Outputs = dict[str, pa.Array]  # a model's predictions and scores, by the column that its log would have them in

_TOLERANCE = 0.02  # on the sum of a row's probabilities, which may each have been rounded
_ROUNDING = 1e-6  # how far outside 0 to 1 floating point may take a probability
_MAX_MAGNITUDE = 1e50  # counts as infinite: sums of such errors' squares overflow, and compare with nothing
_REMEDY = "A model must give a valid output for every row"


class _RawOutputs(NamedTuple):
    """What a model returned, sorted into its parts."""

    predictions: Any | None
    probabilities: Any | None = None  # a column for each class
    classes: Any = ()  # of those columns, if the model names them


@dataclass(frozen=True)
class OutputReader:
    """Reads one model's outputs for a task, whose target must name a prediction column."""

    task: Task
    known_classes: frozenset[str]  # those that a classifier may predict
    subject: str  # what errors call the model

    def run(self, model: Model, features: pd.DataFrame, *, is_generic: bool = False) -> Outputs:
        """Run the model. A generic one may return probabilities or a table from `predict`."""
        target, row_count = self.task.target, len(features)
        raw = _RawOutputs(model.predict(features.copy()))
        if is_generic:
            raw = self._sort_generic(raw.predictions)
        if raw.probabilities is None and self._has_scores and hasattr(model, "predict_proba"):
            probabilities = np.asarray(model.predict_proba(features.copy()))
            raw = _RawOutputs(raw.predictions, probabilities, getattr(model, "classes_", ()))

        scores: dict[str, Floats] = {}
        predictions = raw.predictions
        if raw.probabilities is not None:
            classes = [class_name(name) or "" for name in np.asarray(raw.classes).tolist()]
            probabilities = self._check_probabilities(raw.probabilities, classes, row_count)
            scores = self.task.scores_from(probabilities, classes)
            if predictions is None:
                predictions = np.array(classes)[probabilities.argmax(1)]
        outputs = {target.prediction or "": self._check_predictions(predictions, row_count), **scores}
        return {column: pa.array(values) for column, values in outputs.items()}

    @property
    def _has_scores(self) -> bool:
        return bool(self.task.target.scores) and not self.task.spec.numeric

    def _sort_generic(self, returned: Any) -> _RawOutputs:
        """Tell classes from probabilities: by the names of a table's columns, or else by the values."""
        target = self.task.target
        if isinstance(returned, dict) or (isinstance(returned, list) and returned and isinstance(returned[0], dict)):
            returned = pd.DataFrame(returned)
        if isinstance(returned, pd.DataFrame) and returned.shape[1] > 1:
            predictions = returned.get(target.prediction or "")
            score_columns = list(target.scores.values())
            if score_columns and set(score_columns) <= set(returned.columns):
                if self.task.spec.numeric:
                    return _RawOutputs(returned[score_columns[0]] if predictions is None else predictions)
                scores = self._as_probabilities(returned[score_columns].to_numpy(), list(target.scores))
                return scores._replace(predictions=predictions)
            if predictions is not None:
                return _RawOutputs(predictions)
        values = np.asarray(returned)
        if self.task.spec.numeric or values.dtype.kind != "f":
            return _RawOutputs(values)
        is_one_column = values.ndim == 1 or values.shape[1:] == (1,)
        if is_one_column and (values % 1 == 0).all():
            return _RawOutputs(values)
        return self._as_probabilities(values.reshape(-1, 1) if is_one_column else values, self._classes_in_order())

    def _classes_in_order(self) -> list[str]:
        """The classes as libraries order their probabilities: sorted, and as numbers if they are."""
        names = sorted(self.task.target.scores or self.known_classes)
        return sorted(names, key=int) if all(name.lstrip("-").isdigit() for name in names) else names

    def _as_probabilities(self, values: Array, classes: list[str]) -> _RawOutputs:
        """A binary model's last column is the positive class's probability."""
        positive = self.task.target.positive
        if not self.task.spec.has_positive_class or values.ndim != 2 or values.shape[1] > 2:
            return _RawOutputs(None, values, classes)
        if values.shape[1] == 1:
            values = np.column_stack([1 - values, values])
        negative = min(self.known_classes - {positive, "1"}, default="0")
        return _RawOutputs(None, values, [negative, positive])

    def _check_predictions(self, returned: Any, row_count: int) -> Array:
        predictions = np.asarray(returned, dtype=object if isinstance(returned, list) else None)
        if predictions.shape not in ((row_count,), (row_count, 1)):
            raise self._refusal(f"returned predictions of shape {predictions.shape} for {row_count:,} rows")
        predictions = predictions.ravel()
        if self.task.spec.numeric:
            numbers = _as_numbers(predictions)
            self._refuse_rows(~(np.abs(numbers) < _MAX_MAGNITUDE), "a missing, infinite or non-numeric prediction")
            return numbers
        self._refuse_rows(pd.isna(predictions), "a missing prediction")
        codes, distinct = pd.factorize(predictions)
        names = [class_name(value) for value in distinct.tolist()]
        is_unknown = np.array([name not in self.known_classes for name in names], bool)
        self._refuse_rows(is_unknown[codes], "an unknown class")
        # Objects may be of mixed types, which no column can hold.
        return np.array(names)[codes] if predictions.dtype == object else predictions

    def _check_probabilities(self, returned: Any, classes: list[str], row_count: int) -> Floats:
        values = np.asarray(returned)
        class_count = len(classes) or (2 if self.task.spec.has_positive_class else len(self.task.target.scores))
        if values.shape != (row_count, class_count):
            shapes = f"of shape {values.shape} for {row_count:,} rows and {class_count} classes"
            raise self._refusal(f"returned probabilities {shapes}")
        probabilities = _as_numbers(values.ravel()).reshape(values.shape)
        self._refuse_rows(~np.isfinite(probabilities).all(1), "a missing or infinite probability")
        is_outside = (probabilities < -_ROUNDING) | (probabilities > 1 + _ROUNDING)
        self._refuse_rows(is_outside.any(1), "a probability outside 0 to 1")
        self._refuse_rows(np.abs(probabilities.sum(1) - 1) > _TOLERANCE, "probabilities that do not add up to 1")
        return probabilities.clip(0, 1)

    def _refuse_rows(self, is_bad: Bools, what: str) -> None:
        if is_bad.any():
            raise self._refusal(f"gave {what} for {int(is_bad.sum()):,} of {len(is_bad):,} rows")

    def _refusal(self, what_it_did: str) -> UserCodeError:
        return UserCodeError(f"{self.subject} {what_it_did}", _REMEDY)


def _as_numbers(values: Array) -> Floats:
    """The values as floats, with NaN for any that is not a real number."""
    if values.dtype.kind in "biuf":
        return values.astype(float)
    if values.dtype != object:
        return np.full(len(values), np.nan)
    return np.asarray(pd.to_numeric(values, errors="coerce"), float)
