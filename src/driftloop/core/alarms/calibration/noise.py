"""How much each series would vary from sampling alone."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array, Floats, ratio
from driftloop.core.data.series import Series

_VOLUME_UNIT = 3.0  # at the default minimum effect, volume must move by 30%
_FEW_ROWS_UNIT = 25.0  # and a share by more than two rows


class Spread(NamedTuple):
    sampling: Floats  # the variance from sampling
    scale: Floats  # what variation between windows is proportional to
    skew: Floats  # of one row, for each unit of `scale`
    unit: Floats


class Noise:
    def __init__(self, series: list[Series]) -> None:
        def each(field: str) -> Array:
            return np.array([getattr(one, field) for one in series])

        self.is_share, self.is_rate = each("noise") == "share", each("noise") == "rate"
        self.pooled, self.skew, self.unit = (each(field).astype(float) for field in ("center", "skew", "unit"))
        sd = each("sd").astype(float)
        self.is_learnt = np.isnan(sd) & ~self.is_share & ~self.is_rate
        self.sd = np.maximum(np.where(np.isnan(sd), self.unit, sd), 1e-9 * self.unit)

    def exposure(self, hours: Array) -> Floats:
        """What a value is divided by before it is compared across windows."""
        return np.where(self.is_rate, np.asarray(hours)[..., None], 1.0)

    def at(self, center: Floats, rows_behind: Floats, sizes: Floats, hours: Array) -> Spread:
        # What the reference never saw is taken to have happened half a time.
        least = np.minimum(0.5 / np.maximum(rows_behind, 1), 0.5)
        share = np.clip(np.where(self.is_share, center, 0.5), least, 1 - least)
        binomial = np.sqrt(share * (1 - share))
        exposure = self.exposure(hours)
        rate = np.maximum(center, 0.25 / exposure)
        scale = np.where(self.is_rate, rate, np.where(self.is_share, binomial, self.sd))
        few = np.minimum(ratio(_FEW_ROWS_UNIT, sizes, 0), 3)
        return Spread(
            sampling=np.where(self.is_rate, rate / exposure, ratio(scale**2, sizes)),
            scale=scale,
            skew=np.where(self.is_rate, 1, np.where(self.is_share, (1 - 2 * share) / binomial, self.skew)),
            unit=np.where(
                self.is_rate, _VOLUME_UNIT * rate, np.maximum(self.unit, self.is_share * np.maximum(binomial, few))
            ),
        )
