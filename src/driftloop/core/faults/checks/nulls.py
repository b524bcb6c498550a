"""Values that go missing, in all rows or in one segment."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import nanmean
from driftloop.core.data.formatting import format_share
from driftloop.core.faults.checks.base import Check, follow_share
from driftloop.core.faults.evidence import Evidence, surprise
from driftloop.core.faults.history import usual_high
from driftloop.core.faults.state import UNDATED, Fault

_MIN_RISE = 0.05  # as a share of the rows; less is drift
_MIN_SEGMENT_RISE = 0.15  # there are many segments, and each has fewer rows
# A rise of less than this much more is often a gap of a few hours in some source, so it counts in its second window.
_SURE_MARGIN = 0.13
# Where nulls come in clumps, the rise must also be this many times the usual swing, or this much of the other rows.
_CLUMP_SWINGS = 2
_CLUMP_HEADROOM = 0.5
_MIN_SURPRISE = 9.0  # three nulls in 24 rows reach this, in a column that never had any
_LEAST_USUAL_SHARE = 0.002
_CONFINED_SHARE = 0.9  # of the extra nulls lie in one segment, for the fault to be that segment's


class Nulls(Check):
    """Many more values are missing, infinite or not numbers than in any usual window."""

    name = "nulls"

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        """One for each column, however many of its segments show it."""
        shares, rows = evidence.now.null_shares, np.array(evidence.form.segment_rows)
        min_rises = np.where(np.arange(len(rows)) == 0, _MIN_RISE, _MIN_SEGMENT_RISE)
        columns = np.flatnonzero((shares >= min_rises).any(1))
        if not len(columns):
            return
        past = evidence.past.null_shares[columns]
        usual = usual_high(past)
        swings = np.maximum(usual - nanmean(past, axis=1), 0)
        rises = shares[columns] - usual
        is_large = rises >= min_rises + np.minimum(_CLUMP_SWINGS * swings, _CLUMP_HEADROOM * (1 - usual))
        is_jump = is_large & (surprise(shares[columns], np.maximum(usual, _LEAST_USUAL_SHARE), rows) >= _MIN_SURPRISE)
        is_sure = (rises >= min_rises + _SURE_MARGIN) | ~evidence.history.spares_one[columns, np.newaxis]
        rose_before = evidence.history.latest(evidence.past.null_shares, 1)[columns, 0] - usual >= min_rises
        is_jump &= is_sure | rose_before
        for index in np.flatnonzero(is_jump.any(1)):
            extra_nulls = np.where(is_jump[index], rises[index] * rows, 0)
            # The smallest segment that holds nearly all of them, or else all rows.
            segment = int(np.where(extra_nulls >= _CONFINED_SHARE * extra_nulls.max(), rows, np.inf).argmin())
            previous = evidence.history.previous(int(columns[index]))
            yield Fault(
                self.name,
                evidence.watched.names[columns[index]],
                size=float(shares[columns[index], segment]),
                usual=float(usual[index, segment]),
                segment=evidence.form.segments[segment],
                rows=previous.window if previous and rose_before[index, segment] else UNDATED,
            )

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        if fault.segment not in evidence.form.segments:
            return None
        segment = evidence.form.segments.index(fault.segment)
        share = evidence.now.null_shares[evidence.position(fault.column), segment]
        return follow_share(fault, share, evidence.form.segment_rows[segment])

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        """Beside the last window that had no fault in the column."""
        position, segment = evidence.position(fault.column), evidence.form.segments.index(fault.segment)
        profile = evidence.profile
        invalid = min(profile.invalid[position], profile.missing[segment, position])
        rows_by_state = {
            "missing": profile.missing[segment, position] - invalid,
            "infinite": profile.nonfinite[segment, position],
            "not a number": invalid,
        }
        states = " or ".join(state for state, rows in rows_by_state.items() if rows)
        where = f" with {fault.segment}" if fault.segment else ""
        sentence = f"{fault.column} was {states} in {format_share(fault.size)} of rows{where} {evidence.period}"
        previous = evidence.history.previous(position)
        was_sound = previous is not None and previous.window.end <= fault.rows.start
        if previous and was_sound and (before := previous.columns.null_shares[position, segment]) >= 0:
            sentence += f", against {format_share(before)} {evidence.period_of(previous)}"
        return f"{sentence}."
