"""Splits one false-alarm rate over every series and chart."""

from collections import Counter

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.series import Series
from driftloop.core.data.windows import DAY, Calendar

# Most goes where real changes are subtle. Faults are so large that they need almost none.
_WEIGHTS = {
    "location": 26, "spread": 5, "shape": 2, "share": 8, "range": 2, "quality": 3, "volume": 2, "multivariate": 6,
    "detector": 8, "loss": 12, "slice": 6, "label": 8, "bias": 6,
}  # fmt: skip
_SEGMENT_WEIGHT = 0.5
_MOST_PER_WINDOW = 0.04
_MARGIN = 0.8  # the budget is a ceiling, and real noise is never quite as modelled
_SHORT_MARGIN = 0.2  # short windows need limits far out in the tails, where the model is least exact
_MOST_RELENT = 4.0


def per_window(false_per_year: float, calendar: Calendar) -> float:
    """Long windows get less than they ask for, so that alerts stay rare among them."""
    margin = _MARGIN if calendar.size >= DAY else _SHORT_MARGIN
    return min(margin * false_per_year / calendar.per_year, _MOST_PER_WINDOW * max(false_per_year / 4, 1), 0.5)


def weights(series: list[Series]) -> Floats:
    """Each family's weight, shared equally by its series; likewise within segments. Sums to 1, or to 0."""
    sizes = Counter((one.family, bool(one.segment)) for one in series if not one.unavailable_reason)
    shares = np.array([
        0 if one.unavailable_reason else _WEIGHTS.get(one.family, 0) / sizes[one.family, bool(one.segment)]
        * (_SEGMENT_WEIGHT if one.segment else 1)
        for one in series
    ], float)  # fmt: skip
    return np.asarray(shares / max(shares.sum(), 1e-300))


def allocate(total: float, shares: Floats, ceilings: Floats) -> Floats:
    """Each chart's false-alarm chance per window.

    The minimum effect already holds some charts under a ceiling. What they cannot spend is lent to the rest.
    """
    factor = 1.0
    for _ in range(20):
        spent = np.minimum(factor * total * shares, ceilings).sum()
        factor = min(factor * total / max(spent, 1e-300), _MOST_RELENT)
    return np.asarray(factor * total * shares)
