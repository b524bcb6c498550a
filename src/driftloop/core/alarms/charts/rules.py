"""Western Electric and Nelson run rules on standardised points.

Each gives 1 or -1 where a point completes its pattern, upwards or downwards, and 0 elsewhere. The point must
itself be in the pattern's zone, and nothing resets after a signal.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array, Bools, Floats
from driftloop.core.data.settings import RuleSet

LONGEST = 15


class Rule(NamedTuple):
    flag: Callable[[Floats], Array]
    zone: float  # its limits, in sigmas
    one_sided: bool = True  # whether it says that the level has moved


def _count(hits: Bools, span: int) -> Array:
    """How many of the last `span` points hit."""
    counts = np.cumsum(hits, axis=0, dtype=np.int32)
    counts[span:] -= counts[:-span].copy()
    return counts


def _beyond(z: Floats, *, zone: float, needed: int, span: int) -> Array:
    above, below = z > zone, z < -zone
    return (above & (_count(above, span) >= needed)).astype(int) - (below & (_count(below, span) >= needed))


def _steps(z: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.sign(np.diff(z, axis=0, prepend=np.nan))


def _side(z: Floats) -> Array:
    return np.where(z < 0, -1, 1)


def _trend(z: Floats) -> Array:
    return _beyond(_steps(z), zone=0, needed=5, span=5)


def _alternating(z: Floats) -> Array:
    steps = _steps(z)
    turns = steps * np.roll(steps, 1, axis=0) < 0
    return np.asarray((_count(turns, 12) == 12) * _side(z))


def _hugging(z: Floats) -> Array:
    # A constant series sits exactly on its centre, which is no signal.
    return np.asarray(((_count(np.abs(z) < 1, 15) == 15) & (_count(np.abs(_steps(z)) > 0, 14) > 0)) * _side(z))


def _mixture(z: Floats) -> Array:
    above, below = _count(z > 1, 8), _count(z < -1, 8)
    return np.asarray(((above + below == 8) & (above > 0) & (below > 0)) * _side(z))


def _zone_rule(zone: float, needed: int, span: int) -> Rule:
    return Rule(partial(_beyond, zone=zone, needed=needed, span=span), zone)


WESTERN_ELECTRIC = {
    "we1": _zone_rule(3, 1, 1),
    "we2": _zone_rule(2, 2, 3),
    "we3": _zone_rule(1, 4, 5),
    "we4": _zone_rule(0, 8, 8),
}
# Nelson's rules 1, 5 and 6 are Western Electric's 1, 2 and 3.
NELSON = {
    "nelson2": _zone_rule(0, 9, 9),
    "nelson3": Rule(_trend, 3, one_sided=False),
    "nelson4": Rule(_alternating, 3, one_sided=False),
    "nelson7": Rule(_hugging, 1, one_sided=False),
    "nelson8": Rule(_mixture, 1, one_sided=False),
}
RULE_SETS: dict[RuleSet, dict[str, Rule]] = {
    "none": {"we1": WESTERN_ELECTRIC["we1"]},
    "western_electric": WESTERN_ELECTRIC,
    "nelson": WESTERN_ELECTRIC | NELSON,
}
