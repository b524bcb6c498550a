"""What windows are compared with: a schema, the reference's profile on it, and its normal scores."""

from functools import cached_property

import msgspec
import numpy as np
from scipy.special import ndtri

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import MeasurementSettings
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.columns.numeric_bins import FENCES, OVERFLOW_BINS
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema

_MAX_SCORE = 8.0  # bounds what one wild value can do to a window's mean
_MIN_ROWS_FOR_EXTREME = 50  # with fewer, the reference's own extreme would score as an ordinary value
# An overflow bin scores this multiple of the reference's extreme: one, plus how far out the bin's middle lies.
_OVERFLOW_SCORES = 1 + np.concatenate([[FENCES[0] / 2], (FENCES[1:] + FENCES[:-1]) / 2, [FENCES[-1]]])


class Reference(msgspec.Struct, frozen=True, dict=True, rename={"schema": "grid", "settings": "setup"}):
    """The reference's profile, and what follows from it for each bin."""

    schema: ProfileSchema
    profile: Profile
    settings: MeasurementSettings = msgspec.field(default_factory=MeasurementSettings)

    @cached_property
    def unavailable_reasons(self) -> list[str]:
        """For each column, why nothing can be compared with it; empty where something can."""
        return ["" if present else "no values in the reference" for present in self.profile.present[0]]

    @cached_property
    def scores(self) -> Floats:
        """Each numeric bin's normal score, and 0 for other bins.

        A bin that holds the reference's quantiles from p to q scores the mean of a standard normal between the same
        quantiles: (pdf(ppf(p)) - pdf(ppf(q))) / (q - p). A window's mean score is then near normal whatever the
        column's own shape, and no outlier can move it far.
        """
        schema, counts = self.schema, self.profile.counts[0]
        rows = np.maximum(self.profile.present[0], 1)[schema.column_of_bin]
        running_total = np.cumsum(counts)
        in_earlier_columns = (running_total - counts)[schema.offsets[:-1]]
        cumulative = running_total - in_earlier_columns[schema.column_of_bin]
        low, high = ndtri((cumulative - counts) / rows), ndtri(cumulative / rows)
        density_gap = (np.exp(-low * low / 2) - np.exp(-high * high / 2)) / np.sqrt(2 * np.pi)
        extreme = ndtri(1 - 0.5 / np.maximum(rows, _MIN_ROWS_FOR_EXTREME))
        scores = np.where(counts > 0, ratio(density_gap, counts / rows), np.clip(low, -extreme, extreme))
        for step, multiple in enumerate(_OVERFLOW_SCORES):
            below, above = self._overflow_bins(step)
            scores[above] = np.minimum(extreme[above] * multiple, _MAX_SCORE)
            scores[below] = -scores[above]
        return np.where(schema.mask(NumericColumn)[schema.column_of_bin], scores, 0)

    def scores_of(self, position: int) -> Floats:
        """The normal scores of one column's bins."""
        return self.scores[self.schema.bins(position)]

    def row_scores(self, chunk: Chunk, positions: list[int]) -> Floats:
        """Normal scores by numeric column and row; NaN where there is no value."""
        columns = self.schema.columns
        scores = [columns[position].row_scores(chunk, self.scores_of(position)) for position in positions]
        return np.array(scores).reshape(len(positions), len(chunk))

    @cached_property
    def bin_probabilities(self) -> Floats:
        """Each bin's probability, by segment. Half a row is added on each side of a numeric column's range."""
        counts = self.profile.counts.astype(float)
        for just_outside in self._overflow_bins(0):
            counts[:, just_outside] += 0.5
        return ratio(counts, self.schema.sum_by_column(counts)[:, self.schema.column_of_bin], 0)

    def _overflow_bins(self, step: int) -> tuple[Ints, Ints]:
        """Each numeric column's bins that lie `step` further than the nearest below its range, and above it."""
        offsets, numeric = self.schema.offsets, self.schema.mask(NumericColumn)
        return offsets[:-1][numeric] + OVERFLOW_BINS - 1 - step, offsets[1:][numeric] - OVERFLOW_BINS + step
