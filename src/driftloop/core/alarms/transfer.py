"""Passes what one baseline has learnt of its features' cycles and noise on to the next."""

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.data.arrays import Floats, nanmean
from driftloop.core.data.series import MetricHistory, Series

_MOVED_Z = 4.0  # a column has moved if the mean of one of its series is this many sigmas from the old centre


def transfer_limits(
    old_charts: ControlChartSet,
    old_points: list[ChartPoint],
    new_series: list[Series],
    remeasured: MetricHistory,
    columns: set[str],
) -> MetricHistory:
    """The old baseline's in-control windows, restated as the new baseline's series. NaN outside `columns`.

    `old_points` and `remeasured` are the same recent windows as each baseline measured them, which gives the offset
    between their scales. A column that has moved is also shifted to where it now is.
    """
    history, old_index = old_charts.history, old_charts.charted.index
    old_limits = [old_charts.limits_for(point) for point in old_points]
    old_centers = np.array([limits.center for limits in old_limits])
    old_values = np.array([point.metric_values.values for point in old_points])[:, old_charts.charted.positions]
    z = np.array([limits.standardise(row) for limits, row in zip(old_limits, old_values, strict=True)])
    moved_columns = _moved_columns(old_charts.charted.series, z)

    shape = len(history.windows), len(new_series)
    values, sizes = np.full(shape, np.nan), np.zeros(shape)
    for new, series in enumerate(new_series):
        if series.family == "none" or series.column not in columns:
            continue
        new_values = remeasured.values[:, new]
        old = old_index.get(series.key)
        if old is None:  # a level that the old baseline did not have
            values[:, new], sizes[:, new] = nanmean(new_values), nanmean(remeasured.sizes[:, new])
            continue
        sizes[:, new] = history.sizes[:, old]
        if series.noise == "rate":
            growth = np.nan_to_num(new_values.sum() / old_centers[:, old].sum(), nan=1)
            values[:, new] = history.values[:, old] * growth
            continue
        # Quality series never shift: a broken feed must not become normal by way of a retrain.
        should_shift = series.column in moved_columns and series.family != "quality"
        old_level = old_centers[:, old] if should_shift else old_values[:, old]
        values[:, new] = history.values[:, old] + nanmean(new_values - old_level, otherwise=0)
    return MetricHistory(history.windows, values, sizes)


def _moved_columns(series: list[Series], z: Floats) -> set[str]:
    z_of_mean = np.abs(nanmean(z, otherwise=0)) * np.sqrt(len(z))
    return {series[position].column for position in np.flatnonzero(z_of_mean > _MOVED_Z)}
