"""Skew between the training table and what is served: in the schema, and in each feature's distribution."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Note, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData


class TrainingSkew(Statistic):
    """Its limits are fixed and not learnt, because skew that is in the reference period too is still skew."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        if reference.settings.max_skew is None or resources is None:
            return {}
        profile, differences = resources.training(reference.schema)
        return {"counts": profile.counts[0], "differences": np.array(list(differences.items()), str).reshape(-1, 2)}

    def series(self) -> Iterator[Series]:
        if not self.fitted:
            return
        for name, _ in self.fitted["differences"].tolist():
            yield Series("", name, "schema_skew", sd=0.0, side=1, about="skew", limit=0.5)
        for _, name, _ in self.named(self.cells(self._compared)):
            yield Series(
                "", name, "training_linf", sd=0.5, side=1, about="skew", limit=self.reference.settings.max_skew or 0
            )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        if not self.fitted:
            return
        profile, schema, trained = observed.profile, self.schema, self.fitted["counts"]
        for _, difference in self.fitted["differences"].tolist():
            yield MetricValues.of(1.0 if profile.rows[0] else np.nan, profile.rows[0], note=Note(difference, []))
        for position in np.flatnonzero(self._compared).tolist():
            served, usual = (
                np.add.reduceat(c[schema.bins(position)], schema.columns[position].coarse)
                for c in (profile.counts[0], trained)
            )
            rows = served.sum()
            gap = np.abs(served / rows - usual / usual.sum()).max() if rows else np.nan
            yield MetricValues.of(gap, rows * float(usual.sum()) / (rows + usual.sum()))

    @property
    def _compared(self) -> np.ndarray:
        features = np.array([column.role == "feature" for column in self.schema.columns])
        return np.asarray(features & (self.schema.total(self.fitted["counts"]) > 0))
