"""Correlation between each pair of numeric features."""

from collections.abc import Iterator

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Series
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, Resources, Statistic, WindowData
from driftloop.core.statistics.blocks import Block

MAX_PAIRS = 8_000  # beyond this, the most correlated are kept
_MIN_ROWS = 20  # with fewer, Fisher's z is too far from normal to chart
# Where one value fills more of a feature than this, a correlation rests on the few other rows and is far from normal.
_MAX_BIN_SHARE = 0.8
_COPY_CORRELATION = 0.995  # features this alike are copies of each other, and the pair tells nothing new
_MAX_CORRELATION = 0.999  # keeps Fisher's z finite
_MIN_VARIANCE = 1e-9  # below this, a feature is constant but for rounding


class Correlations(Statistic):
    """Detects a change in how two numeric features move together, which neither shows alone.

    Formula: `correlation:<other>` = artanh(r), where r is Pearson's correlation of the two features' normal scores in
    the window's sample. This is Fisher's z, whose variance is 1 / (n - 3) whatever r is.

    >>> import numpy as np
    >>> from driftloop.core.statistics.example import show
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> reference, window = {"x": x, "y": x + noise}, {"x": x, "y": -x + noise}
    >>> show("correlations", reference, window, digits=1)  # r went from 0.7 to -0.7
    x correlation:y = -0.9
    """

    @classmethod
    def fit(cls, reference: Reference, sample: Chunk, resources: Resources | None) -> Fitted:
        """Choose the pairs. `first` and `second` index `positions`, and `usual` is each pair's z in the reference."""
        schema = reference.schema
        largest_bin_share = np.maximum.reduceat(reference.bin_probabilities[0], schema.offsets[:-1])
        positions = [
            position
            for position, column in schema.columns_of(NumericColumn)
            if column.can_drift and largest_bin_share[position] < _MAX_BIN_SHARE
        ]
        first, second = np.triu_indices(len(positions), 1)
        z_matrix, _ = _fisher_z(reference.row_scores(sample, positions))
        z = z_matrix[first, second]
        strongest_first = np.argsort(-np.abs(np.nan_to_num(z)), kind="stable")
        kept = np.sort(strongest_first[:MAX_PAIRS])
        kept = kept[np.abs(z[kept]) < np.arctanh(_COPY_CORRELATION)]
        return {"positions": np.array(positions, int), "first": first[kept], "second": second[kept], "usual": z[kept]}

    def __init__(self, reference: Reference, fitted: Fitted) -> None:
        super().__init__(reference, fitted)
        self._positions = fitted["positions"].tolist()
        names = [self.schema.columns[position].name for position in self._positions]
        pairs = zip(fitted["first"].tolist(), fitted["second"].tolist(), strict=True)
        self._names = [(names[first], names[second]) for first, second in pairs]
        self._keys = tuple(("", first, f"correlation:{second}") for first, second in self._names)

    def series(self) -> Iterator[Series]:
        """A series for each pair. Its unit grows with |z|, where a change in z is a smaller change in r."""
        centers = self.fitted["usual"]
        for (first, second), center, unit in zip(self._names, centers, 1.5 * np.cosh(centers), strict=True):
            yield Series(
                segment="",
                column=first,
                metric=f"correlation:{second}",
                family="multivariate",
                center=center,
                sd=1.0,
                unit=unit,
                store_on_alarm_only=True,
                partner=second,
            )

    def measure(self, data: WindowData) -> Iterator[Block]:
        z, rows = _fisher_z(self.reference.row_scores(data.sample, self._positions))
        pairs = self.fitted["first"], self.fitted["second"]
        yield Block(keys=self._keys, values=z[pairs], sizes=np.maximum(rows[pairs] - 3, 0))


def _fisher_z(scores: Floats) -> tuple[Floats, Floats]:
    """From scores by feature and row: each pair's z over the rows where both have a value, and how many those are."""
    has_value = np.isfinite(scores).astype(float)
    values = np.nan_to_num(scores)
    # Entry [i, j] of each matrix is of feature i, over the rows where feature j has a value too.
    rows = has_value @ has_value.T
    sums = values @ has_value.T
    squared_deviations = (values * values) @ has_value.T - ratio(sums * sums, rows)
    squared_deviations = np.where(squared_deviations > _MIN_VARIANCE * rows, squared_deviations, np.nan)
    cross_deviations = values @ values.T - ratio(sums * sums.T, rows)
    r = cross_deviations / np.sqrt(squared_deviations * squared_deviations.T)
    z = np.arctanh(np.clip(r, -_MAX_CORRELATION, _MAX_CORRELATION))
    return np.where(rows >= _MIN_ROWS, z, np.nan), rows
