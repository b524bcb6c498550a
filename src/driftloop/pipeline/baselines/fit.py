"""Fits a baseline: one pass over the reference to choose the schema, and one to count on it."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import reduce
from itertools import islice

import numpy as np
from msgspec import structs

from driftloop.config import Monitor
from driftloop.core import influence
from driftloop.core.baseline import Baseline
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricHistory
from driftloop.core.data.values import match_names
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.faults.history import remembered_windows
from driftloop.core.privacy.hashing import new_salt
from driftloop.core.profiling.columns.base import ColumnScan, Role
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.hidden_numbers import without_numbers
from driftloop.core.profiling.form import WindowForm
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import MAX_SEGMENTS, ProfileSchema
from driftloop.core.statistics import registry, statistic_set
from driftloop.core.statistics.forms.reader import FormReader, Relations
from driftloop.core.statistics.statistic_set import StatisticSet
from driftloop.core.tasks.factory import task_for
from driftloop.core.tasks.target import Target
from driftloop.errors import InputError, NotReadyError
from driftloop.pipeline.baselines import watched_columns
from driftloop.pipeline.baselines.derived_metrics import choose_derived_metrics
from driftloop.pipeline.baselines.reference_rows import LogRows, ReferenceRows, TableRows
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning.resources import PipelineResources
from driftloop.pipeline.scanning.scanner import WindowScan, WindowScanner
from driftloop.pipeline.sources import Sources

logger = logging.getLogger(__name__)

MAX_REFERENCE_WINDOWS = 20_000
# Limits are learnt from the latest windows whose metric values number at most this, to bound the baseline's size.
_MAX_HISTORY_VALUES = 8_000_000
_MIN_HISTORY_WINDOWS = 60  # however many series there are
# The reference's windows are kept in memory up to this size. A larger reference is read a third time.
_MAX_KEPT_BYTES = 300_000_000
_BYTES_PER_STORED_SKETCH = 5_000
_INFLUENCE_ROWS = 10_000  # enough to rank the features


def fit_baseline(
    context: RunContext, period: Window | None, earliest: datetime | None, complete_until: datetime, live: bool = False
) -> Baseline:
    """Fit to a period of the log, or to the monitor's reference table if `period` is None.

    It evaluates windows from `earliest`, which is where the stored ones end. The logs are complete up to
    `complete_until`. `live` says that the period's outputs are not this model's, so the first window's stand in.
    """
    monitor, sources = context.monitor, context.sources
    roles, target = watched_columns.roles(monitor, sources.log), watched_columns.target_of(monitor)
    start = _first_window_start(sources, period, earliest, complete_until)
    windows = _reference_windows(monitor.calendar, period)
    main_rows = _main_rows(sources, roles, period, live)
    output_rows = _output_rows(sources, roles, main_rows, start, complete_until)
    parts = [main_rows, output_rows] if output_rows else [main_rows]

    first_passes = [part.first_pass() for part in parts]
    scans = [scan for first_pass in first_passes for scan in first_pass.scans]
    salt, forgotten = _privacy_settings(context)
    hidden = match_names([*sources.log.sensitive, *forgotten], roles).values()
    for scan in scans:
        scan.salt, scan.hidden = salt, scan.name in hidden
    target = target.with_salt(salt)
    schema = structs.replace(_choose_schema(sources, target, scans), forgotten=forgotten)
    typical_rows = first_passes[0].row_count / max(len(windows), 1)
    reference_windows = _ReferenceWindows(context, schema, windows, typical_rows)
    if period and not output_rows:
        sketches = [
            without_numbers(scan.sketch) if column.hidden else scan.sketch
            for scan, column in zip(scans, schema.columns, strict=True)
        ]
        profile = structs.replace(reference_windows.profile(), sketches=sketches)
    else:
        profile = reduce(Profile.merge, (part.profile(schema) for part in parts))

    reference = Reference(schema, profile, replace(monitor.measurement_settings, positive=target.positive))
    resources = PipelineResources(context)
    names = [*registry.UNIVARIATE, *registry.DEFAULT, *reference.settings.checks]
    fitted = statistic_set.fit(names, reference, Chunk(first_passes[0].sample), resources)
    statistics = StatisticSet(reference, fitted)
    inputs, outputs = Chunk(first_passes[0].sample), Chunk(first_passes[-1].sample)
    influences = influence.estimate(reference, Chunk(outputs.table.slice(0, _INFLUENCE_ROWS)))
    relations = Relations.fit(reference, inputs, outputs, influences, monitor.calendar.zone)
    history, forms = reference_windows.measure(statistics, FormReader(reference, relations), resources)
    if output_rows:
        _forget_outputs(history, statistics, output_rows.roles)
    return Baseline(
        start=start,
        period=period,
        reference=reference,
        fitted=fitted,
        series=statistics.series,
        history=history,
        target=target,
        influence=influences,
        profiles=_still_compared(resources.profiles, monitor, start),
        typical_rows=typical_rows,
        live=live or period is None,
        relations=relations,
        forms=forms,
    )


def _privacy_settings(context: RunContext) -> tuple[str, list[str]]:
    """The salt of the monitor's hashes, and the columns that it was told to forget. Both pass to each new baseline."""
    store = context.store
    previous = store.baselines.current().reference.schema if store.baselines.all() else None
    if previous and previous.salt:
        return previous.salt, previous.forgotten
    # A monitor that has never run, as in a backtest, has no row to keep a salt in.
    return store.monitors.salt() if store.monitors.get() else new_salt(), []


