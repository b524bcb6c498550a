"""How much of one window's swing carries over to the next."""

from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.calibration import pooling
from driftloop.core.alarms.calibration.data import CalibrationData
from driftloop.core.data.arrays import Bools, Floats, nanmean, ratio
from driftloop.core.data.windows import DAY

_MAX_CORRELATION = 0.95  # the formulas divide by 1 minus a correlation
# The decay is poorly estimated, and a slow one widens the limits. So it is held under the larger of these two.
_MAX_DAILY_DECAY = 0.6
_MAX_DECAY_OVER_LAG_ONE = 1.3


class Autocorrelation(NamedTuple):
    """An AR(1) level seen through independent sampling noise.

    Windows k apart have the correlation `lag_one * decay ** (k - 1)`.
    """

    lag_one: Floats
    decay: Floats

    @property
    def mean_inflation(self) -> Floats:
        """How many times more the mean of a long run varies than if independent: 1 + 2 sum(correlations)."""
        return 1 + 2 * self.lag_one / (1 - self.decay)

    @property
    def variance_inflation(self) -> Floats:
        """The same for the variance of a long run: 1 + 2 sum(correlations ** 2)."""
        return 1 + 2 * self.lag_one**2 / (1 - self.decay**2)

    def weighted_sum_inflation(self, weights: Floats) -> Floats:
        """The same for a weighted sum of consecutive windows."""
        overlap_by_lag = np.correlate(weights, weights, "full")[len(weights) :] / (weights @ weights)
        decay_by_lag = self.decay ** np.arange(len(overlap_by_lag))[:, np.newaxis]
        return np.asarray(1 + 2 * self.lag_one * (overlap_by_lag @ decay_by_lag))


def fit_autocorrelation(data: CalibrationData, z: Floats, dispersion: Floats, informative: Bools) -> Autocorrelation:
    """Estimate it from residuals `z` whose mean square is `dispersion`. It is zero for a series not `informative`."""
    points = np.isfinite(z).sum(0)
    lag_one = ratio(nanmean(z[1:] * z[:-1], otherwise=0), dispersion, 0)
    small_sample_bias = (1 + 3 * lag_one) / np.maximum(points, 4)
    lag_one = np.where(informative, lag_one + small_sample_bias, 0)
    for peers in data.groups(pooling.peer_group, among=informative):
        lag_one[peers] = pooling.pool_autocorrelations(lag_one[peers], points[peers])
    lag_one = np.clip(lag_one, 0, _MAX_CORRELATION)

    # Only the level carries over, so where it is a small part of the variance a small lag one can hide a slow decay.
    level_share = np.maximum(1 - ratio(1, dispersion, 1), np.maximum(lag_one, 1e-9))
    max_decay = np.maximum(
        _MAX_DAILY_DECAY ** (data.calendar.size / DAY),
        np.minimum(_MAX_DECAY_OVER_LAG_ONE * lag_one, _MAX_CORRELATION),
    )
    return Autocorrelation(lag_one, decay=np.minimum(lag_one / level_share, max_decay))
