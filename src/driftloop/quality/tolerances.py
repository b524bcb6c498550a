"""The bounds and tolerances of the generated suite.

They are meant to catch a broken feed and to let ordinary drift pass, since drift is the control charts' job.
"""

import math
from typing import NamedTuple

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.sample import SAMPLE_ROWS

_EXTRA_SHARE = 0.01  # of rows that may break any expectation, beyond the share that did in the reference
_STANDARD_ERRORS = 4  # wide, since one suite has hundreds of expectations and any of them fails it
_ASSUMED_BATCH_ROWS = 100  # where the reference is a table, which says nothing of a window's size
_RANGE_PADDING = 0.1  # of the reference's range, added at each end
_LOW_QUANTILE = 0.01


class Bounds(NamedTuple):
    """The ends of a range, both included."""

    low: float
    high: float


def mostly(reference_share: float, rows: float) -> float:
    """The share of a batch's `rows` that must meet an expectation which `reference_share` of the reference broke.

    With p = reference_share + 1%, the share that may break it is p + 4 sqrt(p (1 - p) / rows) + 1 / rows: four binomial
    standard errors and one row above p. The result is rounded down, and is 0 where nothing can be required.

    >>> mostly(0.0, 2000), mostly(0.0, 100), mostly(0.3, 2000)
    (0.98, 0.94, 0.648)
    """
    share = min(reference_share + _EXTRA_SHARE, 1.0)
    rows = max(rows, 1.0)
    allowed = share + _STANDARD_ERRORS * math.sqrt(share * (1 - share) / rows) + 1 / rows
    return max(math.floor((1 - allowed) * 1000) / 1000, 0.0)


def batch_rows(baseline: Baseline) -> float:
    """How many rows the suite can expect to run on: a typical window's sample."""
    return min(baseline.typical_rows, SAMPLE_ROWS if baseline.period else _ASSUMED_BATCH_ROWS)


def worst_missing_rates(baseline: Baseline) -> dict[str, float]:
    """Each column's highest missing rate in any of the reference's windows, so that a gap at weekends passes.

    Windows of under half the typical size are left out, since a few rows can give any rate.
    """
    history = baseline.history
    rates = {}
    for index, series in enumerate(baseline.series):
        if series.metric == "missing_rate" and not series.segment:
            window_rates = history.values[:, index]
            usable = np.isfinite(window_rates) & (history.sizes[:, index] >= baseline.typical_rows / 2)
            rates[series.column] = float(window_rates[usable].max(initial=0.0))
    return rates


def value_bounds(sketch: QuantileSketch) -> Bounds | None:
    """The reference's range, a tenth wider at each end, or None if that overflows.

    A column with no negative values is given none. One that is nearly always positive must also reach half of its 1st
    percentile: otherwise a change to a larger unit, such as cents to dollars, would stay inside the range.
    """
    smallest, largest = float(sketch.values[0]), float(sketch.values[-1])
    scale = largest - smallest if largest > smallest else abs(largest)
    low, high = smallest - _RANGE_PADDING * scale, largest + _RANGE_PADDING * scale
    if not (math.isfinite(low) and math.isfinite(high)):
        return None
    if scale:
        decimals = 2 - math.floor(math.log10(scale))  # three significant digits of the range
        low, high = round(low, decimals), round(high, decimals)
    if smallest >= 0:
        low = max(0.0, low)
    low_quantile = float(sketch.at_rank(_LOW_QUANTILE))
    if low_quantile > 0:
        low = max(low, float(f"{low_quantile / 2:.3g}"))
    return Bounds(low, high)


def share_outside(sketch: QuantileSketch, bounds: Bounds) -> float:
    """The share of the reference's values that lie outside the bounds."""
    below, at_or_below = sketch.cdf(np.array(bounds))
    return float(below[0] + 1 - at_or_below[1])
