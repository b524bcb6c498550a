"""Splits a monitor's false-alarm budget over every series and chart."""

from collections import Counter

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.series import Family, Series
from driftloop.core.data.windows import DAY, Calendar

NEAR_MISS_FACTOR = 5  # a point is a near miss if it would have alarmed under this many times the budget

# Most goes where real changes are subtle. Faults are so large that they need almost none.
_FAMILY_WEIGHTS: dict[Family, int] = {
    "location": 26,
    "spread": 5,
    "shape": 2,
    "share": 8,
    "range": 2,
    "quality": 3,
    "volume": 2,
    "multivariate": 6,
    "detector": 8,
    "loss": 12,
    "slice": 6,
    "label": 8,
    "bias": 6,
}
_SEGMENT_WEIGHT = 0.5  # of a family's weight, which its series in segments share
_MARGIN = 0.8  # the budget is a ceiling, and real noise is never quite as modelled
_SHORT_WINDOW_MARGIN = 0.2  # short windows need limits far out in the tails, where the model is least exact
DEFAULT_FALSE_PER_YEAR = 4
# The limits allow for all that the reference leaves uncertain, and one change's alarms make one incident, so plain logs
# use a fraction of their chance. The default keeps that in reserve for heavy tails. Someone who asks for more wants the
# sensitivity, so the chance is raised by up to this factor, at which simulated logs give about the incidents asked for.
_RAISED_BUDGET_FACTOR = 5
_RAISED_FALSE_PER_YEAR = 12
_MAX_CHANCE_AT_DEFAULT = 0.04  # per window; it grows in proportion for a budget above the default
MAX_CHANCE = 0.5
_MAX_REALLOCATION = 4.0  # no chart gets more than this many times its own share
_REALLOCATION_STEPS = 20
_TINY = 1e-300


def chance_per_window(false_per_year: float, calendar: Calendar) -> float:
    """The chance of a false alarm that each window is allowed.

    Long windows get less than their share of the year's budget, so that alerts stay rare among them.
    """
    margin = _MARGIN if calendar.size >= DAY else _SHORT_WINDOW_MARGIN
    raised = np.interp(false_per_year, [DEFAULT_FALSE_PER_YEAR, _RAISED_FALSE_PER_YEAR], [1, _RAISED_BUDGET_FACTOR])
    ceiling = _MAX_CHANCE_AT_DEFAULT * max(false_per_year / DEFAULT_FALSE_PER_YEAR, 1)
    return min(margin * float(raised) * false_per_year / calendar.per_year, ceiling, MAX_CHANCE)


def series_shares(series: list[Series]) -> Floats:
    """Each series' share of the budget. They sum to 1, or to 0 if no series can alarm.

    A family's weight is shared equally by its series over all rows. Its series in segments share a further, smaller
    weight.
    """
    family_sizes = Counter((each.family, bool(each.segment)) for each in series if not each.unavailable_reason)

    def weight_of(member: Series) -> float:
        if member.unavailable_reason:
            return 0
        weight = _FAMILY_WEIGHTS.get(member.family, 0) / family_sizes[member.family, bool(member.segment)]
        return weight * _SEGMENT_WEIGHT if member.segment else weight

    weights = np.array([weight_of(each) for each in series], float)
    return np.asarray(weights / max(weights.sum(), _TINY))


def allocate(total: float, shares: Floats, ceilings: Floats) -> Floats:
    """Each chart's chance of a false alarm per window, where all together may have the chance `total`.

    The minimum effect already holds some charts under a ceiling. What they cannot spend goes to the rest, by scaling
    every share up until `sum(min(chance, ceiling))` is the total.

    >>> allocate(0.01, shares=np.array([0.5, 0.5]), ceilings=np.array([0.002, 1.0])).round(4)
    array([0.008, 0.008])
    """
    factor = 1.0
    for _ in range(_REALLOCATION_STEPS):
        spent = np.minimum(factor * total * shares, ceilings).sum()
        factor = min(factor * total / max(spent, _TINY), _MAX_REALLOCATION)
    return np.asarray(factor * total * shares)
