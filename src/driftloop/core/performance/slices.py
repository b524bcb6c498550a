"""Slices of each feature that nobody declared, which show where the model has got worse."""

import msgspec
import numpy as np

from driftloop.core.data.arrays import Floats, Ints, moments
from driftloop.core.data.series import Series
from driftloop.core.performance.binned_features import BinnedFeatures
from driftloop.core.profiling.columns.base import Column, Slices
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.tasks.base import RealisedAndExpected

MAX_FEATURES = 30  # each is read from the log and adds up to 21 series
_CATEGORICAL_BONUS = 0.05  # added to a categorical feature's influence, so that it wins a near tie
_MAX_ROWS = 50_000  # of a chunk; more would add cost, and no power above the minimum effect
_MIN_ROWS_FOR_OWN_MOMENTS = 100  # a smaller slice of the reference takes the moments of all its rows
_MIN_ROWS_FOR_RELATION = 20  # a product of two scores has heavy tails, so the mean of fewer is far from normal
_FALLBACK_UNIT = 0.1  # for a slice whose excess loss never varied


class FeatureSlices(msgspec.Struct, frozen=True, rename={"slice_of_bin": "slices", "relation_scores": "scores"}):
    """One feature's series: its relation to the label, and then the excess loss in each of its slices.

    The relation is the mean of the residual times the bin's score. It stays at 0 while the label depends on the
    feature as it did in the reference.
    """

    feature: str
    names: list[str]  # of the slices
    slice_of_bin: Ints  # `len(names)` for a bin that is in no slice
    relation_scores: Floats  # by bin

    def series(self, label: str, binned: BinnedFeatures, comparison: RealisedAndExpected) -> list[Series]:
        """Declare the series, given the scores of a sample of the reference."""
        bins, excess_loss = binned.bins(self.feature), comparison.excess_loss
        series = [self._relation_series(comparison.residual * self.relation_scores[bins])]
        slice_of_row = self.slice_of_bin[bins]
        for index, name in enumerate(self.names):
            in_slice = excess_loss[slice_of_row == index]
            scores = in_slice if len(in_slice) >= _MIN_ROWS_FOR_OWN_MOMENTS else excess_loss
            series.append(_slice_series(name, label, scores))
        return series

    def totals(self, binned: BinnedFeatures, comparison: RealisedAndExpected, rows: Ints) -> tuple[Floats, Ints]:
        """For each of `series`, the sum of its score over these rows, and the number of rows in the sum."""
        excess_loss = comparison.excess_loss
        rows = thin_rows(rows, len(excess_loss))
        rows = rows[np.isfinite(excess_loss[rows])]
        bins = binned.bins_of_rows(self.feature, rows)
        relation = comparison.residual[rows] @ self.relation_scores[bins]
        slice_of_row, slices = self.slice_of_bin[bins], len(self.names)
        sums = np.bincount(slice_of_row, excess_loss[rows], minlength=slices)[:slices]
        counts = np.bincount(slice_of_row, minlength=slices)[:slices]
        return np.append(relation, sums), np.append(len(rows), counts)

    def sum_by_slice(self, binned: BinnedFeatures, rows: Ints, values: Floats) -> Floats:
        """For each slice, the sum of each column of `values`, which has a row for each of `rows`."""
        slice_of_row, slices = self.slice_of_bin[binned.bins_of_rows(self.feature, rows)], len(self.names)
        return np.column_stack([np.bincount(slice_of_row, column, minlength=slices)[:slices] for column in values.T])

    def _relation_series(self, scores: Floats) -> Series:
        center, sd, skew = moments(scores)
        return Series(
            segment="",
            column=self.feature,
            metric="label_relation",
            family="label",
            center=center,
            sd=sd,
            skew=skew,
            unit=sd or 1.0,
            about="performance",
            least_rows=_MIN_ROWS_FOR_RELATION,
        )


def thin_rows(rows: Ints, chunk_rows: int) -> Ints:
    """As many of a chunk's rows as slices need."""
    return rows[:: chunk_rows // _MAX_ROWS + 1]


def _slice_series(name: str, label: str, excess_loss: Floats) -> Series:
    center, sd, skew = moments(excess_loss)
    return Series(
        segment=name,
        column=label,
        metric="excess_loss",
        family="slice",
        center=center,
        sd=sd,
        skew=skew,
        unit=sd or _FALLBACK_UNIT,
        side=1,
        store_on_alarm_only=True,
    )


def slice_features(
    reference: Reference, influence: dict[str, float], binned: BinnedFeatures, labels: Floats
) -> list[FeatureSlices]:
    """Slice the most influential features. `labels` has a number for each row of `binned`."""

    def priority(column: Column) -> float:
        bonus = _CATEGORICAL_BONUS if isinstance(column, CategoricalColumn) else 0.0
        return influence.get(column.name, 0) + bonus

    columns = zip(reference.schema.columns, reference.unavailable_reasons, strict=True)
    features = [column for column, unavailable in columns if column.can_drift and not unavailable]
    features.sort(key=priority, reverse=True)
    return [_slice_feature(reference, column, binned, labels) for column in features[:MAX_FEATURES]]


def _slice_feature(reference: Reference, column: Column, binned: BinnedFeatures, labels: Floats) -> FeatureSlices:
    normal_scores = reference.scores_of(reference.schema.index[column.name])
    width = binned.width(column.name)
    if column.name in reference.schema.segment_levels:  # its levels are charted already, as segments
        slices = Slices([], np.zeros(width, np.int64))
    else:
        slices = column.slices(normal_scores, width)
    relation_scores = column.relation_scores(normal_scores, binned.bins(column.name), width, labels)
    return FeatureSlices(column.name, slices.names, slices.slice_of_bin, relation_scores)
