"""Lays out arrived labels for another label baseline, whose segments and slices may differ."""

from collections.abc import Hashable, Sequence

import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats
from driftloop.core.performance.arrived_labels import DELAY, ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.label_totals import LabelTotals
from driftloop.core.profiling.form import shared_positions
from driftloop.core.tasks.accumulator import MetricAccumulator


class Positions:
    """Moves values from one order of names to another."""

    def __init__(self, old_names: Sequence[Hashable], new_names: Sequence[Hashable]) -> None:
        self._length = len(new_names)
        self.kept, self.sources = shared_positions(new_names, old_names)

    def move(self, values: Floats, fill: float = 0.0) -> Floats:
        """Along the first axis. A new name gets `fill`, and an array with no entries stays as it is."""
        if not len(values):
            return values
        moved = np.full((self._length, *values.shape[1:]), fill, values.dtype)
        moved[self.kept] = values[self.sources]
        return moved


class LabelRelayout:
    """From one label baseline to another of the same label and outputs. A new segment or slice gets no rows."""

    def __init__(self, old: LabelBaseline, new: LabelBaseline) -> None:
        self._sums = Positions(_summed_keys(old), _summed_keys(new))
        self._segments = Positions(old.reference.schema.segments, new.reference.schema.segments)
        self._groups = Positions(old.groups, new.groups)
        after_sums = new.series[len(_summed_keys(new)) :]
        self._accumulated = dict.fromkeys(series.segment for series in after_sums)

    def apply(self, arrived: ArrivedLabels) -> ArrivedLabels:
        return structs.replace(
            arrived,
            sums=self._sums.move(arrived.sums),
            counts=self._sums.move(arrived.counts),
            accumulators={
                segment: arrived.accumulators.get(segment, MetricAccumulator()) for segment in self._accumulated
            },
            by_window=[self._totals(totals) for totals in arrived.by_window],
        )

    def _totals(self, totals: LabelTotals) -> LabelTotals:
        counts, by_segment = totals.counts, self._segments.move
        return structs.replace(
            totals,
            counts=structs.replace(
                counts,
                rows=by_segment(counts.rows),
                by_value={value: by_segment(rows) for value, rows in counts.by_value.items()},
                lowest=by_segment(counts.lowest, np.inf),
                highest=by_segment(counts.highest, -np.inf),
            ),
            losses=self._groups.move(totals.losses),
            versions={
                name: structs.replace(version, group_rows=self._groups.move(version.group_rows))
                for name, version in totals.versions.items()
            },
        )


def _summed_keys(labels: LabelBaseline) -> list[Hashable]:
    """Of the series in `ArrivedLabels.sums`, which are those before the delay."""
    first_other = [series.metric for series in labels.series].index(DELAY)
    return [series.key for series in labels.series[:first_other]]
