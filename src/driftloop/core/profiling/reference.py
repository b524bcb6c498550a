"""What windows are compared with: a grid, the reference's profile on it, and its normal scores."""

from functools import cached_property

import msgspec
import numpy as np
from scipy.special import ndtri

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import MeasurementSettings
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import FENCES, OVERFLOW_BINS, ProfileSchema

_MAX_SCORE = 8.0


class Reference(msgspec.Struct, frozen=True, dict=True, rename={"schema": "grid", "settings": "setup"}):
    schema: ProfileSchema
    profile: Profile
    settings: MeasurementSettings = msgspec.field(default_factory=MeasurementSettings)

    @cached_property
    def unavailable_reasons(self) -> list[str]:
        """For each column, why nothing can be compared with it."""
        return ["" if present else "no values in the reference" for present in self.profile.present[0]]

    @cached_property
    def scores(self) -> Floats:
        """Each numeric bin's normal score: the mean of a standard normal over the same ranks.

        A mean of these is near normal whatever the column's own shape, and no outlier can move it far.
        """
        schema, counts = self.schema, self.profile.counts[0]
        rows = np.maximum(self.profile.present[0], 1)[schema.owner]
        upto = np.cumsum(counts)
        upto = upto - (upto - counts)[schema.offsets[:-1]][schema.owner]
        low, high = ndtri((upto - counts) / rows), ndtri(upto / rows)
        mass = (np.exp(-low * low / 2) - np.exp(-high * high / 2)) / np.sqrt(2 * np.pi)
        extreme = ndtri(1 - 0.5 / np.maximum(rows, 50))
        scores = np.where(counts > 0, ratio(mass, counts / rows), np.clip(low, -extreme, extreme))
        reach = 1 + np.r_[FENCES[0] / 2, (FENCES[1:] + FENCES[:-1]) / 2, FENCES[-1]]
        for step in range(OVERFLOW_BINS):
            under = schema.offsets[:-1][schema.numeric] + OVERFLOW_BINS - 1 - step
            over = schema.offsets[1:][schema.numeric] - OVERFLOW_BINS + step
            scores[over] = np.minimum(extreme[over] * reach[step], _MAX_SCORE)
            scores[under] = -scores[over]
        return np.where(schema.numeric[schema.owner], scores, 0)

    @cached_property
    def chances(self) -> Floats:
        """Each bin's probability by segment, allowing that the next row may fall just outside the range."""
        schema, counts = self.schema, self.profile.counts.astype(float)
        for edge in (
            schema.offsets[:-1][schema.numeric] + OVERFLOW_BINS - 1,
            schema.offsets[1:][schema.numeric] - OVERFLOW_BINS,
        ):
            counts[:, edge] += 0.5
        return ratio(counts, schema.total(counts)[:, schema.owner], 0)

    def row_scores(self, chunk: Chunk, positions: list[int]) -> Floats:
        """A row for each numeric column given, of its rows' normal scores; NaN where there is no value."""
        schema = self.schema
        scored = [np.r_[self.scores[schema.bins(p)], np.nan][schema.columns[p].bin_rows(chunk)] for p in positions]
        return np.array(scored).reshape(len(positions), len(chunk))