def _first_window_start(
    sources: Sources, period: Window | None, earliest: datetime | None, complete_until: datetime
) -> datetime:
    """Where the baseline begins to evaluate windows, which is never inside its own reference."""
    calendar, configured = sources.monitor.calendar, sources.monitor.start
    start = earliest or (calendar.ceil(calendar.utc(configured)) if configured else None)
    if period:
        if period.end > complete_until:
            raise NotReadyError(f"nothing is due: the reference period runs until {calendar.name(period.end)}")
        after_reference = calendar.ceil(period.end)
        return max(start or after_reference, after_reference)
    if start:
        return start
    if first_row := sources.log.first_time():
        return calendar.at(first_row).start
    raise NotReadyError("nothing is due: the logs have no rows yet")


def _reference_windows(calendar: Calendar, period: Window | None) -> list[Window]:
    windows = list(islice(calendar.cover(*period), MAX_REFERENCE_WINDOWS + 1)) if period else []
    if len(windows) > MAX_REFERENCE_WINDOWS:
        raise InputError(
            f"the reference has over {MAX_REFERENCE_WINDOWS:,} windows; shorten it, or lengthen the window"
        )
    return windows


def _main_rows(sources: Sources, roles: dict[str, Role], period: Window | None, live: bool) -> ReferenceRows:
    """The rows that the features' reference comes from, with the outputs too where those are this model's."""
    if period is None:
        return TableRows(sources.monitor, sources.reference_table, roles)
    return LogRows(sources.log, period, {name: role for name, role in roles.items() if role == "feature" or not live})


def _output_rows(
    sources: Sources, roles: dict[str, Role], main_rows: ReferenceRows, start: datetime, complete_until: datetime
) -> ReferenceRows | None:
    """The first window, for the outputs that the main rows lack, as a training set does. None if they lack none."""
    outputs: dict[str, Role] = {
        name: role for name, role in roles.items() if role != "feature" and name not in main_rows.roles
    }
    if not outputs:
        return None
    calendar = sources.monitor.calendar
    first_window = calendar.at(start)
    if first_window.end > complete_until:
        raise NotReadyError(f"nothing is due: the first window runs until {calendar.name(first_window.end)}")
    return LogRows(sources.log, first_window, outputs, sampled_too=main_rows.roles)


