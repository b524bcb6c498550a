"""Tells rows that the logs have lost from rows that a mend has removed.

Both leave a window with fewer rows. A purge, a dropped partition or a load in progress takes out a stretch of time,
and the window keeps its results. A mend, such as undoing a double load, thins the window out, and it is restated.
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from driftloop.warehouse.checksums import WindowChecksum

# A stretch of lost time cuts through two of a window's slots at most, one at each of its ends.
_ENDS_OF_A_GAP = 2
# As multiples of the usual number of rows: a window with more than the first has a surplus, and under the second a gap.
_SURPLUS, _FULL = 1.25, 0.75


class Recheck(NamedTuple):
    """A window's checksums when it was measured, and now."""

    stored: WindowChecksum | None  # None for the window before the first that is rechecked, unless it was stored
    current: WindowChecksum
    in_fault: bool = False  # whether a data fault covers it
    in_label_fault: bool = False
    is_restated: bool = False  # whether a person has asked for it to be measured again


class Losses(NamedTuple):
    """What the logs no longer hold of a window."""

    rows: bool = False
    joined: bool = False  # its matches in a joined table
    labels: bool = False


class _Matches(NamedTuple):
    """How many of a window's rows have a label, or a match in one joined table."""

    matched: int
    rows: int

    @property
    def share(self) -> float:
        return self.matched / self.rows if self.rows else 0.0


class _MatchChange(NamedTuple):
    was: _Matches | None
    now: _Matches
    may_be_mend: bool = False  # even if no match is left

    @property
    def has_shrunk(self) -> bool:
        """Whether rows have lost their matches, and not merely gone with them."""
        return self.was is not None and self.now.matched < self.was.matched and self.now.share < self.was.share

    @property
    def is_gone(self) -> bool:
        return self.has_shrunk and not self.now.matched


def find_losses(windows: Sequence[Recheck]) -> list[Losses]:
    """The losses of adjacent windows. The first is there only to show whether a purge has come as far as the rest."""
    row_counts = [window.stored.rows.count for window in windows if window.stored]
    usual_rows = median([count for count in row_counts if count] or [0])
    # A window that was always empty does not show where the logs now begin or end.
    with_rows = [position for position, each in enumerate(windows) if each.stored is None or each.stored.rows.count]
    padded = [None, *(windows[position] for position in with_rows), None]
    rows = {
        position: _has_lost_rows(padded[index], windows[position], padded[index + 2], usual_rows)
        for index, position in enumerate(with_rows)
    }
    labels = _lost_matches([_label_change(window) for window in windows])
    by_table = [
        _lost_matches([_join_change(window, table) for window in windows]) for table in windows[0].current.rows.joined
    ]
    return [
        Losses(rows.get(position, False), any(lost[position] for lost in by_table), labels[position])
        for position in range(len(windows))
    ]


def _has_lost_rows(before: Recheck | None, window: Recheck, after: Recheck | None, usual_rows: float) -> bool:
    if window.stored is None:
        return False
    was, now = window.stored.rows, window.current.rows
    if now.count >= was.count:
        return False
    if not now.count:
        return True
    emptied = sum(slot not in now.slots for slot in was.slots)
    thinned = sum(0 < now.slots.get(slot, 0) < count for slot, count in was.slots.items())
    is_cut_short = emptied > 0 or thinned <= 1
    is_far_short = not (window.in_fault or window.is_restated) and now.count < _FULL * min(was.count, usual_rows)
    if is_far_short:
        return True  # there was nothing to mend, and no mend would leave so few
    if before is None or not before.current.rows.count:
        return is_cut_short
    # A second load may have hours to itself, if rows take the time of their load.
    if window.in_fault and was.count >= _SURPLUS * usual_rows and now.count >= _FULL * usual_rows:
        return False
    if after is not None and not after.current.rows.count:
        return is_cut_short
    return emptied > 0 and thinned <= _ENDS_OF_A_GAP


def _label_change(window: Recheck) -> _MatchChange:
    stored, current = window.stored, window.current
    now = _Matches(current.labels.count, current.rows.count)
    # After an edit of `labels`, fewer may be what was asked for.
    if stored is None or (now.matched and stored.labels.settings not in (None, current.labels.settings)):
        return _MatchChange(None, now)
    return _MatchChange(_Matches(stored.labels.count, stored.rows.count), now, window.in_label_fault)


def _join_change(window: Recheck, table: str) -> _MatchChange:
    stored, current = window.stored, window.current.rows
    now = _Matches(current.joined[table], current.count)
    if stored is None:
        return _MatchChange(None, now)
    if table in stored.rows.joined:
        return _MatchChange(_Matches(stored.rows.joined[table], stored.rows.count), now)
    # Earlier versions did not count matches. If the totals have changed, every row is taken to have had one.
    has_changed = not stored.rows.has_totals_of(current)
    return _MatchChange(_Matches(stored.rows.count, stored.rows.count) if has_changed else now, now)


def _lost_matches(changes: list[_MatchChange]) -> list[bool]:
    """Which windows' matches were lost: those with none left, and those with fewer that are next to such a loss.

    Another table expires by its own times, so its purge may thin out many windows, each more than the one after it.
    """
    lost = [changes[0].has_shrunk]
    for position in range(1, len(changes)):
        before, change = changes[position - 1], changes[position]
        was_hit_harder = before.now.share < change.now.share or not before.now.matched
        follows_loss = was_hit_harder if before.was is None else lost[-1]
        touches_gap = any(each.is_gone and not each.may_be_mend for each in changes[position : position + 2])
        lost.append(change.has_shrunk and (follows_loss or touches_gap))
    return lost
