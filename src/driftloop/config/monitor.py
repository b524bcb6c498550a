"""The keys of a monitor file. docs/configuration.md explains each."""

import hashlib
import json
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr, field_validator, model_validator

from driftloop.config.fields import Duration, Function, Moment, Names, Section, Variable, Zone
from driftloop.core.settings import AlarmSettings, ChartName, Override, RuleSet, Task
from driftloop.core.windows import Calendar, Window


class Location(Section):
    """Where rows are. What is left out is taken from `source`."""

    path: str | None = None
    conn_id: str | None = None
    url_env: Variable | None = None
    table: str | None = None
    query: str | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self.one_of("path", "conn_id", "url_env", required=False)
        self.one_of("table", "query", required=False)
        return self

    @property
    def given(self) -> bool:
        return bool(self.path or self.table or self.query)


class Source(Location):
    timestamp: str
    timestamp_format: str | None = None
    id: str | None = None
    join: Names = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.one_of("path", "conn_id", "url_env")
        if self.path is None:
            self.one_of("table", "query")
        if self.join and self.id is None:
            raise ValueError("join needs id, the column that the tables share")
        return self


class Registry(Section):
    name: str
    alias: str = "champion"


class Model(Section):
    task: Task
    score: str | dict[str, str] | None = None
    prediction: str | None = None
    positive: str | None = None
    version: str | None = None
    registry: Registry | None = None
    importance: dict[str, Annotated[float, Field(ge=0)]] | None = None

    @model_validator(mode="after")
    def _score_fits_task(self) -> Self:
        if self.task == "multiclass" and isinstance(self.score, str):
            raise ValueError("for multiclass, score maps each class to its column, as in {cat: p_cat, dog: p_dog}")
        if self.task != "multiclass" and isinstance(self.score, dict):
            raise ValueError(f"for {self.task}, score is one column's name")
        return self


class Labels(Location):
    column: str
    id: str | None = None
    arrived_at: str | None = None
    horizon: Duration = timedelta(days=90)

    @model_validator(mode="after")
    def _same_warehouse(self) -> Self:
        if self.conn_id or self.url_env:
            raise ValueError("labels are joined in the source's warehouse; give only table, query or path")
        return self


class Reference(Location):
    start: Moment | None = None
    end: Moment | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            is_file = re.search(r"\.(parquet|pq|csv|tsv|jsonl|ndjson|json)(\.gz)?$", value, re.IGNORECASE)
            return {"path" if is_file else "table": value}
        return value

    @model_validator(mode="after")
    def _period_or_table(self) -> Self:
        if self.given and (self.start or self.end):
            raise ValueError("give either start and end, or a table, query or path; not both")
        if not self.given and not (self.start and self.end):
            raise ValueError("give start and end, or a table, query or path that holds the training set")
        return self


class Mute(Section):
    start: Moment
    end: Moment
    reason: str = "a known event"


class Threshold(Section):
    column: str | None = None
    metric: str
    segment: str = ""
    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _has_limit(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give lower, upper or both")
        return self


class Alarms(Section):
    false_per_year: float = Field(4, gt=0, le=365)
    min_effect: float = Field(0.1, ge=0, le=10)
    limits: Literal["calibrated", "textbook"] = "calibrated"
    charts: tuple[ChartName, ...] = ("ewma",)
    rules: RuleSet = "western_electric"
    thresholds: tuple[Threshold, ...] = ()
    mute: tuple[Mute, ...] = ()


class Validation(Section):
    suite: str


class Retrain(Section):
    trainer: Function | None = None
    dag_id: str | None = None
    promote: Literal["approval", "auto"] = "approval"
    cooldown: Duration | None = None
    min_labels: int = Field(100, ge=1)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("trainer", "dag_id")
        return self


class Schedule(Section):
    cron: str | None = None
    assets: Names | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("cron", "assets")
        return self


class Monitor(Section):
    name: str
    source: Source
    model: Model | None = None
    labels: Labels | None = None
    features: Names | None = None
    categorical: Names = ()
    segments: Names = Field((), max_length=10)
    window: Duration
    timezone: Zone = "UTC"
    lateness: Duration = timedelta(0)
    lookback: Duration = timedelta(days=14)
    reference: Reference
    start: Moment | None = None
    bins: int = Field(10, ge=2, le=200)
    alarms: Alarms = Alarms()
    validation: Validation | None = None
    retrain: Retrain | None = None
    schedule: Schedule | None = None

    _file: Path = PrivateAttr(Path("monitor.yaml"))

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name) or ".." in name:
            raise ValueError(f"{name!r} cannot name a DAG; use up to 100 letters, digits, '_', '-' and '.'")
        return name

    @field_validator("window")
    @classmethod
    def _tiles_the_calendar(cls, window: timedelta) -> timedelta:
        day, minute = timedelta(days=1), timedelta(minutes=1)
        if window < minute or window % minute or (window % day and day % window):
            raise ValueError("a window must be whole days, or whole minutes that divide a day, such as 15m, 6h or 1w")
        return window

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.labels and self.labels.given and self.source.id is None:
            raise ValueError("labels in another table need source.id, the column to join them by")
        if self.retrain and self.retrain.trainer and not (self.labels and self.model):
            raise ValueError("retrain.trainer needs the labels and model sections")
        periods = [("reference", self.period), *(("alarms.mute", mute) for mute, _ in self.alarm_settings.mutes)]
        for key, period in periods:
            if period and period.end <= period.start:
                raise ValueError(f"{key}: end must be after start (end is exclusive)")
        return self

    @property
    def file(self) -> Path:
        return self._file

    def resolve(self, path: str) -> Path:
        """Paths are relative to the monitor's file."""
        return self._file.parent / Path(path).expanduser()

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.window, ZoneInfo(self.timezone))

    def _span(self, start: datetime, end: datetime) -> Window:
        return Window(self.calendar.utc(start), self.calendar.utc(end))

    @property
    def period(self) -> Window | None:
        """The reference period, or None where the reference is a table."""
        start, end = self.reference.start, self.reference.end
        return self._span(start, end) if start and end else None

    @property
    def horizon(self) -> timedelta:
        return self.labels.horizon if self.labels else timedelta(0)

    @property
    def alarm_settings(self) -> AlarmSettings:
        alarms = self.alarms
        return AlarmSettings(
            false_per_year=alarms.false_per_year,
            min_effect=alarms.min_effect,
            textbook=alarms.limits == "textbook",
            charts=alarms.charts,
            rules=alarms.rules,
            overrides=tuple(Override(**threshold.model_dump()) for threshold in alarms.thresholds),
            mutes=tuple((self._span(mute.start, mute.end), mute.reason) for mute in alarms.mute),
        )

    @property
    def fingerprint(self) -> str:
        """Changes when what is measured changes, but not when the same logs move or an alarm setting does."""
        measured = self.model_dump(
            mode="json",
            exclude_defaults=True,
            include={
                "source": {"table", "query", "timestamp", "id", "join"},
                "model": {"task", "score", "prediction", "positive", "version"},
                "labels": {"table", "query", "column", "id", "arrived_at"},
                "reference": {"path", "table", "query", "start", "end"},
                **dict.fromkeys(("features", "categorical", "segments", "window", "timezone", "bins"), True),
            },  # type: ignore[arg-type]
        )
        return hashlib.sha256(json.dumps(measured, sort_keys=True).encode()).hexdigest()[:16]
