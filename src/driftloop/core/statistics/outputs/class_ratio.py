"""Each class's rows for every row of the reference's commonest class, in predictions and labels."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.statistics.base import Statistic, WindowData

MAX_CLASSES = 50


class OfClasses(Statistic):
    def classes(self, profile: Profile) -> Iterator[tuple[str, list[str], Floats, int]]:
        """For each column of classes: its name, its classes, their counts, and its rows with any value."""
        for position, column in enumerate(self.schema.columns):
            if column.role in ("prediction", "label") and not column.numeric and len(column.levels) > 1:
                names = column.levels[:MAX_CLASSES]
                counts = profile.counts[0, self.schema.bins(position)][: len(names)]
                yield column.name, names, counts.astype(float), int(profile.present[0, position])


class ClassRatio(OfClasses):
    def series(self) -> Iterator[Series]:
        for column, names, counts, rows in self.classes(self.reference.profile):
            for name, count in zip(names[1:], counts[1:], strict=True):
                usual = count / counts[0]
                sd = usual * np.sqrt(rows / count + rows / counts[0])
                yield Series("", column, f"class_ratio:{name}", "share", "mean", usual, sd, 3 * sd / usual, unit=sd)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        for _, _, counts, rows in self.classes(observed.profile):
            yield MetricValues.of(ratio(counts[1:], counts[0]), rows)
