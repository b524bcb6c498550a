"""A monitor: its sections, the rules between them, and what the core needs to know of it."""

import hashlib
import json
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr, field_validator, model_validator

from driftloop.config import sections
from driftloop.config.fields import Duration, Moment, Names, Section, Zone, spell_duration
from driftloop.core.data.settings import AlarmSettings, LagComparison, MeasurementSettings, Sequential, Threshold
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.statistics.registry import OPTIONAL, SEQUENTIAL


class Monitor(Section):
    name: str
    source: sections.SourceConfig
    model: sections.ModelConfig | None = None
    labels: sections.LabelsConfig | None = None
    features: Names | None = None
    categorical: Names = ()
    sensitive: Names = ()
    segments: Names = Field((), max_length=10)
    window: Duration
    timezone: Zone = "UTC"
    lateness: Duration = timedelta(0)
    lookback: Duration = timedelta(days=14)
    reference: sections.ReferenceConfig
    start: Moment | None = None
    bins: int = Field(10, ge=2, le=200)
    alarms: sections.AlarmsConfig = sections.AlarmsConfig()
    checks: tuple[sections.CheckConfig, ...] = ()
    comparisons: tuple[sections.ComparisonConfig, ...] = ()
    business: sections.BusinessConfig | None = None
    fairness: sections.FairnessConfig | None = None
    skew: sections.SkewConfig | None = None
    notify: sections.NotifyConfig | None = None
    validation: sections.ValidationConfig | None = None
    retrain: sections.RetrainConfig | None = None
    schedule: sections.ScheduleConfig | None = None
    retention: sections.RetentionConfig = sections.RetentionConfig()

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
        self._needs_are_met()
        self._sensitive_are_features()
        periods = [("reference", self.period), *(("alarms.mute", mute) for mute, _ in self.alarm_settings.mutes)]
        for key, period in periods:
            if period and period.end <= period.start:
                raise ValueError(f"{key}: end must be after start (end is exclusive)")
        return self

    def _needs_are_met(self) -> None:
        model, skew, measurement_settings = self.model, self.skew, self.measurement_settings
        if self.fairness and not (model and model.task == "binary" and model.prediction):
            raise ValueError("fairness needs a binary model with a prediction column")
        if skew and skew.offline and self.source.id is None:
            raise ValueError("skew.offline needs source.id, the column to join it by")
        if skew and not (skew.offline or self.training_table):
            raise ValueError("skew needs offline, or training where the reference is not the training table")
        if any(one.column is None for one in measurement_settings.sequential) and not (
            self.labels and model and (model.score or model.prediction)
        ):
            raise ValueError(
                "checks: a sequential detector reads the errors, so it needs labels and the model's output"
            )
        if any(one.name == "lfr" for one in measurement_settings.sequential) and measurement_settings.task != "binary":
            raise ValueError("checks: lfr is for binary models; use ddm or adwin")
        if any(
            not (one.lag and one.span) or one.lag % self.window or one.span % self.window
            for one in measurement_settings.comparisons
        ):
            raise ValueError("comparisons: lag and rolling must be one or more whole windows")
        if (
            self.retrain
            and self.retrain.loss
            and (self.retrain.loss in ("mae", "mse")) != (measurement_settings.task == "regression")
        ):
            raise ValueError("retrain.loss: mae and mse are for regression; error, brier and log_loss for classes")

    def _sensitive_are_features(self) -> None:
        roles = self.model.model_dump(include={"score", "prediction", "version"}).values() if self.model else ()
        shown = [*self.segment_columns, self.source.timestamp, *([self.labels.column] if self.labels else ())]
        shown += [name for role in roles if role for name in (role.values() if isinstance(role, dict) else [role])]
        for name in self.sensitive:
            if name.casefold() in map(str.casefold, shown):
                raise ValueError(f"sensitive: {name!r} is a segment, time, output or label, and results show those")
        if self.sensitive and "robustness" in self.measurement_settings.checks:
            raise ValueError("checks: robustness runs the model on sampled rows, which hold no sensitive values")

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
    def segment_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.segments, *(self.fairness.groups if self.fairness else ())]))

    @property
    def training_table(self) -> sections.DatasetConfig | None:
        """What serving is checked against for skew."""
        if self.skew is None:
            return None
        return self.skew.training or (self.reference if self.reference.given else None)

    @property
    def registered(self) -> sections.RegistryConfig:
        return (self.model and self.model.registry) or sections.RegistryConfig(name=self.name)

    @property
    def can_gate(self) -> bool:
        """The user's own DAG can be gated only if we know where it registers its model."""
        return bool(self.retrain and self.labels and self.model and (self.retrain.trainer or self.model.registry))

    @property
    def measurement_settings(self) -> MeasurementSettings:
        comparisons = [
            LagComparison(spell_duration(one.lag), one.lag, self.window)
            if one.lag is not None
            else LagComparison(
                f"last_{spell_duration(one.rolling or self.window)}", self.window, one.rolling or timedelta(0)
            )
            for one in self.comparisons
        ]
        checks = list(dict.fromkeys(self.checks))
        return MeasurementSettings(
            checks=tuple(check.name for check in checks if check.name in OPTIONAL),
            functions=tuple(check.name for check in checks if ":" in check.name),
            sequential=tuple(Sequential(c.name, c.column, c.metric) for c in checks if c.name in SEQUENTIAL),
            comparisons=tuple(dict.fromkeys(comparisons)),
            groups=self.fairness.groups if self.fairness else (),
            max_gap=self.fairness.max_gap if self.fairness else None,
            max_skew=self.skew.max_linf if self.skew and self.training_table else None,
            task=self.model.task if self.model else None,
        )

    @property
    def retrain_rules(self) -> tuple[Threshold, ...]:
        return tuple(Threshold(**rule.model_dump()) for rule in (self.retrain.when if self.retrain else ()))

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
            thresholds=tuple(Threshold(**threshold.model_dump()) for threshold in alarms.thresholds)
            + self.retrain_rules,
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
                "model": {"task", "score", "prediction", "positive", "version", "baseline", "cutoffs"},
                "labels": {"table", "query", "column", "id", "arrived_at"},
                "reference": {"path", "table", "query", "start", "end"},
                **dict.fromkeys(("features", "categorical", "segments", "window", "timezone", "bins"), True),
                **dict.fromkeys(("checks", "comparisons", "business", "fairness", "skew", "sensitive"), True),
            },
        )
        return hashlib.sha256(json.dumps(measured, sort_keys=True).encode()).hexdigest()[:16]
