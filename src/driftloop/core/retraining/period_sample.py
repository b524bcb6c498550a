"""Samples of each period's labelled rows, which keep the rows of a rare class, and a probe's rows drawn from them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.arrivals import Arrivals
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.values import concat
from driftloop.core.data.windows import micros
from driftloop.core.profiling.sample import Sampler
from driftloop.core.tasks.base import Task

PROBE_ROWS = 8_000  # at most, to train on and again to test on; more would cost time and change few decisions


class PeriodSample:
    """A bounded sample of the rows that had a label by `as_of`. Give it a period's rows a chunk at a time.

    A binary label's classes are sampled apart, as two strata. At 0.3% positives, a uniform sample would have only 24.
    """

    def __init__(self, task: Task, hashed_columns: Sequence[str], as_of: datetime) -> None:
        self._task = task
        self._as_of = micros(as_of)
        strata = 2 if task.spec.has_positive_class else 1
        self._samplers = [Sampler(PROBE_ROWS // strata, hashed_columns) for _ in range(strata)]
        self.totals = np.zeros(strata, np.int64)  # how many rows each stratum has in the log

    def add(self, chunk: Chunk) -> None:
        outputs = self._task.read(chunk)
        labelled = outputs.has_label & Arrivals.of(chunk).valid(self._as_of)
        stratum_of_row = outputs.label if self._task.spec.has_positive_class else np.zeros(len(chunk))
        for stratum, sampler in enumerate(self._samplers):
            rows = chunk.where(labelled & (stratum_of_row == stratum))
            if len(rows):
                sampler.add(rows.table)
                self.totals[stratum] += len(rows)

    def take(self, stratum: int, rows: int) -> pa.Table:
        """That many of a stratum's rows. A sampler keeps them in the order of their hashes, so the first are random."""
        return self._samplers[stratum].rows.slice(0, rows)


class DrawnRows(NamedTuple):
    """Rows drawn from some periods' samples."""

    table: pa.Table
    weights: Floats  # how many of the log's rows each stands for


def draw_rows(samples: Sequence[PeriodSample]) -> DrawnRows | None:
    """About `PROBE_ROWS` rows at most, each stratum at one rate in all the periods. None if there are no rows."""
    totals: Ints = np.sum([sample.totals for sample in samples], axis=0)
    rates = np.minimum(PROBE_ROWS // len(totals) / np.maximum(totals, 1), 1)
    tables, weights = [], []
    for sample in samples:
        for stratum in np.flatnonzero(sample.totals).tolist():
            rows = sample.take(stratum, round(rates[stratum] * sample.totals[stratum]))
            tables.append(rows)
            weights.append(np.full(len(rows), 1 / rates[stratum]))
    return DrawnRows(concat(tables), np.concatenate(weights)) if tables else None
