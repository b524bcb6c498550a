"""What every registered statistic must do."""

from functools import cache

import numpy as np
import pytest

from driftloop.core.alarms.chart_result import ChartPoint
from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.statistic_set import StatisticSet
from driftloop.store import codec
from tests.core.statistics.support import REFERENCE_WINDOWS, Resources, draw, fit, observe, reference
from tests.support import day

pytestmark = pytest.mark.parametrize("name", registry.STATISTICS)

# The change in `draw` that each statistic must detect, where that is not "shift".
DETECTS = {
    "volume": "fewer",
    "rates": "nulls",
    "many_levels": "stores",
    "correlations": "flip",
    "associations": "tie",
    "parity": "unfair",
    "autoencoder": "flip",
    "domain_classifier": "flip",
    "isolation_forest": "cluster",
    "novelty": "cluster",
    "md3": "unsure",
    "robustness": "edge",
}
NEVER_ALARM = ("moments", "buckets", "divergences", "distances")
UNCHANGED_WINDOWS = 90


@cache
def window(number, change=None):
    return observe(draw(number, change), number)


@cache
def awkward_windows():
    """An ordinary window, then one with no rows, one row, one row repeated, and only nulls."""
    rows = draw(100)
    return [observe(frame) for frame in (rows, rows[:0], rows[:1], rows.iloc[[0] * 300], rows.mask(rows.notna()))]


def test_it_gives_one_value_for_each_declared_series_whatever_the_window(name):
    statistic = registry.statistic(name)(reference()[0], fit(name)[name])
    declared = [series.key for series in statistic.series()]
    assert len(set(declared)) == len(declared) > 0
    for data in awkward_windows():
        blocks = list(statistic.measure(data))
        assert [key for block in blocks for key in block.keys] == declared
        assert [np.shape(block.values) for block in blocks] == [(len(block.keys),) for block in blocks]


def test_its_values_are_never_infinite_and_survive_storage_and_refitting(name):
    original = StatisticSet(reference()[0], fit(name))
    stored = StatisticSet(*codec.decode(codec.encode((reference()[0], fit(name))), tuple[Reference, dict[str, Fitted]]))
    refitted = StatisticSet(reference()[0], statistic_set.fit([name], *reference(), Resources()))
    for data in awkward_windows():
        values = original.measure(data).values
        assert len(values) == len(original.series)
        assert not np.isinf(values).any()
        np.testing.assert_array_equal(stored.measure(data).values, values)
        np.testing.assert_array_equal(refitted.measure(data).values, values)
    assert np.isfinite(original.measure(window(100)).values).any()


def test_it_seldom_alarms_on_unchanged_windows_and_detects_its_change(name):
    statistics = StatisticSet(reference()[0], fit(name))

    def measure(number, change=None):
        data = window(number, change)
        return data.window, statistics.measure(data)

    history = MetricHistory.of(len(statistics.series), [measure(number) for number in range(REFERENCE_WINDOWS)])
    charts = ControlChartSet(statistics.series, history, AlarmSettings(), Calendar(DAY, day(0).tzinfo), 1)

    def alarms(number, change=None):
        return charts.evaluate(ChartPoint(*measure(number, change))).alarms.any()

    changed_day = REFERENCE_WINDOWS + UNCHANGED_WINDOWS
    in_alarm = [alarms(number) for number in range(REFERENCE_WINDOWS, changed_day)]
    alarm_starts = np.diff(in_alarm, prepend=False) & in_alarm
    assert np.count_nonzero(alarm_starts) <= 2
    assert alarms(changed_day, DETECTS.get(name, "shift")) == (name not in NEVER_ALARM)
