"""A finding in a whole, dated sentence with real values. `_BY_METRIC` says which function describes which metric."""

import math
from collections.abc import Callable
from functools import partial

from driftloop.core.data.formatting import capitalised, format_pair, format_share, format_share_pair
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding
from driftloop.core.incidents.quotation import Quotation
from driftloop.core.privacy import hashing
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.statistics.changes.describe import describe_change
from driftloop.core.tasks.factory import task_for

_SHIFT_OVER_SPREAD = 0.5  # with an effect this large on its level, a change of spread is told as the shift
_MIN_QUOTED_CHANGE = 0.04  # in standard deviations; a smaller change in a mean or spread is not what alarmed
_NEW_VALUES_LISTED = 3
_WITHOUT_FIGURES = ("label_relation", "residual", "arrived_rank_mean")  # their sentences give only a direction
_MIN_QUOTED_ERROR_RATIO = 1.1  # errors closer than this to what was expected would not show the change


def describe(finding: Finding, context: DiagnosisContext, first: int, *, further: bool = False) -> str:
    """The sentence for a finding whose series is charted in this window. The other arguments are `Quotation`'s."""
    if finding.trigger == "limit":
        first = len(context.inputs.points)
    quote = Quotation(finding, context, first, further=further)
    if finding.trigger == "limit" and finding.about not in ("skew", "bias"):
        return _broken_limit(quote)
    if quote.note and (quote.note.columns or finding.metric == "schema_skew"):
        return _detection(quote, quote.note.text)
    if further and finding.metric in _WITHOUT_FIGURES:
        return f"It grew stronger {quote.when}."
    return _BY_METRIC.get(finding.metric, _any_metric)(quote)


def _metric_name(quote: Quotation) -> str:
    metric = quote.metric.removeprefix("arrived_")
    return f"{metric} of {quote.name}" if quote.name else metric


def _broken_limit(quote: Quotation) -> str:
    position, is_above = quote.result.index[quote.finding.key], quote.finding.direction > 0
    bound = quote.result.upper[position] if is_above else quote.result.lower[position]
    _, value = format_pair(bound, quote.result.metric_values.values[position])
    segment, column, metric = quote.finding.key
    subject = " in ".join(name for name in (column or "the rows", segment) if name)
    side = "above" if is_above else "below"
    return (
        f"The {metric.removeprefix('arrived_')} of {subject} was {value} {quote.when}, {side} its limit of {bound:g}."
    )


def _detection(quote: Quotation, note: str) -> str:
    """What a statistic with a note of its own found."""
    if quote.column:
        return f"{capitalised(quote.newest_window)}, {quote.column} had another schema: {note}."
    return f"The {quote.finding.metric.replace('_', ' ')} check found a change {quote.newest_window}: {note}."


def _any_metric(quote: Quotation) -> str:
    return quote.change(f"The {_metric_name(quote)}", quote.metric, format_pair)


def _row_count(quote: Quotation) -> str:
    return quote.change(
        "The number of rows in a window", "count", lambda *counts: (f"{counts[0]:,.0f}", f"{counts[1]:,.0f}")
    )


def _rate(quote: Quotation, *, was: str) -> str:
    return quote.change(f"The share of rows in which {quote.name} was {was}", quote.metric, format_share_pair)


def _share(quote: Quotation) -> str:
    where = f" where {quote.segment}" if quote.segment else ""
    what = (
        f"The share of rows with {quote.column}={quote.level}"
        if quote.level
        else f"The share of {quote.column}'s rarer levels"
    )
    return quote.change(what + where, quote.metric, format_share_pair)


def _level_or_spread(quote: Quotation) -> str:
    """The column's mean, or its standard deviation if only that has moved. Ranks mean nothing to a reader."""
    shift = quote.value("rank_mean") if quote.finding.trigger == "slow" else quote.effect("rank_mean")
    if quote.finding.metric == "rank_spread" and abs(shift) < _SHIFT_OVER_SPREAD:
        metric, name, direction = "std", "standard deviation", float(quote.finding.direction)
    else:
        metric, name, direction = "mean", "mean", shift
    # Outliers can pull a mean or a standard deviation the other way, or hold it still.
    change = (quote.value(metric) - quote.earlier(metric).value) * math.copysign(1, direction)
    if change > _MIN_QUOTED_CHANGE * quote.value("std"):
        return quote.change(f"The {name} of {quote.name}", metric, format_pair)
    return _against_reference(quote)


def _against_reference(quote: Quotation) -> str:
    """Whatever differs most between the reference and the newest window, for a metric with no plain meaning."""
    context, column = quote.context, quote.column
    segment_row = context.schema.segments.index(quote.segment)
    profiles = context.reference_profile(column), context.window_profile(column)
    if clause := describe_change(context.column(column), *profiles, quote.segment, segment_row):
        return f"{capitalised(quote.newest_window)}, against the reference, {clause}."
    return f"The values of {quote.name} changed {quote.when}."


