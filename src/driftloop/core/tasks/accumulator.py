"""Mergeable sums from which performance metrics follow.

Labels enter as weights, so the same code gives realised metrics from true labels and estimates from probabilities.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.profiling.quantiles import EMPTY, QuantileSketch
from driftloop.core.tasks.target import LabelledOutputs

CALIBRATION_BINS = 10
_TINY = np.finfo(float).eps


@dataclass(frozen=True)
class MetricAccumulator:
    sums: dict[str, float] = field(default_factory=dict)
    ranks: dict[str, tuple[QuantileSketch, QuantileSketch]] = field(
        default_factory=dict
    )  # by class: its rows' scores, the others'

    @classmethod
    def of_classes(cls, scored: LabelledOutputs, truth: Floats, binary: bool) -> Self:
        labelled = np.isfinite(truth).all(1) & bool(scored.classes)
        rows = np.flatnonzero(labelled & (scored.prediction >= 0))
        predicted, count, stands_for = scored.prediction[rows], len(scored.classes), scored.weights[rows]
        sums = {"rows": float(stands_for.sum())}
        for name, actual, said, hits in zip(
            scored.classes,
            (stands_for @ truth[rows]).tolist(),
            np.bincount(predicted, stands_for, count).tolist(),
            np.bincount(predicted, stands_for * truth[rows, predicted], count).tolist(),
            strict=True,
        ):
            sums |= {f"actual:{name}": actual, f"predicted:{name}": float(said), f"hits:{name}": float(hits)}
        if not scored.scores:
            return cls(sums)
        scores = np.column_stack(list(scored.scores.values()))
        rows = np.flatnonzero(labelled & np.isfinite(scores).all(1))
        scores, truth = scores[rows], truth[rows][:, list(scored.scores)]
        ranks, stands_for = {}, scored.weights[rows]
        for index, values, chance in zip(scored.scores, scores.T, truth.T, strict=True):
            order, name = np.argsort(values), scored.classes[index]
            ordered, ours = values[order], (stands_for * chance)[order]
            ranks[name] = (
                QuantileSketch.weighted(ordered, ours),
                QuantileSketch.weighted(ordered, stands_for[order] - ours),
            )
            sums[f"positives:{name}"] = float(ours.sum())
        return cls(sums | _probability_sums(scores, truth, stands_for, binary), ranks)

    @classmethod
    def of_errors(cls, absolute: Floats, squared: Floats, fourth: Floats, weights: Floats) -> Self:
        known = np.isfinite(absolute)
        parts = {"rows": known, "absolute": absolute, "squared": squared, "fourth": fourth}
        return cls({name: float(weights[known] @ values[known]) for name, values in parts.items()})

    @classmethod
    def of(cls, scored: LabelledOutputs, binary: bool) -> Self:
        if not scored.numeric:
            return cls.of_classes(scored, scored.truth, binary)
        error = scored.label - scored.prediction
        with np.errstate(over="ignore"):
            accumulator = cls.of_errors(np.abs(error), error**2, error**4, scored.weights)
        return cls(accumulator.sums | {"error": float(np.nansum(scored.weights * error))})

    def merge(self, other: Self) -> Self:
        sums = Counter(self.sums)
        sums.update(other.sums)
        ranks = dict(self.ranks)
        for name, (ours, others) in other.ranks.items():
            mine = ranks.get(name, (EMPTY, EMPTY))
            ranks[name] = mine[0].merge(ours), mine[1].merge(others)
        return type(self)(dict(sums), ranks)

    def for_storage(self) -> Self:
        return type(self)(self.sums, {name: (a.coarse(), b.coarse()) for name, (a, b) in self.ranks.items()})


def _probability_sums(scores: Floats, truth: Floats, weights: Floats, binary: bool) -> dict[str, float]:
    sums = {"scored": float(weights.sum()), "improper": float(((scores < 0) | (scores > 1)).any(1).sum())}
    if sums["improper"]:
        return sums
    if binary:
        confidence, right = scores[:, 0], truth[:, 0]
        scores, truth = np.c_[1 - scores, scores], np.c_[1 - truth, truth]
    else:
        top = scores.argmax(1)[:, None]
        confidence, right = (np.take_along_axis(part, top, 1)[:, 0] for part in (scores, truth))
        # A class that the model has no score for got probability 0.
        scores, truth = np.c_[scores, np.zeros(len(scores))], np.c_[truth, np.maximum(1 - truth.sum(1), 0)]
    brier = ((scores**2).sum(1, keepdims=True) - 2 * scores + 1) / (2 if binary else 1)
    for name, loss in (("log_loss", -np.log(np.clip(scores, _TINY, 1 - _TINY))), ("brier", brier)):
        sums[name], sums[f"{name}_squared"] = (float((weights @ (truth * term)).sum()) for term in (loss, loss**2))
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights * (right - confidence), CALIBRATION_BINS)
    return sums | {f"gap:{index}": float(gap) for index, gap in enumerate(gaps)}
