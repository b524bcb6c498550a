"""Measures a large window inside a column store. What needs rows gets a sample; all else is exact or nearly so."""

import logging
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import OFFLINE
from driftloop.core.data.windows import Window
from driftloop.core.performance.window_performance import PerformanceReader, WindowPerformance
from driftloop.core.profiling.column_scan import ColumnScan, scan_columns
from driftloop.core.profiling.derived import DerivedMetric, power_sums
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.schema import MAX_LEVELS, Column, ProfileSchema
from driftloop.core.tasks.accumulator import MetricAccumulator
from driftloop.core.tasks.target import Target
from driftloop.pipeline.scanning.streaming import rechunk
from driftloop.warehouse.aggregates import Aggregates, Quantity, finite
from driftloop.warehouse.prediction_log import PredictionLog

logger = logging.getLogger(__name__)
WHOLE_ROWS = 100_000  # a span with no more than this is fetched whole, as its sample would be


def sampled(log: PredictionLog, span: Window, names: Sequence[str], rows: int) -> pa.Table | None:
    """None where the span should be streamed."""
    if not log.pushes_down or (source := Aggregates(log, span)).count <= WHOLE_ROWS:
        return None
    if (sample := source.sample(names, rows)) is None:
        logger.warning(
            "%s: too many rows are identical to be sampled, so all are read; set source.id", log.monitor.name
        )
    return sample


def scan_or_sample(log: PredictionLog, span: Window, names: list[str], rows: int) -> Iterator[pa.Table]:
    """For a reader that keeps only a sample of about that many rows anyway."""
    sample = sampled(log, span, names, rows)
    return log.scan(span, names) if sample is None else iter([sample])


def _pushable(log: PredictionLog, name: str, numeric: bool) -> bool:
    """Masking a sensitive column, and reading numbers from text, are done here and not in SQL."""
    return name.removeprefix(OFFLINE) not in log.sensitive and (log.is_numeric(name) or not numeric)


def _quantity(name: str, sample: Chunk, edges: Floats) -> Quantity:
    """Its cells are narrowest where the sample's values are densest."""
    sketch = QuantileSketch.of_column(sample, name)
    low, centre, high = np.nan_to_num(sketch.quantile([0.25, 0.5, 0.75]))
    with np.errstate(over="ignore"):
        scale = (high - low) / 1.35 or (np.ptp(sketch.values) / 100 if sketch.count else 0) or 1.0
    return Quantity([name], edges=edges, centre=float(centre), scale=float(np.clip(scale, 1e-100, 1e100)))


def _edges(column: Column) -> Floats:
    """Bins are closed on the right, and buckets on the left."""
    return np.r_[column.edges, np.nextafter(column.buckets[1:-1], -np.inf)]


def fill_column_scans(
    log: PredictionLog, span: Window, found: list[ColumnScan], sample: Chunk, labelled_by: datetime | None
) -> None:
    """As `core.survey.survey`."""
    source = Aggregates(log, span, labelled_by)
    pushed = [column for column in found if _pushable(log, column.name, column.numeric) and column.role != "identifier"]
    numeric, levelled = ([column for column in pushed if column.numeric == kind] for kind in (True, False))
    quantities = [_quantity(column.name, sample, np.empty(0)) for column in numeric]
    for column, cells in zip(numeric, source.cells(quantities, split=True), strict=True):
        column.sketch, column.levels.counts = cells.sketch(), Counter()
    for column, chunk in zip(levelled, source.levels([[column.name] for column in levelled]), strict=True):
        column.levels.counts = Counter()
        column.add(chunk)
    if labelled_by is None and (rest := [column for column in found if not any(column is one for one in pushed)]):
        identifiers = [column for column in rest if column.role == "identifier"]
        scan_columns(identifiers, [sample])
        if others := [column for column in rest if column.role != "identifier"]:
            scan_columns(others, rechunk(log.scan(span, [column.name for column in others])))


