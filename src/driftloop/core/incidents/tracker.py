"""Opens, revises and closes incidents, one window at a time."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from driftloop.core.alarms.charts.specs import MEMORY_WINDOWS
from driftloop.core.alarms.traffic import Traffic
from driftloop.core.data.windows import Window
from driftloop.core.incidents import diagnosis, findings, grouping
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import ANSWERED_BY_RETRAINING, Finding, Incident
from driftloop.core.retraining.probe import Regret

_PER_SUBJECT = 8
_MAX_FINDINGS = 500
_RECURRENCE = 28  # windows
_LONGEST_WAIT = 7


@dataclass
class IncidentTracker:
    """All that one window hands to the next."""

    incidents: list[Incident] = field(default_factory=list)  # open, or closed lately
    regret: Regret = field(default_factory=Regret)
    traffic: Traffic = field(default_factory=Traffic)

    def step(self, context: DiagnosisContext, remember: timedelta) -> None:
        """`remember` is how long late labels may still revise a closed incident."""
        now, size = context.window.start, context.calendar.size
        keep_after = now - max(remember, MEMORY_WINDOWS * size)
        self.incidents = [i for i in self.incidents if i.closed is None or i.superseded or i.closed > keep_after]
        for incident in self.incidents:
            for finding in (finding for finding in incident.findings if finding.active):
                findings.follow(finding, context)
        for finding in findings.collect(context):
            self._place(finding, context)
        for incident in self.incidents:
            if incident.out_of_control:
                self._revise(incident, context)
            # Drift that has lasted must stay away for longer before it is believed gone.
            lasted = min((incident.last_off - incident.opened) / 4, _LONGEST_WAIT * size) * (not incident.faults)
            waited = now - incident.last_off >= max(incident.hysteresis_windows * size, lasted)
            if incident.closed is None and waited and not any(finding.active for finding in incident.findings):
                incident.closed = now

    def supersede(self, promoted: datetime) -> None:
        """A promotion in that window answers the incidents that a new model can."""
        for incident in self.incidents:
            if incident.closed is None and incident.opened <= promoted and incident.kind in ANSWERED_BY_RETRAINING:
                incident.closed, incident.superseded = promoted, True

    def was_faulty(self, span: Window) -> bool:
        return any(i.action == "fix_data" and i.start < span.end and i.last_off >= span.start for i in self.incidents)

    def restarts(self, now: datetime, size: timedelta, delay: timedelta) -> tuple[dict[str, datetime], datetime | None]:
        """When each column's charts, and when the labels', last recovered.

        They forget what came before, or what they still remember of an episode would open it again.
        """
        columns: dict[str, datetime] = {}
        labels = None
        for finding in (finding for incident in self.incidents for finding in incident.findings):
            if (ended := finding.ended) and finding.from_labels:
                labels = max(labels or ended, ended)
            elif ended:
                columns |= {
                    name: max(columns.get(name, ended), ended)
                    for name in (finding.key[1], finding.partner)
                    if name or not finding.key[1]
                }
        # Likewise as soon as a broken feed is mended, and once the labels of its rows have passed.
        for incident in (i for i in self.incidents if i.faults and not any(fault.out_of_control for fault in i.faults)):
            mended = incident.last_off + size
            columns |= {
                f.key[1]: max(columns.get(f.key[1], mended), mended) for f in incident.findings if not f.from_labels
            }
            if mended + delay <= now and any(finding.from_labels for finding in incident.findings):
                labels = max(labels or mended, mended + delay)
        return columns, labels

    def _place(self, finding: Finding, context: DiagnosisContext) -> None:
        incident = grouping.home(finding, self.incidents, context) or self._open(finding, context)
        for other in self.incidents:
            # What a past fault no longer explains has moved on to an incident of its own.
            if other is not incident and (other.faults or other.closed):
                for stale in (f for f in other.findings if f.subject == finding.subject and not f.fault):
                    stale.active = False
        peers = [other for other in incident.findings if other.subject == finding.subject]
        if (
            not finding.sudden
            and any(other.active for other in peers)
            and not any(other.out_of_control for other in peers)
        ):
            return  # a chart's memory of the episode is no sign that it goes on
        twin = next(
            (other for other in peers if (other.key, other.direction) == (finding.key, finding.direction)), None
        )
        if twin is None and (finding.fault or (len(peers) < _PER_SUBJECT and len(incident.findings) < _MAX_FINDINGS)):
            incident.findings.append(finding)
            return
        if (revived := twin or next(iter(peers), None)) and (finding.fault or revived.fault != "units"):
            revived.active, revived.recovery_llr, revived.recovery_windows = True, 0.0, 0
        if twin and finding.fault and not twin.fault:
            twin.fault, twin.sentence = finding.fault, ""

    def _open(self, finding: Finding, context: DiagnosisContext) -> Incident:
        now = context.window.start
        start = now if finding.fault else finding.since - (context.delay if finding.from_labels else timedelta(0))
        if any(other.subject == finding.subject for i in self.incidents for other in i.findings):
            start = max(
                start, *(i.last_off for i in self.incidents if any(f.subject == finding.subject for f in i.findings))
            )
        incident = Incident(1 + sum(other.opened == now for other in self.incidents), now, min(start, now), now)
        earlier = [
            other for other in self.incidents
            if other.closed and not other.faults and any(f.subject == finding.subject for f in other.findings)
        ]  # fmt: skip
        if earlier and not finding.fault:
            gap = (now - earlier[-1].last_off) // context.calendar.size
            incident.hysteresis_windows = (
                min(2 * max(gap, earlier[-1].hysteresis_windows), _RECURRENCE) if gap <= _RECURRENCE else 0
            )
        self.incidents.append(incident)
        return incident

    def _revise(self, incident: Incident, context: DiagnosisContext) -> None:
        causes = incident.faults or (incident.findings if incident.closed is None else [])
        if any(finding.out_of_control for finding in causes):
            incident.last_off = context.window.start
        for finding in incident.findings:
            if finding.out_of_control:
                findings.refresh(finding, context)
        if context.labels and any(finding.from_labels for finding in incident.findings):
            incident.labels = (incident.labels or 0) + int(context.labels.metric_values.sizes[0])
        diagnosis.revise(incident, context)
