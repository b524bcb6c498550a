from driftloop.core.data.results import MetricRow
from driftloop.queries.comparison import column_summaries, detector_rows


def column_rows(name, status, psi):
    return [MetricRow("", name, "psi", psi), MetricRow("", name, "verdict", None, status=status)]


def test_columns_are_ordered_by_status_and_then_by_psi_and_detectors_stand_apart():
    detector = MetricRow("", "", "hdddm", 0.1)
    rows = [*column_rows("a", "ok", 0.01), *column_rows("b", "ok", 0.9), *column_rows("c", "alert", None), detector]
    assert [summary.column for summary in column_summaries(rows)] == ["c", "b", "a"]
    assert detector_rows(rows) == [detector]
