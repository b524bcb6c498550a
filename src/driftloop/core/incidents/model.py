"""An incident, and the findings that it is made of. These are stored with each window, so a run can resume."""

from datetime import datetime
from typing import Literal, NamedTuple

import msgspec

from driftloop.core.data.series import Family, Key
from driftloop.core.data.settings import Action, Kind
from driftloop.core.data.windows import Window

ANSWERED_BY_RETRAINING: tuple[Kind, ...] = ("concept", "label", "reality")
Severity = Literal["page", "notice"]
Resolution = Literal["recovered", "settled", "accepted", "dismissed", "retrained", "withdrawn"]

# What a finding is about. `label` is the labels' mix, and `performance` how they relate to the model's output. The last
# three are conditions, as are faults.
About = Literal[
    "feature", "output", "label", "performance", "table", "business", "skew", "bias", "harm", "release", "feedback"
]
# How a series was found: by a step from its recent past, by slow drift from the reference, or by a fixed limit.
Trigger = Literal["step", "slow", "limit"]
# What moved, as the labels show it: their own mix, the inputs, or the relation between the two. Empty until they do.
Cause = Literal["", "label", "inputs", "concept"]


class Finding(msgspec.Struct, rename={"recovery_llr": "calm", "recovery_windows": "calm_windows"}):
    """One series that left its limits, or one condition that a check reported."""

    key: Key  # of a condition: its segment, column and check
    about: About
    family: Literal[Family, ""]  # empty for a condition
    partner: str  # the second column of a pair
    direction: int  # 1 for up, -1 for down
    since: datetime  # the window in which its chart began to move; of a condition, when its first rows were logged
    effect: float  # its running mean, in the series' unit and in that direction; of a condition, its size
    sigma: float  # one window's noise when it was found, in the same unit
    peak: float = 0.0  # the largest effect that has been put into words
    trigger: Trigger = "step"
    segment: str = ""  # where the change is confined to, if anywhere
    fault: str = ""  # the check that found a broken feed, if one did
    sentence: str = ""  # how it began. It is never reworded.
    update: str = ""  # its latest development, if it has had one
    told: datetime | None = None  # the window of the later of those two
    rows_end: datetime | None = None  # when the latest rows that showed it were logged
    from_labels: bool = False  # it is on the labels' charts, which follow labels as they arrive
    blamed: list[str] = msgspec.field(default_factory=list)  # by a detector that looks at many columns at once
    windows: int = 1  # in which it has had a value
    recovery_llr: float = 0.0  # the evidence that it is back to normal, as a log likelihood ratio
    recovery_windows: int = 0  # how many in a row have suggested that
    active: bool = True  # until it is back to normal, or has become normal
    sudden: bool = True  # its first window alone was enough to alarm
    settled: bool = False  # it ended by becoming normal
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
        if self.from_labels:
            return ("labels",)
        if self.fault or self.about in ("feature", "table", "skew"):
            return self.about, self.column, self.partner
        return (self.about,)

    @property
    def is_condition(self) -> bool:
        return bool(self.fault) or self.about in ("harm", "release", "feedback")

    @property
    def is_step(self) -> bool:
        return self.trigger == "step" and not self.is_condition

    @property
    def is_feature_shift(self) -> bool:
        """Is it a move in a feature's level or shares, over all rows?"""
        return self.about == "feature" and self.family in ("location", "share") and not self.series_segment

    @property
    def out_of_control(self) -> bool:
        """Is it active, with no sign yet of recovering?"""
        return self.active and not self.recovery_windows

    def end(self, window: datetime, *, settled: bool = False) -> None:
        self.active, self.ended, self.settled = False, window, settled


class Event(NamedTuple):
    """One thing that the evaluator saw happen to an incident."""

    at: datetime  # the start of the window that showed it
    event: Literal["opened", "changed", "paged", "closed", "reopened"]
    note: str


class Answer(NamedTuple):
    """A person's answer to an incident, which closes it."""

    incident: str  # its name
    resolution: Literal["accepted", "dismissed"]
    window: datetime  # the start of the newest window that had been evaluated when it was given


class Incident(msgspec.Struct):
    """One change, with every finding that it explains. Its times are the starts of windows."""

    number: int  # among those opened in the same window
    opened: datetime
    start: datetime  # when the change is estimated to have begun
    last_off: datetime  # the latest window in which its cause was out of control
    findings: list[Finding] = msgspec.field(default_factory=list)
    closed: datetime | None = None
    cause: Cause = ""
    labels: int | None = None  # how many have arrived since it began, if it rests on them
    escalated: bool = False
    superseded: bool = False  # closed by a promotion, while the old model may still be serving
    kind: Kind = "feature"
    action: Action = "investigate"
    columns: list[str] = msgspec.field(default_factory=list)  # most to blame first
    segments: list[str] = msgspec.field(default_factory=list)
    summary: str = ""
    severity: Severity = "page"  # it never goes back from `page` to `notice`
    resolution: Resolution | None = None
    events: list[Event] = msgspec.field(default_factory=list)
    earlier_name: str = ""  # what it was called before its windows were evaluated again

    @property
    def name(self) -> str:
        return self.earlier_name or f"{self.opened:%Y%m%d-%H%M}-{self.number}"

    @property
    def is_open(self) -> bool:
        return self.closed is None

    @property
    def active_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.active]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]

    @property
    def is_fault(self) -> bool:
        """Are its rows unfit to learn from?"""
        return self.action == "fix_data"

    @property
    def is_harm(self) -> bool:
        """Does the model stand shown to be lastingly worse?"""
        return any(finding.about == "harm" and finding.out_of_control for finding in self.findings)

    @property
    def out_of_control(self) -> bool:
        return any(finding.out_of_control for finding in self.findings)

    @property
    def keys(self) -> list[Key]:
        """The series that are out of control."""
        return [finding.key for finding in self.findings if finding.out_of_control]

    @property
    def rows(self) -> Window:
        """When the affected rows were logged: those that its conditions name, if it has any."""
        conditions = [finding for finding in self.findings if finding.is_condition]
        ends = [finding.rows_end for finding in conditions or self.findings if finding.rows_end]
        start = min((condition.since for condition in conditions), default=self.start)
        return Window(start, max(ends, default=self.last_off))

    def findings_on(self, subject: tuple[str, ...]) -> list[Finding]:
        return [finding for finding in self.findings if finding.subject == subject]

    def close(self, window: datetime, resolution: Resolution) -> None:
        self.closed, self.resolution = window, resolution
        # A person's answer is on record already, under their name.
        if resolution not in ("accepted", "dismissed"):
            self.events.append(Event(window, "closed", resolution))
