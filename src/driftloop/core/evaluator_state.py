"""What one window's evaluation hands to the next."""

from dataclasses import dataclass, field

from driftloop.core.alarms.recent_normal import RecentNormal
from driftloop.core.faults.state import FeedState
from driftloop.core.health.checker import HealthState
from driftloop.core.incidents.answers import Silenced
from driftloop.core.incidents.model import Finding, Incident
from driftloop.core.retraining.evidence import GainEvidence
from driftloop.core.retraining.policy import SeenRetrain


@dataclass
class EvaluatorState:
    """It is stored with each window, so that a run can resume from any."""

    incidents: list[Incident] = field(default_factory=list)  # open, or closed lately
    silenced: list[Silenced] = field(default_factory=list)
    recent_inputs: RecentNormal | None = None  # None until a window has been charted
    recent_labels: RecentNormal | None = None
    feeds: FeedState = field(default_factory=FeedState)
    health: HealthState = field(default_factory=HealthState)
    gains: GainEvidence = field(default_factory=GainEvidence)
    seen_retrain: SeenRetrain | None = None

    @property
    def open_incidents(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_open]

    @property
    def out_of_control(self) -> list[Finding]:
        return [finding for incident in self.open_incidents for finding in incident.findings if finding.out_of_control]
