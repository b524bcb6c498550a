"""A finding in words, with real values. `_BY_METRIC` says which function describes which metric.

A sentence ends where its date will go, with a comma if it needs one. Anything after a semicolon follows the date.
"""

import math
from collections.abc import Callable
from functools import partial

from driftloop.core.alarms.chart_result import ExpectedAndValue
from driftloop.core.data.formatting import format_pair, format_share
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding
from driftloop.core.incidents.rules.unit_changes import find_conversion

_DOUBLED_RANGE = (1.8, 2.2)  # of the expected rows, within which they may have been logged twice
_SHIFT_OVER_SPREAD = 0.5  # with an effect this large on its level, a change of spread is told as the shift
_NEW_VALUES_LISTED = 3


class _Facts:
    """What a finding's sentence may quote."""

    def __init__(self, finding: Finding, context: DiagnosisContext) -> None:
        result = context.chart_result(finding)
        assert result is not None
        self.finding, self.context, self.result = finding, context, result
        self.segment, self.column, self.metric = finding.key
        if not finding.segment and ("", self.column, self.metric) in result.index:
            self.segment = ""  # the change is not confined to it, so the figures for all rows are quoted
        self.name = f"{self.column} in {self.segment}" if self.segment else self.column
        self.level = self.metric.partition(":")[2]
        self.expected, self.value = self.expected_and_value(self.metric)
        self.moved = _verb(finding.direction)
        self.note = result.metric_values.notes.get(result.index[finding.key])

    def expected_and_value(self, metric: str) -> ExpectedAndValue:
        """Another metric of the same column and segment."""
        return self.result.expected_and_value((self.segment, self.column, metric))


def describe(finding: Finding, context: DiagnosisContext) -> str:
    """The sentence for a finding whose series is charted in this window."""
    facts = _Facts(finding, context)
    if finding.fault == "units" and (sentence := _unit_change(facts)):
        return sentence
    if facts.note and (facts.note.columns or finding.metric == "schema_skew"):
        return f"{_detection(facts)}; {facts.note.text}"
    return _BY_METRIC.get(finding.metric, _any_metric)(facts)


def _verb(direction: float) -> str:
    return "rose" if direction > 0 else "fell"


def _from_about(values: ExpectedAndValue) -> str:
    before, after = format_pair(values.expected, values.value)
    return f"from about {before} to {after}"


def _unit_change(facts: _Facts) -> str | None:
    conversion = find_conversion(facts.column, facts.context)
    if conversion is None:
        return None
    median = facts.result.expected_and_value(("", facts.column, "median"))
    return f"{facts.column} {_verb(median.value - median.expected)} {_from_about(median)}; it fits {conversion.name}"


def _detection(facts: _Facts) -> str:
    """What a statistic with a note of its own found."""
    if facts.column:
        return f"{facts.column} has another schema"
    detector = facts.finding.metric.replace("_", " ")
    return f"{detector} {facts.moved} from {facts.expected:.3g} to {facts.value:.3g}"


def _any_metric(facts: _Facts) -> str:
    subject = f"{facts.metric.removeprefix('arrived_')} of {facts.name or 'the rows'}"
    if math.isnan(facts.expected):
        return f"{subject} reached {facts.value:.3g}, past its threshold,"
    return f"{subject} {facts.moved} {_from_about(facts.expected_and_value(facts.metric))}"


def _row_count(facts: _Facts) -> str:
    if facts.column:
        return _any_metric(facts)
    if facts.value == 0:
        return f"no rows were logged, against about {facts.expected:,.0f} a window,"
    sentence = f"the number of rows {facts.moved} from about {facts.expected:,.0f} to {facts.value:,.0f}"
    if _DOUBLED_RANGE[0] < facts.value / max(facts.expected, 1e-9) < _DOUBLED_RANGE[1]:
        return f"{sentence}; rows may be duplicated"
    return sentence


def _rate(facts: _Facts, *, was: str) -> str:
    now, usual = format_share(facts.value), format_share(facts.expected)
    return f"{facts.name} was {was} in {now} of rows, against the usual {usual},"


def _share(facts: _Facts) -> str:
    before, after = format_share(facts.expected), format_share(facts.value)
    return f"the share of {facts.level or 'rare levels'} in {facts.name} {facts.moved} from {before} to {after}"


