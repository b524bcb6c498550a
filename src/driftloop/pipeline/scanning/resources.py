"""What some statistics need from beyond a window's rows: users' functions, the model, the past, the training table."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import cache, reduce
from typing import Any

import pandas as pd

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import LagComparison
from driftloop.core.data.windows import Window
from driftloop.core.profiling import column_types
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.errors import InputError
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.scanning.streaming import rechunk
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.user_code import load_function


class PipelineResources:
    def __init__(self, sources: Sources, stored: Callable[[datetime], Profile | None] | None = None) -> None:
        self._sources, self._monitor, self._stored = sources, sources.monitor, stored
        self.profiles: dict[datetime, Profile] = {}  # of windows that are not in the store
        self.function = cache(lambda spec: load_function(spec, self._monitor.file.parent))
        self._load = cache(self._load_model)

    def frame(self, sample: Chunk) -> pd.DataFrame:
        return to_frame(sample.table, self._sources.log)

    def past(self, window: Window, comparison: LagComparison) -> list[Profile]:
        """All of the earlier period's profiles, or none."""
        calendar = self._monitor.calendar
        end = window.end.astimezone(calendar.zone) - comparison.lag  # by the wall clock
        starts = [one.start for one in calendar.cover(calendar.utc(end - comparison.span), calendar.utc(end))]
        found = [self.profiles.get(start) or (self._stored and self._stored(start)) for start in starts]
        return [profile for profile in found if profile] if all(found) else []

    def model(self, sample: Chunk) -> tuple[Any, str]:
        """The version that served most of these rows if the registry has it, and otherwise the champion."""
        model = self._monitor.model
        codes, names = sample.levels((model and model.version) or "")
        found = self._load(names[Counter(codes.tolist()).most_common(1)[0][0]])
        if isinstance(found, Exception):
            raise found
        return found

    def _load_model(self, version: str | None) -> tuple[Any, str] | Exception:
        """A failure is remembered too, so that an outage is waited for once."""
        try:
            registry = self._sources.registry
            chosen = version if version and registry.has(version) else registry.champion()
            if chosen is None:
                raise InputError(f"the registry has no {registry}; register the model under that alias")
            return registry.load(chosen), chosen
        except Exception as error:
            return error

    def training(self, schema: ProfileSchema) -> tuple[Profile, dict[str, str]]:
        """The training table's profile, and how its columns differ from those served."""
        monitor, log, table = self._monitor, self._sources.log, self._sources.training_table
        features = [column for column in schema.columns if column.role == "feature"]
        chunks = rechunk(table.read([column.name for column in features]))
        first = next(chunks, None)
        if first is None:
            raise InputError(f"the training table {table.title} has no rows of any feature; check skew.training")
        differences = {}
        for column in features:
            if column.name not in first.names:
                differences[column.name] = "it is served, but was not in the training table"
            elif column.name not in (*monitor.categorical, *monitor.segment_columns, *log.sensitive):
                numeric = column_types.is_numeric(
                    first.table[column.name], table.is_untyped(table.find(column.name) or "")
                )
                if numeric != column.numeric:
                    differences[column.name] = (
                        f"it was {'numbers' if numeric else 'text'} in training, and is not in serving"
                    )
        label = monitor.labels and table.find(monitor.labels.column)
        for name in table.names if monitor.features is None else ():
            if name != label and log.locate(name) is None:
                differences[name] = "it was in the training table, but is not served"
        alike = {column.name for column in features} - set(differences)
        profiles = (Profile.of(schema, chunk, alike) for chunk in chunks)
        return reduce(Profile.merge, profiles, Profile.of(schema, first, alike)), differences
