"""What some statistics need beyond a window's rows: users' functions, the model, the past and the training table."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

import pandas as pd

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import LagComparison
from driftloop.core.data.windows import Window
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.columns.registry import infer_kind
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.errors import InputError
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.registry import Model
from driftloop.pipeline.scanning.streaming import peek, rechunk
from driftloop.pipeline.user_code import load_function


class PipelineResources:
    """The core's `Resources`, for one run."""

    def __init__(self, context: RunContext, stored_profile: Callable[[datetime], Profile | None] | None = None) -> None:
        """`stored_profile` finds the profile of the window that starts at a time."""
        self._context, self._monitor, self._stored_profile = context, context.monitor, stored_profile
        self.profiles: dict[datetime, Profile] = {}  # of windows that are not in the store, by their start
        self.function = cache(self._load_function)
        self._model_or_error = cache(self._load_model)

    def _load_function(self, spec: str) -> Callable[..., Any]:
        return load_function(spec, self._monitor.file.parent)

    def frame(self, sample: Chunk) -> pd.DataFrame:
        return to_frame(sample.table, self._context.sources.log)

    def past(self, window: Window, comparison: LagComparison) -> list[Profile]:
        """All of the earlier period's profiles, or none."""
        calendar = self._monitor.calendar
        end = window.end.astimezone(calendar.zone) - comparison.lag  # by the wall clock
        profiles = []
        for earlier in calendar.cover(calendar.utc(end - comparison.span), calendar.utc(end)):
            profile = self.profiles.get(earlier.start)
            if profile is None and self._stored_profile:
                profile = self._stored_profile(earlier.start)
            if profile is None:
                return []
            profiles.append(profile)
        return profiles

    def model(self, sample: Chunk) -> tuple[Model, str]:
        """The version that served most of these rows if the registry has it, and otherwise the champion."""
        version_column = self._monitor.model.version if self._monitor.model else None
        codes, versions = sample.levels(version_column or "")
        commonest_code, _rows = Counter(codes.tolist()).most_common(1)[0]
        loaded = self._model_or_error(versions[commonest_code])
        if isinstance(loaded, Exception):
            raise loaded
        return loaded

    def _load_model(self, logged_version: str | None) -> tuple[Model, str] | Exception:
        """A failure is returned, so that it is cached too and an outage is waited for only once."""
        registry = self._context.registry
        try:
            version = logged_version if logged_version and registry.has(logged_version) else registry.champion()
            if version is None:
                raise InputError(f"the registry has no {registry}; register the model under that alias")
            return registry.load(version), version
        except Exception as error:  # loading a model runs users' code
            return error

    def training(self, schema: ProfileSchema) -> tuple[Profile, dict[str, str]]:
        """The training table's profile, and how each of its columns differs in schema from those served."""
        table = self._context.sources.training_table
        features = [column for column in schema.columns if column.role == "feature"]
        first, chunks = peek(rechunk(table.read([column.name for column in features])))
        if first is None:
            raise InputError(f"the training table {table.title} has no rows of any feature; check skew.training")
        differences = {}
        for column in features:
            if difference := self._difference_in_training(column, first):
                differences[column.name] = difference
        differences |= dict.fromkeys(self._unserved_columns(), "it was in the training table, but is not served")
        comparable = {column.name for column in features} - set(differences)
        return Profile.of_chunks(schema, chunks, comparable), differences

    def _difference_in_training(self, column: Column, training_rows: Chunk) -> str | None:
        """How a served feature's schema differs in the training table, if it does."""
        monitor, sources = self._monitor, self._context.sources
        if column.name not in training_rows.names:
            return "it is served, but was not in the training table"
        if column.name in (*monitor.categorical, *monitor.segment_columns, *sources.log.sensitive):
            return None  # it is read as levels on both sides, whatever its type
        table = sources.training_table
        kind = infer_kind(training_rows.table[column.name], table.is_untyped(table.find(column.name) or ""))
        return None if isinstance(column, kind) else f"it was {kind.holds} in training, and is not in serving"

    def _unserved_columns(self) -> list[str]:
        """The training table's columns that the logs lack. Where features are listed, the others do not matter."""
        monitor, sources = self._monitor, self._context.sources
        if monitor.features is not None:
            return []
        table = sources.training_table
        label = table.find(monitor.labels.column) if monitor.labels else None
        return [name for name in table.names if name != label and sources.log.locate(name) is None]
