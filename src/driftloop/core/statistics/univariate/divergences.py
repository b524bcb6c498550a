"""Distances between the reference's and the window's shares of the same bins."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, rel_entr

from driftloop.core.data.arrays import Array, Floats, ratio
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData

_METRICS = ("psi", "kl", "js", "hellinger", "linf", "chi2")


class Divergences(Statistic):
    """`kl` is of the window from the reference. `chi2` tests the two-row table, without Yates's correction."""

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        columns = self.schema.columns
        self._starts = np.concatenate(
            [first + c.coarse for first, c in zip(self.schema.offsets, columns, strict=False)]
        )
        self._offsets = np.cumsum([0, *(len(column.coarse) for column in columns)])
        self._owner = self.schema.owner[self._starts]
        self._usual = np.add.reduceat(reference.profile.counts, self._starts, axis=1)
        self._cells = {metric: self.cells(by_segment=metric == "psi") for metric in _METRICS}

    def series(self) -> Iterator[Series]:
        for metric, cells in self._cells.items():
            for segment, column, cell in self.named(cells):
                unavailable_reason = "" if self.reference.profile.present[cell] else "no values in the reference"
                yield Series(segment, column, metric, unavailable_reason=unavailable_reason)

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        values, freedom = self.compute(observed.profile)
        p_values = np.where(values["chi2"] == 0, 1, chdtrc(np.maximum(freedom, 1), values["chi2"]))
        for metric, cells in self._cells.items():
            yield MetricValues.of(
                values[metric][cells], observed.profile.present[cells], p_values[cells] if metric == "chi2" else np.nan
            )

    def compute(self, profile: Profile) -> tuple[dict[str, Floats], Floats]:
        """Each metric by segment and column, and chi-squared's degrees of freedom."""
        counts, usual = np.add.reduceat(profile.counts, self._starts, axis=1), self._usual
        rows, usual_rows = profile.present[:, self._owner], self.reference.profile.present[:, self._owner]
        p, q = ratio(counts, rows), ratio(usual, usual_rows)
        # An empty bin counts as half a row, or as the other side's share if that is less.
        smooth_p = np.where(p == 0, np.minimum(ratio(0.5, rows), q), p)
        smooth_q = np.where(q == 0, np.minimum(ratio(0.5, usual_rows), p), q)
        forward, middle = rel_entr(smooth_p, smooth_q), (p + q) / 2
        chi2 = self._total((p - q) ** 2 * rows * usual_rows / np.maximum(counts + usual, 1))
        gaps, freedom = np.abs(p - q), self._total(counts + usual > 0) - 1
        for position, unseen in enumerate(profile.unseen):
            if unseen:  # they share a bin, but each is a level of its own
                gaps[0, self._offsets[position + 1] - 1] = max(unseen.values()) / profile.present[0, position]
                freedom[0, position] += len(unseen) - 1
        values = {
            "psi": self._total(forward + rel_entr(smooth_q, smooth_p)),
            "kl": np.maximum(self._total(forward), 0),
            "js": np.clip(self._total(rel_entr(p, middle) + rel_entr(q, middle)) / np.log(4), 0, 1),
            "hellinger": np.sqrt(np.minimum(self._total((np.sqrt(p) - np.sqrt(q)) ** 2) / 2, 1)),
            "linf": np.maximum.reduceat(gaps, self._offsets[:-1], axis=1),
            "chi2": chi2,
        }
        return values, freedom

    def _total(self, per_bin: Array) -> Floats:
        return np.add.reduceat(per_bin, self._offsets[:-1], axis=1, dtype=float)
