"""Control charts of made-up series, with no log behind them."""

from zoneinfo import ZoneInfo

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.data.series import MetricHistory, MetricValues, Series
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import DAY, Calendar, Window
from tests.support import day

CALENDAR = Calendar(DAY, ZoneInfo("UTC"))
ROWS = 100  # so a level's standard error is 0.1


def level(column="x", **fields):
    """The mean of a column whose rows are standard normal."""
    defaults = {"segment": "", "metric": "rank_mean", "family": "location", "center": 0.0, "sd": 1.0}
    return Series(column=column, **(defaults | fields))


def window(number):
    return Window(day(number), day(number + 1))


def point(number, *values):
    return ChartPoint(window(number), MetricValues.of(values, ROWS))


def noise(windows=28, series=1, sd=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, sd, (windows, series))


def history(values):
    return MetricHistory([window(number) for number in range(len(values))], values, np.full(values.shape, float(ROWS)))


def charts(series, windows=28, **settings):
    """Charts whose reference had only sampling noise."""
    return ControlChartSet(series, history(noise(windows, len(series))), AlarmSettings(**settings), CALENDAR, 1)
