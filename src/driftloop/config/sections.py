"""The sections of a monitor file. docs/configuration.md explains each key."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from driftloop.config.fields import Class, Duration, Function, Moment, Names, Section, Variable
from driftloop.core.data.settings import ChartName, Loss, RuleSet, TaskName
from driftloop.core.statistics import registry
from driftloop.errors import nearest


class LocationConfig(Section):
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


class SourceConfig(LocationConfig):
    timestamp: str
    timestamp_format: str | None = None
    pushdown: bool | None = None
    pool: str | None = None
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


class RegistryConfig(Section):
    name: str
    alias: str = "champion"


class OutputsConfig(Section):
    score: str | dict[str, str] | None = None
    prediction: str | None = None


class ModelConfig(OutputsConfig):
    task: TaskName
    positive: Class | None = None
    version: str | None = None
    registry: RegistryConfig | None = None
    baseline: OutputsConfig | None = None
    cutoffs: tuple[float, ...] = ()
    importance: dict[str, Annotated[float, Field(ge=0)]] | None = None

    @model_validator(mode="after")
    def _score_fits_task(self) -> Self:
        if self.task == "multiclass" and isinstance(self.score, str):
            raise ValueError("for multiclass, score maps each class to its column, as in {cat: p_cat, dog: p_dog}")
        if self.task != "multiclass" and isinstance(self.score, dict):
            raise ValueError(f"for {self.task}, score is one column's name")
        if self.cutoffs and not (isinstance(self.score, str) or (self.task == "regression" and self.prediction)):
            raise ValueError("cutoffs need one score, or a regression's prediction")
        return self


class LabelsConfig(LocationConfig):
    column: str
    id: str | None = None
    arrived_at: str | None = None
    horizon: Duration = timedelta(days=90)

    @model_validator(mode="after")
    def _same_warehouse(self) -> Self:
        if self.conn_id or self.url_env:
            raise ValueError("labels are joined in the source's warehouse; give only table, query or path")
        return self


class DatasetConfig(LocationConfig):
    """A whole table. Plain text is a file's path if it ends like one, and otherwise a table's name."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            is_file = re.search(r"\.(parquet|pq|csv|tsv|jsonl|ndjson|json)(\.gz)?$", value, re.IGNORECASE)
            return {"path" if is_file else "table": value}
        return value


class ReferenceConfig(DatasetConfig):
    start: Moment | None = None
    end: Moment | None = None

    @model_validator(mode="after")
    def _period_or_table(self) -> Self:
        if self.given and (self.start or self.end):
            raise ValueError("give either start and end, or a table, query or path; not both")
        if not self.given and not (self.start and self.end):
            raise ValueError("give start and end, or a table, query or path that holds the training set")
        return self


class CheckConfig(Section):
    """Plain text is its name."""

    name: str
    column: str | None = None
    metric: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _registered(self) -> Self:
        if ":" not in self.name and self.name not in registry.STATISTICS | registry.SEQUENTIAL:
            raise ValueError(
                f"there is no check {self.name!r}. {nearest(self.name, registry.OPTIONAL | registry.SEQUENTIAL)}"
            )
        if (self.column or self.metric) and not (self.column and self.metric and registry.SEQUENTIAL.get(self.name)):
            able = ", ".join(name for name, any_metric in registry.SEQUENTIAL.items() if any_metric)
            raise ValueError(f"column and metric go together, and only with {able}")
        return self


class BusinessConfig(Section):
    metric: str
    control: str | None = None
    name: str = "business"


class FairnessConfig(Section):
    groups: Names
    max_gap: float | None = Field(None, gt=0, lt=1)


class SkewConfig(Section):
    training: DatasetConfig | None = None
    offline: DatasetConfig | None = None
    max_linf: float = Field(0.1, gt=0, lt=1)


class ComparisonConfig(Section):
    lag: Duration | None = None
    rolling: Duration | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("lag", "rolling")
        return self


class MuteConfig(Section):
    start: Moment
    end: Moment
    reason: str = "a known event"


class ThresholdConfig(Section):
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


class AlarmsConfig(Section):
    false_per_year: float = Field(default=4, gt=0, le=365)
    min_effect: float = Field(default=0.1, ge=0, le=10)
    limits: Literal["calibrated", "textbook"] = "calibrated"
    charts: tuple[ChartName, ...] = ("ewma",)
    rules: RuleSet = "western_electric"
    thresholds: tuple[ThresholdConfig, ...] = ()
    mute: tuple[MuteConfig, ...] = ()


class ValidationConfig(Section):
    suite: str


class RetrainConfig(Section):
    trainer: Function | None = None
    dag_id: str | None = None
    promote: Literal["approval", "auto"] = "approval"
    cooldown: Duration | None = None
    min_labels: int = Field(100, ge=1)
    every: Duration | None = None
    max_per_month: int | None = Field(None, ge=0)
    when: tuple[ThresholdConfig, ...] = ()
    loss: Loss | None = None
    max_rows: int = Field(2_000_000, ge=100)
    timeout: Duration = timedelta(days=1)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("trainer", "dag_id")
        return self


class NotifyConfig(Section):
    conn_id: str | None = None
    url_env: Variable | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("conn_id", "url_env")
        return self


class RetentionConfig(Section):
    profiles: Duration | None = None
    metrics: Duration | None = None


class ScheduleConfig(Section):
    cron: str | None = None
    assets: Names | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        self.one_of("cron", "assets")
        return self
