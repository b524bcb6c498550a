import pytest

from driftloop.errors import InputError
from driftloop.queries.details import column_detail, incident_detail
from driftloop.queries.history import MonitorHistory
from tests.queries.support import LAST_DAY, SHIFT_DAY, drifted_store
from tests.support import day


@pytest.fixture
def history(tmp_path):
    with drifted_store(tmp_path) as database:
        yield MonitorHistory(database, "demo")


def test_a_column_opens_on_its_latest_alert_in_its_own_units(history):
    detail = column_detail(history, "heat", metric=None, segment="", window=None)
    assert (detail.chart.metric, detail.chart.window) == ("mean", day(LAST_DAY))
    assert min(detail.chart.series.alert_windows) == day(SHIFT_DAY)
    assert {row.segment for row in detail.segment_rows} == {"region=north", "region=south"}


def test_a_chosen_metric_and_window_are_kept(history):
    chart = column_detail(history, "heat", metric="std", segment="", window=day(29)).chart
    assert (chart.metric, chart.window) == ("std", day(29))
    assert chart.series.latest_value == pytest.approx(10, rel=0.2)


@pytest.mark.parametrize(("check", "metric"), [("nulls", "missing_rate"), ("a new check", "mean")])
def test_a_finding_of_a_check_is_drawn_with_a_stored_series(history, check, metric):
    (incident,) = history.incidents
    finding = incident.evidence[0]._replace(metric=check)
    assert incident_detail(history, incident._replace(evidence=[finding])).chart.metric == metric
    assert column_detail(history, "heat", metric=check, segment="", window=None).chart.metric == metric


def test_a_finding_in_a_segment_that_is_not_stored_is_drawn_over_all_rows(history):
    (incident,) = history.incidents
    finding = incident.evidence[0]._replace(metric="stuck", segment="region=new")
    chart = incident_detail(history, incident._replace(evidence=[finding])).chart
    assert (chart.segment, chart.column, chart.metric) == ("", "heat", "std")


def test_an_unknown_column_is_refused(history):
    with pytest.raises(InputError, match="no results for a column 'heet'"):
        column_detail(history, "heet", metric=None, segment="", window=None)


def test_an_incident_is_shown_by_its_top_column_without_repeated_findings(history):
    (incident,) = history.incidents
    first = incident.evidence[0]
    same_sentence, same_series = first._replace(metric="other"), first._replace(finding="other")
    detail = incident_detail(history, incident._replace(evidence=[first, same_sentence, same_series]))
    assert detail.findings == [first]
    assert (detail.chart.column, detail.chart.metric) == ("heat", "mean")
