"""Tells the charts of the recent past what the incidents have concluded, so that they learn only what is normal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np

from driftloop.core.alarms.exclusions import Exclusion, covered_series
from driftloop.core.alarms.recent import RecentCharts
from driftloop.core.data.arrays import Bools
from driftloop.core.incidents.model import Finding, Incident


def update(
    charts: RecentCharts, incidents: list[Incident], now: datetime, faults: Sequence[Exclusion], *, of_labels: bool
) -> None:
    """After a window: hold what is in a notice, adopt what has settled, forget what has passed, and learn the rest."""
    findings = [finding for incident in incidents for finding in _charted_findings(incident, of_labels)]
    steps = [finding for finding in findings if finding.is_step]
    held = series_of(charts, (finding for finding in steps if finding.active))
    charts.learn(held)

    ended = [finding for finding in steps if finding.ended == now]
    _adopt(charts, [finding for finding in ended if finding.settled], faults)
    charts.pass_over(series_of(charts, (finding for finding in ended if not finding.settled)) & ~held)
    slow = [finding for finding in findings if finding.trigger == "slow" and finding.active]
    charts.normal.is_reported = charts.normal.is_reported | series_of(charts, slow)
    for incident in incidents:
        opening_steps = [finding for finding in _charted_findings(incident, of_labels) if finding.is_step]
        if incident.opened == now and opening_steps:
            charts.widen({finding.series_column for finding in opening_steps})


def accept(
    charts: RecentCharts,
    steps: Sequence[Finding],
    accepted_faults: Sequence[Exclusion],
    other_faults: Sequence[Exclusion],
) -> None:
    """Make normal what those steps describe, and whatever the accepted faults have moved."""
    _adopt(charts, steps, other_faults)
    for fault in accepted_faults:
        charts.adopt(covered_series(fault, charts.charted), fault.rows.start, other_faults)


def _adopt(charts: RecentCharts, findings: Sequence[Finding], faults: Sequence[Exclusion]) -> None:
    """Make each finding's subject normal, as it has stood since its latest development."""
    for subject in dict.fromkeys(finding.subject for finding in findings):
        peers = [finding for finding in findings if finding.subject == subject]
        since = max((finding.told if finding.update else None) or finding.since for finding in peers)
        charts.adopt(series_of(charts, peers), since, faults)


def series_of(charts: RecentCharts, findings: Iterable[Finding]) -> Bools:
    """The series that a change behind those findings would move: those of the same column or pair, or of the labels."""
    charted = charts.charted
    chosen = np.zeros(len(charted), bool)
    for column, partner, from_labels in {(each.series_column, each.partner, each.from_labels) for each in findings}:
        chosen |= from_labels or (charted.columns == column) & (charted.partners == partner)
    return chosen


def _charted_findings(incident: Incident, of_labels: bool) -> list[Finding]:
    return [finding for finding in incident.findings if finding.from_labels == of_labels]
