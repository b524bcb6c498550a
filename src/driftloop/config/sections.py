"""The sections of a monitor file. docs/configuration.md explains each key.

Editors show each class's docstring to users, through the JSON Schema.
"""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from driftloop.config.fields import (
    ClassName,
    Duration,
    FunctionSpec,
    HolidayCode,
    Kinds,
    Moment,
    Names,
    Section,
    VariableName,
)
from driftloop.core.data.settings import ChartName, RuleSet
from driftloop.core.statistics.registry import OPTIONAL, SEQUENTIAL, STATISTICS
from driftloop.core.tasks.registry import Loss, TaskName, task_spec
from driftloop.errors import nearest

_FILE_SUFFIX = re.compile(r"\.(parquet|pq|csv|tsv|jsonl|ndjson|json)(\.gz)?$", re.IGNORECASE)


class LocationConfig(Section):
    """Where rows are: in files, or in a database. What is left out is taken from `source`."""

    path: str | None = None
    conn_id: str | None = None
    url_env: VariableName | None = None
    table: str | None = None
    query: str | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _check_one_location(self) -> Self:
        self._require_at_most_one("path", "conn_id", "url_env")
        self._require_at_most_one("table", "query")
        return self

    @property
    def given(self) -> bool:
        """Whether it names rows of its own: a path, a table or a query."""
        return bool(self.path or self.table or self.query)


class SourceConfig(LocationConfig):
    """The prediction log: where it is, its column of times, and any tables of features to join to it."""

    timestamp: str
    timestamp_format: str | None = None
    pushdown: bool | None = None
    pool: str | None = None
    id: str | None = None
    join: Names = ()

    @model_validator(mode="after")
    def _check_complete(self) -> Self:
        self._require_exactly_one("path", "conn_id", "url_env")
        if self.path is None:
            self._require_exactly_one("table", "query")
        if self.join and self.id is None:
            raise ValueError("join needs id, the column that the tables share")
        return self


class RegistryConfig(Section):
    """The model's name in MLflow's registry, and the alias of the version that is in production."""

    name: str
    alias: str = "champion"


class OutputsConfig(Section):
    """The columns that hold a model's scores and predictions."""

    score: str | dict[str, str] | None = None
    prediction: str | None = None


class ModelConfig(OutputsConfig):
    """The model: its task, and the columns of the log that hold its outputs and its version."""

    task: TaskName
    positive: ClassName | None = None
    version: str | None = None
    registry: RegistryConfig | None = None
    baseline: OutputsConfig | None = None
    cutoffs: tuple[float, ...] = ()
    importance: dict[str, Annotated[float, Field(ge=0)]] | None = None

    @model_validator(mode="after")
    def _check_outputs_fit_task(self) -> Self:
        spec = task_spec(self.task)
        if spec.score_per_class and isinstance(self.score, str):
            raise ValueError(f"for {self.task}, score maps each class to its column, as in {{cat: p_cat, dog: p_dog}}")
        if not spec.score_per_class and isinstance(self.score, dict):
            raise ValueError(f"for {self.task}, score is one column's name")
        has_numeric_output = isinstance(self.score, str) or (spec.numeric and self.prediction)
        if self.cutoffs and not has_numeric_output:
            raise ValueError("cutoffs need one score, or a regression's prediction")
        return self


class LabelsConfig(LocationConfig):
    """The true outcomes: a column of the log, or of another table in the same warehouse."""

    column: str
    id: str | None = None
    arrived_at: str | None = None
    horizon: Duration = timedelta(days=90)

    @model_validator(mode="after")
    def _check_same_warehouse(self) -> Self:
        if self.conn_id or self.url_env:
            raise ValueError("labels are joined in the source's warehouse; give only table, query or path")
        return self


