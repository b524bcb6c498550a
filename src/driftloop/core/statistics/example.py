"""Runs one statistic on plain columns, with no monitor or store. The examples in the statistics' docstrings use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import LagComparison, MeasurementSettings
from driftloop.core.data.windows import DAY, Window
from driftloop.core.profiling.columns.base import Role
from driftloop.core.profiling.columns.registry import infer_kind
from driftloop.core.profiling.derived import DerivedMetric
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk
from driftloop.core.statistics import statistic_set
from driftloop.core.statistics.base import Model, WindowData

if TYPE_CHECKING:
    from pandas import DataFrame

_ROLES: dict[str, Role] = {"score": "score", "prediction": "prediction", "label": "label"}
_BINS = 10
_START = datetime(2025, 1, 1, tzinfo=UTC)


def show(
    name: str,
    reference: Mapping[str, ArrayLike],
    window: Mapping[str, ArrayLike],
    *,
    metrics: Sequence[str] = (),
    digits: int = 2,
    settings: MeasurementSettings | None = None,
    derived_metrics: Sequence[DerivedMetric] = (),
    check: Callable[["DataFrame"], object] | None = None,
    model: Model | None = None,
) -> None:
    """Fit the registered statistic `name` on the reference, measure the window, and print each series' value.

    Columns named `score`, `prediction` or `label` have that role, and the rest are features. `metrics` limits what is
    printed. The reference also serves as the training table, and as the earlier period of a comparison.

    >>> show("moments", reference={"age": [20, 30, 40]}, window={"age": [30, 40, 50]}, metrics=["mean"])
    age mean = 40
    """
    reference_rows, window_rows = Chunk(pa.table(dict(reference))), Chunk(pa.table(dict(window)))
    settings = settings or MeasurementSettings()
    schema = _fit_schema(reference_rows, settings, derived_metrics)
    profiled = Reference(schema, Profile.of(schema, reference_rows), settings)
    resources = _ExampleResources(profiled.profile, check, model)
    statistics = statistic_set.StatisticSet(profiled, statistic_set.fit([name], profiled, reference_rows, resources))
    data = WindowData(Profile.of(schema, window_rows), window_rows, Window(_START, _START + DAY), resources)
    measured = statistics.measure(data)

    for position, series in enumerate(statistics.series):
        if metrics and series.metric not in metrics:
            continue
        words = [*filter(None, series.key), "=", _format(measured.values[position], digits)]
        if np.isfinite(p_value := measured.p_values[position]):
            words.append(f"(p = {p_value:.2g})")
        if note := measured.notes.get(position):
            words.append(f"({note.text})")
        print(*words)


def _fit_schema(rows: Chunk, settings: MeasurementSettings, derived_metrics: Sequence[DerivedMetric]) -> ProfileSchema:
    scans = []
    for name in rows.table.column_names:
        kind = infer_kind(rows.table[name], untyped=False)
        scans.append(kind.start_scan(name, _ROLES.get(name, "feature"), is_segment=name in settings.groups))
    scan_chunk(scans, rows)
    return ProfileSchema.fit(scans, _BINS, derived_metrics)


def _format(value: float, digits: int) -> str:
    rounded = round(value, digits)
    return "0" if rounded == 0 else f"{rounded:g}"  # never "-0"


@dataclass(frozen=True)
class _ExampleResources:
    """Stands in for the pipeline's `Resources`, from memory."""

    reference_profile: Profile
    user_check: Callable[["DataFrame"], object] | None
    user_model: Model | None

    def frame(self, sample: Chunk) -> "DataFrame":
        return sample.table.to_pandas()

    def function(self, spec: str) -> Callable[["DataFrame"], object]:
        if self.user_check is None:
            raise ValueError(f"pass the function {spec} as `check`")
        return self.user_check

    def model(self, sample: Chunk) -> tuple[Model, str]:
        if self.user_model is None:
            raise ValueError("pass a `model`")
        return self.user_model, "1"

    def past(self, window: Window, comparison: LagComparison) -> list[Profile]:
        return [self.reference_profile]

    def training(self, schema: ProfileSchema) -> tuple[Profile, dict[str, str]]:
        return self.reference_profile, {}
