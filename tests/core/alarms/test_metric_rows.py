import numpy as np
import pytest

from driftloop.core.alarms.metric_rows import metric_rows
from tests.core.alarms.support import charts, level, point

SERIES = [
    level("a"),
    level("a", metric="psi", family="none"),
    level("b", metric="psi", family="none"),
    level("b", metric="rank_tails", store_on_alarm_only=True),
]


def statuses(values, **options):
    rows = metric_rows(charts(SERIES).evaluate(point(28, *values)), **options)
    return {f"{row.column_name} {row.metric}": row.status for row in rows}


def test_a_distance_takes_the_status_of_its_own_column():
    assert statuses([1, 0, 0, 0]) == {"a rank_mean": "alert", "a psi": "alert", "b psi": "ok"}


@pytest.mark.parametrize(("value", "status"), [(0, None), (1, "alert")])
def test_some_series_are_stored_only_when_they_alarm(value, status):
    assert statuses([0, 0, 0, value]).get("b rank_tails") == status


def test_a_series_that_has_not_yet_recovered_stays_in_alert():
    assert statuses([0, 0, 0, 0], in_incident={0})["a rank_mean"] == "alert"


def test_a_series_that_is_past_its_limits_and_in_no_incident_only_warns():
    assert statuses([1, 0, 0, 0], in_incident=set())["a rank_mean"] == "warning"


def test_nothing_is_ok_without_a_value_or_in_a_window_that_is_not_evaluated():
    assert statuses([np.nan, 0, 0, 0])["a rank_mean"] == "not_evaluated"
    assert set(statuses([0, 0, 0, 0], not_evaluated="muted").values()) == {"not_evaluated"}
