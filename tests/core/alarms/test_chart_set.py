import numpy as np
import pytest

from tests.core.alarms.support import charts, level, noise, point, window


def alarm_rules(result):
    return {signal.rule for signal in result.signals if signal.alarm}


@pytest.mark.parametrize(("value", "direction"), [(0.1, 0), (1.0, 1), (-1.0, -1)])
def test_a_point_beyond_the_limits_alarms_in_its_direction(value, direction):
    assert charts([level()]).evaluate(point(28, value)).alarms.tolist() == [direction]


def test_a_one_sided_series_ignores_the_other_side():
    assert charts([level("a", side=1), level("b", side=-1)]).evaluate(point(28, -1, -1)).alarms.tolist() == [0, -1]


def test_a_significant_change_under_the_minimum_effect_does_not_alarm():
    assert not charts([level()], min_effect=2).evaluate(point(28, 1.0)).alarms.any()


def test_a_small_lasting_shift_alarms_on_the_chart_with_memory():
    chart_set = charts([level()])
    results = [chart_set.evaluate(point(number, 0.25)) for number in range(28, 40)]
    assert alarm_rules(results[0]) == set()
    assert alarm_rules(results[-1]) == {"ewma"}


def test_resuming_gives_what_an_unbroken_run_does():
    points = [point(28 + number, *values) for number, values in enumerate(noise(10, seed=1) + 0.25)]
    unbroken, resumed = charts([level()]), charts([level()])
    expected = [unbroken.evaluate(each) for each in points][-1]
    resumed.resume(points[:-1])
    result = resumed.evaluate(points[-1])
    assert np.array_equal(result.z, expected.z)
    assert result.signals == expected.signals != []


def test_learning_windows_together_gives_the_limits_of_learning_them_one_by_one():
    in_control = [point(5 + number, *values)[:2] for number, values in enumerate(noise(17, seed=1))]
    together, one_by_one = charts([level()], windows=5), charts([level()], windows=5)
    probe = window(30), point(30, 0).metric_values
    wide = together.upper_limits(*probe)
    together.learn(in_control)
    for each in in_control:
        one_by_one.learn([each])
    assert together.upper_limits(*probe) == one_by_one.upper_limits(*probe) < wide
    assert (together.is_learning, together.windows_wanted) == (True, 6)