def _choose_schema(sources: Sources, target: Target, scans: list[ColumnScan]) -> ProfileSchema:
    """Freeze the bins, and check that the predictions have the classes that the task expects."""
    monitor, task = sources.monitor, task_for(target)
    schema = ProfileSchema.fit(scans, monitor.bins, choose_derived_metrics(monitor, task, scans, sources.log.offline))
    for _, column in schema.columns_of(CategoricalColumn):
        if column.role == "prediction":
            task.check_classes(column.name, column.levels)
    for scan in scans:
        if scan.is_segment and (levels := len(scan.levels.counts)) > MAX_SEGMENTS:
            logger.warning("%s has %d levels; only the largest %d are segments", scan.name, levels, MAX_SEGMENTS)
    return schema


def _still_compared(
    profiles: dict[datetime, Profile], monitor: Monitor, start: datetime
) -> list[tuple[datetime, Profile]]:
    """The reference's profiles that windows from `start` will be compared with."""
    oldest = start - monitor.measurement_settings.lookback_of_comparisons - monitor.calendar.size
    return [(moment, profile) for moment, profile in profiles.items() if moment >= oldest]


def _forget_outputs(history: MetricHistory, statistics: StatisticSet, outputs: dict[str, Role]) -> None:
    """The reference's windows were served by another model, so they say nothing of this one's outputs."""
    of_outputs = [series.column in outputs or series.about in ("output", "bias") for series in statistics.series]
    history.values[:, of_outputs] = np.nan


class _ReferenceWindows:
    """The reference period window by window, which shows how much windows differ when nothing is wrong."""

    def __init__(self, context: RunContext, schema: ProfileSchema, windows: list[Window], typical_rows: float) -> None:
        self._context, self._schema, self._windows, self._typical_rows = context, schema, windows, typical_rows
        self._kept_scans: list[WindowScan] | None = None

    def _scan(self, windows: list[Window]) -> Iterable[WindowScan]:
        return WindowScanner(self._context.sources.log, self._schema).scan(windows, self._typical_rows)

    def profile(self) -> Profile:
        """The whole period's counts, without sketches. The windows' scans are kept for `measure` if they fit."""
        total = Profile.empty(self._schema)
        no_sketches = total.sketches
        kept, kept_bytes = [], 0
        for scan in self._context.progress(self._scan(self._windows), "Reading the reference", len(self._windows)):
            if scan.profile and scan.sampler:
                total = total.merge(structs.replace(scan.profile, sketches=no_sketches))
                scan.profile = scan.profile.for_storage()
                kept_bytes += scan.sampler.rows.nbytes + total.counts.nbytes
                kept_bytes += _BYTES_PER_STORED_SKETCH * len(self._schema.columns)
            kept.append(scan)
            if kept_bytes >= _MAX_KEPT_BYTES:
                kept.clear()
        self._kept_scans = kept if kept_bytes < _MAX_KEPT_BYTES else None
        return total

    def measure(
        self, statistics: StatisticSet, form_reader: FormReader, resources: PipelineResources
    ) -> tuple[MetricHistory, list[WindowForm]]:
        """The metric values and forms of the latest whole windows. Comparisons leave their profiles in `resources`."""
        monitor = self._context.monitor
        max_windows = max(_MAX_HISTORY_VALUES // len(statistics.series), _MIN_HISTORY_WINDOWS)
        windows = [window for window in self._windows if window == monitor.calendar.at(window.start)][-max_windows:]
        scans = self._scan(windows) if self._kept_scans is None else self._kept_scans
        wanted, measured = set(windows), []
        with_forms, forms = set(windows[-remembered_windows(monitor.calendar) :]), []
        for scan in self._context.progress(scans, "Measuring the reference", len(windows)):
            if scan.window in wanted:
                data = replace(scan.data(self._schema, resources), in_reference=True)
                measured.append((scan.window, statistics.measure(data)))
                if scan.window in with_forms:
                    forms.append(scan.form(form_reader, data))
                if monitor.comparisons:
                    resources.profiles[scan.window.start] = data.profile.for_storage()
        history = MetricHistory.of(len(statistics.series), measured)
        # Only charted series are ever read back, and zeros compress to nothing.
        uncharted = np.array([series.family == "none" for series in statistics.series])
        history.values[:, uncharted] = history.sizes[:, uncharted] = 0
        return history, forms
