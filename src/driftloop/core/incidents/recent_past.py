"""Tells the charts of the recent past what the incidents have concluded, so that they learn only what is normal."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import numpy as np

from driftloop.core.alarms.exclusions import Exclusion, covered_series
from driftloop.core.alarms.monitor_charts import MonitorCharts
from driftloop.core.alarms.recent import RecentCharts
from driftloop.core.data.arrays import Bools
from driftloop.core.incidents.model import Finding, Incident
from driftloop.core.incidents.spoilt_rows import SpoiltRows


class Side(NamedTuple):
    """The charts of the inputs or of the labels, with the rows that they must leave out."""

    charts: RecentCharts
    spoilt: list[Exclusion]
    of_labels: bool

    def own(self, findings: Iterable[Finding]) -> list[Finding]:
        return [each for each in findings if each.from_labels == self.of_labels and not each.is_condition]

    def series_of(self, findings: Iterable[Finding]) -> Bools:
        """The series that a change behind those findings would move: its column's or pair's, or all the labels'."""
        charted = self.charts.charted
        chosen = np.zeros(len(charted), bool)
        for column, partner in {(finding.series_column, finding.partner) for finding in self.own(findings)}:
            chosen |= True if self.of_labels else (charted.columns == column) & (charted.partners == partner)
        return chosen


def sides(charts: MonitorCharts, spoilt: SpoiltRows) -> list[Side]:
    """The inputs, and then the labels if they have a baseline."""
    inputs = Side(charts.recent_inputs, spoilt.inputs, of_labels=False)
    return [inputs, Side(charts.recent_labels, spoilt.labels, of_labels=True)] if charts.recent_labels else [inputs]


def update(side: Side, incidents: list[Incident], alarms: list[Finding], now: datetime) -> None:
    """After a window: adopt what has settled, pass over what has passed, and learn from whatever is in no notice.

    `alarms` include the dismissed ones. They are not learnt, so that a larger change can be told from the same one.
    """
    findings = side.own(chain.from_iterable(incident.findings for incident in incidents))
    steps = _steps(findings)
    in_notice = side.series_of(finding for finding in steps if finding.active)
    side.charts.learn(held=in_notice | side.series_of(_steps(alarms)))
    _let_go(side, [finding for finding in steps if finding.ended == now], in_notice)
    _follow_slow_drift(side, [finding for finding in findings if finding.told == now], alarms, in_notice)
    for incident in incidents:
        if incident.opened == now:
            _widen_after(side, incident)


def _steps(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_step]


def _let_go(side: Side, ended: list[Finding], in_notice: Bools) -> None:
    _adopt(side, [finding for finding in ended if finding.settled])
    side.charts.pass_over(side.series_of(finding for finding in ended if not finding.settled) & ~in_notice)


def _follow_slow_drift(side: Side, just_told: list[Finding], alarms: list[Finding], in_notice: Bools) -> None:
    drifting = side.series_of(finding for finding in just_told if finding.trigger == "slow")
    side.charts.follow_drift(drifting & ~in_notice, side.spoilt)
    mark_reported(side, [alarm for alarm in alarms if alarm.trigger == "slow"])


def _widen_after(side: Side, notice: Incident) -> None:
    if columns := {finding.series_column for finding in _steps(side.own(notice.findings))}:
        side.charts.widen(columns)


def accept(side: Side, findings: Sequence[Finding], faults: Sequence[Exclusion]) -> None:
    """Make normal the steps among those findings, and whatever those faults have moved."""
    _adopt(side, _steps(side.own(findings)))
    for fault in faults:
        old_shift = side.charts.normal.shift
        side.charts.adopt(covered_series(fault, side.charts.charted), fault.rows.start, side.spoilt)
        if fault.columns:
            side.charts.normal.expect_new_noise(side.charts.normal.shift != old_shift)


def mark_reported(side: Side, findings: Sequence[Finding]) -> None:
    """Keep these findings' columns from being reported as slow drift."""
    normal = side.charts.normal
    normal.is_reported = normal.is_reported | side.series_of(findings)


def _adopt(side: Side, findings: Sequence[Finding]) -> None:
    """Make each subject normal, as it has stood since its latest development. One that came by degrees may go on."""
    for subject in dict.fromkeys(finding.subject for finding in findings):
        peers = [finding for finding in findings if finding.subject == subject]
        since = max((finding.told if finding.update else None) or finding.since for finding in peers)
        chosen = side.series_of(peers)
        side.charts.adopt(chosen, since, side.spoilt)
        if any(finding.update for finding in peers) or not any(finding.sudden for finding in peers):
            side.charts.normal.expect_movement(chosen)
