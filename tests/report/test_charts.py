from types import SimpleNamespace

import pytest

from driftloop.report.charts import Axis, Plot, incident_lanes
from tests.support import day

AXIS = Axis([day(number) for number in range(4)], left=0, right=40)


def test_equal_neighbours_become_one_box():
    assert AXIS.runs(["ok", "ok", "alert", "ok"]) == [
        ("ok", 0, 20, day(0)),
        ("alert", 20, 10, day(2)),
        ("ok", 30, 10, day(3)),
    ]


def test_a_line_breaks_where_there_is_no_value():
    values = [0.0, 0.0, None, 0.0]
    assert Plot(AXIS, [values], top=0, bottom=100).line(values) == "M5.0 50.0L15.0 50.0h0M35.0 50.0h0"


def test_ticks_are_round_numbers():
    assert [tick.label for tick in Plot(AXIS, [[-0.2, 0.2]]).ticks()] == ["-0.2", "-0.1", "0.0", "0.1", "0.2"]


@pytest.mark.parametrize("values", [[None], [0.0], [5.0, 5.0], [-1e308, 1e308], [0.0, 5e-324]])
def test_any_values_are_drawn_within_the_plot(values):
    plot = Plot(AXIS, [values], top=0, bottom=100)
    heights = [tick.y for tick in plot.ticks()] + [plot.y(value) for value in values if value is not None]
    assert heights
    assert all(0 <= height <= 100 for height in heights)


def incident(opened, closed=None):
    return SimpleNamespace(opened_window=day(opened), closed_window=None if closed is None else day(closed))


def test_overlapping_incidents_take_separate_lanes_up_to_a_limit():
    first, overlapping, later = incident(0, 2), incident(1), incident(3)
    assert incident_lanes([first, overlapping, later]) == [[first, later], [overlapping]]
    assert [len(lane) for lane in incident_lanes([incident(n) for n in range(8)])] == [1, 1, 1, 1, 1, 3]
