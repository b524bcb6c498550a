"""What windows are compared with: a grid, the reference's profile on it, and its normal scores."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from driftloop.core.arrays import Floats, ratio
from driftloop.core.chunk import Chunk
from driftloop.core.grid import FENCES, OUTSIDE, Grid
from driftloop.core.profile import Profile
from driftloop.core.settings import Setup

_MAX_SCORE = 8.0


@dataclass(frozen=True)
class Reference:
    grid: Grid
    profile: Profile
    setup: Setup = field(default_factory=Setup)

    @cached_property
    def blind(self) -> list[str]:
        """For each column, why nothing can be compared with it."""
        return ["" if present else "no values in the reference" for present in self.profile.present[0]]

    @cached_property
    def scores(self) -> Floats:
        """Each numeric bin's normal score: the mean of a standard normal over the same ranks.

        A mean of these is near normal whatever the column's own shape, and no outlier can move it far.
        """
        grid, counts = self.grid, self.profile.counts[0]
        rows = np.maximum(self.profile.present[0], 1)[grid.owner]
        upto = np.cumsum(counts)
        upto = upto - (upto - counts)[grid.offsets[:-1]][grid.owner]
        low, high = ndtri((upto - counts) / rows), ndtri(upto / rows)
        mass = (np.exp(-low * low / 2) - np.exp(-high * high / 2)) / np.sqrt(2 * np.pi)
        extreme = ndtri(1 - 0.5 / np.maximum(rows, 50))
        scores = np.where(counts > 0, ratio(mass, counts / rows), np.clip(low, -extreme, extreme))
        reach = 1 + np.r_[FENCES[0] / 2, (FENCES[1:] + FENCES[:-1]) / 2, FENCES[-1]]
        for step in range(OUTSIDE):
            under = grid.offsets[:-1][grid.numeric] + OUTSIDE - 1 - step
            over = grid.offsets[1:][grid.numeric] - OUTSIDE + step
            scores[over] = np.minimum(extreme[over] * reach[step], _MAX_SCORE)
            scores[under] = -scores[over]
        return np.where(grid.numeric[grid.owner], scores, 0)

    @cached_property
    def chances(self) -> Floats:
        """Each bin's probability by segment, allowing that the next row may fall just outside the range."""
        grid, counts = self.grid, self.profile.counts.astype(float)
        for edge in (grid.offsets[:-1][grid.numeric] + OUTSIDE - 1, grid.offsets[1:][grid.numeric] - OUTSIDE):
            counts[:, edge] += 0.5
        return ratio(counts, grid.total(counts)[:, grid.owner], 0)

    def row_scores(self, chunk: Chunk, positions: list[int]) -> Floats:
        """A row for each numeric column given, of its rows' normal scores; NaN where there is no value."""
        grid = self.grid
        scored = [np.r_[self.scores[grid.bins(p)], np.nan][grid.columns[p].bin_rows(chunk)] for p in positions]
        return np.array(scored).reshape(len(positions), len(chunk))
