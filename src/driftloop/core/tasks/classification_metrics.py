"""The sums that a classifier's accumulator holds, and the metrics that follow from them.

Labels enter as `truth`, a matrix with a column for each class. Its entries are 0 or 1 for realised metrics and
probabilities for estimated ones, so the same code gives both.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.tasks.accumulator import ClassCounts, MetricAccumulator
from driftloop.core.tasks.metrics import NO_LABELS, Metric, mean_metric, share_metric

_CALIBRATION_BINS = 10
_EPSILON = np.finfo(float).eps  # keeps the log loss of a sure mistake finite


class Probabilities(NamedTuple):
    """A classifier's scores as whole distributions over the classes."""

    scores: Floats  # a column for each class
    truth: Floats  # likewise
    confidence: Floats  # the probability whose calibration is measured
    outcome: Floats  # whether what it is the probability of came true
    brier_scale: float  # what the squared error, summed over the classes, is multiplied by


def confusion_sums(classes: list[str], prediction: Ints, truth: Floats, weights: Floats) -> dict[str, float]:
    """The number of rows, and each class's `ClassCounts`."""
    truth_of_prediction = truth[np.arange(len(prediction)), prediction]
    actual = (weights @ truth).tolist()
    predicted = np.bincount(prediction, weights, len(classes)).tolist()
    hits = np.bincount(prediction, weights * truth_of_prediction, len(classes)).tolist()
    sums = {"rows": float(weights.sum())}
    for index, name in enumerate(classes):
        sums[f"actual:{name}"] = actual[index]
        sums[f"predicted:{name}"] = float(predicted[index])
        sums[f"hits:{name}"] = float(hits[index])
    return sums


def ranking_accumulator(classes: list[str], scores: Floats, truth: Floats, weights: Floats) -> MetricAccumulator:
    """What ROC AUC needs, for classes that each have a column in `scores` and in `truth`."""
    sums, ranks = {}, {}
    for name, class_scores, class_truth in zip(classes, scores.T, truth.T, strict=True):
        order = np.argsort(class_scores)
        ordered = class_scores[order]
        positive_weights = (weights * class_truth)[order]
        negative_weights = weights[order] - positive_weights
        ranks[name] = (
            QuantileSketch.weighted(ordered, positive_weights),
            QuantileSketch.weighted(ordered, negative_weights),
        )
        sums[f"positives:{name}"] = float(positive_weights.sum())
    sums["scored"] = float(weights.sum())
    return MetricAccumulator(sums, ranks)


