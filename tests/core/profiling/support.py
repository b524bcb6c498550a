"""Schemas for small tables."""

from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.registry import infer_kind
from driftloop.core.profiling.schema import ProfileSchema, scan_chunk


def fit_schema(table, segments=()):
    """Every column is a feature, of the kind that its type gives."""
    scans = [
        infer_kind(table[name], untyped=False).start_scan(name, "feature", is_segment=name in segments)
        for name in table.column_names
    ]
    scan_chunk(scans, Chunk(table))
    return ProfileSchema.fit(scans, bins=10)
