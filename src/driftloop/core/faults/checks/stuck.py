"""Rows that pile up on one value: a default, a frozen reading, or a bound at which values are clipped."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from driftloop.core.data.arrays import Bools, nanmean
from driftloop.core.data.formatting import format_share
from driftloop.core.data.windows import DAY, HOUR, micros
from driftloop.core.faults.checks.base import Check, follow_share
from driftloop.core.faults.checks.piles import PILE_RULES, crowded_bounds, surging_numbers, surging_placeholders
from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.history import usual_low
from driftloop.core.faults.state import Fault

_TAKEOVER_REMAINDER = 0.1  # of the fewest other rows that are usual
_MIN_LOST_ROWS = 8  # other rows, that any usual window would have had; half that if the window before lost them too
_CLEAR_MINORITY = 0.15  # a smaller share of other rows must be steady, for its loss to be a sign
_STEADY_FACTOR = 3
_WEEK = 7 * DAY
_CHANGING_PARTS = ("hour", "weekday", "day", "day_of_year")  # of the calendar; each changes within any week


def one_value_took_over(evidence: Evidence) -> Bools:
    """Which columns are filled by one value, though they always had others. A predicted class may be on its merits."""
    others, past_others = 1 - evidence.now.common_shares[:, 0], 1 - evidence.past.common_shares[:, :, 0]
    fewest = usual_low(past_others)
    is_dependable = (fewest >= _CLEAR_MINORITY) | (_STEADY_FACTOR * fewest >= nanmean(past_others, axis=1))
    remainder = 0 if evidence.is_broad_change else _TAKEOVER_REMAINDER * fewest
    windows = np.where(_were_filled_alike(evidence, 1), 2, 1)
    has_lost_them = (others <= remainder) & (windows * fewest * evidence.now.sampled >= _MIN_LOST_ROWS)
    return np.asarray(evidence.has_habits & ~evidence.watched.is_predicted_class & is_dependable & has_lost_them)


def calendar_stands_still(evidence: Evidence) -> Bools:
    """Which calendar columns, such as a working day's flag, have had one value for over a week."""
    should_change = np.isin(evidence.watched.calendar_parts, _CHANGING_PARTS) & (evidence.now.distinct == 1)
    if not should_change.any():
        return np.asarray(should_change)
    history, size = evidence.history, evidence.calendar.size
    windows = min(max(_WEEK // size, 1), history.starts.shape[1])
    # A week with a muted or empty window may have lost just the rows that differ.
    oldest_start = history.latest(history.starts, windows)[:, -1]
    is_unbroken = oldest_start >= micros(evidence.form.window.start - windows * size - HOUR)
    used_to_change = (np.abs(evidence.past.common_values[:, :, 0] - evidence.now.common_values[:, :1]) > 0).any(1)
    return np.asarray(should_change & is_unbroken & used_to_change & _were_filled_alike(evidence, windows))


def _were_filled_alike(evidence: Evidence, windows: int) -> Bools:
    """Which columns had this window's commonest value, and no other, in each of the latest windows."""
    past = evidence.past
    was_filled = (past.distinct == 1) & (past.common_values[:, :, 0] == evidence.now.common_values[:, :1])
    return np.asarray(evidence.history.latest(was_filled, windows).all(1))


class Stuck(Check):
    """One value has all of a column's rows, or one of `PILE_RULES` applies to a pile of them."""

    name = "stuck"
    explains = ("recoded", "precision", "impossible", "shuffled")

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        for position in np.flatnonzero(one_value_took_over(evidence) | calendar_stands_still(evidence)).tolist():
            yield self._fault(evidence, position, evidence.now.common_values[position, 0])
        for pile in chain(surging_numbers(evidence), surging_placeholders(evidence), crowded_bounds(evidence)):
            if any(rule(pile) for rule in PILE_RULES):
                yield self._fault(evidence, pile.position, pile.value)

    def _fault(self, evidence: Evidence, position: int, value: float) -> Fault:
        """A pile that had to last before it counted began in the window before."""
        share, usual = evidence.share_of(position, value), evidence.usual_share_of(position, value)
        fault = Fault(self.name, evidence.watched.names[position], share, min(usual, share), values=(float(value),))
        previous = evidence.history.previous(position)
        share_before = evidence.past_shares_of(position, value)[evidence.history.latest_place(position)]
        if previous and previous.window.end == evidence.form.window.start and share_before > (usual + share) / 2:
            return replace(fault, rows=previous.window)
        return fault

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        position = evidence.position(fault.column)
        return follow_share(fault, evidence.share_of(position, fault.values), evidence.now.sampled[position])

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        """With exact shares where the profile has them."""
        position, watched, (value,) = evidence.position(fault.column), evidence.watched, fault.values
        name, rows = watched.name_and_rows(position, value, evidence.profile)
        if not rows or not name or watched.is_sensitive(position):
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
