"""Slices that nobody declared, and each feature's relation to the label: where the model has got worse, and why."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, moments, ratio
from driftloop.core.data.series import Series
from driftloop.core.performance.calibration_glm import BinnedFeatures
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import Column

MAX_FEATURES = 30
_LEVELS = 20
_FIFTHS = np.array([-0.84, -0.25, 0.25, 0.84])
_MOST_ROWS = 50_000  # of a chunk; more would add cost, and no power above the minimum effect


@dataclass(frozen=True)
class FeatureSlices:
    """One feature, by its bins."""

    feature: str
    names: list[str]
    slices: Ints  # each bin's slice; one past the last for none
    scores: Floats  # each bin's normal score, or a level's standardised mean label

    def declare(self, label: str, binned: BinnedFeatures, excess: Floats, residual: Floats) -> Iterator[Series]:
        bins = binned.bins(self.feature)[0]
        center, sd, skew = moments(residual * self.scores[bins])
        yield Series(
            "",
            self.feature,
            "label_relation",
            "label",
            "mean",
            center,
            sd,
            skew,
            sd or 1.0,
            about="performance",
            least_rows=20,
        )
        slices, usual = self.slices[bins], moments(excess)
        for index, name in enumerate(self.names):
            inside = excess[slices == index]
            center, sd, skew = moments(inside) if len(inside) >= 100 else usual
            yield Series(
                name,
                label,
                "excess_loss",
                "slice",
                "mean",
                center,
                sd,
                skew,
                sd or 0.1,
                side=1,
                store_on_alarm_only=True,
            )

    def sums(self, binned: BinnedFeatures, excess: Floats, residual: Floats, rows: Ints) -> tuple[Floats, Floats]:
        """In the order of `declare`."""
        rows = rows[:: len(excess) // _MOST_ROWS + 1]
        rows = rows[np.isfinite(excess[rows])]
        bins = binned.bins(self.feature, rows)[0]
        slices, width = self.slices[bins], len(self.names) + 1
        sums, counts = np.bincount(slices, excess[rows], width), np.bincount(slices, minlength=width)
        return np.append(residual[rows] @ self.scores[bins], sums[:-1]), np.append(len(rows), counts[:-1]).astype(float)


def choose(
    reference: Reference, influence: dict[str, float], binned: BinnedFeatures, level: Floats
) -> list[FeatureSlices]:
    """`level` is each sampled row's label as a number."""
    schema = reference.schema
    features = [
        (p, c) for p, c in enumerate(schema.columns) if c.role == "feature" and not reference.unavailable_reasons[p]
    ]
    features.sort(key=lambda item: -influence.get(item[1].name, 0) - 0.05 * (not item[1].numeric))
    cuts = []
    for position, column in features[:MAX_FEATURES]:
        bins, width = binned.bins(column.name)
        if column.numeric:
            scores = np.append(np.clip(reference.scores[schema.bins(position)], -3, 3), 0)[:width]
            names, slices = _ranges(column, scores, width)
        else:
            means = ratio(
                np.bincount(bins, np.nan_to_num(level - np.nanmean(level)), width),
                np.bincount(bins, minlength=width) + 20,
            )
            scores = ratio(means, means[bins].std(), 0)
            declared = column.name in schema.segment_levels or len(column.levels) < 2
            names = [] if declared else [f"{column.name}={name}" for name in column.levels[:_LEVELS]]
            slices = np.minimum(np.arange(width), len(names))
        cuts.append(FeatureSlices(column.name, names, slices, scores))
    return cuts


def _ranges(column: Column, scores: Floats, width: int) -> tuple[list[str], Ints]:
    count = min(column.width, width)
    fifth = np.searchsorted(_FIFTHS, np.maximum.accumulate(scores[:count]))
    steps = np.flatnonzero(np.diff(fifth))
    edges = [f"{edge:.6g}" for edge in column.edges[steps]]
    if not edges or len(set(edges)) < len(edges):
        return [], np.zeros(width, np.int64)
    between = [f"{low}<{column.name}<={high}" for low, high in itertools.pairwise(edges)]
    names = [f"{column.name}<={edges[0]}", *between, f"{column.name}>{edges[-1]}"]
    return names, np.append(np.searchsorted(steps, np.arange(count)), [len(names)] * (width - count)).astype(np.int64)
