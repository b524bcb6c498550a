"""Western Electric and Nelson run rules, which detect patterns that are unlikely in independent points.

Each rule takes standardised points. It gives 1 or -1 where a point completes its pattern, upwards or downwards, and 0
elsewhere. The point must itself be in the pattern's zone, and nothing resets after a signal.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats
from driftloop.core.data.settings import RuleSet

LONGEST_RULE = 15  # points


class Rule(NamedTuple):
    """One run rule."""

    flag: Callable[[Floats], Array]
    zone: float  # its limits, in sigmas
    detects_shift: bool  # whether its pattern says that the level has moved


def beyond_zone(z: Floats, *, zone: float, needed: int, span: int) -> Array:
    """Detects a shift: `needed` of the last `span` points are more than `zone` sigmas out, on the same side.

    >>> beyond_zone(np.array([2.5, 0.0, 2.5, -2.5]), zone=2, needed=2, span=3).tolist()
    [0, 0, 1, 0]
    """
    above, below = z > zone, z < -zone
    upwards = above & (_count_recent(above, span) >= needed)
    downwards = below & (_count_recent(below, span) >= needed)
    return np.where(upwards, 1, np.where(downwards, -1, 0))


def trend(z: Floats) -> Array:
    """Detects a trend (Nelson's rule 3): six points in a row that all rise, or all fall.

    >>> trend(np.array([0.5, 0.3, 0.2, 0.0, -0.1, -0.4])).tolist()
    [0, 0, 0, 0, 0, -1]
    """
    return beyond_zone(_step_directions(z), zone=0, needed=5, span=5)


def alternation(z: Floats) -> Array:
    """Detects an oscillation (Nelson's rule 4): 14 points in a row that go up and down in turn.

    >>> alternation(np.array([-0.5, 0.5] * 7))[-2:].tolist()
    [0, 1]
    """
    steps = _step_directions(z)
    turns = steps * np.roll(steps, 1, axis=0) < 0
    return _side_where(_count_recent(turns, 12) == 12, z)


def stratification(z: Floats) -> Array:
    """Detects less variation than the limits assume (Nelson's rule 7): 15 points in a row within one sigma.

    >>> stratification(np.array([0.2, -0.1, 0.5] * 5))[-2:].tolist()
    [0, 1]
    """
    all_near = _count_recent(np.abs(z) < 1, 15) == 15
    # A constant series sits exactly on its centre, which is no signal.
    has_moved = _count_recent(np.abs(_step_directions(z)) > 0, 14) > 0
    return _side_where(all_near & has_moved, z)


def mixture(z: Floats) -> Array:
    """Detects two mixed populations (Nelson's rule 8): eight points in a row beyond one sigma, on both sides.

    >>> mixture(np.array([1.5, -1.5] * 4))[-2:].tolist()
    [0, -1]
    """
    above, below = _count_recent(z > 1, 8), _count_recent(z < -1, 8)
    return _side_where((above + below == 8) & (above > 0) & (below > 0), z)


def _count_recent(hits: Bools, span: int) -> Array:
    """How many of the last `span` points are hits."""
    counts = np.cumsum(hits, axis=0, dtype=np.int32)
    counts[span:] -= counts[:-span].copy()
    return counts


def _step_directions(z: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.sign(np.diff(z, axis=0, prepend=np.nan))


def _side_where(completed: Bools, z: Floats) -> Array:
    """The side of the centre that each point is on, where it completes a pattern that has no direction of its own."""
    return np.where(completed, np.where(z < 0, -1, 1), 0)


def _zone_rule(*, zone: float, needed: int, span: int) -> Rule:
    return Rule(partial(beyond_zone, zone=zone, needed=needed, span=span), zone, detects_shift=True)


WESTERN_ELECTRIC = {
    "we1": _zone_rule(zone=3, needed=1, span=1),
    "we2": _zone_rule(zone=2, needed=2, span=3),
    "we3": _zone_rule(zone=1, needed=4, span=5),
    "we4": _zone_rule(zone=0, needed=8, span=8),
}
# Nelson's rules 1, 5 and 6 are Western Electric's 1, 2 and 3.
NELSON = {
    "nelson2": _zone_rule(zone=0, needed=9, span=9),
    "nelson3": Rule(trend, zone=3, detects_shift=False),
    "nelson4": Rule(alternation, zone=3, detects_shift=False),
    "nelson7": Rule(stratification, zone=1, detects_shift=False),
    "nelson8": Rule(mixture, zone=1, detects_shift=False),
}
RULE_SETS: dict[RuleSet, dict[str, Rule]] = {
    "none": {"we1": WESTERN_ELECTRIC["we1"]},
    "western_electric": WESTERN_ELECTRIC,
    "nelson": WESTERN_ELECTRIC | NELSON,
}
