"""The margin density of the model's own logged probabilities."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, nanmean
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note, Series
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.schema import ProfileSchema
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block
from driftloop.core.statistics.common import attribution, head
from driftloop.core.statistics.multivariate.encoding import Encoding

_MARGIN = 0.5
_FIT_ROWS = 20_000  # bounds the cost


class MarginDensity(Statistic):
    """Detects more, or fewer, rows near the model's decision boundary, without labels.

    Source: MD3 (Sethi and Kantardzic, 2017). `margin_density` = the share of rows whose two likeliest classes have
    probabilities within 0.5 of each other. For a binary model, those are the scores from 0.25 to 0.75.

    >>> from driftloop.core.statistics.example import show
    >>> show("md3", reference={"score": [0.1, 0.1, 0.5, 0.9]}, window={"score": [0.1, 0.4, 0.5, 0.7]})
    margin_density = 0.75
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Regress being in the margin on each feature and its square, to name later the features that moved it.

        `pull` holds the slopes, and `usual` the means of those predictors in the reference.
        """
        sample = head(sample, _FIT_ROWS)
        predictors = _with_squares(Encoding(reference).encode(sample))
        in_margin = _in_margin(reference.schema, sample)
        scored = np.isfinite(in_margin)
        with_intercept = np.column_stack([predictors[scored], np.ones(scored.sum())])
        coefficients, *_ = np.linalg.lstsq(with_intercept, in_margin[scored])
        return {"center": np.atleast_1d(nanmean(in_margin)), "pull": coefficients[:-1], "usual": nanmean(predictors)}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._encoding = Encoding(reference)

    def series(self) -> Iterator[Series]:
        scores = _score_columns(self.schema)
        has_probabilities = bool(scores) and all(map(_holds_probabilities, scores))
        yield Series(
            segment="",
            column="",
            metric="margin_density",
            family="detector",
            noise="share",
            center=self.fitted["center"][0],
            unit=0.1,
            unavailable_reason="" if has_probabilities else "it needs scores that are probabilities",
        )

    def measure(self, data: WindowData) -> Iterator[Block]:
        in_margin = _in_margin(self.schema, data.sample)
        rows = int(np.isfinite(in_margin).sum())
        yield Block.single(("", "", "margin_density"), nanmean(in_margin), rows, note=self._explain(data.sample))

    def _explain(self, sample: Chunk) -> Note | None:
        """Name the features whose change, by the reference's regression, moves the density most."""
        shifts = nanmean(_with_squares(self._encoding.encode(sample))) - self.fitted["usual"]
        from_level, from_spread = np.split(self.fitted["pull"] * shifts, 2)
        effects = np.abs(from_level + from_spread)
        return attribution(self._encoding.names, effects) if np.nan_to_num(effects).any() else None


def _score_columns(schema: ProfileSchema) -> list[Column]:
    return [column for column in schema.columns if column.role == "score"]


def _holds_probabilities(score: Column) -> bool:
    """The buckets of probabilities start at 0, and those of other scores at minus infinity."""
    return len(score.buckets) > 0 and score.buckets[0] == 0


def _with_squares(rows: Floats) -> Floats:
    return np.hstack([rows, rows**2])


def _in_margin(schema: ProfileSchema, sample: Chunk) -> Floats:
    """For each row, 1 if it is in the margin, 0 if not, and NaN if it lacks a score."""
    probabilities = [sample.numbers(column.name)[0] for column in _score_columns(schema)]
    if not probabilities:
        return np.full(len(sample), np.nan)
    if len(probabilities) == 1:  # a binary model logs only the positive class's
        probabilities.append(1 - probabilities[0])
    runner_up, likeliest = np.sort(probabilities, axis=0)[-2:]
    return np.where(np.isnan(likeliest), np.nan, likeliest - runner_up <= _MARGIN)
