"""The rules that tell a broken feed from a world that has changed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from driftloop.core.data.arrays import nanmedian
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Fault, Finding
from driftloop.core.incidents.rules.unit_changes import find_conversion
from driftloop.core.profiling.columns.numeric import NumericColumn

_NULL_METRICS = ("missing_rate", "nonfinite_rate", "invalid_rate")
_SCALE_METRICS = ("rank_mean", "rank_spread", "out_of_range_rate", "extreme_rate", "mean", "std")


class AlarmEvidence:
    """What the fault rules may ask about one new finding on the inputs."""

    def __init__(self, finding: Finding, context: DiagnosisContext, broad_change: bool) -> None:
        self.finding = finding
        self.context = context
        self.broad_change = broad_change  # many features moved in this window, so fewer things are faults
        self.expected, self.value = context.inputs.expected_and_value(finding.key)

    @cached_property
    def values_changed_abruptly(self) -> bool:
        """Is it on a column that varied in the reference, and did most of the move come within a window or two?"""
        if self.finding.column not in self.context.schema.index:
            return False
        # Of a column that was constant, nothing is known of how it varies.
        return self._is_abrupt() and self.commonest_reference_share < 1

    @cached_property
    def commonest_reference_share(self) -> float:
        """The share of the column's values in the reference that its commonest value had; 1 if there were none."""
        profile = self.context.reference_profile(self.finding.column)
        present = profile.counts[0].sum()
        return self.context.column(self.finding.column).commonest_count(profile) / present if present else 1.0

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.context.column(self.finding.column), NumericColumn)

    @property
    def is_numeric_feature(self) -> bool:
        return self.is_numeric and self.finding.about != "output"

    def _is_abrupt(self) -> bool:
        inputs, column = self.context.inputs, self.finding.column
        if self.finding.metric in _SCALE_METRICS and ("", column, "mean") in inputs.index:
            # Ranks saturate, so the raw values decide where they can.
            raw = [inputs.index["", column, metric] for metric in ("mean", "std")]
            positions = [position for position in raw if abs(inputs.z[-1, position]) > thresholds.ABRUPT_MIN_Z]
        else:
            positions = [inputs.index[self.finding.key]]
        newest = inputs.effect[-1, positions]
        earlier = np.nan_to_num(nanmedian(inputs.effect[-1 - thresholds.ABRUPT_BASE_WINDOWS : -1, positions]))
        return bool((np.abs(newest - earlier) >= thresholds.ABRUPT_SHARE * np.abs(newest)).any())


def rows_lost_or_added(alarm: AlarmEvidence) -> bool:
    """The window has far fewer rows than expected, or far more."""
    if alarm.finding.metric != "count" or alarm.finding.column:
        return False
    too_few = alarm.value <= thresholds.LOST_ROWS_RATIO * alarm.expected
    too_many = alarm.value >= thresholds.EXTRA_ROWS_RATIO * alarm.expected
    return too_few or too_many


def nulls_rose(alarm: AlarmEvidence) -> bool:
    """Many more values are missing, infinite or of the wrong type."""
    is_rise_in_nulls = alarm.finding.metric in _NULL_METRICS and alarm.finding.direction > 0
    return is_rise_in_nulls and alarm.value - alarm.expected >= thresholds.NULLS_MIN_RISE


def number_is_stuck(alarm: AlarmEvidence) -> bool:
    """A numeric feature repeats one number far more often than it did."""
    if alarm.finding.metric != "repeat_rate" or not alarm.values_changed_abruptly or not alarm.is_numeric_feature:
        return False
    column, share = alarm.finding.column, alarm.value
    number, _ = alarm.context.window_profile(column).sketch.mode()
    below, up_to = alarm.context.reference_profile(column).sketch.cdf(np.array([number]))
    reference_share = float(up_to[0] - below[0])

    was_rare = reference_share < thresholds.STUCK_RARE_SHARE
    took_over = share >= thresholds.STUCK_TAKEOVER_SHARE and reference_share < thresholds.STUCK_MINORITY_SHARE
    surged = share >= thresholds.STUCK_SURGE_SHARE and reference_share < share / thresholds.STUCK_SURGE_FACTOR
    rose_enough = share - alarm.expected >= thresholds.STUCK_MIN_RISE
    return rose_enough and (was_rare or took_over or (surged and not alarm.broad_change))