def _one_level(quote: Quotation) -> str:
    """The statistic's note names the very level that alarmed, which need not be the one that has moved most."""
    if quote.note:
        return f"{capitalised(quote.newest_window)}, against the reference, {quote.note.text}."
    return _against_reference(quote)


def _new_values(quote: Quotation) -> str:
    examples = hashing.examples(quote.context.window_profile(quote.column).unseen)[:_NEW_VALUES_LISTED]
    such_as = f" (such as {', '.join(examples)})" if examples else ""
    return _rate(quote, was=f"a value that the reference lacks{such_as}")


def _repeated_value(quote: Quotation) -> str:
    column, profile = quote.context.column(quote.column), quote.context.window_profile(quote.column)
    rows = profile.counts[0].sum() + profile.missing[0] + profile.nonfinite[0]
    value = "one value" if column.role == "identifier" else column.commonest_value(profile)
    share, usual = column.commonest_count(profile) / rows, quote.result.expected_and_value(quote.finding.key).expected
    return (
        f"{capitalised(quote.newest_window)}, {quote.column} was {value} in {format_share(share)} of rows, "
        f"where its commonest value usually has about {format_share(usual)}."
    )


def _extreme_values(quote: Quotation) -> str:
    if quote.context.column(quote.column).hidden:
        return _rate(quote, was="far outside the reference's range")
    low, high = quote.context.reference_profile(quote.column).sketch.values[[0, -1]]
    lowest, highest = quote.context.window_profile(quote.column).sketch.values[[0, -1]]
    farthest = lowest if low - lowest > highest - high else highest
    return (
        f"{capitalised(quote.newest_window)}, {quote.column} read as far out as {farthest:.6g}; "
        f"in the reference it ranged from {low:.6g} to {high:.6g}."
    )


def _correlation(quote: Quotation) -> str:
    def from_fisher_z(before: float, after: float) -> tuple[str, str]:
        return f"{math.tanh(before):.2f}", f"{math.tanh(after):.2f}"

    return quote.change(f"The rank correlation of {quote.column} with {quote.level}", quote.metric, from_fisher_z)


def _association(quote: Quotation) -> str:
    if quote.note:
        return f"{capitalised(quote.newest_window)}, {quote.note.text}."
    strength = quote.result.expected_and_value(("", quote.column, f"cramers_v:{quote.level}"))
    return (
        f"The association of {quote.column} with {quote.level} (Cramér's V) was {strength.value:.2f} "
        f"{quote.newest_window}, against {strength.expected:.2f} in the reference."
    )


def _training_skew(quote: Quotation) -> str:
    share = format_share(quote.value(quote.metric))
    return f"{capitalised(quote.when)}, {quote.name} differed from the training table, by {share} of rows in one bin."


def _offline_mismatch(quote: Quotation) -> str:
    share = format_share(quote.value(quote.metric))
    return f"{capitalised(quote.when)}, {quote.name} differed from its offline value in {share} of rows."


def _group_gap(quote: Quotation, *, measure: str) -> str:
    what = f"The gap in {measure} between {quote.finding.series_segment} and the rest"
    if quote.finding.trigger == "limit":
        return f"{what} was {quote.value(quote.metric):+.0%} {quote.when}, which is past its limit."
    return quote.change(what, quote.metric, lambda before, after: (f"{before:+.0%}", f"{after:+.0%}"))


def _excess_loss(quote: Quotation) -> str:
    where = f" where {quote.segment}" if quote.segment else ""
    if quote.has("arrived_error"):
        realised, expected = quote.value("arrived_error"), quote.value("expected_error")
        if realised > _MIN_QUOTED_ERROR_RATIO * expected:
            task = task_for(quote.context.baseline.target)
            usual, actual = (format_share_pair if task.error_is_share else format_pair)(expected, realised)
            return f"The {task.error_name}{where} was {actual} {quote.when}, where these inputs would give {usual}."
    return f"The model's loss{where} was higher than its inputs explain {quote.when}."


def _label_relation(quote: Quotation) -> str:
    label, rose = quote.context.baseline.target.label, quote.finding.direction > 0
    if isinstance(quote.context.column(quote.column), NumericColumn):
        change = f"{label} was higher than usual at {'high' if rose else 'low'} values of {quote.column}"
        change += f", and lower at {'low' if rose else 'high'} ones"
    else:
        change = f"{label} differed {'more' if rose else 'less'} than usual between the levels of {quote.column}"
    return f"{capitalised(quote.when)}, allowing for what the model expects, {change}."


def _label_level(quote: Quotation, *, than: str) -> str:
    if quote.finding.direction > 0:
        comparison = f"{quote.level} more often" if quote.level else "higher"
    else:
        comparison = f"{quote.level} less often" if quote.level else "lower"
    return f"{capitalised(quote.when)}, {quote.name} was {comparison} than {than}."


_BY_METRIC: dict[str, Callable[[Quotation], str]] = {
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
    "level_shift": _against_reference,
    "level_surge": _one_level,
    "level_drop": _one_level,
    "rank_mean": _level_or_spread,
    "rank_spread": _level_or_spread,
    "rank_skew": _against_reference,
    "rank_tails": _against_reference,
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
