"""Rows that pile up on one value: a default, a frozen reading, or a bound at which values are clipped."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, nanmean, nanmedian
from driftloop.core.data.formatting import format_share
from driftloop.core.faults.checks.base import Check, follow_share
from driftloop.core.faults.evidence import Evidence, surprise
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault
from driftloop.core.faults.watched import PLACEHOLDER_CODES, PLACEHOLDER_NUMBERS

_MIN_PILE_ROWS = 5
_MIN_RISE = 0.12  # in a value's share of the rows, over the highest that is usual
_MIN_SURPRISE = 2.0  # against that highest share, so it need not be large
_LEAST_USUAL_SHARE = 0.002
_RANKS = 3  # a pile may stand behind values that are common by nature, such as 0
_SURGE_FACTOR = 3  # a common value, such as a floor of 0, gains rows whenever its column shifts
_MIN_DISTINCT = 6  # a column with fewer values in a window holds codes or flags, whose mix is free to change
_MAX_USUAL_BOUND = 0.3  # a value that is the extreme of more of the windows than this is a natural bound

_TAKEOVER_REMAINDER = 0.1  # of the fewest other rows that are usual
_MIN_LOST_ROWS = 5  # other rows, that would usually be there
_CLEAR_MINORITY = 0.15  # a smaller share of other rows must be steady, for its loss to be a sign
_STEADY_FACTOR = 3


class Pile(NamedTuple):
    """A column's position, and the value on which its rows have piled up."""

    position: int
    value: float


def value_takes_over(evidence: Evidence) -> Iterator[Pile]:
    """One value fills a column that always had others. A predicted class may do so on its merits."""
    others, rows = 1 - evidence.now.common_shares[:, 0], evidence.now.sampled
    past_others = 1 - evidence.past.common_shares[:, :, 0]
    fewest = usual_low(past_others)
    is_dependable = (fewest >= _CLEAR_MINORITY) | (_STEADY_FACTOR * fewest >= nanmean(past_others, axis=1))
    has_lost_them = (others <= _TAKEOVER_REMAINDER * fewest) & (fewest * rows >= _MIN_LOST_ROWS)
    can_be_stuck = evidence.has_habits & ~evidence.watched.is_predicted_class
    for position in np.flatnonzero(can_be_stuck & is_dependable & has_lost_them):
        if not others[position] or not evidence.is_broad_change:
            yield Pile(position, evidence.now.common_values[position, 0])


def number_surges(evidence: Evidence) -> Iterator[Pile]:
    """A number that was rare has more rows than the commonest numbers usually have."""
    shares, values = evidence.now.common_shares[:, :_RANKS], evidence.now.common_values[:, :_RANKS]
    is_high = _has_risen(shares, usual_high(evidence.past.common_shares[:, :, :_RANKS]), evidence.now.sampled[:, None])
    # Until its habits are known, a column may be one of those that are constant within a window.
    is_telling = evidence.has_habits[:, None] | (shares < 1) | np.isin(values, PLACEHOLDER_NUMBERS)
    for position, rank in np.argwhere(is_high & is_telling & _is_varied(evidence)[:, None]):
        if shares[position, rank] >= _SURGE_FACTOR * evidence.usual_share_of(position, values[position, rank]):
            yield Pile(position, values[position, rank])


def rows_pile_at_a_bound(evidence: Evidence) -> Iterator[Pile]:
    """Far more rows than usual have the window's lowest or highest number, which is not the column's usual one."""
    now, past = evidence.now, evidence.past
    is_high = _has_risen(now.extreme_shares, usual_high(past.extreme_shares), now.sampled[:, None])
    for position, side in np.argwhere(is_high & (evidence.has_habits & _is_varied(evidence))[:, None]):
        values, shares = now.common_values[position], now.common_shares[position]
        piled = values[shares == now.extreme_shares[position, side]]
        bound = piled.max(initial=-np.inf) if side else piled.min(initial=np.inf)
        windows_with_it = np.count_nonzero(past.extremes[position, :, side] == bound)
        if len(piled) and windows_with_it <= _MAX_USUAL_BOUND * evidence.history.window_counts[position]:
            yield Pile(position, bound)


def placeholder_level_surges(evidence: Evidence) -> Iterator[Pile]:
    """A level such as "unknown", which the column did have, has many more rows."""
    values, shares = evidence.now.common_values[:, :_RANKS], evidence.now.common_shares[:, :_RANKS]
    is_levels = evidence.has_habits & ~evidence.watched.is_numeric
    for position, rank in np.argwhere(np.isin(values, PLACEHOLDER_CODES) & is_levels[:, None]):
        share, usual = shares[position, rank], evidence.usual_share_of(position, values[position, rank])
        if 0 < _SURGE_FACTOR * usual <= share and _has_risen(share, np.array(usual), evidence.now.sampled[position]):
            yield Pile(position, values[position, rank])


PILE_RULES: tuple[Callable[[Evidence], Iterator[Pile]], ...] = (
    value_takes_over,
    number_surges,
    rows_pile_at_a_bound,
    placeholder_level_surges,
)


def _is_varied(evidence: Evidence) -> Bools:
    has_many_values = nanmedian(evidence.past.distinct.T) >= _MIN_DISTINCT
    return evidence.is_comparable & evidence.watched.is_numeric & has_many_values


def _has_risen(shares: Floats, usual: Floats, rows: Floats) -> Bools:
    is_large = (shares - usual >= _MIN_RISE) & (shares * rows >= _MIN_PILE_ROWS)
    return is_large & (surprise(shares, np.maximum(usual, _LEAST_USUAL_SHARE), rows) >= _MIN_SURPRISE)


class Stuck(Check):
    """Any of `PILE_RULES` applies."""

    name = "stuck"
    explains = ("recoded", "precision", "impossible", "shuffled")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        for rule in PILE_RULES:
            for position, value in rule(evidence):
                share, usual = evidence.share_of(position, value), evidence.usual_share_of(position, value)
                yield Fault(self.name, evidence.watched.names[position], share, usual, values=(float(value),))

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        position = evidence.position(fault.column)
        return follow_share(fault, evidence.share_of(position, fault.values), evidence.now.sampled[position])

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        position, watched, (value,) = evidence.position(fault.column), evidence.watched, fault.values
        name, rows = watched.name_and_rows(position, value, evidence.profile)
        if not rows or watched.is_sensitive(position):
            return f"{fault.column} looked the same in about {format_share(fault.size)} of rows {evidence.period}."
        reference = watched.baseline.reference.profile
        share_before = watched.name_and_rows(position, value, reference)[1] / max(reference.counted[0, position], 1)
        sentence = (
            f"{fault.column} was stuck at {name} in {format_share(rows / evidence.form.rows)} of rows "
            f"{evidence.period}, against {format_share(share_before)} in the reference."
        )
        lowest, highest = evidence.now.extremes[position]
        is_inside_range = evidence.history.ranges[position, 0] < value < evidence.history.ranges[position, 1]
        if is_inside_range and lowest < highest and value in (lowest, highest):
            sentence += f" No value was {'higher' if value == highest else 'lower'}, as if they were clipped."
        return sentence
