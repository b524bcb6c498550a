"""The `generated` rows of v_validations. They come from a profile's exact counts, so they need no sample."""

from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.baseline import Baseline
from driftloop.core.data.results import ValidationRow, finite_or_none
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Window

# Each expectation, with the metric that counts the rows that break it.
_RATES = {"type": "invalid_rate", "nulls": "missing_rate", "range": "out_of_range_rate", "value_set": "unseen_rate"}


class CountChecks:
    """Checks that each column is present and has its type, and that its rates are within their charts' upper limits.

    Only an absent or retyped column gets a `reason`, which makes it a data fault.
    Whether a high rate is one is left to the control charts.
    """

    def __init__(self, baseline: Baseline, charts: ControlChartSet) -> None:
        self._charts = charts
        names = list(baseline.reference.schema.index)
        if baseline.target.label:
            names.append(baseline.target.label)
        self._rate_series = {name: _charted_rates(baseline, charts, name) for name in names}

    def validate(self, window: Window, metric_values: MetricValues, problems: dict[str, str]) -> list[ValidationRow]:
        """A window's rows; an empty window has none. `problems` says which columns are "absent" or "retyped"."""
        if not metric_values.sizes.any():
            return []
        upper_limits = self._charts.upper_limits(window, metric_values)
        rows = []
        for name, rate_series in self._rate_series.items():
            problem = problems.get(name)
            if problem == "absent":
                rows.append(_schema_break("column", name, f"the column {name} is no longer in the logs"))
                continue
            rows.append(ValidationRow("generated", "column", name, success=True, observed=0.0, tolerance=0.0))
            if problem == "retyped":
                rows.append(_schema_break("type", name, f"the column {name} changed from numbers to text"))
                continue
            for expectation, index in rate_series.items():
                rows.append(_rate_check(expectation, name, metric_values.values[index], upper_limits[index]))
        return rows


def _charted_rates(baseline: Baseline, charts: ControlChartSet, column: str) -> dict[str, int]:
    """The expectations that apply to a column, each with the index of its rate's series."""
    indices = {}
    for expectation, metric in _RATES.items():
        index = charts.index.get(("", column, metric))
        if index is not None and baseline.series[index].family != "none":
            indices[expectation] = index
    return indices


def _schema_break(expectation: str, column: str, reason: str) -> ValidationRow:
    return ValidationRow("generated", expectation, column, success=False, observed=1.0, tolerance=0.0, reason=reason)


def _rate_check(expectation: str, column: str, rate: float, upper_limit: float) -> ValidationRow:
    """It passes where the rate or its limit is undefined."""
    exceeded = rate > upper_limit
    return ValidationRow(
        suite="generated",
        expectation=expectation,
        column_name=column,
        success=not exceeded,
        observed=finite_or_none(rate),
        tolerance=finite_or_none(upper_limit),
    )
