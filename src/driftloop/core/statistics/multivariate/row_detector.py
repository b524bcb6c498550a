"""The base of detectors that fit a model to the reference's rows, and chart the mean of its scores of a window's."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, moments
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import NoiseModel, Series
from driftloop.core.data.system_columns import TIME
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import attribution, head
from driftloop.core.statistics.multivariate.encoding import MIN_ROWS, Encoding

_FIT_ROWS = 16_000  # bounds the cost
_FOLDS = (0, 1)
_PRIME = 1_000_003  # times in whole seconds are all even, but their remainders by a prime are not


class RowScores(NamedTuple):
    """How unlike the reference a model finds each row."""

    scores: Floats
    contributions: Floats  # by row and dimension: how much of the score each dimension is responsible for


class RowDetector(Statistic):
    """Charts the mean score of the window's sample, by a model of the reference's rows that a subclass supplies.

    Two models are fitted, each on half the rows, and a row is scored by the one that did not see it. Otherwise the
    reference's own windows would look better than any later one, and all of those would alarm.
    """

    metric: ClassVar[str]
    noise: ClassVar[NoiseModel] = "mean"

    @classmethod
    @abstractmethod
    def learn(cls, rows: Floats) -> Fitted:
        """Fit one model to encoded rows."""

    @classmethod
    @abstractmethod
    def score(cls, model: Fitted, rows: Floats) -> RowScores:
        """Score encoded rows with what `learn` returned."""

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Store each fold's model, with the fold's digit before its keys, and how the reference's rows score."""
        sample = head(sample, _FIT_ROWS)
        rows, folds = Encoding(reference).encode(sample), _assign_folds(sample)
        if rows.shape[1] < 2 or np.bincount(folds, minlength=len(_FOLDS)).min() < MIN_ROWS:
            return {}
        fitted = {f"{fold}{key}": array for fold in _FOLDS for key, array in cls.learn(rows[folds != fold]).items()}
        scores, contributions = cls._score_out_of_fold(fitted, rows, folds)
        fitted["moments"] = np.array(moments(scores))
        fitted["parts"] = contributions.mean(axis=0)
        fitted["spreads"] = contributions.std(axis=0)
        return fitted

    @classmethod
    def _score_out_of_fold(cls, fitted: Fitted, rows: Floats, folds: Ints) -> RowScores:
        scores, contributions = np.empty(len(rows)), np.empty(rows.shape)
        for fold in _FOLDS:
            prefix, in_fold = str(fold), folds == fold
            model = {key.removeprefix(prefix): array for key, array in fitted.items() if key.startswith(prefix)}
            scores[in_fold], contributions[in_fold] = cls.score(model, rows[in_fold])
        return RowScores(scores, contributions)

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._encoding = Encoding(reference)

    def series(self) -> Iterator[Series]:
        """The one series, with the moments of the reference's own scores."""
        center, sd, skew = self.fitted.get("moments", (np.nan, 1.0, 0.0))
        yield Series(
            segment="",
            column="",
            metric=self.metric,
            family="detector",
            noise=self.noise,
            center=center,
            sd=sd,
            skew=skew,
            unit=0.1 if self.noise == "share" else (sd or 1.0),
            side=1,
            unavailable_reason="" if self.fitted else f"it needs two features and {2 * MIN_ROWS} reference rows",
        )

    def measure(self, data: WindowData) -> Iterator[Block]:
        """The mean score, with a note of the features whose contributions rose most."""
        key = ("", "", self.metric)
        if not self.fitted or not len(data.sample):
            yield Block.undefined([key])
            return
        rows, folds = self._encoding.encode(data.sample), _assign_folds(data.sample)
        scores, contributions = self._score_out_of_fold(self.fitted, rows, folds)
        # The floor keeps a dimension that hardly varied in the reference from always standing out.
        sds = np.maximum(self.fitted["spreads"], np.median(self.fitted["spreads"]) + 1e-9)
        rise = (contributions.mean(axis=0) - self.fitted["parts"]) / sds
        yield Block.single(key, scores.mean(), len(scores), note=attribution(self._encoding.names, rise))


def _assign_folds(sample: Chunk) -> Ints:
    """Each row's fold. It goes by time, so that a reference row has the same fold in whichever sample it turns up."""
    times = sample.table[TIME].to_numpy() if TIME in sample.names else np.arange(len(sample))
    return np.asarray(times % _PRIME % len(_FOLDS), np.int64)
