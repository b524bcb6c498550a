"""The series that go on control charts, with their settings as arrays."""

import numpy as np

from driftloop.core.data.arrays import Array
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
        self.is_share = np.array([each.noise == "share" for each in self.series], bool)
        self.is_rate = np.array([each.noise == "rate" for each in self.series], bool)
        self.column_names = {*self.columns.tolist(), *self.partners.tolist()}
        self.spans_columns = np.array([not each.column and each.family != "volume" for each in self.series], bool)
        self.shows_level = np.array([_shows_level(each) for each in self.series], bool)
        self.always_stored = np.array([not each.store_on_alarm_only for each in self.series], bool)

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
