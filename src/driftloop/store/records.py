"""The typed rows that the repositories return. A retrain's record is in retrains.py."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from driftloop.core.data.results import Status
from driftloop.core.data.settings import Action, Kind
from driftloop.core.data.windows import Window
from driftloop.core.incidents.model import Resolution, Severity

# What a person did about an incident. The last two are answers, which close it.
Response = Literal["acknowledged", "accepted", "dismissed"]
# The evidence of the faults that leave a column's values meaning what they did.
_FAULTS_OF_COUNTS = ("nulls", "missing_rate", "count")


class MonitorRecord(NamedTuple):
    """A monitor's clock, and the settings that pages need without reading its file."""

    timezone: str
    window_seconds: int
    label: str | None  # the label's column
    clock: datetime | None  # the time of the latest run, by the logs' clock
    live: bool | None  # whether that run used the real time, and not `--until`
    stale_after: datetime | None
    tracking_url: str | None  # the monitor's page in MLflow
    file: str | None = None  # the path of the monitor's file at the latest run
    source: str | None = None  # a digest of where its logs were then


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
    def is_configured(self) -> bool:
        """Whether the monitor's file called for the baseline."""
        return self.kind in (OriginKind.REFERENCE, OriginKind.MONITOR_CHANGED)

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
    reference_start: datetime | None = None  # None where the reference is a table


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
    severity: Severity
    resolution: Resolution | None

    @property
    def is_open(self) -> bool:
        return self.closed_window is None

    @property
    def pages(self) -> bool:
        return self.severity == "page"

    @property
    def state(self) -> str:
        """`open`, or else its resolution where that is known."""
        return "open" if self.is_open else self.resolution or "closed"

    @property
    def standing(self) -> str:
        """Its severity, kind and state, such as "page, data_fault, recovered"."""
        return f"{self.severity}, {self.kind}, {self.state}"

    @property
    def redefined_column(self) -> bool:
        """Whether it is an accepted fault in a column's values or schema, so that earlier rows are unlike later ones.

        A fault of volume, duplicates or nulls is not one.
        """
        if self.kind != "data_fault" or self.resolution != "accepted" or not self.evidence:
            return False
        fault = self.evidence[0]
        return bool(fault.column) and fault.metric not in _FAULTS_OF_COUNTS


class EventRecord(NamedTuple):
    """A row of v_events: one thing that happened to an incident."""

    at: datetime
    event: str
    actor: str | None  # None for what the evaluator saw
    note: str | None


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
    severity: Severity | None  # the highest among its open incidents
