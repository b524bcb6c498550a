from driftloop.report.charts import Axis
from driftloop.report.heat_map import heat_map
from tests.support import day

AXIS = Axis([day(0), day(1)])


def test_columns_in_alert_now_come_before_earlier_alerts_and_then_the_most_moved():
    heats = [
        {"still": ("ok", 0.0), "moved": ("ok", 0.3), "earlier": ("alert", 0.0)},
        {"still": ("ok", 0.0), "moved": ("ok", 0.3), "earlier": ("ok", 0.0), "now": ("alert", 0.0)},
    ]
    rows = heat_map(AXIS, heats).rows
    assert [(row.column, list(row.paths)) for row in rows] == [
        ("now", ["not_evaluated", "alert"]),
        ("earlier", ["alert", "psi0"]),
        ("moved", ["psi3"]),
        ("still", ["psi0"]),
    ]


def test_the_quietest_of_many_columns_are_only_named():
    heat = {f"c{number:02}": ("ok", number / 100) for number in range(42)}
    assert heat_map(AXIS, [heat, heat]).other_columns == ["c00", "c01"]
