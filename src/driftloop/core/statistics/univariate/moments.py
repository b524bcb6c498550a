"""Mean, standard deviation, median and IQR, each with its percentage change from the reference."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData


class Moments(Statistic):
    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._overall = self.cells(self.schema.numeric)
        self._segmented = self.cells(self.schema.numeric, by_segment=True)
        self._usual = self._values(reference.profile)

    def series(self) -> Iterator[Series]:
        spread = np.nan_to_num(self._usual["std"])
        for metric, usual in self._usual.items():
            for segment, column, cell in self.named(self._where(metric)):
                if metric in ("mean", "std"):
                    # Tails decide how much a standard deviation varies, so that is learnt from the windows.
                    sd = spread[cell] if metric == "mean" else np.nan
                    unit = spread[cell] or 1.0
                    yield Series(segment, column, metric, "advisory", center=usual[cell], sd=sd, unit=unit)
                else:
                    yield Series(segment, column, metric, center=usual[cell])
            for segment, column, cell in self.named(self._overall):
                unavailable_reason = self.reference.unavailable_reasons[cell[1]] or (
                    "" if usual[cell] else f"the reference's {metric} is zero"
                )
                yield Series(segment, column, f"{metric}_change_pct", unavailable_reason=unavailable_reason)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        present = observed.profile.present
        for metric, values in self._values(observed.profile).items():
            usual, cells = self._usual[metric], self._where(metric)
            yield MetricValues.of(values[cells], present[cells])
            with np.errstate(over="ignore", invalid="ignore"):
                yield MetricValues.of(100 * ratio(values - usual, np.abs(usual))[self._overall], present[self._overall])

    def _where(self, metric: str) -> Bools:
        return self._segmented if metric in ("mean", "std") else self._overall

    @staticmethod
    def _values(profile: Profile) -> dict[str, Floats]:
        present = profile.present
        quartiles = np.full((3, *present.shape), np.nan)
        quartiles[:, 0] = np.transpose([sketch.quantile([0.25, 0.5, 0.75]) for sketch in profile.sketches])
        return {
            "mean": np.where(present > 0, profile.mean, np.nan),
            "std": np.sqrt(ratio(np.maximum(profile.squares, 0), np.maximum(present - 1, 0))),
            "median": quartiles[1],
            "iqr": quartiles[2] - quartiles[0],
        }
