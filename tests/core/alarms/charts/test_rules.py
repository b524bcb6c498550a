import numpy as np
import pytest

from driftloop.core.alarms.charts import shewhart
from driftloop.core.alarms.charts.rules import NELSON, WESTERN_ELECTRIC


@pytest.mark.parametrize(
    ("rule", "points", "direction"),
    [
        ("nelson2", [-0.3] * 9, -1),
        ("nelson3", [-1, -0.5, -0.2, 0.1, 0.3, 0.9], 1),
        ("nelson4", [-0.4, 0.6] * 7, 1),
        ("nelson7", [0.2, -0.1, 0.5] * 5, 1),
        ("nelson8", [1.5, 1.2, -1.4, -2] * 2, -1),
    ],
)
def test_each_nelson_rule_fires_on_the_point_that_completes_it(rule, points, direction):
    assert NELSON[rule].flag(np.array(points, float)).tolist() == [0] * (len(points) - 1) + [direction]


def test_a_constant_series_is_silent_until_it_changes():
    z = shewhart.individuals_chart(np.full(30, 0.1)).standardise(np.r_[np.full(60, 0.1), 0.2])
    assert not any(rule.flag(z)[:-1].any() for rule in (WESTERN_ELECTRIC | NELSON).values())
    assert WESTERN_ELECTRIC["we1"].flag(z)[-1] == 1
