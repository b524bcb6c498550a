"""Telling a broken feed from a world that has changed."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import nanmedian
from driftloop.core.incidents.context import DiagnosisContext, reading
from driftloop.core.incidents.model import Finding

_OF_LEVEL = ("rank_mean", "rank_spread", "out_of_range_rate", "extreme_rate", "mean", "std")
_FAR = 5.0
_LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]


class Conversion(NamedTuple):
    name: str
    scale: float
    offset: float = 0.0


def _both_ways(source: str, target: str, scale: float, offset: float = 0.0) -> list[Conversion]:
    return [
        Conversion(f"{source} to {target}", scale, offset),
        Conversion(f"{target} to {source}", 1 / scale, -offset / scale),
    ]


CONVERSIONS = [
    *_both_ways("Celsius", "Fahrenheit", 1.8, 32),
    *_both_ways("Celsius", "Kelvin", 1, 273.15),
    *_both_ways("Kelvin", "Fahrenheit", 1.8, -459.67),
    *_both_ways("miles", "kilometres", 1.609344),
    *_both_ways("kilograms", "pounds", 2.204623),
    *_both_ways("inches", "centimetres", 2.54),
    *_both_ways("metres", "feet", 3.28084),
    *_both_ways("minutes", "seconds", 60),
    *_both_ways("hours", "seconds", 3600),
    *(Conversion(f"values multiplied by {10**power:,}", 10.0**power) for power in (1, 2, 3, 6)),
    *(Conversion(f"values divided by {10**power:,}", 10.0**-power) for power in (1, 2, 3, 6)),
    Conversion("a flipped sign", -1),
]


def classify(finding: Finding, context: DiagnosisContext, broad: bool) -> str:
    """The kind of fault that this alarm shows, or nothing. When many features move at once, fewer things are faults."""
    if finding.from_labels or finding.family in ("multivariate", "detector") or finding.about in ("skew", "bias"):
        return ""
    usual, now = reading(context.inputs, finding.key)
    if finding.metric == "count" and not finding.column:
        return "volume" if now <= 0.7 * usual or now >= 1.5 * usual else ""
    if finding.direction > 0 and finding.metric in ("missing_rate", "nonfinite_rate", "invalid_rate"):
        return "nulls" if now - usual >= 0.05 else ""
    if finding.column not in context.baseline.reference.schema.index or not _abrupt(finding, context):
        return ""
    position, column = context.column(finding.column)
    typical_repeats = reading(context.inputs, ("", finding.column, "repeat_rate"))[0]
    reference = context.baseline.reference.profile
    sketch = reference.sketches[position]
    commonest = (
        sketch.mode()[1]
        if sketch.count
        else reference.counts[0, context.baseline.reference.schema.bins(position)].max()
    )
    if commonest >= reference.present[0, position]:
        return ""  # it was constant, so nothing is known of how it varies
    if finding.metric == "repeat_rate":
        return "stuck" if _stuck(finding, context, usual, now, broad) else ""
    if finding.metric == "unseen_rate":
        # Where values come in runs, as weather does, a new one can fill a window.
        in_runs = typical_repeats > min(commonest / reference.present[0, position] + 0.15, 0.8)
        return "recoded" if now >= 0.5 and not in_runs and finding.about == "feature" else ""
    if not column.numeric or finding.key[0]:
        return ""
    if finding.metric in _OF_LEVEL and rescaled(finding.column, context, broad):
        return "units"
    if finding.metric == "extreme_rate":
        # Where most values are the same, as with rainfall, the range says little of what is possible.
        current, reach = context.profile.sketches[position].values, sketch.values[-1] - sketch.values[0]
        wild = max(current[-1] - sketch.values[-1], sketch.values[0] - current[0]) > 100 * reach
        if wild or commonest < 0.5 * sketch.count:
            return "impossible"
    return ""


def _abrupt(finding: Finding, context: DiagnosisContext) -> bool:
    """Did most of the move happen within a window or two? Ranks saturate, so raw values decide where they can."""
    chart_result = context.inputs
    if finding.metric in _OF_LEVEL and ("", finding.column, "mean") in chart_result.index:
        indices = [chart_result.index["", finding.column, metric] for metric in ("mean", "std")]
        indices = [index for index in indices if abs(chart_result.z[-1, index]) > _FAR]
    else:
        indices = [chart_result.index[finding.key]]
    effect = chart_result.effect[:, indices]
    return bool((np.abs(effect[-1] - np.nan_to_num(nanmedian(effect[-4:-1]))) >= 0.6 * np.abs(effect[-1])).any())


def _stuck(finding: Finding, context: DiagnosisContext, usual: float, now: float, broad: bool) -> bool:
    position, column = context.column(finding.column)
    if finding.about == "output" or not column.numeric:
        return now >= 0.9 and usual <= 0.7 and column.role != "prediction" and not broad
    value, _ = context.profile.sketches[position].mode()
    below, upto = context.baseline.reference.profile.sketches[position].cdf(np.array([value]))
    was = float(upto[0] - below[0])
    # A value that was already common, such as a floor of zero, gains rows whenever the column shifts.
    return now - usual >= 0.15 and (
        was < 0.02 or (now >= 0.9 and was < 0.5) or (now >= 0.4 and was < now / 5 and not broad)
    )


def rescaled(name: str, context: DiagnosisContext, broad: bool = False) -> Conversion | None:
    """A change of unit or scale that maps the reference's quantiles onto the window's."""
    position, _ = context.column(name)
    reference, current = context.baseline.reference.profile.sketches[position], context.profile.sketches[position]
    usual, now = reference.quantile(_LEVELS), current.quantile(_LEVELS)
    spread = (usual[-1] - usual[0]) / 2.56
    if current.count < 5 or not spread > 0 or not now[-1] > now[0]:
        return None
    index = context.inputs.index["", name, "rank_mean"]
    gap = np.abs(now - usual).mean() / spread
    tolerance = np.clip(2.5 * np.nan_to_num(context.inputs.sigma[index]), 0.2, 1.0)
    stretch = (now[-1] - now[0]) / (usual[-1] - usual[0])
    unnamed = Conversion(f"values scaled by {stretch:.3g}", stretch)
    fits = []
    for conversion in (*CONVERSIONS, unnamed) if not 0.75 < stretch < 1.33 else CONVERSIONS:
        undone = np.sort((now - conversion.offset) / conversion.scale)
        error = np.abs(undone - usual).mean() / spread
        # A skewed column that shifts looks a little rescaled, so a small factor needs a large effect.
        factor = max(abs(conversion.scale), 1 / abs(conversion.scale))
        large = abs(context.inputs.effect[-1, index]) >= 1.5 and not broad
        tight = error < tolerance and (large or (factor > 5 and not broad))
        # A gross factor is plain even where the column, or all of them, had already drifted.
        plain = factor > 50 and error < 1 and 0.5 < stretch / abs(conversion.scale) < 2
        if (plain or tight) and gap > 3 * min(error, 0.3):
            fits.append((error + (0.1 if conversion is unnamed else 0) * max(1, 5 * tolerance), conversion))
    return min(fits)[1] if fits else None