def _level_or_spread(facts: _Facts) -> str:
    """The column's mean, or its standard deviation if only that has moved. Ranks mean nothing to a reader."""
    shift = facts.result.effect[-1, facts.result.index[facts.segment, facts.column, "rank_mean"]]
    spread = facts.expected_and_value("std")
    only_spread_moved = facts.finding.metric == "rank_spread" and abs(shift) < _SHIFT_OVER_SPREAD
    if only_spread_moved and math.isfinite(spread.expected + spread.value):
        return f"the standard deviation of {facts.name} went {_from_about(spread)}"
    level = facts.expected_and_value("mean")
    mean_agrees = (level.value - level.expected) * shift > 0  # outliers can pull it the other way
    if not mean_agrees and not facts.segment:
        level = facts.expected_and_value("median")
    return f"{facts.name} {_verb(shift)} {_from_about(level)}"


def _shape(facts: _Facts, *, part: str) -> str:
    return f"the shape of {facts.name} changed, in its {part},"


def _new_values(facts: _Facts) -> str:
    examples = list(facts.context.window_profile(facts.column).unseen)[:_NEW_VALUES_LISTED]
    return f"{facts.column} had new values ({', '.join(examples)}) in {format_share(facts.value)} of rows"


def _repeated_value(facts: _Facts) -> str:
    value = facts.context.column(facts.column).commonest_value(facts.context.window_profile(facts.column))
    was = "was stuck at" if facts.finding.fault else "was"
    return f"{facts.column} {was} {value} in {format_share(facts.value)} of rows"


def _extreme_values(facts: _Facts) -> str:
    low, high = facts.context.reference_profile(facts.column).sketch.values[[0, -1]]
    lowest, highest = facts.context.window_profile(facts.column).sketch.values[[0, -1]]
    farthest = lowest if low - lowest > highest - high else highest
    return (
        f"{facts.column} read as far out as {farthest:.6g} in {format_share(facts.value)} of rows; "
        f"its range was {low:.6g} to {high:.6g}"
    )


def _correlation(facts: _Facts) -> str:
    before, after = math.tanh(facts.expected), math.tanh(facts.value)  # it is charted as Fisher's z
    return f"the correlation of {facts.column} with {facts.level} went from {before:.2f} to {after:.2f}"


def _association(facts: _Facts) -> str:
    return f"the way {facts.name} goes with {facts.level} changed"


def _training_skew(facts: _Facts) -> str:
    return f"{facts.name} differs from the training table, by {format_share(facts.value)} of rows in one bin,"


def _offline_mismatch(facts: _Facts) -> str:
    return f"{facts.name} differs from its offline value in {format_share(facts.value)} of rows"


def _group_gap(facts: _Facts, *, measure: str) -> str:
    return (
        f"the gap in {measure} between {facts.finding.series_segment} and the rest "
        f"went from {facts.expected:+.0%} to {facts.value:+.0%}"
    )


def _excess_loss(facts: _Facts) -> str:
    where = f" in {facts.segment}" if facts.segment else ""
    return f"the model's errors{where} rose beyond what its inputs explain"


def _label_relation(facts: _Facts) -> str:
    return f"the way the label depends on {facts.name} changed"


def _label_level(facts: _Facts, *, than: str) -> str:
    if facts.finding.direction > 0:
        comparison = f"{facts.level} more often" if facts.level else "higher"
    else:
        comparison = f"{facts.level} less often" if facts.level else "lower"
    return f"{facts.name} was {comparison} than {than}"


_BY_METRIC: dict[str, Callable[[_Facts], str]] = {
    "count": _row_count,
    "missing_rate": partial(_rate, was="missing"),
    "nonfinite_rate": partial(_rate, was="infinite"),
    "invalid_rate": partial(_rate, was="not a number"),
    "out_of_range_rate": partial(_rate, was="outside the reference's range"),
    "unseen_rate": _new_values,
    "repeat_rate": _repeated_value,
    "extreme_rate": _extreme_values,
    "share": _share,
    "other_share": _share,
    "rank_mean": _level_or_spread,
    "rank_spread": _level_or_spread,
    "rank_skew": partial(_shape, part="skew"),
    "rank_tails": partial(_shape, part="tails"),
    "correlation": _correlation,
    "association_change": _association,
    "training_linf": _training_skew,
    "mismatch_rate": _offline_mismatch,
    "demographic_parity": partial(_group_gap, measure="positive predictions"),
    "arrived_equal_opportunity": partial(_group_gap, measure="recall"),
    "arrived_false_positive_gap": partial(_group_gap, measure="false positives"),
    "arrived_predictive_parity": partial(_group_gap, measure="precision"),
    "arrived_unseen_rate": partial(_rate, was="a new class"),
    "arrived_share": _share,
    "arrived_rank_mean": partial(_label_level, than="usual"),
    "residual": partial(_label_level, than="the model leads one to expect"),
    "excess_loss": _excess_loss,
    "label_relation": _label_relation,
}
