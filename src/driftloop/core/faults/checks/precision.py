"""Numbers that gain or lose decimals: whole numbers stop being whole, or values are rounded."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Bools
from driftloop.core.faults.checks.base import Check
from driftloop.core.faults.evidence import MIN_WINDOWS, Evidence
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault
from driftloop.core.profiling.form import DECIMALS

# These are shares of a window's distinct values.
MAX_USUAL_FINER_SHARE = 0.07  # with no more than this beyond some precision, that is the column's precision
_MIN_FINER_SHARE = 0.3
_MIN_LOST_SHARE = 0.5  # every usual window has this many beyond a precision, for it to be a sign that none is
_MIN_DISTINCT_FOR_FINER = 3
_MIN_DISTINCT_FOR_COARSER = 5  # each value has a tenth of a chance to end in 0


def gained_decimals(evidence: Evidence) -> Bools:
    """By column and precision: it used to hold all the values, and many now need more."""
    is_finer = evidence.now.finer_shares >= _MIN_FINER_SHARE
    held_all = usual_high(evidence.past.finer_shares) <= MAX_USUAL_FINER_SHARE
    has_shown_enough = _has_varied(evidence) & (evidence.now.distinct >= _MIN_DISTINCT_FOR_FINER)
    # Round numbers are often chance, so it is no sign when they stop being whole tens.
    return is_finer & held_all & has_shown_enough[:, None] & (DECIMALS >= 0)


def lost_decimals(evidence: Evidence) -> Bools:
    """By column and precision: many values used to need more, and now none does."""
    is_coarser = (evidence.now.finer_shares == 0) & (usual_low(evidence.past.finer_shares) >= _MIN_LOST_SHARE)
    has_shown_enough = _has_varied(evidence) & (evidence.now.distinct >= _MIN_DISTINCT_FOR_COARSER)
    return is_coarser & has_shown_enough[:, None]


def _has_varied(evidence: Evidence) -> Bools:
    """Which columns have had enough different numbers for their precision to be known."""
    values_seen = np.nansum(np.maximum(evidence.past.distinct - 1, 0), axis=1)
    return evidence.is_comparable & (values_seen >= MIN_WINDOWS * _MIN_DISTINCT_FOR_COARSER)


def follow_precision(fault: Fault, evidence: Evidence) -> Fault | None:
    """`Check.follow` by the share of values beyond `fault.decimals`, which was `fault.usual`."""
    position = evidence.position(fault.column)
    share = evidence.now.finer_shares[position, np.searchsorted(DECIMALS, fault.decimals or 0)]
    has_gained = fault.usual <= MAX_USUAL_FINER_SHARE
    still_shows = share > MAX_USUAL_FINER_SHARE if has_gained else share <= MAX_USUAL_FINER_SHARE
    if still_shows:
        return replace(fault)
    return None if share >= 0 and evidence.now.distinct[position] >= _MIN_DISTINCT_FOR_FINER else fault


class Precision(Check):
    """`gained_decimals` or `lost_decimals`."""

    name = "precision"
    explains = ("recoded", "stuck")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        gained, lost = gained_decimals(evidence), lost_decimals(evidence)
        # One more decimal is a better sensor, unless the values were whole.
        gained &= (DECIMALS == 0) | (gained.sum(1, keepdims=True) > 1)
        for position in np.flatnonzero(gained.any(1) | lost.any(1)):
            has_gained = gained[position].any()
            decimals = DECIMALS[gained[position] if has_gained else lost[position]][0]
            usual = 0.0 if has_gained else 1.0
            yield Fault(self.name, evidence.watched.names[position], usual=usual, decimals=int(decimals))

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        return follow_precision(fault, evidence)

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        precision = _precision_name(fault.decimals or 0)
        if fault.usual:
            return f"{fault.column} was rounded to {precision} {evidence.period}, which it had not been before."
        return f"{fault.column} was no longer rounded to {precision} {evidence.period}, as it had been before."


def _precision_name(decimals: int) -> str:
    """
    >>> [_precision_name(decimals) for decimals in (-2, 0, 1, 2)]
    ['multiples of 100', 'whole numbers', '1 decimal', '2 decimals']
    """
    if decimals < 0:
        return f"multiples of {10**-decimals}"
    return {0: "whole numbers", 1: "1 decimal"}.get(decimals, f"{decimals} decimals")
