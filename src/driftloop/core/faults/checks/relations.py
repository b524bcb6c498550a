"""Columns that stop agreeing with what determined them: other columns, the score, or the time; and padded levels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from driftloop.core.data.arrays import Array, Bools, nanmedian
from driftloop.core.data.formatting import format_share
from driftloop.core.faults.checks.base import Check, follow_share
from driftloop.core.faults.evidence import Evidence
from driftloop.core.faults.history import usual_high, usual_low
from driftloop.core.faults.state import Fault

_MIN_USUAL_AGREEMENT = 0.4
_MIN_DETERMINED_AGREEMENT = 0.8  # in every usual window; features that come apart now and then are merely related
_LOST_AGREEMENT = 0.55  # of the usual; with half the rows wrong, half is left
_LOST_ROUGH_AGREEMENT = 0.3  # a surrogate of classes, or one fitted to a single window, fades as the inputs move
_MIN_DROP_SIGMAS = 1.5  # of sampling noise in Fisher's z, below the lowest usual window
_MIN_DROP_SIGMAS_UNTRIED = 4  # the same, while there are too few windows to have met a low one
_MAX_CORRELATION = 0.99  # keeps Fisher's z finite
_NAMED_INPUTS = 3

_MIN_MISMATCHED_ROWS = 2
_MISMATCH_FACTOR = 3  # over the highest usual share
_MIN_CALENDAR_MISMATCH = 0.1  # a few rows may be stamped in one hour and logged in another
_MIN_PADDED_SHARE = 0.2  # a few levels may always have been spelt so


class Shuffled(Check):
    """A column no longer correlates with its surrogate, as when its values are on the wrong rows."""

    name = "shuffled"

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        now = evidence.now.agreement
        measured = np.flatnonzero(evidence.is_comparable & ~np.isnan(now))
        past = evidence.past.agreement[measured]
        usual, lowest = nanmedian(past.T), usual_low(past)
        rows = np.maximum(evidence.now.sampled[measured], 4)
        drop_sigmas = (_fisher_z(lowest) - _fisher_z(now[measured])) * np.sqrt(rows - 3)
        is_clear = drop_sigmas >= np.where(evidence.has_habits[measured], _MIN_DROP_SIGMAS, _MIN_DROP_SIGMAS_UNTRIED)
        is_lost = (
            (usual >= _MIN_USUAL_AGREEMENT) & (now[measured] < _lost_agreement(evidence)[measured] * usual) & is_clear
        )
        is_lost &= evidence.watched.is_output[measured] | (lowest >= _MIN_DETERMINED_AGREEMENT)
        # A shuffled column lowers the agreement of those that it determines too, but less than its own.
        for index in sorted(np.flatnonzero(is_lost), key=lambda each: now[measured[each]] / usual[each]):
            yield Fault(self.name, evidence.watched.names[measured[index]], usual=float(usual[index]))

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        agreement = evidence.now.agreement[evidence.position(fault.column)]
        if fault.column not in evidence.watched.surrogate_inputs or agreement >= _LOST_AGREEMENT * fault.usual:
            return None
        return fault if np.isnan(agreement) else replace(fault)

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        position, watched = evidence.position(fault.column), evidence.watched
        inputs = watched.surrogate_inputs[fault.column][:_NAMED_INPUTS]
        source = "the features" if watched.is_output[position] else " and ".join(inputs)
        sentence = (
            f"{fault.column} stopped following {source} {evidence.period}: its correlation with what they "
            f"imply was only {evidence.now.agreement[position]:.2f}"
        )
        previous = evidence.history.previous(position)
        if previous and not np.isnan(before := previous.columns.agreement[position]):
            sentence += f", against {before:.2f} {evidence.period_of(previous)}"
        suspects = "It" if watched.is_output[position] else "One of these columns"
        return f"{sentence}. {suspects} may be on the wrong rows."


def _lost_agreement(evidence: Evidence) -> Array:
    """By column, the share of the usual agreement under which it counts as lost."""
    watched = evidence.watched
    is_rough = watched.is_predicted_class | (watched.is_output & watched.baseline.live)
    return np.where(is_rough, _LOST_ROUGH_AGREEMENT, _LOST_AGREEMENT)


def _fisher_z(correlation: Array) -> Array:
    return np.arctanh(np.clip(correlation, -_MAX_CORRELATION, _MAX_CORRELATION))


class _ExactRuleCheck(Check):
    """More rows than usual break a rule that the reference kept."""

    def _find(self, evidence: Evidence, columns: Bools, min_share: float) -> Iterator[Fault]:
        shares = evidence.now.mismatch
        is_enough = (shares >= min_share) & (shares * evidence.form.rows > _MIN_MISMATCHED_ROWS - 0.5)
        for position in np.flatnonzero(columns & is_enough):
            usual = float(np.nan_to_num(usual_high(evidence.past.mismatch[[position]])[0]))
            if shares[position] > _MISMATCH_FACTOR * usual:
                yield Fault(self.name, evidence.watched.names[position], float(shares[position]), usual)

    def follow(self, fault: Fault, evidence: Evidence) -> Fault | None:
        position = evidence.position(fault.column)
        share, rows = evidence.now.mismatch[position], evidence.now.sampled[position]
        has_no_rule = np.isnan(share) and rows > 0  # a later baseline may have none
        return None if has_no_rule else follow_share(fault, share, rows)


class Threshold(_ExactRuleCheck):
    """The predicted class is not the one that the score calls for, as when the threshold has changed."""

    name = "threshold"

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        return self._find(evidence, evidence.watched.is_predicted_class & evidence.has_habits, min_share=0)

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        rule = evidence.watched.baseline.relations.decision_rule
        assert rule is not None
        rows = f"in about {format_share(fault.size)} of rows {evidence.period}"
        if len(rule.scores) > 1:
            return f"{fault.column} was not the class with the highest score {rows}."
        if np.isinf(rule.threshold_range[1]):
            return f"{fault.column} did not follow {rule.scores[0]} as it does in the reference {rows}."
        return (
            f"{fault.column} did not follow {rule.scores[0]} {rows}; "
            f"in the reference it follows a threshold of about {np.mean(rule.threshold_range):.2g}."
        )


class CalendarPart(_ExactRuleCheck):
    """A column that held a part of the row's time, such as its weekday, does not."""

    name = "calendar"
    explains = ("recoded",)

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        return self._find(evidence, evidence.watched.is_calendar, _MIN_CALENDAR_MISMATCH)

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        rules = evidence.watched.baseline.relations.calendar_rules
        part = next(rule.part for rule in rules if rule.column == fault.column)
        return (
            f"{fault.column} did not match the {part} of the timestamp in about {format_share(fault.size)} of rows "
            f"{evidence.period}, as it does in the reference."
        )


class Padded(_ExactRuleCheck):
    """Levels gain spaces around them. The charts ignore those, but a model takes such a level for a new one."""

    name = "padded"

    def find(self, evidence: Evidence) -> Iterator[Fault]:
        return self._find(evidence, evidence.watched.is_feature & evidence.has_habits, _MIN_PADDED_SHARE)

    def describe(self, fault: Fault, evidence: Evidence) -> str:
        return (
            f"{fault.column} began or ended with a space in about {format_share(fault.size)} of rows {evidence.period}."
        )
