"""An incident, and the findings that it is made of. These are stored with each window, so a run can resume."""

from datetime import datetime
from typing import Literal

import msgspec

from driftloop.core.data.series import Key
from driftloop.core.data.settings import Action

Kind = Literal["data_fault", "skew", "feature", "prediction", "label", "concept", "reality", "feedback", "bias"]
# What a finding is about. `label` is the labels' mix; `performance` is how they relate to the model's output.
About = Literal["feature", "output", "label", "performance", "table", "business", "skew", "bias", "feedback"]
ANSWERED_BY_RETRAINING = ("concept", "label", "reality")


class Finding(msgspec.Struct, rename={"recovery_llr": "calm", "recovery_windows": "calm_windows"}):
    """One series that left its limits, or one broken expectation."""

    key: Key
    about: About
    family: str
    partner: str
    direction: int
    since: datetime  # the window in which its chart began to move
    effect: float  # its running mean, in the series' unit and direction
    sigma: float  # one window's noise when it was found, in the same unit
    peak: float = 0.0
    segment: str = ""  # where the change is confined to, if anywhere
    fault: str = ""
    sentence: str = ""
    from_labels: bool = False
    blamed: list[str] = msgspec.field(default_factory=list)  # by a detector that looks at many columns at once
    windows: int = 1
    recovery_llr: float = 0.0  # evidence that it is back to normal
    recovery_windows: int = 0
    active: bool = True
    sudden: bool = True  # this window alone was enough to alarm
    ended: datetime | None = None

    @property
    def column(self) -> str:
        return self.key[1] or next(iter(self.blamed), "")

    @property
    def metric(self) -> str:
        return self.key[2].partition(":")[0]

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.about, self.column, self.partner) if self.about in ("feature", "table", "skew") else (self.about,)

    @property
    def out_of_control(self) -> bool:
        return self.active and not self.recovery_windows


class Incident(msgspec.Struct, rename={"hysteresis_windows": "linger", "degraded": "hurt"}):
    number: int  # among those opened in the same window
    opened: datetime
    start: datetime
    last_off: datetime
    findings: list[Finding] = msgspec.field(default_factory=list)
    hysteresis_windows: int = 0  # calm windows that it waits before closing, if it has kept coming back
    closed: datetime | None = None
    cause: str = ""  # what the labels last said: label, concept or inputs
    labels: int | None = None  # how many have come since it began, where it rests on them
    escalated: bool = False
    superseded: bool = False  # closed by a promotion, while the old model may still be serving
    degraded: bool = False  # whether they show more loss than the inputs explain
    errors: tuple[float, float, float] | None = None  # realised, expected and usual
    kind: Kind = "feature"
    action: Action = "investigate"
    columns: list[str] = msgspec.field(default_factory=list)  # most to blame first
    segments: list[str] = msgspec.field(default_factory=list)
    summary: str = ""

    @property
    def name(self) -> str:
        return f"{self.opened:%Y%m%d-%H%M}-{self.number}"

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.fault]

    @property
    def out_of_control(self) -> bool:
        return any(finding.out_of_control for finding in self.findings)
