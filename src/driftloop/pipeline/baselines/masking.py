"""Whether an edit to `sensitive` has changed what a baseline's columns hold as they are read."""

import re

from driftloop.pipeline.context import RunContext
from driftloop.pipeline.scanning.planner import stored_checksum
from driftloop.store.records import BaselineRecord

_MASKED_LEVEL = re.compile(r"group \d+")


def is_masked_as_before(context: RunContext, baseline: BaselineRecord) -> bool:
    """Whether the sensitive columns are those that were when a baseline was fitted."""
    if baseline.fingerprint == context.monitor.fingerprint:
        return True
    schema = context.store.baselines.load(baseline.number).baseline.reference.schema
    sensitive = sorted(set(schema.input_columns) & set(context.sources.log.sensitive))
    for record in context.store.measurements.profiled_since(baseline.starts_at):
        if record.baseline == baseline.number and (masked := stored_checksum(record).rows.sensitive) is not None:
            return masked == sensitive
    # Earlier versions kept no list. A masked column's levels show it, unless they have been hidden since.
    return not sensitive and not any(
        column.hidden or any(map(_MASKED_LEVEL.fullmatch, column.levels)) for column in schema.records
    )