def probability_sums(probabilities: Probabilities, weights: Floats) -> dict[str, float]:
    """What the log loss, the Brier score and the calibration error need."""
    scores = probabilities.scores
    # Column k of each matrix is the row's loss should its label be class k.
    log_losses = -np.log(np.clip(scores, _EPSILON, 1 - _EPSILON))
    brier_losses = ((scores**2).sum(1, keepdims=True) - 2 * scores + 1) * probabilities.brier_scale
    sums = {}
    for name, losses in (("log_loss", log_losses), ("brier", brier_losses)):
        sums[name] = float((weights @ (probabilities.truth * losses)).sum())
        sums[f"{name}_squared"] = float((weights @ (probabilities.truth * losses**2)).sum())
    bins = np.minimum((probabilities.confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights * (probabilities.outcome - probabilities.confidence), _CALIBRATION_BINS)
    return sums | {f"gap:{index}": float(gap) for index, gap in enumerate(gaps)}


def counted_classes(accumulator: MetricAccumulator) -> dict[str, ClassCounts]:
    """Every class that the accumulator has counts for."""
    names = [key.removeprefix("hits:") for key in accumulator.sums if key.startswith("hits:")]
    return {name: accumulator.class_counts(name) for name in names}


def accuracy(accumulator: MetricAccumulator) -> Metric:
    hits = sum(counts.hits for counts in counted_classes(accumulator).values())
    return share_metric("accuracy", hits, accumulator.rows)


def precision(counts: ClassCounts) -> Metric:
    if not counts.predicted:
        return Metric("precision", reason="no positive predictions")
    return share_metric("precision", counts.hits, counts.predicted)


def recall(counts: ClassCounts) -> Metric:
    if not counts.actual:
        return Metric("recall", reason="no positive labels")
    return share_metric("recall", counts.hits, counts.actual)


def f1(counts: ClassCounts) -> Metric:
    """F1 as 2J / (1 + J), where J is the Jaccard index. J is a share, so the delta method gives F1's error."""
    union = counts.actual + counts.predicted - counts.hits
    if not union:
        return Metric("f1", reason="no positive labels or predictions")
    jaccard = share_metric("jaccard", counts.hits, union)
    return Metric("f1", 2 * jaccard.value / (1 + jaccard.value), 2 * jaccard.standard_error / (1 + jaccard.value) ** 2)


def macro_average(name: str, by_class: list[Metric]) -> Metric:
    """The mean over classes, taken as independent. As in scikit-learn, a class with no value counts as 0."""
    defined = [metric for metric in by_class if not metric.reason]
    total = sum(metric.value for metric in defined)
    error_of_total = math.sqrt(sum(metric.standard_error**2 for metric in defined))
    return Metric(name, total / len(by_class), error_of_total / len(by_class))


def roc_auc_metrics(accumulator: MetricAccumulator, classes: list[str]) -> Iterator[Metric]:
    """ROC AUC. With several scores it is the mean of each class against the rest, and each of those follows it."""
    by_class = [_class_roc_auc(accumulator, name) for name in classes]
    defined = [metric for metric in by_class if not metric.reason]
    if len(defined) > 1:
        yield macro_average("roc_auc", defined)
    else:
        yield (defined or by_class)[0]._replace(name="roc_auc")
    if len(by_class) > 1:
        yield from by_class


def _class_roc_auc(accumulator: MetricAccumulator, class_name: str) -> Metric:
    """One class against the rest, with the standard error of Hanley and McNeil (1982)."""
    name = f"roc_auc:{class_name}"
    rows = accumulator.sums.get("scored", 0)
    if not rows:
        return Metric(name, reason=NO_LABELS)
    positive_scores, negative_scores = accumulator.ranks[class_name]
    if not positive_scores.count:
        return Metric(name, reason=f"no label is {class_name}")
    if not negative_scores.count:
        return Metric(name, reason=f"every label is {class_name}")
    auc = positive_scores.exceeds(negative_scores)
    positives = accumulator.sums[f"positives:{class_name}"]
    negatives = rows - positives
    q1 = auc / (2 - auc)  # the chance that two positives both outrank one negative
    q2 = 2 * auc**2 / (1 + auc)  # the chance that one positive outranks two negatives
    covariances = (positives - 1) * (q1 - auc**2) + (negatives - 1) * (q2 - auc**2)
    variance = max(auc * (1 - auc) + covariances, 0) / (positives * negatives)
    return Metric(name, auc, math.sqrt(variance))


def probability_metrics(accumulator: MetricAccumulator) -> Iterator[Metric]:
    """The log loss, the Brier score, and the expected calibration error over bins of equal width."""
    sums = accumulator.sums
    rows = sums.get("scored", 0)
    if not rows or sums["improper"]:
        reason = "scores are not probabilities from 0 to 1" if rows else NO_LABELS
        yield from (Metric(name, reason=reason) for name in ("log_loss", "brier", "calibration_error"))
        return
    for name in ("log_loss", "brier"):
        yield mean_metric(name, sums[name], sums[f"{name}_squared"], rows)
    total_gap = sum(abs(sums[f"gap:{index}"]) for index in range(_CALIBRATION_BINS))
    yield Metric("calibration_error", total_gap / rows)


def score_total(accumulator: MetricAccumulator, positive: str) -> float:
    """The sum of a binary model's scores, which must be probabilities."""
    sums = accumulator.sums
    return sums[f"positives:{positive}"] - sum(sums[f"gap:{index}"] for index in range(_CALIBRATION_BINS))
