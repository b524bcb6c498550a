"""Each row's loss in a chunk, and its sums by group and by model version."""

from collections.abc import Sequence

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.performance.estimator import PerformanceEstimator
from driftloop.core.performance.label_totals import LossSum, VersionTotals
from driftloop.core.performance.slices import FeatureSlices, thin_rows
from driftloop.core.privacy.personal_values import hide_personal, is_personal_anywhere
from driftloop.core.profiling.schema import MAX_SEGMENTS
from driftloop.core.tasks.target import LabelledOutputs, Target


class RowLosses:
    """The terms of the `LossSum`s of one chunk. Its methods take the rows of each segment, with all rows first."""

    def __init__(
        self,
        estimator: PerformanceEstimator,
        slices: list[FeatureSlices],
        chunk: Chunk,
        binned: BinnedFeatures,
        outputs: LabelledOutputs,
        expectations: Floats | None,
    ) -> None:
        """`expectations` is None where the model logs no outputs, and there are then no sums."""
        self._task, self._slices, self._binned, self._outputs = estimator.task, slices, binned, outputs
        self._terms = None if expectations is None else _loss_terms(estimator, outputs, expectations)
        self._versions = version_rows(chunk, estimator.target)

    def by_group(self, segment_rows: Sequence[Ints]) -> Floats:
        """A row of sums for each segment, and then for each slice."""
        if self._terms is None:
            return np.empty((0, len(LossSum)))
        return self._sum_by_group(self._terms, segment_rows)

    def by_version(self, segment_rows: Sequence[Ints]) -> dict[str, VersionTotals]:
        if self._terms is None:
            return {}
        totals = {}
        for version, members in self._versions.items():
            served: Bools = np.zeros(len(self._outputs), bool)
            served[members] = True
            served_rows = [rows[served[rows]] for rows in segment_rows]
            if len(served_rows[0]):
                totals[version] = VersionTotals(
                    losses=self._terms[served_rows[0]].sum(0),
                    group_rows=self._sum_by_group(self._terms[:, : LossSum.ROWS + 1], served_rows)[:, LossSum.ROWS],
                    accumulator=self._task.accumulate(self._outputs.take(served_rows[0])),
                )
        return totals

    def _sum_by_group(self, terms: Floats, segment_rows: Sequence[Ints]) -> Floats:
        rows = segment_rows[0]
        sampled = thin_rows(rows, len(terms))
        # Scaled up to all the rows, so that a slice can be taken away from the whole.
        sampled_terms = np.asfortranarray(terms[sampled]) * (len(rows) / max(len(sampled), 1))
        by_segment = [terms[members].sum(0) for members in segment_rows]
        by_slice = [sliced.sum_by_slice(self._binned, sampled, sampled_terms) for sliced in self._slices]
        return np.vstack([*by_segment, *by_slice])


def _loss_terms(estimator: PerformanceEstimator, outputs: LabelledOutputs, expectations: Floats) -> Floats:
    """By row and `LossSum`. A row that lacks its label or its output is all zeros."""
    task = estimator.task
    loss, label = task.row_losses(outputs, estimator.loss), task.centred_label(outputs)
    expected = task.expected_losses(outputs, expectations, estimator.loss)
    with np.errstate(over="ignore"):
        terms = np.column_stack([np.ones(len(loss)), loss, loss**2, expected, label, label**2])
    terms[~np.isfinite(terms).all(1)] = 0
    return terms


def version_rows(chunk: Chunk, target: Target) -> dict[str, Ints]:
    """The rows of each model version. Versions come and go, so they are not frozen with the segments."""
    if target.version is None:
        return {}
    codes, logged = chunk.levels(target.version)
    levels = hide_personal(logged, target.salt, is_personal_anywhere)
    rows_by_version = {}
    for version in sorted({level for level in levels if level is not None})[:MAX_SEGMENTS]:
        is_this_version = np.array([level == version for level in levels])
        rows = np.flatnonzero(is_this_version[codes])
        if len(rows):
            rows_by_version[version] = rows
    return rows_by_version
