"""A finding in words, with real values."""

import math

import numpy as np

from driftloop.core.incidents import faults
from driftloop.core.incidents.context import DiagnosisContext, reading
from driftloop.core.incidents.model import Finding

_RATES = {
    "missing_rate": "missing",
    "nonfinite_rate": "infinite",
    "invalid_rate": "not a number",
    "out_of_range_rate": "outside the reference's range",
    "arrived_unseen_rate": "a new class",
}
_PLAIN = {
    "association_change": "the way {name} goes with {level} changed",
    "label_relation": "the way the label depends on {name} changed",
    "training_linf": "{name} differs from the training table, by {share} of rows in one bin,",
    "mismatch_rate": "{name} differs from its offline value in {share} of rows",
    "demographic_parity": (
        "the gap in positive predictions between {segment} and the rest went from {usual:+.0%} to {now:+.0%}"
    ),
    "arrived_equal_opportunity": (
        "the gap in recall between {segment} and the rest went from {usual:+.0%} to {now:+.0%}"
    ),
    "arrived_false_positive_gap": (
        "the gap in false positives between {segment} and the rest went from {usual:+.0%} to {now:+.0%}"
    ),
    "arrived_predictive_parity": (
        "the gap in precision between {segment} and the rest went from {usual:+.0%} to {now:+.0%}"
    ),
}


def pair(usual: float, now: float) -> tuple[str, str]:
    """Two numbers, with just the digits that tell them apart."""
    gap, size = abs(now - usual), max(abs(now), abs(usual))
    if not 0 < gap < math.inf or not 1e-4 < size < 1e12:
        return f"{usual:.3g}", f"{now:.3g}"
    decimals = max(1 - math.floor(math.log10(min(gap, *(abs(x) for x in (usual, now) if x)))), 0)
    decimals = min(decimals, max(3 - math.floor(math.log10(gap)), 0))
    return f"{usual:,.{decimals}f}", f"{now:,.{decimals}f}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def describe(finding: Finding, context: DiagnosisContext) -> str:
    """The clause ends where its date will go; anything after a semicolon follows the date."""
    chart_result = context.chart_result(finding)
    assert chart_result is not None
    segment, column, metric = finding.key
    if segment and not finding.segment and ("", column, metric) in chart_result.index:
        segment = ""
    usual, now = reading(chart_result, (segment, column, metric))
    name = f"{column} in {segment}" if segment else column
    moved = "rose" if finding.direction > 0 else "fell"
    kind, _, level = metric.partition(":")
    if kind == "count" and not column:
        if now == 0:
            return f"no rows were logged, against about {usual:,.0f} a window,"
        hint = "; rows may be duplicated" if 1.8 < now / max(usual, 1e-9) < 2.2 else ""
        return f"the number of rows {moved} from about {usual:,.0f} to {now:,.0f}{hint}"
    if finding.fault == "units" and (conversion := faults.rescaled(column, context)):
        before, after = pair(*reading(chart_result, ("", column, "median")))
        went = "rose" if np.diff(reading(chart_result, ("", column, "median")))[0] > 0 else "fell"
        return f"{column} {went} from about {before} to {after}; it fits {conversion.name}"
    if kind in _RATES:
        return f"{name} was {_RATES[kind]} in {percent(now)} of rows, against the usual {percent(usual)},"
    if kind in ("share", "arrived_share", "other_share"):
        return f"the share of {level or 'rare levels'} in {name} {moved} from {percent(usual)} to {percent(now)}"
    if kind == "correlation":
        return f"the correlation of {column} with {level} went from {math.tanh(usual):.2f} to {math.tanh(now):.2f}"
    if (note := chart_result.metric_values.notes.get(chart_result.index[finding.key])) and (
        note.columns or kind == "schema_skew"
    ):
        said = (
            f"{column} has another schema"
            if column
            else f"{kind.replace('_', ' ')} {moved} from {usual:.3g} to {now:.3g}"
        )
        return f"{said}; {note.text}"
    if kind in _PLAIN:
        return _PLAIN[kind].format(
            name=name, level=level, share=percent(now), usual=usual, now=now, segment=finding.key[0]
        )
    if kind == "excess_loss":
        return f"the model's errors{' in ' + segment if segment else ''} rose beyond what its inputs explain"
    if kind in ("residual", "arrived_rank_mean"):
        against = "the model leads one to expect" if kind == "residual" else "usual"
        higher, lower = (f"{level} more often", f"{level} less often") if level else ("higher", "lower")
        return f"{name} was {higher if finding.direction > 0 else lower} than {against}"
    if kind in ("unseen_rate", "repeat_rate", "extreme_rate"):
        return _odd_values(finding, context, now)
    if kind in ("rank_skew", "rank_tails"):
        return f"the shape of {name} changed, in its {kind.removeprefix('rank_')},"
    if kind in ("rank_mean", "rank_spread"):
        return _level_or_spread(finding, context, segment, name)
    if math.isnan(usual):
        return f"{metric.removeprefix('arrived_')} of {name or 'the rows'} reached {now:.3g}, past its threshold,"
    before, after = pair(usual, now)
    return f"{metric.removeprefix('arrived_')} of {name or 'the rows'} {moved} from about {before} to {after}"


def _level_or_spread(finding: Finding, context: DiagnosisContext, segment: str, name: str) -> str:
    level = reading(context.inputs, (segment, finding.column, "mean"))
    spread = reading(context.inputs, (segment, finding.column, "std"))
    shift = context.inputs.effect[-1, context.inputs.index[segment, finding.column, "rank_mean"]]
    if finding.metric == "rank_spread" and abs(shift) < 0.5 and math.isfinite(sum(spread)):
        before, after = pair(*spread)
        return f"the standard deviation of {name} went from about {before} to {after}"
    if not segment and not (level[1] - level[0]) * shift > 0:  # outliers have pulled the mean the other way
        level = reading(context.inputs, ("", finding.column, "median"))
    before, after = pair(*level)
    return f"{name} {'rose' if shift > 0 else 'fell'} from about {before} to {after}"


def _odd_values(finding: Finding, context: DiagnosisContext, share: float) -> str:
    position, column = context.column(finding.column)
    profile, reference = context.profile, context.baseline.reference
    sketch, unseen = profile.sketches[position], list(profile.unseen[position])
    if finding.metric == "unseen_rate":
        return f"{column.name} had new values ({', '.join(unseen[:3])}) in {percent(share)} of rows"
    if finding.metric == "extreme_rate":
        low, high = reference.profile.sketches[position].values[[0, -1]]
        worst = sketch.values[0] if low - sketch.values[0] > sketch.values[-1] - high else sketch.values[-1]
        return (
            f"{column.name} read as far out as {worst:.6g} in {percent(share)} of rows; "
            f"its range was {low:.6g} to {high:.6g}"
        )
    if column.numeric:
        value = f"{sketch.mode()[0]:.6g}"
    else:
        counts = profile.counts[0, reference.schema.bins(position)]
        value = unseen[0] if counts[-1] == counts.max() and unseen else column.levels[int(counts[:-2].argmax())]
    return f"{column.name} was {'stuck at ' if finding.fault else ''}{value} in {percent(share)} of rows"