class DatasetConfig(LocationConfig):
    """A whole table. Plain text is a file's path if it ends like one, and otherwise a table's name."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return {"path": value} if _FILE_SUFFIX.search(value) else {"table": value}


class ReferenceConfig(DatasetConfig):
    """What windows are compared with: a period of the log, from `start` up to `end`, or a training set."""

    start: Moment | None = None
    end: Moment | None = None

    @model_validator(mode="after")
    def _check_period_or_table(self) -> Self:
        if self.given and (self.start or self.end):
            raise ValueError("give either start and end, or a table, query or path; not both")
        if not self.given and not (self.start and self.end):
            raise ValueError("give start and end, or a table, query or path that holds the training set")
        return self


class CheckConfig(Section):
    """A further detector, or your own function as file.py:function. Plain text is its name."""

    name: str
    column: str | None = None
    metric: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @property
    def is_function(self) -> bool:
        """Whether it names the user's own function."""
        return ":" in self.name

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if not (self.is_function or self.name in STATISTICS or self.name in SEQUENTIAL):
            raise ValueError(f"there is no check {self.name!r}. {nearest(self.name, [*OPTIONAL, *SEQUENTIAL])}")
        return self

    @model_validator(mode="after")
    def _check_column_and_metric(self) -> Self:
        detectors = [name for name, reads_any_metric in SEQUENTIAL.items() if reads_any_metric]
        is_complete = self.column and self.metric and self.name in detectors
        if (self.column or self.metric) and not is_complete:
            raise ValueError(f"column and metric go together, and only with {', '.join(detectors)}")
        return self


class BusinessConfig(Section):
    """A business metric where more is better, as a column or SQL, and a condition that marks a control group."""

    metric: str
    control: str | None = None
    name: str = "business"


class FairnessConfig(Section):
    """Columns whose levels a binary model should treat alike, and the largest gap to allow between them."""

    groups: Names
    max_gap: float | None = Field(None, gt=0, lt=1)


class SkewConfig(Section):
    """What the served features are checked against: the training table, offline features, or both."""

    training: DatasetConfig | None = None
    offline: DatasetConfig | None = None
    max_linf: float = Field(0.1, gt=0, lt=1)


class ComparisonConfig(Section):
    """Compares each window with the one `lag` before it, or with the `rolling` period just before it."""

    lag: Duration | None = None
    rolling: Duration | None = None

    @model_validator(mode="after")
    def _check_lag_or_rolling(self) -> Self:
        self._require_exactly_one("lag", "rolling")
        return self


class MuteConfig(Section):
    """A period whose windows are not evaluated, such as a sale; or a column that raises nothing."""

    start: Moment | None = None
    end: Moment | None = None
    column: str | None = None
    segment: str = ""
    reason: str = "a known event"

    @model_validator(mode="after")
    def _check_period_or_column(self) -> Self:
        if self.segment and not self.column:
            raise ValueError("segment needs column, the column to mute in that segment")
        if not (self.column or (self.start and self.end)):
            raise ValueError("give start and end to mute whole windows, or column to mute one column")
        return self


class ThresholdConfig(Section):
    """Fixed limits for a metric in one segment, of one column or of every column."""

    column: str | None = None
    metric: str
    segment: str = ""
    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _check_has_limit(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give lower, upper or both")
        return self


class AlarmsConfig(Section):
    """How readily alarms are raised: the budget of false incidents, the charts and rules, and exceptions."""

    false_per_year: float = Field(default=4, gt=0, le=365)
    min_effect: float = Field(default=0.1, ge=0, le=10)
    limits: Literal["calibrated", "textbook"] = "calibrated"
    charts: tuple[ChartName, ...] = ("ewma",)
    rules: RuleSet = "western_electric"
    thresholds: tuple[ThresholdConfig, ...] = ()
    page_on: Kinds = ()
    holidays: HolidayCode | None = None
    mute: tuple[MuteConfig, ...] = ()


class ValidationConfig(Section):
    """Your own Great Expectations suite, as a JSON or YAML file. It runs on each window's sample."""

    suite: str


class RetrainConfig(Section):
    """How a new model is trained, by a function or by your own DAG; how often; and who promotes it."""

    trainer: FunctionSpec | None = None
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
    def _check_trainer_or_dag(self) -> Self:
        self._require_exactly_one("trainer", "dag_id")
        return self


class NotifyConfig(Section):
    """Where the Apprise URLs for messages are: in an Airflow connection, or in an environment variable."""

    conn_id: str | None = None
    url_env: VariableName | None = None

    @model_validator(mode="after")
    def _check_connection_or_variable(self) -> Self:
        self._require_exactly_one("conn_id", "url_env")
        return self


class RetentionConfig(Section):
    """How long to keep profiles and metrics. By default they are kept for ever."""

    profiles: Duration | None = None
    metrics: Duration | None = None


class ScheduleConfig(Section):
    """When Airflow runs the monitor: by a cron expression, or when assets are updated."""

    cron: str | None = None
    assets: Names | None = None

    @model_validator(mode="after")
    def _check_cron_or_assets(self) -> Self:
        self._require_exactly_one("cron", "assets")
        return self
