"""Performance metrics and their sampling errors, from a tally. Multiclass averages are macro averages."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from driftloop.core.tasks.accumulator import CALIBRATION_BINS, MetricAccumulator
from driftloop.core.tasks.target import Target

NO_LABELS = "no labels have arrived"
HIGHER_IS_BETTER = ("accuracy", "precision", "recall", "f1", "roc_auc")


class Metric(NamedTuple):
    name: str
    value: float = math.nan
    standard_error: float = math.nan
    reason: str = ""


def metrics(accumulator: MetricAccumulator, target: Target) -> Iterator[Metric]:
    if not target.has_outputs:
        return
    if target.task == "regression":
        yield from _errors(accumulator.sums)
        return
    yield from _decisions(accumulator.sums, target.positive)
    if target.scores:
        yield from _ranking(accumulator, list(target.scores))
        yield from _probabilities(accumulator.sums)


def _mean(name: str, total: float, squares: float, count: float) -> Metric:
    if not count:
        return Metric(name, reason=NO_LABELS)
    mean = total / count
    return Metric(name, mean, math.sqrt(max(squares / count - mean * mean, 0) / count))


def _errors(sums: dict[str, float]) -> Iterator[Metric]:
    rows, squared = sums.get("rows", 0), sums.get("squared", 0)
    yield _mean("mae", sums.get("absolute", 0), squared, rows)
    mse = _mean("rmse", squared, sums.get("fourth", 0), rows)
    root = math.sqrt(mse.value)
    yield mse._replace(value=root, standard_error=mse.standard_error / (2 * root) if root else 0.0)
    if "error" in sums or not rows:
        yield _mean("mean_error", sums.get("error", 0), squared, rows)


def _decisions(sums: dict[str, float], positive: str | None) -> Iterator[Metric]:
    rows = sums.get("rows", 0)
    if not rows:
        yield from (Metric(name, reason=NO_LABELS) for name in ("accuracy", "precision", "recall", "f1"))
        return
    names = [key.partition(":")[2] for key in sums if key.startswith("hits:")]
    right = sum(sums[f"hits:{name}"] for name in names)
    yield _mean("accuracy", right, right, rows)
    counted = [positive] if positive else [n for n in names if sums[f"actual:{n}"] or sums[f"predicted:{n}"]]
    by_class = [_of_class(*(sums[f"{kind}:{name}"] for kind in ("hits", "actual", "predicted"))) for name in counted]
    for parts in zip(*by_class, strict=True):
        # As in scikit-learn, a class that was never predicted, or never true, adds 0 to the average.
        yield parts[0] if positive else _average(parts[0].name, [p for p in parts if not p.reason], len(parts))


def _of_class(hits: float, actual: float, predicted: float) -> list[Metric]:
    union = actual + predicted - hits
    overlap = _mean("f1", hits, hits, union)
    # F1 is 2J / (1 + J), where J is the hits' share of the rows either true or predicted.
    f1 = Metric("f1", 2 * overlap.value / (1 + overlap.value), 2 * overlap.standard_error / (1 + overlap.value) ** 2)
    return [
        _mean("precision", hits, hits, predicted)
        if predicted
        else Metric("precision", reason="no positive predictions"),
        _mean("recall", hits, hits, actual) if actual else Metric("recall", reason="no positive labels"),
        f1 if union else Metric("f1", reason="no positive labels or predictions"),
    ]


def _average(name: str, parts: list[Metric], count: int) -> Metric:
    error = math.sqrt(sum(part.standard_error**2 for part in parts))
    return Metric(name, sum(part.value for part in parts) / count, error / count)


def _ranking(accumulator: MetricAccumulator, classes: list[str]) -> Iterator[Metric]:
    each = [_auc(accumulator, name) for name in classes]
    if len(classes) == 1:
        yield each[0]._replace(name="roc_auc")
        return
    defined = [metric for metric in each if not metric.reason]
    yield _average("roc_auc", defined, len(defined)) if defined else each[0]._replace(name="roc_auc")
    yield from each


def _auc(accumulator: MetricAccumulator, name: str) -> Metric:
    label, rows = f"roc_auc:{name}", accumulator.sums.get("scored", 0)
    if not rows:
        return Metric(label, reason=NO_LABELS)
    ours, others = accumulator.ranks[name]
    if not (ours.count and others.count):
        return Metric(label, reason=f"{'every' if ours.count else 'no'} label is {name}")
    auc, positives = ours.exceeds(others), accumulator.sums[f"positives:{name}"]
    negatives = rows - positives
    # Hanley and McNeil (1982).
    pairs = (positives - 1) * (auc / (2 - auc) - auc**2) + (negatives - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    return Metric(label, auc, math.sqrt(max(auc * (1 - auc) + pairs, 0) / (positives * negatives)))


def _probabilities(sums: dict[str, float]) -> Iterator[Metric]:
    rows = sums.get("scored", 0)
    if not rows or sums["improper"]:
        reason = "scores are not probabilities from 0 to 1" if rows else NO_LABELS
        yield from (Metric(name, reason=reason) for name in ("log_loss", "brier", "calibration_error"))
        return
    for name in ("log_loss", "brier"):
        yield _mean(name, sums[name], sums[f"{name}_squared"], rows)
    yield Metric("calibration_error", sum(abs(sums[f"gap:{index}"]) for index in range(CALIBRATION_BINS)) / rows)
