"""Mergeable sums from which performance metrics follow.

Labels enter as weights, so the same code gives realised metrics from true labels and estimates from probabilities.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftloop.core.arrays import Floats
from driftloop.core.labels.target import Scored
from driftloop.core.summary import EMPTY, Summary

CALIBRATION_BINS = 10
_TINY = np.finfo(float).eps


@dataclass(frozen=True)
class Tally:
    sums: dict[str, float] = field(default_factory=dict)
    ranks: dict[str, tuple[Summary, Summary]] = field(default_factory=dict)  # by class: its rows' scores, the others'

    @classmethod
    def of_classes(cls, scored: Scored, truth: Floats, binary: bool) -> Self:
        labelled = np.isfinite(truth).all(1) & bool(scored.classes)
        rows = np.flatnonzero(labelled & (scored.prediction >= 0))
        predicted, count = scored.prediction[rows], len(scored.classes)
        sums = {"rows": float(len(rows))}
        for name, actual, said, hits in zip(
            scored.classes,
            truth[rows].sum(0).tolist(),
            np.bincount(predicted, minlength=count).tolist(),
            np.bincount(predicted, truth[rows, predicted], count).tolist(),
            strict=True,
        ):
            sums |= {f"actual:{name}": actual, f"predicted:{name}": float(said), f"hits:{name}": float(hits)}
        if not scored.scores:
            return cls(sums)
        scores = np.column_stack(list(scored.scores.values()))
        rows = np.flatnonzero(labelled & np.isfinite(scores).all(1))
        scores, truth = scores[rows], truth[rows][:, list(scored.scores)]
        ranks = {}
        for index, values, weights in zip(scored.scores, scores.T, truth.T, strict=True):
            order = np.argsort(values)
            ordered, weights = values[order], weights[order]
            ranks[scored.classes[index]] = Summary.weighted(ordered, weights), Summary.weighted(ordered, 1 - weights)
            sums[f"positives:{scored.classes[index]}"] = float(weights.sum())
        return cls(sums | _probability_sums(scores, truth, binary), ranks)

    @classmethod
    def of_errors(cls, absolute: Floats, squared: Floats, fourth: Floats) -> Self:
        known = np.isfinite(absolute)
        parts = {"rows": known, "absolute": absolute[known], "squared": squared[known], "fourth": fourth[known]}
        return cls({name: float(values.sum()) for name, values in parts.items()})

    @classmethod
    def of(cls, scored: Scored, binary: bool) -> Self:
        if not scored.numeric:
            return cls.of_classes(scored, scored.truth, binary)
        error = scored.label - scored.prediction
        with np.errstate(over="ignore"):
            tally = cls.of_errors(np.abs(error), error**2, error**4)
        return cls(tally.sums | {"error": float(np.nansum(error))})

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


def _probability_sums(scores: Floats, truth: Floats, binary: bool) -> dict[str, float]:
    sums = {"scored": float(len(scores)), "improper": float(((scores < 0) | (scores > 1)).any(1).sum())}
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
        sums[name], sums[f"{name}_squared"] = float((truth * loss).sum()), float((truth * loss**2).sum())
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, right - confidence, CALIBRATION_BINS)
    return sums | {f"gap:{index}": float(gap) for index, gap in enumerate(gaps)}
