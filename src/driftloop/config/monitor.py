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
from driftloop.config.fields import Duration, Moment, Names, Section, TimeZone, format_duration
from driftloop.core.data.public_holidays import PublicHolidays
from driftloop.core.data.settings import (
    AlarmSettings,
    ColumnMute,
    LagComparison,
    MeasurementSettings,
    Sequential,
    Threshold,
)
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.statistics.registry import OPTIONAL, SEQUENTIAL
from driftloop.core.tasks.registry import TaskSpec, task_spec

# The keys that decide what is measured: whole top-level keys, and some keys of other sections.
_MEASURED_KEYS = (
    "features",
    "categorical",
    "sensitive",
    "segments",
    "window",
    "timezone",
    "bins",
    "checks",
    "comparisons",
    "business",
    "fairness",
    "skew",
)
_MEASURED_SECTION_KEYS = {
    "source": {"table", "query", "timestamp", "id", "join"},
    "model": {"task", "score", "prediction", "positive", "version", "baseline", "cutoffs"},
    "labels": {"table", "query", "column", "id", "arrived_at"},
    "reference": {"path", "table", "query", "start", "end"},
}


class Monitor(Section):
    """One model's monitor: where its logs are, what they are compared with, and what to do about drift."""

    name: str
    source: sections.SourceConfig
    model: sections.ModelConfig | None = None
    labels: sections.LabelsConfig | None = None
    features: Names | None = None
    categorical: Names = ()
    sensitive: Names = ()
    segments: Names = Field((), max_length=10)
    window: Duration
    timezone: TimeZone = "UTC"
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

    @property
    def file(self) -> Path:
        """The file that the monitor was loaded from."""
        return self._file

    def resolve(self, path: str) -> Path:
        """Locate a path that the monitor gives, which is relative to its file."""
        return self._file.parent / Path(path).expanduser()

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.window, ZoneInfo(self.timezone))

    @property
    def period(self) -> Window | None:
        """The reference period, or None where the reference is a table."""
        start, end = self.reference.start, self.reference.end
        return self._utc_period(start, end) if start and end else None

    @property
    def segment_columns(self) -> tuple[str, ...]:
        """The columns whose levels are each watched: `segments`, and the groups of `fairness`."""
        groups = self.fairness.groups if self.fairness else ()
        return tuple(dict.fromkeys([*self.segments, *groups]))

    @property
    def training_table(self) -> sections.DatasetConfig | None:
        """What serving is checked against for skew: `skew.training`, or else a reference that is a table."""
        if self.skew is None:
            return None
        if self.skew.training:
            return self.skew.training
        return self.reference if self.reference.given else None

    @property
    def registered(self) -> sections.RegistryConfig:
        """The model's name and alias in the registry. The name defaults to the monitor's."""
        if self.model and self.model.registry:
            return self.model.registry
        return sections.RegistryConfig(name=self.name)

    @property
    def can_gate(self) -> bool:
        """Whether a challenger can be tested. One from the user's own DAG can only be found by `model.registry`."""
        if not (self.retrain and self.labels and self.model):
            return False
        return bool(self.retrain.trainer or self.model.registry)

    @property
    def learns_lateness(self) -> bool:
        """Whether the file leaves it to the runs to learn how late rows come. A `lateness` of 0 does not."""
        return "lateness" not in self.model_fields_set

    @property
    def horizon(self) -> timedelta:
        """How long after a window its labels still count."""
        return self.labels.horizon if self.labels else timedelta(0)

    @property
    def measurement_settings(self) -> MeasurementSettings:
        """What a baseline is to measure beyond the defaults. A check or comparison that is listed twice counts once."""
        checks = list(dict.fromkeys(self.checks))
        return MeasurementSettings(
            checks=tuple(check.name for check in checks if check.name in OPTIONAL),
            functions=tuple(check.name for check in checks if check.is_function),
            sequential=self._sequential_detectors(),
            comparisons=tuple(dict.fromkeys(map(self._lag_comparison, self.comparisons))),
            groups=self.fairness.groups if self.fairness else (),
            max_gap=self.fairness.max_gap if self.fairness else None,
            max_skew=self.skew.max_linf if self.skew and self.training_table else None,
            task=self.model.task if self.model else None,
        )

    @property
    def retrain_rules(self) -> tuple[Threshold, ...]:
        """The thresholds whose breach calls for a retrain."""
        return _thresholds(self.retrain.when) if self.retrain else ()

    @property
    def alarm_settings(self) -> AlarmSettings:
        """The `alarms` section as the core takes it, with its times in UTC."""
        alarms = self.alarms
        return AlarmSettings(
            false_per_year=alarms.false_per_year,
            min_effect=alarms.min_effect,
            textbook=alarms.limits == "textbook",
            charts=alarms.charts,
            rules=alarms.rules,
            thresholds=_thresholds(alarms.thresholds) + self.retrain_rules,
            mutes=tuple(
                (self._utc_period(mute.start, mute.end), mute.reason)
                for mute in alarms.mute
                if mute.start and mute.end and not mute.column
            ),
            muted_columns=tuple(
                ColumnMute(mute.column, mute.segment, mute.reason, self._utc(mute.start), self._utc(mute.end))
                for mute in alarms.mute
                if mute.column
            ),
            page_on=frozenset(alarms.page_on),
            holidays=PublicHolidays(alarms.holidays, self.calendar.zone) if alarms.holidays else None,
        )

    @property
    def fingerprint(self) -> str:
        """A digest that changes when what is measured changes, but not when the logs move or an alarm setting does."""
        included: dict[str, bool | set[str]] = {**dict.fromkeys(_MEASURED_KEYS, True), **_MEASURED_SECTION_KEYS}
        measured = self.model_dump(mode="json", exclude_defaults=True, include=included)
        return hashlib.sha256(json.dumps(measured, sort_keys=True).encode()).hexdigest()[:16]

    def _utc(self, moment: datetime | None) -> datetime | None:
        return self.calendar.utc(moment) if moment else None

    def _utc_period(self, start: datetime, end: datetime) -> Window:
        return Window(self.calendar.utc(start), self.calendar.utc(end))

    def _sequential_detectors(self) -> tuple[Sequential, ...]:
        checks = [check for check in dict.fromkeys(self.checks) if check.name in SEQUENTIAL]
        return tuple(Sequential(check.name, check.column, check.metric) for check in checks)

    def _lag_comparison(self, comparison: sections.ComparisonConfig) -> LagComparison:
        if comparison.lag is not None:
            return LagComparison(format_duration(comparison.lag), lag=comparison.lag, span=self.window)
        span = comparison.rolling or timedelta(0)
        return LagComparison(f"last_{format_duration(span)}", lag=self.window, span=span)

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name) or ".." in name:
            raise ValueError(f"{name!r} cannot name a DAG; use up to 100 letters, digits, '_', '-' and '.'")
        return name

    @field_validator("window")
    @classmethod
    def _check_window(cls, window: timedelta) -> timedelta:
        day, minute = timedelta(days=1), timedelta(minutes=1)
        if not (_is_multiple(window, day) or (_is_multiple(window, minute) and _is_multiple(day, window))):
            raise ValueError("a window must be whole days, or whole minutes that divide a day, such as 15m, 6h or 1w")
        return window

    @model_validator(mode="after")
    def _check_sections_agree(self) -> Self:
        """The rules that span sections. Only the first that is broken is reported."""
        self._check_labels()
        self._check_fairness()
        self._check_skew()
        self._check_sequential_detectors()
        self._check_comparisons()
        self._check_loss()
        self._check_sensitive()
        self._check_reference_period()
        self._check_mutes()
        return self

    def _check_labels(self) -> None:
        if self.labels and self.labels.given and self.source.id is None:
            raise ValueError("labels in another table need source.id, the column to join them by")
        if self.retrain and self.retrain.trainer and not (self.labels and self.model):
            raise ValueError("retrain.trainer needs the labels and model sections")

    def _check_fairness(self) -> None:
        if self.fairness and not (self.model and self.model.prediction and self._task_spec.has_positive_class):
            raise ValueError("fairness needs a binary model with a prediction column")

    def _check_skew(self) -> None:
        if self.skew is None:
            return
        if self.skew.offline and self.source.id is None:
            raise ValueError("skew.offline needs source.id, the column to join it by")
        if not (self.skew.offline or self.training_table):
            raise ValueError("skew needs offline, or training where the reference is not the training table")

    def _check_sequential_detectors(self) -> None:
        detectors = self._sequential_detectors()
        has_errors = self.labels and self.model and (self.model.score or self.model.prediction)
        if any(detector.column is None for detector in detectors) and not has_errors:
            raise ValueError(
                "checks: a sequential detector reads the errors, so it needs labels and the model's output"
            )
        if any(detector.name == "lfr" for detector in detectors) and not self._task_spec.has_positive_class:
            raise ValueError("checks: lfr is for binary models; use ddm or adwin")

    def _check_comparisons(self) -> None:
        for comparison in map(self._lag_comparison, self.comparisons):
            if not (_is_multiple(comparison.lag, self.window) and _is_multiple(comparison.span, self.window)):
                raise ValueError("comparisons: lag and rolling must be one or more whole windows")

    def _check_loss(self) -> None:
        if self.retrain and self.retrain.loss and self.retrain.loss not in self._task_spec.losses:
            raise ValueError("retrain.loss: mae and mse are for regression; error, brier and log_loss for classes")

    def _check_sensitive(self) -> None:
        shown = {name.casefold() for name in self._columns_shown_in_results()}
        for name in self.sensitive:
            if name.casefold() in shown:
                raise ValueError(f"sensitive: {name!r} is a segment, time, output or label, and results show those")
        if self.sensitive and any(check.name == "robustness" for check in self.checks):
            raise ValueError("checks: robustness runs the model on sampled rows, which hold no sensitive values")

    def _check_reference_period(self) -> None:
        if self.period and self.period.end <= self.period.start:
            raise ValueError("reference: end must be after start (end is exclusive)")

    def _check_mutes(self) -> None:
        segment_columns = {name.casefold() for name in self.segment_columns}
        for mute in self.alarms.mute:
            start, end = self._utc(mute.start), self._utc(mute.end)
            if start and end and end <= start:
                raise ValueError("alarms.mute: end must be after start (end is exclusive)")
            segment_column, has_level, _ = mute.segment.partition("=")
            if mute.segment and not (has_level and segment_column.casefold() in segment_columns):
                raise ValueError(
                    f"alarms.mute: {mute.segment!r} is not a segment; write column=level, with a column of segments"
                )

    @property
    def _task_spec(self) -> TaskSpec:
        return task_spec(self.model.task if self.model else None)

    def _columns_shown_in_results(self) -> list[str]:
        columns = [*self.segment_columns, self.source.timestamp]
        if self.labels:
            columns.append(self.labels.column)
        if self.model:
            score = self.model.score
            scores = score.values() if isinstance(score, dict) else [score]
            columns += [name for name in (*scores, self.model.prediction, self.model.version) if name]
        return columns


def _thresholds(configs: tuple[sections.ThresholdConfig, ...]) -> tuple[Threshold, ...]:
    return tuple(Threshold(**config.model_dump()) for config in configs)


def _is_multiple(length: timedelta, unit: timedelta) -> bool:
    """Whether a length is one or more whole units."""
    return length >= unit and not length % unit
