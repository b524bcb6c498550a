"""A closer look at one column or one incident: which series shows it best, and that series' data."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from driftloop.core.data.results import MetricRow
from driftloop.core.tasks.registry import HEADLINE_METRICS
from driftloop.errors import InputError
from driftloop.queries.excerpts import MetricSeries, Signal
from driftloop.queries.history import MonitorHistory, ProfilePair
from driftloop.store.records import FindingRecord, IncidentRecord

# The beginnings of metrics' names, easiest to read first.
_PREFERRED_METRICS = (*HEADLINE_METRICS, "mean", "rank_mean", "share:")
# These are not in the column's own units, so the mean is shown instead if it has left its limits too.
_UNITLESS_METRICS = ("rank_", "out_of_range", "extreme")
# There is one of these for every level or bucket, which is too many to offer.
_UNLISTED_METRICS = ("count:", "bucket:")
# The beginnings of the metrics that show what a check of `core.faults` or `core.health` found, best first.
_METRICS_BY_CHECK: dict[str, tuple[str, ...]] = {
    "nulls": ("missing_rate",),
    "schema": ("missing_rate",),
    "stuck": ("repeat_rate", "std", "share:"),
    "units": ("mean",),
    "swapped": ("mean",),
    "impossible": ("out_of_range_rate",),
    "recoded": ("unseen_rate",),
    "threshold": ("share:",),
    "loss": HEADLINE_METRICS,
    "version": ("unseen_rate",),
}


class SeriesDetail(NamedTuple):
    """One series with its signals, and the profiles of the one window whose distribution is shown."""

    segment: str
    column: str
    metric: str
    series: MetricSeries
    signals: list[Signal]
    window: datetime
    profiles: ProfilePair | None


class ColumnDetail(NamedTuple):
    """One series of a column, the other metrics to choose from, and the column's rows in each segment."""

    chart: SeriesDetail
    metrics: list[str]
    segment_rows: list[MetricRow]


class IncidentDetail(NamedTuple):
    """An incident, its distinct findings, and the series that shows it best."""

    incident: IncidentRecord
    findings: list[FindingRecord]
    chart: SeriesDetail | None


def column_detail(
    history: MonitorHistory, column: str, metric: str | None, segment: str, window: datetime | None
) -> ColumnDetail:
    """Look at one column. The metric and the window default to those of its latest alert."""
    chart = _series_detail(history, segment, column, metric, window)
    rows = history.excerpts.column_metrics(chart.window, column)
    if not rows and chart.series.is_empty:
        raise InputError(f"{history.name} has no results for a column {column!r}; choose one on its page")
    return ColumnDetail(
        chart=chart,
        metrics=[row.metric for row in rows if not row.segment and not row.metric.startswith(_UNLISTED_METRICS)],
        segment_rows=[row for row in rows if row.segment],
    )


def incident_detail(history: MonitorHistory, incident: IncidentRecord) -> IncidentDetail:
    """Look at one incident, through the strongest finding of the column most to blame."""
    findings = _distinct(incident.evidence)
    top_column = incident.top_column or ""
    top_finding = next((finding for finding in findings if finding.column == top_column), None)
    if top_finding is None:
        return IncidentDetail(incident, findings, chart=None)

    segment, metric = top_finding.segment, top_finding.metric
    window = min(incident.last_off_window, history.starts[-1])
    if metric.startswith(_UNITLESS_METRICS):
        (mean,) = history.excerpts.series([window], segment, top_column, "mean").rows
        if mean and _is_beyond_limits(mean):
            metric = "mean"
    chart = _series_detail(history, segment, top_column, metric, window)
    if segment and chart.series.is_empty:  # such as a new version, which the baseline has no segment for
        chart = _series_detail(history, "", top_column, metric, window)
    return IncidentDetail(incident, findings, chart=None if chart.series.is_empty else chart)


def _distinct(findings: Sequence[FindingRecord]) -> list[FindingRecord]:
    """Drop each finding that repeats the sentence or the series of one that is kept."""
    kept = []
    sentences: set[str] = set()
    series: set[tuple[str, str, str]] = set()
    for finding in findings:
        key = (finding.segment, finding.column, finding.metric)
        if finding.finding not in sentences and key not in series:
            kept.append(finding)
            sentences.add(finding.finding)
            series.add(key)
    return kept


def _series_detail(
    history: MonitorHistory, segment: str, column: str, metric: str | None, window: datetime | None
) -> SeriesDetail:
    """Read one series. The metric and the window default to those of the column's latest alert.

    In place of a metric that is not stored, such as the name of a check, a fitting one is read.
    """
    signals = history.excerpts.signals(history.starts, segment, column)
    if window is None:
        window = _latest_alert_window(signals, metric) or history.starts[-1]
    if metric is None or history.series(segment, column, metric).is_empty:
        rows = [row for row in history.excerpts.column_metrics(window, column) if row.segment == segment]
        metric = _fitting_metric(metric, rows, [signal for signal in signals if signal.window_start == window])
    return SeriesDetail(
        segment=segment,
        column=column,
        metric=metric,
        series=history.series(segment, column, metric),
        signals=[signal for signal in signals if signal.metric == metric],
        window=window,
        profiles=history.profiles(window),
    )


def _latest_alert_window(signals: Sequence[Signal], metric: str | None) -> datetime | None:
    """The newest window in which this metric alerted, or any metric if it is None."""
    for signal in reversed(signals):
        if signal.status == "alert" and metric in (None, signal.metric):
            return signal.window_start
    return None


def _fitting_metric(check: str | None, rows: Sequence[MetricRow], signals: Sequence[Signal]) -> str:
    """The metric among one window's that best shows what a check found, or else the clearest."""
    fitting = _first_with_prefix([row.metric for row in rows], _METRICS_BY_CHECK.get(check or "", ()))
    return fitting or _clearest_metric(rows, signals)


def _first_with_prefix(metrics: Sequence[str], prefixes: Sequence[str]) -> str | None:
    """The first metric that begins with the first of the prefixes that any does."""
    return next((metric for prefix in prefixes for metric in metrics if metric.startswith(prefix)), None)


def _clearest_metric(rows: Sequence[MetricRow], signals: Sequence[Signal]) -> str:
    """Choose among one window's metrics: those beyond their limits, or else those that alerted, or else any."""
    candidates = [row.metric for row in rows if row.status == "alert" and _is_beyond_limits(row)]
    if not candidates:
        candidates = [signal.metric for signal in signals if signal.status == "alert"]
    if not candidates:
        candidates = [row.metric for row in rows]
    if not candidates:
        return "count"
    return _first_with_prefix(candidates, _PREFERRED_METRICS) or candidates[0]


def _is_beyond_limits(row: MetricRow) -> bool:
    """Whether a change is plain to see on a chart. An alert from a chart with memory may lie within the limits."""
    if row.value is None:
        return False
    is_below = row.lower_limit is not None and row.value < row.lower_limit
    is_above = row.upper_limit is not None and row.value > row.upper_limit
    return is_below or is_above
