"""A model's performance as sums, so that any run of days, and any part of the rows, is judged by adding them up."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.performance.label_totals import LossSum
from driftloop.core.tasks import classification_metrics
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.base import Task


class ClassSum(IntEnum):
    """The columns that follow those of `LossSum`, for all rows and for a model version. A regression's are 0.

    ROC AUC is summed with weights, which gives a weighted mean over the batches of labels.
    """

    ROC_AUC = len(LossSum)
    ROC_AUC_WEIGHT = ROC_AUC + 1
    HITS = ROC_AUC + 2  # of a binary model: the positives that it predicted
    POSITIVES = ROC_AUC + 3
    SCORE = ROC_AUC + 4  # of a binary model that gives probabilities


class Performance(NamedTuple):
    """Figures from an array of sums, whose last axis is `LossSum` and then perhaps `ClassSum`. Undefined is NaN."""

    sums: Floats

    @property
    def rows(self) -> Floats:
        return self.sums[..., LossSum.ROWS]

    @property
    def loss(self) -> Floats:
        return self._mean(LossSum.LOSS)

    @property
    def loss_variance(self) -> Floats:
        """Of one row's loss."""
        return np.maximum(self._mean(LossSum.LOSS_SQUARED) - self.loss**2, 0)

    @property
    def expected_loss(self) -> Floats:
        return self._mean(LossSum.EXPECTED_LOSS)

    @property
    def label_variance(self) -> Floats:
        return np.maximum(self._mean(LossSum.LABEL_SQUARED) - self._mean(LossSum.LABEL) ** 2, 0)

    @property
    def positive_rate(self) -> Floats:
        return self._mean(LossSum.LABEL)

    @property
    def mean_score(self) -> Floats:
        return np.where(self.sums[..., ClassSum.SCORE] > 0, self._mean(ClassSum.SCORE), np.nan)

    @property
    def roc_auc(self) -> Floats:
        return ratio(self.sums[..., ClassSum.ROC_AUC], self.sums[..., ClassSum.ROC_AUC_WEIGHT])

    @property
    def roc_auc_variance(self) -> Floats:
        """That of scores which rank at random (Mann and Whitney), which is about the most that it can be."""
        return ratio(1 / 3, self.sums[..., ClassSum.ROC_AUC_WEIGHT])

    @property
    def recall(self) -> Floats:
        return ratio(self.sums[..., ClassSum.HITS], self.positives)

    @property
    def positives(self) -> Floats:
        return self.sums[..., ClassSum.POSITIVES]

    def _mean(self, column: int) -> Floats:
        return ratio(self.sums[..., column], self.rows)


def with_class_sums(task: Task, losses: Floats, accumulator: MetricAccumulator) -> Floats:
    """Some rows' `LossSum`s, followed by their `ClassSum`s."""
    sums = np.concatenate([losses, np.zeros(len(ClassSum))])
    class_rows = [counts.actual for counts in classification_metrics.counted_classes(accumulator).values()]
    if not any(class_rows):
        return sums
    metrics = {metric.name: metric.value for metric in task.metrics(accumulator) if not metric.reason}
    if "roc_auc" in metrics:
        weight = _balanced_rows(class_rows)
        sums[[ClassSum.ROC_AUC, ClassSum.ROC_AUC_WEIGHT]] = metrics["roc_auc"] * weight, weight
    # With several classes, a small batch's macro recall depends on which of them it happens to hold.
    if task.spec.has_positive_class:
        positive = task.target.positive or ""
        hits, positives, _ = accumulator.class_counts(positive)
        sums[[ClassSum.HITS, ClassSum.POSITIVES]] = hits, positives
        if "brier" in metrics:
            sums[ClassSum.SCORE] = classification_metrics.score_total(accumulator, positive)
    return sums


def _balanced_rows(class_rows: list[float]) -> float:
    """How many rows, spread evenly over the classes, would give a metric as precise as these do."""
    present = [rows for rows in class_rows if rows]
    return len(present) ** 2 / sum(1 / rows for rows in present)
