"""The balance between classes."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import ratio
from driftloop.core.data.series import Series
from driftloop.core.statistics.base import Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.outputs.classes import class_tables


class ClassRatio(Statistic):
    """Detects a change in the balance between the classes of predictions or labels.

    Formula: `class_ratio:<class>` = the rows of that class / the rows of the reference's most common class. By the
    delta method, with shares p and p₀ in the reference, one row's sd is (p / p₀) √(1 / p + 1 / p₀).

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"label": ["ok"] * 9 + ["fraud"]}, {"label": ["ok"] * 8 + ["fraud"] * 2}
    >>> show("class_ratio", reference, window)
    label class_ratio:fraud = 0.25
    """

    def series(self) -> Iterator[Series]:
        """A series for each class but the most common."""
        for table in class_tables(self.schema, self.reference.profile):
            most_common = table.counts[0]
            for name, count in zip(table.classes[1:], table.counts[1:], strict=True):
                center = count / most_common
                sd = center * np.sqrt(table.rows / count + table.rows / most_common)
                yield Series(
                    segment="",
                    column=table.column,
                    metric=f"class_ratio:{name}",
                    family="share",
                    center=center,
                    sd=sd,
                    skew=3 * sd / center,  # the log of a ratio is near normal, and this is a log-normal's skew
                    unit=sd,
                )

    def measure(self, data: WindowData) -> Iterator[Block]:
        for table in class_tables(self.schema, data.profile):
            keys = [("", table.column, f"class_ratio:{name}") for name in table.classes[1:]]
            yield Block(keys=keys, values=ratio(table.counts[1:], table.counts[0]), sizes=table.rows)