def level_or_score_is_stuck(alarm: AlarmEvidence) -> bool:
    """One level, or one value of the model's score, fills the window. A prediction may do that on its own merits."""
    if alarm.finding.metric != "repeat_rate" or not alarm.values_changed_abruptly or alarm.is_numeric_feature:
        return False
    if alarm.broad_change or alarm.context.column(alarm.finding.column).role == "prediction":
        return False
    return alarm.value >= thresholds.STUCK_TAKEOVER_SHARE and alarm.expected <= thresholds.STUCK_LEVEL_MAX_EXPECTED


def levels_were_recoded(alarm: AlarmEvidence) -> bool:
    """Most of a feature's rows have levels that the reference lacked."""
    if alarm.finding.metric != "unseen_rate" or alarm.finding.about != "feature" or not alarm.values_changed_abruptly:
        return False
    usual_repeats = alarm.context.inputs.expected_and_value(("", alarm.finding.column, "repeat_rate")).expected
    repeats_without_runs = min(alarm.commonest_reference_share + thresholds.RUNS_EXCESS_SHARE, thresholds.RUNS_SHARE)
    comes_in_runs = usual_repeats > repeats_without_runs
    return alarm.value >= thresholds.RECODED_MIN_SHARE and not comes_in_runs


def unit_changed(alarm: AlarmEvidence) -> bool:
    """A change of unit or scale maps the column's values in the reference onto those in the window."""
    if alarm.finding.metric not in _SCALE_METRICS or not _numbers_changed_in_all_rows(alarm):
        return False
    return find_conversion(alarm.finding.column, alarm.context, broad_change=alarm.broad_change) is not None


def values_are_impossible(alarm: AlarmEvidence) -> bool:
    """Some values are far outside the reference's range, as a sentinel such as -9999 is."""
    if alarm.finding.metric != "extreme_rate" or not _numbers_changed_in_all_rows(alarm):
        return False
    reference = alarm.context.reference_profile(alarm.finding.column).sketch
    low, high = reference.values[[0, -1]]
    lowest, highest = alarm.context.window_profile(alarm.finding.column).sketch.values[[0, -1]]
    is_wild = max(highest - high, low - lowest) > thresholds.IMPOSSIBLE_RANGES * (high - low)
    _, commonest_count = reference.mode()
    range_is_informative = commonest_count < thresholds.IMPOSSIBLE_MAX_MODE_SHARE * reference.count
    return is_wild or range_is_informative


def _numbers_changed_in_all_rows(alarm: AlarmEvidence) -> bool:
    return not alarm.finding.series_segment and alarm.values_changed_abruptly and alarm.is_numeric


FAULT_RULES: tuple[tuple[Callable[[AlarmEvidence], bool], Fault], ...] = (
    (rows_lost_or_added, "volume"),
    (nulls_rose, "nulls"),
    (number_is_stuck, "stuck"),
    (level_or_score_is_stuck, "stuck"),
    (levels_were_recoded, "recoded"),
    (unit_changed, "units"),
    (values_are_impossible, "impossible"),
)


def classify_fault(finding: Finding, context: DiagnosisContext, *, broad_change: bool) -> Fault:
    """The fault of the first rule that applies to a new finding, or nothing if it is drift."""
    if finding.from_labels or finding.family in ("multivariate", "detector") or finding.about in ("skew", "bias"):
        return ""
    alarm = AlarmEvidence(finding, context, broad_change)
    for rule, fault in FAULT_RULES:
        if rule(alarm):
            return fault
    return ""
