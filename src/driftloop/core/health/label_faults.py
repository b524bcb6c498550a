"""Faults in the label feed: opens them, follows them, and remembers whose labels they broke."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.conditions import Condition
from driftloop.core.data.formatting import capitalised
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.health import miscoded_labels
from driftloop.core.health.memory import LabelMemory, overlaps
from driftloop.core.health.miscoded_labels import MISCODING_RULES, UsualLabels
from driftloop.core.health.sentences import format_rate
from driftloop.core.health.stuck_labels import MIN_USUAL_BATCHES, LabelHistory, OtherValues, Run, suspect_runs
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.label_totals import LabelTotals, merge_all, span_of

STUCK = "stuck"
_BROKEN_PERIODS_KEPT = 8
# This many sound labels say more of what is usual now than the reference does.
_ENOUGH_BATCHES = 20
_ENOUGH_HOURS = 21 * 24


class LabelFault(msgspec.Struct, frozen=True):
    """A fault in the labels."""

    condition: Condition
    value: str = ""  # at which the labels are stuck
    other_values: OtherValues = msgspec.field(default_factory=OtherValues)
    is_over: bool = False  # the window's last labels were sound, though some before them were not

    def extended(self, periods: Sequence[Window], is_over: bool = False) -> Self:
        """With the rows that were logged in these periods too."""
        condition = self.condition._replace(rows=span_of([self.condition.rows, *periods]))
        return structs.replace(self, condition=condition, is_over=is_over)


class LabelFaultState(msgspec.Struct):
    """What `LabelFaultCheck` hands from one window to the next."""

    standing: list[LabelFault] = msgspec.field(default_factory=list)
    broken: list[Window] = msgspec.field(default_factory=list)  # when the rows with broken labels were logged
    accepted: list[tuple[str, str, str]] = msgspec.field(default_factory=list)  # a check, a segment and a value

    @property
    def miscoded(self) -> LabelFault | None:
        return next((fault for fault in self.standing if fault.condition.check != STUCK), None)

    def accept(self, condition: Condition) -> None:
        """Labels of that form are normal from now on, and those so far were sound."""
        for fault in self.standing:
            if _identity(fault.condition) == _identity(condition):
                self.accepted.append((condition.check, condition.segment, fault.value))
                self.broken = [period for period in self.broken if not overlaps(period, [fault.condition.rows])]
                self.standing = [other for other in self.standing if other is not fault]

    def add_broken(self, rows: Window) -> None:
        joined = [period for period in self.broken if period.start <= rows.end and rows.start <= period.end]
        apart = [period for period in self.broken if period not in joined]
        self.broken = [*apart, span_of([rows, *joined])][-_BROKEN_PERIODS_KEPT:]


class LabelFaultCheck:
    """Judges the labels alone, so it needs no model. One is made for each window in which labels arrive."""

    def __init__(self, state: LabelFaultState, labels: LabelBaseline, calendar: Calendar, memory: LabelMemory) -> None:
        self._state, self._calendar = state, calendar
        self._task = labels.estimator.task
        self._segments = labels.reference.schema.segments
        remembered = [batch.totals for batch in memory.batches]
        sound = [each for each in remembered if not overlaps(each.logged, state.broken)]
        # The reference may be of a season with few of some label, so it stands in only while little is remembered.
        has_enough = bool(sound) and span_of(each.logged for each in sound).hours >= _ENOUGH_HOURS
        of_reference = [] if has_enough and len(sound) >= _ENOUGH_BATCHES else labels.window_totals
        totals = [*of_reference, *remembered]
        self._history = LabelHistory(
            totals=totals,
            is_sound=np.array([not overlaps(each.logged, state.broken) for each in totals]),
            first_remembered=len(of_reference),
            first_new=len(totals) - len(memory.newest),
        )
        self._runs = [run for run in suspect_runs(self._history) if not self._is_accepted(run)]

    @property
    def suspect_periods(self) -> list[Window]:
        """When rows were logged whose labels may yet prove stuck. Until that is known they are no evidence of harm."""
        return [run.with_edges for run in self._runs]

    def update(self) -> list[Condition]:
        """Move the state on to this window, and return the faults that its labels show."""
        state = self._state
        faults = self._stuck()
        if not faults and (fault := self._miscoded()):
            faults = [fault]
        state.standing = [fault for fault in faults if not fault.is_over]
        for fault in faults:
            state.add_broken(fault.condition.rows)
        return [fault.condition for fault in faults]

    def _is_accepted(self, run: Run) -> bool:
        accepted = self._state.accepted
        return (STUCK, "", run.value) in accepted or (STUCK, self._segments[run.segment], run.value) in accepted

    def _stuck(self) -> list[LabelFault]:
        """The faults that go on, and the new ones."""
        standing = [fault for fault in self._state.standing if fault.condition.check == STUCK]
        faults = [followed for fault in standing if (followed := self._follow_stuck(fault))]
        known_segments = [fault.condition.segment for fault in faults]
        if "" in known_segments:
            return faults
        return faults + [self._stuck_fault(run) for run in self._new_runs(known_segments)]

    def _follow_stuck(self, fault: LabelFault) -> LabelFault | None:
        """The fault with this window's stuck labels added. None if it was over before them."""
        if fault.condition.segment not in self._segments:
            return None
        segment = self._segments.index(fault.condition.segment)
        if not any(totals.counts.rows[segment] for totals in self._history.totals[self._history.first_remembered :]):
            return None  # the segment has gone from the logs
        periods: list[Window] = []
        for totals in self._history.totals[self._history.first_new :]:
            rows, others = totals.counts.rows[segment], totals.counts.rows_without(fault.value)[segment]
            if not rows or totals.logged.end <= fault.condition.rows.start:
                continue  # late labels of earlier rows say nothing of the rows since
            if others:
                periods += [totals.logged] if fault.other_values.are_lacking(rows, others) else []
                return fault.extended(periods, is_over=True) if periods else None
            periods.append(totals.logged)
        return fault.extended(periods)

    def _new_runs(self, known_segments: Sequence[str]) -> list[Run]:
        """The run of all rows if that explains the proven runs, or else those of one column's segments."""
        proven = [run for run in self._runs if run.is_proven]
        if not proven:
            return []
        for run in self._runs:
            if run.segment == 0 and (run.is_proven or run.logged.start <= proven[0].logged.start):
                return [run]
        by_segment = {self._segments[run.segment]: run for run in proven}
        column = _column_of(next(iter([*known_segments, *by_segment])))
        return [run for name, run in by_segment.items() if _column_of(name) == column and name not in known_segments]

    def _stuck_fault(self, run: Run) -> LabelFault:
        segment, positive = self._segments[run.segment], self._task.target.positive
        when, where = capitalised(self._calendar.period(run.logged)), f" where {segment}" if segment else ""
        if self._task.spec.has_positive_class and run.value != positive:
            finding, usual_share = f"no label{where} was {positive}", run.other_values.share
        else:
            finding, usual_share = f"every label{where} was {run.value}", 1 - run.other_values.share
        usual = f"about {format_rate(usual_share)} usually are" if usual_share else "that is not usually seen"
        sentence = f"{when} {finding}, though {usual}."
        condition = Condition("fault", STUCK, self._label, sentence, run.with_edges, segment=segment)
        return LabelFault(condition, run.value, run.other_values, is_over=not run.is_current)

    def _miscoded(self) -> LabelFault | None:
        """Judges the newest batch, with as many before it as make enough rows."""
        standing = self._state.miscoded
        totals, is_sound, first = self._history.totals, self._history.is_sound, self._first_of_enough_rows()
        usual = UsualLabels(self._task, [totals[index] for index in range(first) if is_sound[index]])
        if _rows(totals[first:]) < miscoded_labels.MIN_ROWS or len(usual.batches) < MIN_USUAL_BATCHES:
            return standing
        newest = merge_all(each.outline() for each in totals[first:])
        for check, rule in MISCODING_RULES.items():
            if (check, "", "") in self._state.accepted or not (finding := rule(newest.counts, usual)):
                continue
            if standing and standing.condition.check == check:
                return standing.extended([newest.logged])
            sentence = f"{capitalised(self._calendar.period(newest.logged))} {finding}."
            return LabelFault(Condition("fault", check, self._label, sentence, newest.logged))
        return None

    def _first_of_enough_rows(self) -> int:
        totals = self._history.totals
        first = len(totals) - 1
        while first > self._history.first_remembered and _rows(totals[first:]) < miscoded_labels.MIN_ROWS:
            first -= 1
        return first

    @property
    def _label(self) -> str:
        return self._task.target.label or ""


def _identity(condition: Condition) -> tuple[str, str, str]:
    return condition.check, condition.column, condition.segment


def _rows(batches: Sequence[LabelTotals]) -> float:
    return float(sum(totals.counts.rows[0] for totals in batches))


def _column_of(segment: str) -> str:
    return segment.partition("=")[0]
