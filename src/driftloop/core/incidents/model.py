"""An incident, and the findings that it is made of. These are stored with each window, so a run can resume."""

from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from driftloop.core.data.series import Family, Key
from driftloop.core.data.settings import Action, Kind

Severity = Literal["page", "notice"]
Resolution = Literal["recovered", "settled", "accepted", "dismissed", "retrained", "withdrawn"]
ANSWERED_BY_RETRAINING: tuple[Kind, ...] = ("concept", "label", "reality")

# What a finding is about. `label` is the labels' mix; `performance` is how they relate to the model's output.
About = Literal["feature", "output", "label", "performance", "table", "business", "skew", "bias", "feedback"]
# How a feed is broken. Empty if the finding is not a fault.
Fault = Literal["", "units", "stuck", "schema", "volume", "nulls", "recoded", "impossible"]
# What moved, as the labels show it: their own mix, the inputs, or the relation between the two. Empty until they do.
Cause = Literal["", "label", "inputs", "concept"]


class Finding(msgspec.Struct, rename={"recovery_llr": "calm", "recovery_windows": "calm_windows"}):
    """One series that left its limits, or one condition that no chart follows, such as a broken schema."""

    key: Key
    about: About
    family: Literal[Family, ""]  # empty for a condition
    partner: str  # the second column of a pair
    direction: int  # 1 for up, -1 for down
    since: datetime  # the window in which its chart began to move
    effect: float  # its running mean, in the series' unit and in that direction
    sigma: float  # one window's noise when it was found, in the same unit
    peak: float = 0.0  # the largest effect that has been put into words
    segment: str = ""  # where the change is confined to, if anywhere
    fault: Fault = ""
    sentence: str = ""
    from_labels: bool = False  # it is on the labels' charts, which follow labels as they arrive
    blamed: list[str] = msgspec.field(default_factory=list)  # by a detector that looks at many columns at once
    windows: int = 1  # in which it has had a value
    recovery_llr: float = 0.0  # the evidence that it is back to normal, as a log likelihood ratio
    recovery_windows: int = 0  # how many in a row that evidence has been above zero
    active: bool = True  # until it has been shown to be back to normal
    sudden: bool = True  # its first window alone was enough to alarm
    ended: datetime | None = None

    @property
    def series_segment(self) -> str:
        """The segment in which it was measured. Unlike `segment`, this does not say that the other rows are normal."""
        return self.key[0]

    @property
    def series_column(self) -> str:
        """The column that was measured. Empty for the row count, and for a detector of many columns."""
        return self.key[1]

    @property
    def column(self) -> str:
        """The column that was measured, or else the one that a detector blames most."""
        if self.series_column or not self.blamed:
            return self.series_column
        return self.blamed[0]

    @property
    def metric(self) -> str:
        """The metric without its level: `share` for `share:pro`."""
        return self.key[2].partition(":")[0]

    @property
    def subject(self) -> tuple[str, ...]:
        """What changed. Findings with the same subject are different views of one change."""
        if self.about in ("feature", "table", "skew"):
            return self.about, self.column, self.partner
        return (self.about,)

    @property
    def is_feature_shift(self) -> bool:
        """Is it a move in a feature's level or shares, over all rows?"""
        return self.about == "feature" and self.family in ("location", "share") and not self.series_segment

    @property
    def out_of_control(self) -> bool:
        """Is it active, with no sign yet of recovering?"""
        return self.active and not self.recovery_windows


class Errors(NamedTuple):
    """The model's error rate, or for regression its mean error."""

    realised: float  # during the incident
    expected: float  # from the inputs during the incident
    reference: float  # while in control


class Event(NamedTuple):
    """One thing that the evaluator saw happen to an incident."""

    at: datetime  # the start of the window that showed it
    event: Literal["opened", "changed", "paged", "closed"]
    note: str


class Answer(NamedTuple):
    """A person's answer to an incident, which closes it."""

    incident: str  # its name
    resolution: Literal["accepted", "dismissed"]
    window: datetime  # the start of the newest window that had been evaluated when it was given


class Incident(msgspec.Struct, rename={"hysteresis_windows": "linger", "degraded": "hurt"}):
    """One change, with every finding that it explains. Its times are the starts of windows."""

    number: int  # among those opened in the same window
    opened: datetime
    start: datetime  # when the change is estimated to have begun
    last_off: datetime  # the latest window in which its cause was out of control
    findings: list[Finding] = msgspec.field(default_factory=list)
    hysteresis_windows: int = 0  # in-control windows that it waits before closing, if it has kept coming back
    closed: datetime | None = None
    cause: Cause = ""
    labels: int | None = None  # how many have arrived since it began, if it rests on them
    escalated: bool = False
    superseded: bool = False  # closed by a promotion, while the old model may still be serving
    degraded: bool = False  # the labels show more loss than the inputs explain
    errors: Errors | None = None
    kind: Kind = "feature"
    action: Action = "investigate"
    columns: list[str] = msgspec.field(default_factory=list)  # most to blame first
    segments: list[str] = msgspec.field(default_factory=list)
    summary: str = ""
    severity: Severity = "page"
    resolution: Resolution | None = None
    events: list[Event] = msgspec.field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.opened:%Y%m%d-%H%M}-{self.number}"

    @property
    def is_open(self) -> bool:
        return self.closed is None

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]

    @property
    def out_of_control(self) -> bool:
        return any(finding.out_of_control for finding in self.findings)

    def findings_on(self, subject: tuple[str, ...]) -> list[Finding]:
        return [finding for finding in self.findings if finding.subject == subject]
