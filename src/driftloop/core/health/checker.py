"""Checks each window's arrived labels for broken labels, a bad release and lasting harm, in that order."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from driftloop.core.baseline import Baseline
from driftloop.core.data.conditions import Condition
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import EPOCH, Calendar, Window
from driftloop.core.health import release
from driftloop.core.health.business import BUSINESS, BusinessCheck, BusinessState
from driftloop.core.health.cost import describe_cost
from driftloop.core.health.groups import GroupStandards
from driftloop.core.health.harm import QUOTED_DAYS, HarmCheck, HarmState
from driftloop.core.health.label_faults import LabelFaultCheck, LabelFaultState
from driftloop.core.health.memory import Days, LabelMemory, overlaps, windows_remembered
from driftloop.core.health.release import ReleaseState
from driftloop.core.health.sentences import Wording
from driftloop.core.health.standard import LEARNING_DAYS, Standard, standard_under
from driftloop.core.performance.arrived_labels import ArrivedLabels
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.profile import Profile


class HealthWindow(NamedTuple):
    """What the checks read of one window."""

    window: Window
    metric_values: MetricValues  # of the baseline's series
    arrived_labels: ArrivedLabels | None
    load_profile: Callable[[], Profile]


class HealthState(msgspec.Struct):
    """What one window hands to the next, and one baseline to the next."""

    standard: Standard | None = None
    labels_fitted: datetime | None = None  # the `since` of the label baseline that the standard was last carried to
    label_faults: LabelFaultState = msgspec.field(default_factory=LabelFaultState)
    releases: ReleaseState = msgspec.field(default_factory=ReleaseState)
    harm: HarmState = msgspec.field(default_factory=HarmState)
    business: BusinessState = msgspec.field(default_factory=BusinessState)


class HealthChecker:
    """Give it a baseline's windows in order, after `resume` if any came before."""

    def __init__(self, baseline: Baseline, labels: LabelBaseline | None, calendar: Calendar) -> None:
        self.state = HealthState()
        self.windows_remembered = windows_remembered(calendar)
        self._baseline, self._labels, self._calendar = baseline, labels, calendar
        self._memory = LabelMemory(calendar)
        self._business = BusinessCheck.of(baseline, calendar)
        self._unfit: Sequence[Window] = ()

    def resume(self, state: HealthState, recent: Sequence[HealthWindow]) -> None:
        """Carry on from a stored state. `recent` are this baseline's last `windows_remembered` windows, if any."""
        self.state = state
        self._forget_unwatched()
        for past in recent:
            self._remember(past)

    def change_model(self) -> None:
        """Another model serves from now on. The last one's harm is over, and the standard stays."""
        self.state.harm, self.state.business.harm = HarmState(), None

    def check(self, current: HealthWindow, unfit: Sequence[Window]) -> list[Condition]:
        """What is wrong as of this window. Rows that were logged in the `unfit` periods are no evidence of harm."""
        state, labels = self.state, self._labels
        self._remember(current)
        self._unfit = unfit
        faults = [fault.condition for fault in state.label_faults.standing]
        if labels and self._memory.newest:
            fault_check = LabelFaultCheck(state.label_faults, labels, self._calendar, self._memory)
            faults = fault_check.update()
            self._unfit = [*unfit, *fault_check.suspect_periods]
            if labels.estimator.models:
                self._check_model(labels)
        self._follow_releases(current)
        if self._business:
            self._business.update(state.business, [*unfit, *state.label_faults.broken])
        business = [state.business.harm] if state.business.harm else []
        return [*faults, *state.releases.conditions, *state.harm.conditions, *business]

    def learn(self, raised: Sequence[Condition]) -> None:
        """Where the reference gives no standard, take it from the first days, unless the labels are at fault."""
        if any(condition.column == self._baseline.target.label for condition in raised):
            return
        if self._business:
            self._business.learn(self.state.business)
        if self._labels and self.state.standard is None and len(days := self._fit_days()) >= LEARNING_DAYS:
            self.state.standard = Standard.of(self._labels, days.totals(), days.sums)

    def accept(self, condition: Condition) -> None:
        """Take what the condition reports as normal from now on."""
        state = self.state
        if condition.kind == "fault":
            state.label_faults.accept(condition)
        elif condition.check == BUSINESS and self._business:
            self._business.accept(state.business)
        elif condition.kind == "release":
            self._accept_release(condition)
        elif condition.kind == "harm":
            self._accept_harm(condition.segment)

    def cost(self, rows: Window) -> str | None:
        """What the labels of the rows logged in that period show. None if none have come, or none is remembered."""
        state, labels, fit = self.state, self._labels, self._fit_days().batches
        days = Days(batch for batch in fit if overlaps(batch.logged, [rows]))
        before = Days(batch for batch in fit if batch.logged.end <= rows.start)[-QUOTED_DAYS:]
        if labels is None or state.standard is None or not days:
            return None
        is_harmed = bool(state.harm.conditions or state.releases.conditions or state.business.harm)
        return describe_cost(days, before, labels, state.standard, self._wording(), is_harmed=is_harmed)

    def _forget_unwatched(self) -> None:
        """An edit may have removed or replaced what a condition is about, and nothing would then end it."""
        state, target = self.state, self._baseline.target
        if state.standard and (state.standard.label != target.label or not target.has_outputs):
            state.standard, state.harm = None, HarmState()
        if any(fault.condition.column != target.label for fault in state.label_faults.standing):
            state.label_faults = LabelFaultState()
        if any(known.condition.column != target.version for known in state.releases.worse.values()):
            state.releases = ReleaseState()
        if self._business is None:
            state.business = BusinessState()

    def _remember(self, current: HealthWindow) -> None:
        labels, arrived = self._labels, current.arrived_labels
        # A live run had no label baseline to measure earlier arrivals with, so a catch-up ignores them too.
        if labels and arrived and current.window.end > labels.since:
            self._memory.add_window(labels.estimator.task, arrived.by_window)
        else:
            self._memory.add_empty_window()
        if self._business:
            self._business.remember(current.window, current.metric_values)

    def _check_model(self, labels: LabelBaseline) -> None:
        state = self.state
        if state.labels_fitted != labels.since:
            state.standard, state.labels_fitted = standard_under(labels, self._calendar, state.standard), labels.since
        if not state.releases.first_seen:
            state.releases.add_versions(release.reference_versions(self._baseline), EPOCH)
        for batch in self._memory.newest:
            state.releases.add_versions(batch.totals.versions, batch.logged.start)
        standard, days, wording = state.standard, self._fit_days(), self._wording()
        if standard is None or not days:
            return
        release.find_releases(state.releases, labels, standard, days, wording)
        if state.releases.worse:
            days = Days(batch for batch in days.batches if not state.releases.explains(batch, standard))
        HarmCheck(state.harm, labels, standard, wording).update(days)

    def _follow_releases(self, current: HealthWindow) -> None:
        releases, column = self.state.releases, self._baseline.target.version
        if column and releases.worse:
            profile = current.load_profile()
            served = release.rows_by_version(self._baseline.reference.schema, profile, column)
            remembered = Days(self._memory.batches).versions
            releases.follow_traffic(current.window, int(profile.rows[0]), served, remembered)

    def _accept_release(self, condition: Condition) -> None:
        state = self.state
        standing = [known for known in state.releases.conditions if known.segment == condition.segment]
        state.releases.accept(condition)
        if standing and state.harm.overall is None:
            self._lower_standard(standing[0])

    def _accept_harm(self, segment: str) -> None:
        harm = self.state.harm
        standing = harm.in_group if segment else harm.overall
        if standing is None:
            return
        self._lower_standard(standing.condition)
        if segment:
            harm.in_group = None
        else:
            harm.overall = None

    def _lower_standard(self, accepted: Condition) -> None:
        """To the performance since the condition began. Accepting a group leaves harm to all rows as it is."""
        state, labels = self.state, self._labels
        days = self._fit_days().since(accepted.rows.start)[-QUOTED_DAYS:]
        if labels is None or state.standard is None or not days:
            state.standard = None  # the next days set it
            return
        if not (accepted.segment and state.harm.overall):
            present = Standard.of(labels, days.totals(), days.sums)
            state.standard = msgspec.structs.replace(present, design_effect=state.standard.design_effect)
        state.harm.allowances = GroupStandards(labels, state.standard, {}).allowances(days)

    def _fit_days(self) -> Days:
        """The remembered days on which the model can be judged."""
        unfit = [*self._unfit, *self.state.label_faults.broken]
        return Days(batch for batch in self._memory.batches if batch.has_outputs and not overlaps(batch.logged, unfit))

    def _wording(self) -> Wording:
        return Wording(self._calendar, self._memory.batches)
