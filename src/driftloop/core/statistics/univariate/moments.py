"""Summary statistics of a numeric column."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.series import Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCell, ProfileCells


class Moments(Statistic):
    """Shows a numeric column's level and spread in its own unit. The mean and `std` can warn; nothing here alarms.

    Formula: `mean`, and `std` with n - 1 in the denominator, are exact, and also given for each segment. `median`
    and `iqr` (the third quartile less the first) come from the quantile sketch. Each has a
    `<metric>_change_pct` = 100 (the window's - the reference's) / |the reference's|.

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"age": [30, 40, 50]}, {"age": [30, 50, 70]}
    >>> show("moments", reference, window, metrics=["mean", "mean_change_pct", "std", "std_change_pct"])
    age mean = 50
    age mean_change_pct = 25
    age std = 20
    age std_change_pct = 100
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._overall = ProfileCells(self.schema, self.schema.mask(NumericColumn))
        segmented = ProfileCells(self.schema, self.schema.mask(NumericColumn), by_segment=True)
        self._cells = {"mean": segmented, "std": segmented, "median": self._overall, "iqr": self._overall}
        self._reference_values = _summaries(reference.profile)
        self._reference_sds = np.nan_to_num(self._reference_values["std"])

    def series(self) -> Iterator[Series]:
        for metric, cells in self._cells.items():
            for cell in cells:
                yield self._value_series(metric, cell)
            for cell in self._overall:
                yield self._change_series(metric, cell)

    def _value_series(self, metric: str, cell: ProfileCell) -> Series:
        """The series of a summary itself. Only the mean and the standard deviation are charted."""
        center = self._reference_values[metric][cell.at]
        if metric not in ("mean", "std"):
            return Series(segment=cell.segment, column=cell.column, metric=metric, center=center)
        sd = self._reference_sds[cell.at]
        return Series(
            segment=cell.segment,
            column=cell.column,
            metric=metric,
            family="advisory",
            center=center,
            # The tails decide how much a standard deviation varies, so that is learnt from the windows.
            sd=sd if metric == "mean" else np.nan,
            unit=sd or 1.0,
        )

    def _change_series(self, metric: str, cell: ProfileCell) -> Series:
        reason = self.reference.unavailable_reasons[cell.position]
        if not reason and self._reference_values[metric][cell.at] == 0:
            reason = f"the reference's {metric} is zero"
        return Series(segment="", column=cell.column, metric=f"{metric}_change_pct", unavailable_reason=reason)

    def measure(self, data: WindowData) -> Iterator[Block]:
        rows = data.profile.present
        for metric, values in _summaries(data.profile).items():
            reference_values = self._reference_values[metric][:1]
            with np.errstate(over="ignore", invalid="ignore"):
                change = 100 * ratio(values[:1] - reference_values, np.abs(reference_values))
            yield self._cells[metric].block(metric, values, rows)
            yield self._overall.block(f"{metric}_change_pct", change, rows)


def _summaries(profile: Profile) -> dict[str, Floats]:
    """Each summary by segment and column. Segments have no sketches, so the quantiles have only the first row."""
    rows = profile.present
    quartiles = np.array([sketch.quantile([0.25, 0.5, 0.75]) for sketch in profile.sketches])
    first, median, third = quartiles.T[:, np.newaxis]
    return {
        "mean": np.where(rows > 0, profile.mean, np.nan),
        "std": np.sqrt(ratio(np.maximum(profile.squares, 0), np.maximum(rows - 1, 0))),
        "median": median,
        "iqr": third - first,
    }