def profile(
    log: PredictionLog,
    span: Window,
    schema: ProfileSchema,
    sample: Chunk,
    labelled_by: datetime | None = None,
    only: Container[str] | None = None,
) -> Profile:
    """As `Profile.of`."""
    source, found, keys = Aggregates(log, span, labelled_by), Profile.empty(schema), list(schema.segment_levels)
    wanted = [p for p, column in enumerate(schema.columns) if only is None or column.name in only]
    logged = [p for p in wanted if schema.columns[p].name in sample.names]
    pushed = [p for p in logged if _pushable(log, schema.columns[p].name, schema.columns[p].numeric)]
    means = [one for one in schema.derived_metrics if all(_pushable(log, name, one.numeric) for name in one.inputs)]
    streamed = {schema.columns[position].name for position in set(logged) - set(pushed)}
    if inputs := [name for one in schema.derived_metrics if one not in means for name in one.inputs] + sorted(streamed):
        for chunk in rechunk(log.scan(span, [*inputs, *keys])):
            found = found.merge(Profile.of(schema, chunk, streamed))
    (segments,) = source.levels([keys])
    weights = np.empty(0, np.int64) if segments.weights is None else segments.weights
    found.rows[:] = [source.count, *(weights[rows].sum() for rows in schema.members(segments))]
    _fill_numbers(source, found, schema, [p for p in pushed if schema.columns[p].numeric], sample)
    _fill_levels(source, found, schema, [p for p in pushed if not schema.columns[p].numeric])
    found.missing[:, sorted(set(wanted) - set(logged))] = found.rows[:, None]
    found.present[:] = schema.total(found.counts)
    for one in means:
        found.derived_sums[schema.derived_metrics.index(one)] = _row_sums(source, one)
    return found


def _fill_numbers(
    source: Aggregates, found: Profile, schema: ProfileSchema, positions: list[int], sample: Chunk
) -> None:
    quantities = [_quantity(schema.columns[p].name, sample, _edges(schema.columns[p])) for p in positions]
    for position, cells in zip(positions, source.cells(quantities, split=True), strict=True):
        cells.fill(found, schema, position, {0: np.arange(len(cells.rows))})
        found.sketches[position] = cells.sketch()
    for name in schema.segment_levels:
        by_bin = source.cells([replace(quantity, scale=0) for quantity in quantities], [name])
        segments = [schema.segments.index(segment) for segment in schema.segments_of([name])]
        for position, cells in zip(positions, by_bin, strict=True):
            members = schema.members(cells.chunk())
            cells.fill(found, schema, position, {segment: members[segment - 1] for segment in segments})


def _fill_levels(source: Aggregates, found: Profile, schema: ProfileSchema, positions: list[int]) -> None:
    for is_identifier in (False, True):
        chosen = [p for p in positions if (schema.columns[p].role == "identifier") == is_identifier]
        groups = [[schema.columns[position].name, *schema.segment_levels] for position in chosen]
        chunks = source.levels(groups, MAX_LEVELS) if is_identifier else source.levels(groups)
        for position, chunk in zip(chosen, chunks, strict=True):
            column, bins = schema.columns[position], schema.bins(position)
            found.set_columns(schema, [(position, column.profile(chunk, schema.members(chunk)))])
            # What the query's limit left out is too rare to be a level of its own.
            rest = found.rows - found.counts[:, bins].sum(1) - found.missing[:, position]
            found.counts[:, bins.stop - (1 if column.all_known else 2)] += rest


