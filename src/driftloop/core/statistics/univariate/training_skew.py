"""Skew between the training table and what is served."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Ints
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import two_sample_size

_MAX_SHARE_SD = 0.5  # the most that one row of a share can have


class TrainingSkew(Statistic):
    """Detects features that are served differently from how they were in training.

    The limits are fixed and not learnt, because skew that is in the reference period too is still skew.

    Formula: `training_linf` = max |p - q|, with p and q the window's and the training table's shares of each of the
    feature's coarse bins. `schema_skew` = 1 for a column that only one side has, or whose type differs.

    >>> from driftloop.core.data.settings import MeasurementSettings
    >>> from driftloop.core.statistics.example import show
    >>> training, served = {"plan": ["free", "free", "pro", "pro"]}, {"plan": ["free", "free", "free", "pro"]}
    >>> show("training_skew", training, served, settings=MeasurementSettings(max_skew=0.1))
    plan training_linf = 0.25
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        if reference.settings.max_skew is None or resources is None:
            return {}
        profile, differences = resources.training(reference.schema)
        return {"counts": profile.counts[0], "differences": np.array(list(differences.items()), str).reshape(-1, 2)}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._differences: dict[str, str] = {}  # a description of each, by column
        self._positions: list[int] = []  # of the features that have values in the training table
        if fitted:
            self._differences = dict(fitted["differences"].tolist())
            trained = np.flatnonzero(self.schema.sum_by_column(fitted["counts"])).tolist()
            self._positions = [position for position in trained if self.schema.columns[position].role == "feature"]
        self._keys = tuple(("", self.schema.columns[position].name, "training_linf") for position in self._positions)

    def series(self) -> Iterator[Series]:
        for column in self._differences:
            yield Series(segment="", column=column, metric="schema_skew", sd=0.0, side=1, about="skew", limit=0.5)
        limit = self.reference.settings.max_skew or 0
        for _, column, metric in self._keys:
            yield Series(segment="", column=column, metric=metric, sd=_MAX_SHARE_SD, side=1, about="skew", limit=limit)

    def measure(self, data: WindowData) -> Iterator[Block]:
        """Repeat the schema's differences in every window that has rows, and compare each feature's bins."""
        rows = data.profile.rows[0]
        for column, description in self._differences.items():
            yield Block.single(("", column, "schema_skew"), 1.0 if rows else np.nan, rows, note=Note(description, []))

        gaps = np.full(len(self._positions), np.nan)
        served_rows, trained_rows = np.zeros((2, len(self._positions)))
        for index, position in enumerate(self._positions):
            served = self._coarse_counts(data.profile.counts[0], position)
            trained = self._coarse_counts(self.fitted["counts"], position)
            served_rows[index], trained_rows[index] = served.sum(), trained.sum()
            if served_rows[index]:
                gaps[index] = np.abs(served / served_rows[index] - trained / trained_rows[index]).max()
        yield Block(keys=self._keys, values=gaps, sizes=two_sample_size(served_rows, trained_rows))

    def _coarse_counts(self, counts: Ints, position: int) -> Ints:
        return np.add.reduceat(counts[self.schema.bins(position)], self.schema.columns[position].coarse)
