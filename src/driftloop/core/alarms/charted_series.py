"""The series that go on control charts, with their settings as arrays."""

from collections.abc import Callable

import numpy as np

from driftloop.core.data.arrays import Array, Bools
from driftloop.core.data.series import Series

_LEVEL_FAMILIES = ("location", "share", "spread", "label", "loss")


class ChartedSeries:
    """The subset of series that have control charts. The others, such as PSI, are only reported.

    Every array here has an entry for each charted series. `positions` finds them among all the series.
    """

    def __init__(self, all_series: list[Series]) -> None:
        self._total = len(all_series)
        self.positions = np.flatnonzero([each.family != "none" and not each.unavailable_reason for each in all_series])
        self.series = [all_series[position] for position in self.positions]
        self.index = {each.key: position for position, each in enumerate(self.series)}
        self.columns = np.array([each.column for each in self.series])
        self.partners = np.array([each.partner for each in self.series])
        self.segments = np.array([each.segment for each in self.series])
        self.side = np.array([each.side for each in self.series], int)
        self.min_rows = np.array([each.least_rows for each in self.series], int)
        self.is_share = self._mask(lambda each: each.noise == "share")
        self.is_rate = self._mask(lambda each: each.noise == "rate")
        self.always_stored = self._mask(lambda each: not each.store_on_alarm_only)
        self.spans_columns = self._mask(lambda each: not each.column and each.family != "volume")
        self.shows_level = self._mask(_shows_level)
        self.column_names = {*self.columns.tolist(), *self.partners.tolist()}

    def _mask(self, holds: Callable[[Series], bool]) -> Bools:
        return np.array([holds(each) for each in self.series], bool)

    def __len__(self) -> int:
        return len(self.series)

    def expand(self, values: Array, fill: float = np.nan) -> Array:
        """Widen the last axis from the charted series to all of them."""
        expanded = np.full((*values.shape[:-1], self._total), fill, values.dtype)
        expanded[..., self.positions] = values
        return expanded


def _shows_level(series: Series) -> bool:
    """Is it a plain summary of a column or of the loss, over all rows? Slow drift is looked for only in those."""
    return series.family in _LEVEL_FAMILIES and not series.segment and series.metric != "label_relation"
