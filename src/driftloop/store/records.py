"""The typed rows that the repositories return. A retrain's record is in retrains.py."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from driftloop.core.data.results import Status
from driftloop.core.data.settings import Action, Kind
from driftloop.core.data.windows import Window

# What a person did about an incident. `to_accept` is a request that the next run carries out.
Response = Literal["acknowledged", "to_accept", "accepted"]


class MonitorRecord(NamedTuple):
    """A monitor's clock, and the settings that pages need without reading its file."""

    timezone: str
    window_seconds: int
    label: str | None  # the label's column
    clock: datetime | None  # the time of the latest run, by the logs' clock
    live: bool | None  # whether that run used the real time, and not `--until`
    stale_after: datetime | None
    tracking_url: str | None  # the monitor's page in MLflow


class OriginKind(StrEnum):
    """The reasons for fitting a baseline. The values are the stored text."""

    REFERENCE = "the reference"
    MONITOR_CHANGED = "the monitor changed"
    ACCEPTED = "accepted"
    PROMOTED = "promoted"
    ROLLED_BACK = "rolled_back"


class Origin(NamedTuple):
    """Why a baseline was fitted. It is stored as text, such as "accepted churn-20250203-0000-1"."""

    kind: OriginKind
    detail: str = ""  # the accepted incident's id, or the start of the retrain's window in ISO format

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`."""
        for kind in OriginKind:
            if text == kind or text.startswith(f"{kind} "):
                return cls(kind, text.removeprefix(kind).strip())
        raise ValueError(f"{text!r} is not a baseline's origin")

    def __str__(self) -> str:
        return f"{self.kind} {self.detail}" if self.detail else str(self.kind)

    @property
    def is_model_change(self) -> bool:
        """Whether a promotion or a rollback called for the baseline, and not a person."""
        return self.kind in (OriginKind.PROMOTED, OriginKind.ROLLED_BACK)


class BaselineRecord(NamedTuple):
    """What is known of a stored baseline without decoding it."""

    number: int  # from 1, for each monitor
    fingerprint: str  # of the monitor's settings when it was fitted
    origin: Origin
    starts_at: datetime  # the start of the first window that is evaluated against it
    has_labels: bool  # whether its label baseline has been fitted
    labels_tried: datetime | None  # when that was last attempted
    hold: timedelta
    delay: timedelta
    checksum_columns: list[str]


class LabelDelays(NamedTuple):
    """How late labels arrive."""

    hold: timedelta  # how long to wait after a window before its labels count as mature
    delay: timedelta  # how long a label usually takes


class Todo(StrEnum):
    """The step that a profiled window is waiting for.

    A new or changed window goes from VALIDATE to EVALUATE, and then waits for nothing.
    An evaluated window of which only the labels have changed waits for RESTATE.
    """

    VALIDATE = "validate"
    EVALUATE = "evaluate"
    RESTATE = "restate"


class Checksums(NamedTuple):
    """Digests of a window's rows and of its labels. A window is measured again when one changes."""

    rows: str
    labels: str


class ProfileRecord(NamedTuple):
    """What is known of a profiled window without decoding its profile."""

    window_start: datetime
    window_end: datetime
    baseline: int
    row_count: int
    checksums: Checksums

    @property
    def window(self) -> Window:
        return Window(self.window_start, self.window_end)


class WindowRecord(NamedTuple):
    """An evaluated window, with the decision that was made at its end."""

    window_start: datetime
    window_end: datetime
    baseline: int
    row_count: int
    label_coverage: float | None
    status: Status
    status_reason: str | None
    volume: float  # the traffic level that the evaluator resumes from
    action: Action
    decision_reason: str
    incident_id: str | None  # of the incident behind the decision

    @property
    def window(self) -> Window:
        return Window(self.window_start, self.window_end)


class MetricPoint(NamedTuple):
    """One metric's value over all the rows of one window."""

    window_start: datetime
    column_name: str
    metric: str
    value: float


class FindingRecord(NamedTuple):
    """One item of an incident's `evidence`."""

    segment: str
    column: str
    metric: str
    since: str  # in ISO format
    effect: float | None
    finding: str  # in words


class IncidentRecord(NamedTuple):
    """A row of v_incidents, with its JSON columns decoded."""

    incident_id: str
    opened_window: datetime
    closed_window: datetime | None
    estimated_start: datetime
    last_off_window: datetime
    kind: Kind
    action: Action
    top_column: str | None
    segment: str
    summary: str
    columns: list[str]
    segments: list[str]
    evidence: list[FindingRecord]
    acknowledged_at: datetime | None
    accepted_at: datetime | None
    note: str | None

    @property
    def is_open(self) -> bool:
        return self.closed_window is None


class FleetRecord(NamedTuple):
    """A row of v_fleet: how a monitor stands now."""

    monitor: str
    status: Status | Literal["stale"]
    last_window_end: datetime | None
    stale_after: datetime | None
    open_incidents: int
    action: Action | None
    reason: str | None
    last_retrain_window: datetime | None
    last_retrain_outcome: str | None
