"""How much each series would vary from sampling alone."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array, Floats, ratio
from driftloop.core.data.series import Series

_VOLUME_UNIT = 3.0  # times its expected value: at the default minimum effect, volume must move by 30%
_SHARE_UNIT_ROWS = 25.0  # and a share by more than two rows
_MAX_SHARE_UNIT = 3
_UNSEEN_COUNT = 0.5  # what the reference never saw is taken to have happened half a time
_MIN_EXPECTED_ROWS = 0.25  # in a window, so that a slot which was always empty still has some variance
_MIN_RELATIVE_SD = 1e-9  # of the unit, for a series that was constant


class Spread(NamedTuple):
    """Each series' sampling noise in a window."""

    sampling_variance: Floats
    scale: Floats  # what variation between windows is proportional to: one row's sd, or a rate itself
    row_skew: Floats  # a window's skew is this times its sigma / scale
    unit: Floats  # the change that counts as an effect of 1


class Noise:
    """The sampling model of each series. For a window of n rows and h hours, the variance is:

    - for a mean of row scores, sd^2 / n;
    - for a share p, the binomial p (1 - p) / n;
    - for a rate of r rows an hour, the Poisson r / h.

    A mean with no known sd `is_learnt`: all its variance is estimated from how its windows differ.
    """

    def __init__(self, series: list[Series]) -> None:
        self.is_share = np.array([each.noise == "share" for each in series], bool)
        self.is_rate = np.array([each.noise == "rate" for each in series], bool)
        self.pooled = np.array([each.center for each in series], float)  # the value over the whole reference
        self._skew = np.array([each.skew for each in series], float)
        self._unit = np.array([each.unit for each in series], float)
        sd = np.array([each.sd for each in series], float)
        self.is_learnt = np.isnan(sd) & ~self.is_share & ~self.is_rate
        self._sd = np.maximum(np.where(np.isnan(sd), self._unit, sd), _MIN_RELATIVE_SD * self._unit)

    def exposure(self, hours: Array) -> Floats:
        """What a value is divided by before it is compared across windows: its hours for a rate, or else 1."""
        return np.where(self.is_rate, np.asarray(hours)[..., np.newaxis], 1.0)

    def shifted(self, center: Floats, shift: Floats | float) -> Floats:
        """A centre that has moved. Traffic grows in proportion, so a rate's shift is a share of it."""
        return np.where(self.is_rate, center * (1 + shift), center + shift)

    def at(self, center: Floats, reference_rows: Floats, sizes: Floats, hours: Array) -> Spread:
        """The noise of `sizes` rows over `hours`, around a centre that was estimated from `reference_rows`."""
        min_share = np.minimum(_UNSEEN_COUNT / np.maximum(reference_rows, 1), 0.5)
        share = np.clip(np.where(self.is_share, center, 0.5), min_share, 1 - min_share)
        share_sd = np.sqrt(share * (1 - share))
        share_unit = np.maximum(share_sd, np.minimum(ratio(_SHARE_UNIT_ROWS, sizes, 0), _MAX_SHARE_UNIT))
        exposure = self.exposure(hours)
        rate = np.maximum(center, _MIN_EXPECTED_ROWS / exposure)
        scale = self._by_kind(rate=rate, share=share_sd, mean=self._sd)
        return Spread(
            sampling_variance=np.where(self.is_rate, rate / exposure, ratio(scale**2, sizes)),
            scale=scale,
            row_skew=self._by_kind(rate=1.0, share=(1 - 2 * share) / share_sd, mean=self._skew),
            unit=self._by_kind(rate=_VOLUME_UNIT * rate, share=np.maximum(self._unit, share_unit), mean=self._unit),
        )

    def _by_kind(self, *, rate: Floats | float, share: Floats, mean: Floats) -> Floats:
        return np.where(self.is_rate, rate, np.where(self.is_share, share, mean))
