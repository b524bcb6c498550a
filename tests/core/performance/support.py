"""Schemas for small tables, and stored metrics by name."""

from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk
from tests.support import day


def fit_schema(chunk, numeric=(), categorical=(), segments=(), scores=(), role="feature"):
    scans = [NumericColumn.start_scan(name, role) for name in numeric]
    scans += [CategoricalColumn.start_scan(name, role, name in segments) for name in categorical]
    scans += [NumericColumn.start_scan(name, "score") for name in scores]
    scan_chunk(scans, chunk)
    return ProfileSchema.fit(scans, bins=10)


def metric_values(views, names, segment="", number=28):
    """These metrics' values on the day with that number."""
    return {name: views.metric(name, segment=segment)["value"][day(number)] for name in names}
