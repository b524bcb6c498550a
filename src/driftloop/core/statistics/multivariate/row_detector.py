"""A model fitted to the reference's rows that scores each new row; the window's mean score is charted."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, moments
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import MetricValues, Series
from driftloop.core.data.system_columns import TIME
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.multivariate.encoding import LEAST_ROWS, Encoding

_FIT_ROWS = 16_000


class RowDetector(Statistic):
    """Two models are fitted, each on half the rows, and a row is scored by the one that did not see it.

    Otherwise the reference's own windows would look better than any later one, and all of those would alarm.
    """

    metric: ClassVar[str]
    noise: ClassVar[Literal["mean", "share"]] = "mean"
    side: ClassVar[int] = 1

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self.encoding = Encoding(reference)

    @classmethod
    @abstractmethod
    def learn(cls, rows: Floats) -> Fitted: ...

    @classmethod
    @abstractmethod
    def score(cls, model: Fitted, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and how much of it each dimension is to blame for."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        sample = Chunk(sample.table.slice(0, _FIT_ROWS))
        rows, folds = Encoding(reference).of(sample), _folds(sample)
        if rows.shape[1] < 2 or np.bincount(folds, minlength=2).min() < LEAST_ROWS:
            return {}
        fitted = {f"{fold}{key}": value for fold in (0, 1) for key, value in cls.learn(rows[folds != fold]).items()}
        scores, parts = cls._cross(fitted, rows, folds)
        return fitted | {"moments": np.array(moments(scores)), "parts": parts.mean(0), "spreads": parts.std(0)}

    @classmethod
    def _cross(cls, fitted: Fitted, rows: Floats, folds: Ints) -> tuple[Floats, Floats]:
        scores, parts = np.empty(len(rows)), np.empty(rows.shape)
        for fold in (0, 1):
            model = {key[1:]: value for key, value in fitted.items() if key[0] == str(fold)}
            scores[folds == fold], parts[folds == fold] = cls.score(model, rows[folds == fold])
        return scores, parts

    def series(self) -> Iterator[Series]:
        center, sd, skew = self.fitted.get("moments", (np.nan, 1.0, 0.0))
        unavailable_reason = "" if self.fitted else f"it needs two features and {2 * LEAST_ROWS} reference rows"
        unit = 0.1 if self.noise == "share" else sd or 1.0
        yield Series(
            "",
            "",
            self.metric,
            "detector",
            self.noise,
            center,
            sd,
            skew,
            unit,
            self.side,
            unavailable_reason=unavailable_reason,
        )

    def measure(self, observed: WindowData) -> Iterator[MetricValues]:
        if not self.fitted or not len(observed.sample):
            yield MetricValues.of(np.nan, 0)
            return
        scores, parts = self._cross(self.fitted, self.encoding.of(observed.sample), _folds(observed.sample))
        excess = (parts.mean(0) - self.fitted["parts"]) / np.maximum(
            self.fitted["spreads"], np.median(self.fitted["spreads"]) + 1e-9
        )
        yield MetricValues.of(scores.mean(), len(scores), note=self.encoding.blame(excess))


def _folds(sample: Chunk) -> Ints:
    """By time, so that a reference row falls in the same half whichever sample it turns up in."""
    ticks = sample.table[TIME].to_numpy() if TIME in sample.names else np.arange(len(sample))
    return np.asarray(ticks % 1_000_003 % 2, np.int64)
