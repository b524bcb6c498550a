"""Hands what one baseline has learnt of its features' cycles and noise to the next."""

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.data.arrays import nanmean
from driftloop.core.data.series import MetricHistory, Series

_MOVED = 4.0


def transfer_limits(
    old: ControlChartSet, seen: list[ChartPoint], series: list[Series], again: MetricHistory, columns: set[str]
) -> MetricHistory:
    """The old reference windows, as the new baseline's series, for those columns.

    `seen` and `again` are the same recent windows as each baseline measured them, which gives the offset between
    their scales. A column that has moved is also shifted to where it now is.
    """
    history, place = old.history()
    expected = [old.expect(point) for point in seen]
    values = np.array([point.metric_values.values for point in seen])[:, [old.index[key] for key in place]]
    z = np.array([limits.standardise(row) for limits, row in zip(expected, values, strict=True)])
    far = np.abs(nanmean(z, otherwise=0)) * np.sqrt(len(seen)) > _MOVED
    moved = {key[1] for key, is_far in zip(place, far, strict=True) if is_far}
    centers = np.array([limits.center for limits in expected])
    carried, sizes = np.full((len(history.windows), len(series)), np.nan), np.zeros((len(history.windows), len(series)))
    for index, one in enumerate(series):
        if one.family == "none" or one.column not in columns:
            continue
        if (at := place.get(one.key)) is None:  # a level that is new since
            carried[:, index], sizes[:, index] = nanmean(again.values[:, index]), nanmean(again.sizes[:, index])
            continue
        # A broken feed must not become normal by way of a retrain.
        before = centers[:, at] if one.column in moved and one.family != "quality" else values[:, at]
        if one.noise == "rate":
            carried[:, index] = history.values[:, at] * np.nan_to_num(
                again.values[:, index].sum() / centers[:, at].sum(), nan=1
            )
        else:
            carried[:, index] = history.values[:, at] + nanmean(again.values[:, index] - before, otherwise=0)
        sizes[:, index] = history.sizes[:, at]
    return MetricHistory(history.windows, carried, sizes)
