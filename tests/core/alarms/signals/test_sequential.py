import pytest

from driftloop.core.data.settings import Sequential
from tests.core.alarms.support import charts, level, point


@pytest.mark.parametrize(("min_effect", "is_alarm"), [(0.1, True), (2, False)])
def test_a_detection_alarms_only_if_a_chart_nearly_does(min_effect, is_alarm):
    chart_set = charts([level()], min_effect=min_effect)
    detectors = [Sequential("page_hinkley", "x", "rank_mean")]
    results = [chart_set.evaluate(point(number, -0.3), sequential=detectors) for number in range(28, 36)]
    detections = [signal for result in results for signal in result.signals if signal.rule == "page_hinkley"]
    assert [(signal.direction, signal.alarm) for signal in detections] == [(-1, is_alarm)]
