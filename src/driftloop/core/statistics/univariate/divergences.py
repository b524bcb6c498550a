"""Divergences between the window's and the reference's shares of the same bins."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, rel_entr

from driftloop.core.data.arrays import Array, Floats, ratio
from driftloop.core.data.series import Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.cells import ProfileCells


class DivergenceValues(NamedTuple):
    """Each divergence by segment and column. `Divergences` has the formulas."""

    psi: Floats
    kl: Floats
    js: Floats
    hellinger: Floats
    linf: Floats
    chi2: Floats
    degrees_of_freedom: Floats  # of chi2


class Divergences(Statistic):
    """Shows how far any column's distribution has moved. It only reports, and never alarms.

    Formula: with p and q the window's and the reference's shares of each bin or level, and a = (p + q) / 2,

        psi = Σ (p - q) ln(p / q)                     (population stability index; also for each segment)
        kl = Σ p ln(p / q)                            (Kullback-Leibler)
        js = Σ (p log₂(p / a) + q log₂(q / a)) / 2    (Jensen-Shannon divergence, from 0 to 1)
        hellinger = √(Σ (√p - √q)² / 2)               (from 0 to 1)
        linf = max |p - q|
        chi2 = Σ n m (p - q)² / (n p + m q)           (Pearson's test of the two-row table, without Yates's correction)

    Only `psi` and `kl` are smoothed: an empty bin counts as half a row.

    >>> from driftloop.core.statistics.example import show
    >>> reference, window = {"plan": ["free"] * 50 + ["pro"] * 50}, {"plan": ["free"] * 70 + ["pro"] * 30}
    >>> show("divergences", reference, window)
    plan psi = 0.17
    plan kl = 0.08
    plan js = 0.03
    plan hellinger = 0.15
    plan linf = 0.2
    plan chi2 = 8.33 (p = 0.0039)
    """

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._calculator = DivergenceCalculator(reference)
        self._overall = ProfileCells(self.schema)
        self._segmented = ProfileCells(self.schema, by_segment=True)

    def series(self) -> Iterator[Series]:
        present = self.reference.profile.present
        for metric in ("psi", "kl", "js", "hellinger", "linf", "chi2"):
            for cell in self._segmented if metric == "psi" else self._overall:
                reason = "" if present[cell.at] else "no values in the reference"
                yield Series(segment=cell.segment, column=cell.column, metric=metric, unavailable_reason=reason)

    def measure(self, data: WindowData) -> Iterator[Block]:
        values, rows = self._calculator.compare(data.profile), data.profile.present
        yield self._segmented.block("psi", values.psi, rows)
        yield self._overall.block("kl", values.kl, rows)
        yield self._overall.block("js", values.js, rows)
        yield self._overall.block("hellinger", values.hellinger, rows)
        yield self._overall.block("linf", values.linf, rows)
        chi2, degrees_of_freedom = values.chi2[:1], np.maximum(values.degrees_of_freedom[:1], 1)
        p_values = np.where(chi2 == 0, 1, chdtrc(degrees_of_freedom, chi2))
        yield self._overall.block("chi2", chi2, rows, p_values=p_values)


class DivergenceCalculator:
    """Compares profiles with the reference's on each column's coarse bins, which are laid end to end."""

    def __init__(self, reference: Reference) -> None:
        schema = reference.schema
        # The first of the profile's own bins in each coarse bin, and the first coarse bin of each column.
        self._bin_starts = np.concatenate(
            [offset + column.coarse for offset, column in zip(schema.offsets[:-1], schema.columns, strict=True)]
        )
        self._offsets = np.cumsum([0, *(len(column.coarse) for column in schema.columns)])
        self._column_of_bin = schema.column_of_bin[self._bin_starts]
        self._reference_counts, self._reference_rows = self._coarse_counts(reference.profile)

    def compare(self, profile: Profile) -> DivergenceValues:
        """Every divergence of the profile from the reference."""
        counts, rows = self._coarse_counts(profile)
        both_counts = counts + self._reference_counts
        p, q = ratio(counts, rows), ratio(self._reference_counts, self._reference_rows)
        average = (p + q) / 2
        smooth_p, smooth_q = _smooth(p, rows, q), _smooth(q, self._reference_rows, p)
        kl_terms = rel_entr(smooth_p, smooth_q)

        gaps = np.abs(p - q)
        degrees_of_freedom = self._total(both_counts > 0) - 1
        for position, unseen in enumerate(profile.unseen):
            if unseen:  # unseen levels share the column's last bin, but each is a level of its own
                gaps[0, self._offsets[position + 1] - 1] = max(unseen.values()) / profile.present[0, position]
                degrees_of_freedom[0, position] += len(unseen) - 1

        return DivergenceValues(
            psi=self._total(kl_terms + rel_entr(smooth_q, smooth_p)),
            kl=np.maximum(self._total(kl_terms), 0),
            js=np.clip(self._total(rel_entr(p, average) + rel_entr(q, average)) / (2 * np.log(2)), 0, 1),
            hellinger=np.sqrt(np.minimum(self._total((np.sqrt(p) - np.sqrt(q)) ** 2) / 2, 1)),
            linf=np.maximum.reduceat(gaps, self._offsets[:-1], axis=1),
            chi2=self._total((p - q) ** 2 * rows * self._reference_rows / np.maximum(both_counts, 1)),
            degrees_of_freedom=degrees_of_freedom,
        )

    def _coarse_counts(self, profile: Profile) -> tuple[Array, Array]:
        """By segment and coarse bin: the rows in the bin, and the rows with any value in its column."""
        return np.add.reduceat(profile.counts, self._bin_starts, axis=1), profile.present[:, self._column_of_bin]

    def _total(self, per_bin: Array) -> Floats:
        """Sum each column's coarse bins."""
        return np.add.reduceat(per_bin, self._offsets[:-1], axis=1, dtype=float)


def _smooth(shares: Floats, rows: Array, other_shares: Floats) -> Floats:
    """Count an empty bin as half a row, or as the other side's share if that is less."""
    return np.where(shares == 0, np.minimum(ratio(0.5, rows), other_shares), shares)
