"""Numbers far outside all that a column has held, even in a single row."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, nanmean, nanmedian
from driftloop.core.data.formatting import format_share
from driftloop.core.data.values import PLACEHOLDER_NUMBERS
from driftloop.core.faults.checks.base import Check
from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.state import Fault
from driftloop.core.faults.watched import format_value

_WILD_RANGES = 100  # a value this many ranges outside the range is impossible however long the column's tail
_FAR_RANGES = 3  # and this many where it has none; a change of season stays under 2
_MAX_TAIL_RATIO = 2.5  # a side has no tail if it reaches no further from the median than this times the other side
_MIN_DISTINCT = 4  # in a usual window, for the column's range to say what is possible
_MIN_CROWD = 60  # distinct values; a tenth of fewer may be one spike in a series of readings
_MIN_PLACEHOLDER_ROWS = 3
_MIN_PLACEHOLDER_SHARE = 0.02
_MIN_PLACEHOLDER_GAP = 0.05  # of the range; a column that runs from 1 to 90 may well reach 0
_WANDER_SIGMAS = 3  # of the windows' extremes: a placeholder nearer than this may be an ordinary record
_NEAR_BOUND = 0.01  # of the range
_MIN_WINDOWS_AT_BOUND = 4
_OUTWARDS = np.array([-1, 1])


def _excess(evidence: Evidence) -> Floats:
    """By column and side, how far the window reaches beyond the column's range."""
    return np.asarray((evidence.now.extremes - evidence.history.ranges) * _OUTWARDS)


def _width(evidence: Evidence) -> Floats:
    return np.diff(evidence.history.ranges, axis=1)


def is_wild(evidence: Evidence) -> Bools:
    """By column and side: out of all proportion to a column that has shown some variety."""
    values_seen = np.nansum(np.maximum(evidence.past.distinct - 1, 0), axis=1)
    size = np.maximum(_width(evidence), np.abs(evidence.history.ranges).max(1, keepdims=True) / _WILD_RANGES)
    is_checked = evidence.is_comparable & (values_seen >= _MIN_DISTINCT)
    return np.asarray((_excess(evidence) > _WILD_RANGES * size) & is_checked[:, None])


def is_far_beyond_a_short_tail(evidence: Evidence) -> Bools:
    """By column and side: several ranges out, on a side where values do not trail off."""
    ranges, median = evidence.history.ranges, nanmedian(evidence.past.means.T)[:, None]
    reach = np.abs(ranges - median)
    is_short = reach <= _MAX_TAIL_RATIO * reach[:, ::-1]
    is_checked = evidence.is_comparable & (nanmedian(evidence.past.distinct.T) >= _MIN_DISTINCT)
    return np.asarray((_excess(evidence) > _FAR_RANGES * _width(evidence)) & is_short & is_checked[:, None])


def is_a_crowd_far_beyond(evidence: Evidence) -> Bools:
    """By column and side: a tenth of many rows is several ranges out, as when one source changes its unit."""
    excess = (evidence.now.quantiles[:, [0, -1]] - evidence.history.ranges) * _OUTWARDS
    is_checked = evidence.has_habits & (evidence.now.distinct >= _MIN_CROWD) & (_width(evidence)[:, 0] > 0)
    is_checked &= 2 * nanmedian(evidence.past.distinct.T) >= _MIN_CROWD
    return np.asarray((excess > _FAR_RANGES * _width(evidence)) & is_checked[:, None])


def is_placeholder(evidence: Evidence) -> Bools:
    """By column and side: several rows have a number such as -1 or 999, beyond a range that was not nearing it."""
    now, past, excess = evidence.now, evidence.past, _excess(evidence)
    shares = now.extreme_shares
    is_repeated = (shares >= _MIN_PLACEHOLDER_SHARE) & (shares * now.sampled[:, None] >= _MIN_PLACEHOLDER_ROWS - 0.5)
    is_suspect = np.isin(now.extremes, PLACEHOLDER_NUMBERS) & (excess > 0) & is_repeated
    is_suspect &= (evidence.is_comparable & (_width(evidence)[:, 0] > 0))[:, None]
    is_suspect &= (now.extremes < 0) | (excess > _MIN_PLACEHOLDER_GAP * _width(evidence))
    if not is_suspect.any():
        return np.asarray(is_suspect)
    wander = np.sqrt(nanmean((past.extremes - nanmean(past.extremes, axis=1)[:, None]) ** 2, axis=1))
    # Temperatures wander below 0 in winter. Counts and prices keep meeting a floor, and never pass it.
    near_the_bound = np.abs(past.extremes - evidence.history.ranges[:, None]) <= _NEAR_BOUND * _width(evidence)[:, None]
    has_bound = np.count_nonzero(near_the_bound, axis=1) >= _MIN_WINDOWS_AT_BOUND
    return np.asarray(is_suspect & ((excess > _WANDER_SIGMAS * wander) | has_bound))


IMPOSSIBLE_RULES: tuple[Callable[[Evidence], Bools], ...] = (
    is_wild,
    is_far_beyond_a_short_tail,
    is_a_crowd_far_beyond,
    is_placeholder,
)


class Impossible(Check):
    """Any of `IMPOSSIBLE_RULES` applies."""

    name = "impossible"
    explains = ("recoded",)

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        if not (_excess(evidence) > 0).any():
            return
        for position, side in np.argwhere(np.any([rule(evidence) for rule in IMPOSSIBLE_RULES], axis=0)):
            value = float(evidence.now.extremes[position, side])
            yield Fault(self.name, evidence.watched.names[position], values=(value,))

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        """It lasts while any value is more than half as far out as the first was."""
        position, (value,) = evidence.position(fault.column), fault.values
        side = int(value > evidence.history.ranges[position, 1])
        excess = _excess(evidence)[position, side]
        if np.isnan(evidence.now.extremes[position, side]):
            return fault
        return replace(fault) if 2 * excess > abs(value - evidence.history.ranges[position, side]) else None

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        position, (value,) = evidence.position(fault.column), fault.values
        side = int(value > evidence.history.ranges[position, 1])
        name, rows = evidence.watched.name_and_rows(position, evidence.now.extremes[position, side], evidence.profile)
        how_often = f" in {format_share(rows / evidence.form.rows)} of rows" if rows > 1 else ""
        sentence = f"{fault.column} read as {'high' if side else 'low'} as {name}{how_often} {evidence.period}"
        reference = evidence.watched.baseline.reference.profile.sketches[position]
        if reference.count:
            low, high = map(format_value, reference.values[[0, -1]])
            sentence += f", against a range of {low} to {high} in the reference"
        return f"{sentence}."