def _row_sums(source: Aggregates, one: DerivedMetric) -> Floats:
    if not one.numeric:
        return one.sums(source.levels([one.inputs])[0])
    slots = [f"{{{index}}}" for index in range(len(one.inputs))]
    largest = f"GREATEST({', '.join(slots)})" if len(slots) > 1 else "GREATEST({0}, 1 - {0})"
    alike = (
        f"ABS({{0}} - {{1}}) <= 1e-12 + 1e-6 * ABS({{1}}) OR {{0}} = {{1}} OR NOT COALESCE({finite('{0}')} OR "
        f"{finite('{1}')}, FALSE)"
    )
    formula = {
        "above": f"CASE WHEN {finite('{0}')} THEN CASE WHEN {{0}} > {one.threshold:.17e} THEN 1 ELSE 0 END END",
        "confidence": f"CASE WHEN {finite(' + '.join(slots))} THEN {largest} END",
        "gap": "ABS({0} - {1})",
        "business": "CASE WHEN {1} = 0 THEN {0} END" if len(slots) > 1 else "{0}",
        "control": "CASE WHEN {1} = 1 THEN {0} END",
        "mismatch": f"CASE WHEN {{2}} = 1 THEN CASE WHEN {alike} THEN 0 ELSE 1 END END",
    }[one.kind]
    (cells,) = source.cells([Quantity(one.inputs, formula, scale=1e-3)])
    return power_sums(cells.mean, cells.rows)


def can_tally(log: PredictionLog, target: Target) -> bool:
    """Several scores for a row cannot be grouped into cells, so then the label and output columns are streamed."""
    numbers = [*target.scores.values(), *([target.label, target.prediction] if target.task == "regression" else ())]
    return (
        (target.task != "multiclass" or not target.scores)
        and all(log.is_numeric(name) for name in numbers if name)
        and (not target.baseline_model or can_tally(log, target.baseline_model))
    )


def outcomes(log: PredictionLog, window: Window, reader: PerformanceReader, sample: Chunk) -> WindowPerformance:
    """Realised metrics and the labels' profile are of every row. Estimates and evidence are of the sample."""
    found, target, cutoff = reader.read(window, sample), reader.target, reader.cutoff(window)
    source, label = Aggregates(log, window, cutoff), target.label or ""
    if reader.scored(target, Chunk.empty()).numeric:
        labels = (cells := source.cells([Quantity([label])])[0]).chunk(**{label: cells.mean})
    else:
        (labels,) = source.levels([[label]])
    scored = reader.scored(target, labels)
    found.rows, found.labelled = Aggregates(log, window).count, int(scored.weights[scored.known(scored.label)].sum())
    if target.has_outputs:
        found.realised |= _accumulators(source, reader, target, sample)
    if target.baseline_model:
        found.baseline_model = {"": _accumulators(source, reader, target.baseline_model, sample)[""]}
    if reader.baseline:
        found.labels = profile(log, window, reader.baseline.reference.schema, sample, cutoff)
    return found


def _accumulators(
    source: Aggregates, reader: PerformanceReader, target: Target, sample: Chunk
) -> dict[str, MetricAccumulator]:
    """Each cell is a weighted row, so the metrics are worked out by the same code as for a stream."""
    label, score = target.label or "", next(iter(target.scores.values()), "")
    keys = [*reader.schema.segment_levels, *filter(None, [target.version])]
    classes = [label, *filter(None, [target.prediction])]
    if target.task == "regression":
        output = target.prediction or score
        usual = np.abs(sample.numbers(label)[0] - sample.numbers(output)[0])
        scale = float(np.median(usual[usual > 0])) / 10 if (usual > 0).any() else 1.0
        (cells,) = source.cells([Quantity([label, output], "{0} - {1}", np.zeros(1), scale=min(scale, 1e100))], keys)
        chunk = cells.chunk(**{label: cells.mean, output: np.zeros(len(cells.rows))})
    elif score:
        quantity = replace(_quantity(score, sample, np.nextafter(np.arange(12) / 10, -np.inf)), probability=True)
        quantity = replace(quantity, edges=np.append(quantity.edges, 1.0))
        (cells,) = source.cells([quantity], [*classes, *keys], split=True)
        chunk = cells.chunk(**{score: cells.mean})
    else:
        (chunk,) = source.levels([[*classes, *keys]])
    scored, groups = reader.scored(target, chunk), reader.groups(chunk, reader.schema.members(chunk))
    known = scored.known(scored.label)
    return {
        name: MetricAccumulator.of(scored.take(rows[known[rows]]), bool(target.positive))
        for name, rows in groups.items()
    }
