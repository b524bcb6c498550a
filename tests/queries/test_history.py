import pytest

from driftloop.errors import InputError
from driftloop.queries.decisions import decision_periods
from driftloop.queries.fleet import fleet
from driftloop.queries.history import MonitorHistory
from tests.queries.support import LAST_DAY, SHIFT_DAY, drifted_store
from tests.support import day


@pytest.fixture
def database(tmp_path):
    with drifted_store(tmp_path) as database:
        yield database


def test_it_holds_the_latest_windows_before_a_time(database):
    history = MonitorHistory(database, "demo", until=day(33), count=2)
    assert history.starts == [day(31), day(32)]
    assert history.has_earlier_windows
    assert not MonitorHistory(database, "demo").has_earlier_windows


def test_a_time_before_the_first_window_is_refused(database):
    with pytest.raises(InputError, match="no window by then"):
        MonitorHistory(database, "demo", until=day(28))


def test_a_look_at_the_past_has_no_later_incident_and_is_not_stale(database):
    now, past = MonitorHistory(database, "demo"), MonitorHistory(database, "demo", until=day(SHIFT_DAY))
    assert [incident.top_column for incident in now.open_incidents] == ["heat"]
    assert now.status == "stale"
    assert past.incidents == []
    assert past.status != "stale"


def test_performance_has_an_entry_for_every_window(database):
    history = MonitorHistory(database, "demo")
    metric, realised, estimated = history.performance
    assert metric == "accuracy"
    assert len(realised.values) == len(estimated.values) == len(history.windows)
    assert realised.values[0] == pytest.approx(estimated.values[0], abs=0.1)


def test_decision_periods_split_where_the_decision_changes(database):
    periods = decision_periods(MonitorHistory(database, "demo"))
    assert (periods[0].start, periods[0].action) == (day(28), "none")
    assert periods[1].start == day(SHIFT_DAY)
    assert sum(period.window_count for period in periods) == LAST_DAY + 1 - 28


def test_the_fleet_holds_only_the_monitors_named(database):
    (summary,) = fleet(database)
    assert (summary.state.monitor, len(summary.open_incidents)) == ("demo", 1)
    assert fleet(database, names={"other"}) == []
